"""Re-grading a run, and what that changed."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_safe
from django.views.decorators.vary import vary_on_headers

from evalsite.accounts.roles import Ability
from evalsite.configs.plan import ConfigError
from evalsite.pages.cells import plain_text
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest
from evalsite.pages.templatetags.transfer import is_uploaded
from evalsite.runs import control
from evalsite.runs.digests import content_key
from evalsite.runs.models import Run
from evalsite.runs.regrading import proposals, starting
from evalsite.runs.regrading.changes import Changes, as_markdown, changes_of
from evalsite.runs.regrading.drafts import RegradeDraft
from evalsite.runs.summaries import summary_of
from evalsite.suites.models import RubricVersion

_LISTED_VERSIONS = 200
_LISTED_CHANGES = 100
_TITLES = {"fail": _("Newly failing"), "pass": _("Newly passing"), "error": _("With an error")}
_FIRST_TITLES = _TITLES | {"fail": _("Failed")}


def rubric_choices(project_id: int) -> list[tuple[str, str]]:
    """Each rubric's versions, as a config would name them. The last to be published leads."""
    versions = RubricVersion.objects.filter(rubric__project_id=project_id)
    found = versions.order_by("-pk").values_list("rubric__name", "number")[:_LISTED_VERSIONS]
    names = list(dict.fromkeys(name for name, _number in found))
    return [
        (f"{name}@{number}", _("%(name)s, version %(number)d") % {"name": name, "number": number})
        for name, number in sorted(found, key=lambda each: names.index(each[0]))
    ]


class RegradeForm(forms.Form):
    way = forms.ChoiceField(choices=[(way, way) for way in ("rubric", "skipped", "config")])
    rubric = forms.CharField(
        label=_("Rubric"),
        help_text=_(
            "It takes the place of the version that this run used. If the run used none, it is "
            "added."
        ),
        widget=forms.Select,
        required=False,
    )
    alone = forms.BooleanField(label=_("Drop the run's other checks"), required=False)
    config = forms.CharField(
        label=_("Config"),
        help_text=_("Only its tests and checks count. The outputs stay as they are."),
        widget=forms.Textarea({"class": "code", "rows": 22, "spellcheck": "false", "wrap": "off"}),
        required=False,
        strip=False,
    )

    def draft(self, run: Run) -> RegradeDraft:
        chosen = self.cleaned_data
        text = chosen["config"].replace("\r\n", "\n")
        return proposals.proposed(
            run,
            rubric=chosen["rubric"] if chosen["way"] == "rubric" else None,
            alone=chosen["alone"],
            config=text if chosen["way"] == "config" else None,
        )


def priced_or_started(request: PageRequest, draft: RegradeDraft) -> dict[str, Any] | Run:
    """It starts only if this is what the person was shown the cost of."""
    with draft:
        quote = content_key([draft.digest, draft.cell_count])
        if "start" in request.POST and request.POST.get("quote") == quote:
            return starting.start(draft, request.user)
        expected = starting.untrusted_forecast(draft)
    return {"expected": expected, "draft": draft, "quote": quote}


def refusal_context(refusal: control.Refused) -> dict[str, str]:
    command = refusal.command if isinstance(refusal, control.NeedsCommand) else ""
    return {"obstacle": str(refusal).removesuffix(command), "command": command}


@require_http_methods(["GET", "HEAD", "POST"])
@vary_on_headers("HX-Request")
def regrade(request: PageRequest, run_id: int) -> HttpResponse:
    run = enter_run(request, run_id, Ability.EDIT)
    rubrics = rubric_choices(run.project_id)
    skipped = round(summary_of(run, ["total"]).overall.total("judge_skipped"))
    used = [value for value, _label in rubrics if value.rpartition("@")[0] in run.setup.rubrics]
    usual: dict[str, Any] = {"way": "rubric", "rubric": next(iter([*used, *dict(rubrics)]), "")}
    # The match with the reference only stood in for a rubric, and would fail any free text.
    usual["alone"] = is_uploaded(run) and not run.setup.rubrics
    chosen = request.POST if request.method == "POST" else usual | request.GET.dict()
    if request.method != "POST" and chosen["way"] == "config":
        chosen["config"] = run.version.source
    form = RegradeForm(chosen)
    form.fields["rubric"].widget.choices = rubrics
    context: dict[str, Any] = {"run": run, "form": form, "rubrics": rubrics, "skipped": skipped}
    way = context["way"] = chosen.get("way", "")
    ready = {"rubric": bool(chosen.get("rubric")), "skipped": True}.get(way, bool(request.POST))
    status = 200
    if form.is_valid() and ready:
        try:
            starting.check_untrusted_source(run, request.user)
            outcome = priced_or_started(request, form.draft(run))
        except ConfigError as error:
            form.add_error(None, ValidationError([str(fault) for fault in error.faults[:20]]))
        except control.Refused as refusal:
            context, status = context | refusal_context(refusal), 409
        else:
            if isinstance(outcome, Run):
                return redirect("run-changes", outcome.pk)
            context |= outcome
    status = (422 if form.errors else status) if request.method == "POST" else 200
    template = "datasets/regrade.html" + ("#quote" if request.htmx else "")
    return render(request, template, context, status=status)


def _changes(run: Run, limit: int = 20) -> Changes:
    if found := changes_of(run, limit):
        return found
    raise Http404


@require_safe
@vary_on_headers("HX-Request")
def changes(request: PageRequest, run_id: int) -> HttpResponse:
    run = enter_run(request, run_id)
    part = "#headline" if "headline" in request.GET else "#changes"
    context: dict[str, Any] = {"run": run, "active": run.state in Run.ACTIVE}
    if context["active"]:
        context["graded"] = summary_of(run, ["status"]).overall.cells
    else:
        found = context["changes"] = _changes(run, 0 if part == "#headline" else _LISTED_CHANGES)
        context["first_grading"] = found.first_grading
        titles = _FIRST_TITLES if found.first_grading else _TITLES
        context["groups"] = [
            (status, titles[status], found.counts[status], listed)
            for status, listed in found.listed.items()
            if listed
        ]
        priced = summary_of(run, ["total"]).overall.judge_cost is not None
        context["spent"] = found.spent if priced else None
    return render(request, "datasets/changes.html" + (part if request.htmx else ""), context)


@require_safe
def changes_as_markdown(request: PageRequest, run_id: int) -> HttpResponse:
    return plain_text(as_markdown(_changes(enter_run(request, run_id))))


urlpatterns = [
    path("runs/<int:run_id>/regrade/", regrade, name="regrade"),
    path("runs/<int:run_id>/changes/", changes, name="run-changes"),
    path("runs/<int:run_id>/changes.md", changes_as_markdown, name="run-changes-markdown"),
]
