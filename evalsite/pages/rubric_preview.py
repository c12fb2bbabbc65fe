"""The editor's right side: what the draft would do. And publishing it."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, replace_url, trigger_client_event

from evalsite.accounts.roles import Ability
from evalsite.calibration import flips, jobs
from evalsite.calibration.lessons import lessons_of
from evalsite.calibration.models import Job
from evalsite.calibration.outputs import MOST_CELLS, labelled_among, runs_to_offer, uses
from evalsite.calibration.previews import Output, Preview, replaces_checks
from evalsite.calibration.releases import Release
from evalsite.calibration.trials import Trial, rubric_component
from evalsite.configs.library import takes
from evalsite.configs.placeholders import names_in
from evalsite.configs.plan import ConfigError
from evalsite.pages.rubric_changes import changes_between, described
from evalsite.pages.rubric_chart import chart_of
from evalsite.pages.rubric_shell import REFUSALS, View, enter_rubric, refused
from evalsite.pages.shell import PageRequest, posted, refusals_on, status_of
from evalsite.runs.control import Refused
from evalsite.runs.regrading import starting
from evalsite.runs.regrading.proposals import under_rubric
from evalsite.suites.contents import fingerprint, obstacles, takes_examples, title_of
from evalsite.suites.drafts import Overtaken, example_key
from evalsite.suites.publishing import MAX_REASON_LENGTH, has_edits
from grading.jsontext import as_text

_OUTPUTS_SHOWN = 10
_FAILURES_SHOWN = 100
_VARIABLES_OFFERED = 24


class PublishForm(forms.Form):
    reason = forms.CharField(
        label=gettext_lazy("Why this version?"),
        max_length=MAX_REASON_LENGTH,
        widget=forms.Textarea({"rows": 2, "dir": "auto", "autofocus": True}),
    )
    bar = forms.ChoiceField(choices=[("stayed", "stayed"), ("moved", "moved")])
    confirmed = forms.BooleanField(required=False)
    seen = forms.CharField()


def _shown(preview: Preview, output: Output) -> dict[str, Any]:
    test, own = output.stored.test, rubric_component(output.case.result, preview.rubric.name)
    criteria = [
        {"id": it.assertion.spec["id"], "title": it.assertion.title(), "outcome": it.outcome}
        for it in preview.criteria_of(output.case)
    ]
    return {
        "output": output,
        "cell": output.stored.cell,
        "title": test.description or ", ".join(as_text(it)[:200] for it in test.vars.values()),
        "criteria": criteria,
        "reason": (own if own.status == output.now else output.case.result).reason,
        "missed": [each for each in criteria if each["outcome"].status in ("fail", "error")],
    }


def _lists(preview: Preview, show: str, most: int) -> dict[str, Any]:
    lists = {
        "mismatches": (_("Disagree with people"), preview.mismatches),
        "fail": (_("Newly fail"), preview.newly("fail")),
        "pass": (_("Newly pass"), preview.newly("pass")),
        "error": (_("Errors"), preview.newly("error")),
    }
    for place, criterion in enumerate(preview.content["criteria"]):
        if show == f"criterion-{criterion['id']}":
            failing = [
                each
                for each in preview.outputs
                if preview.criteria_of(each.case)[place].outcome.status == "fail"
            ]
            lists[show] = (_("Fail “%s”") % title_of(criterion)[:30], failing)
    tabs = {key: each for key, each in lists.items() if each[1]}
    show = show if show in tabs else next(iter(tabs), "")
    outputs = tabs[show][1] if show else []
    return {
        "tabs": [(key, title, len(each)) for key, (title, each) in tabs.items()],
        "show": show,
        "shown": [_shown(preview, each) for each in outputs[:most]],
        "unshown": max(0, len(outputs) - most),
        "newly": {key: len(each) for key, (_title, each) in lists.items()},
    }


def _card_notes(preview: Preview, variables: dict[str, None]) -> list[dict[str, Any]]:
    """What each card shows of the preview."""
    examples = defaultdict(list)
    for criterion, example, case, broken in preview.tried_examples():
        examples[criterion["id"]].append(
            {"key": example_key(example), "case": case, "broken": broken, **example}
        )
    return [
        {
            "id": each["id"],
            "failures": preview.failures[each["id"]],
            "examples": examples[each["id"]],
            "broken": sum(it["broken"] for it in examples[each["id"]]),
            "takes_examples": takes_examples(each),
            "teaches": takes(each, "examples"),
            "unknown": [
                name
                for name in dict.fromkeys(names_in(as_text(each.get("value", ""))))
                if preview.outputs and name not in variables
            ],
        }
        for each in preview.rubric.draft["criteria"]
    ]


@require_safe
def preview_pane(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, last_jobs = View(request, rubric), jobs.jobs_of(rubric)  # Before what they have stored.
    preview, run = view.preview(), view.run
    variables = dict.fromkeys(name for each in preview.outputs for name in each.stored.test.vars)
    opened = (each for each in preview.outputs if each.stored.cell.pk == view.cell_id)
    suggested = last_jobs.get(Job.Kind.SUGGEST)
    runs = list(dict.fromkeys([*runs_to_offer(rubric), run])) if run else []
    context = {
        "rubric": rubric,
        "view": view,
        "run": run,
        "runs": runs,
        "labelled_runs": labelled_among(runs),
        "run_uses_it": run and uses(run, rubric),
        "preview": preview,
        "seen": fingerprint(rubric.draft),
        "has_edits": has_edits(rubric),
        "is_graded": run and run.setup.rubrics.get(rubric.name) == rubric.latest_number,
        "unfinished": len(rubric.draft["criteria"]) - len(preview.content["criteria"]),
        "waiting": sum(each.now == "skipped" for each in preview.outputs),
        "first_price": preview.price_of(preview.cases_to_ask(labelled_only=True)),
        "whole_price": preview.price_of(preview.cases_to_ask(labelled_only=False)),
        "regrade_price": preview.regrade_price(),
        "chart": chart_of(preview.tradeoffs(), rubric.draft["threshold"])
        if preview.compared and not any(it.human and it.case.unasked for it in preview.outputs)
        else None,
        "opened": next((_shown(preview, each) for each in opened), None),
        "notes": _card_notes(preview, variables),
        "variables": [name for name in variables if name.isidentifier()][:_VARIABLES_OFFERED],
        "lessons": lessons_of(run, rubric.draft["guidance"]) if run else [],
        "job": next((job for job in last_jobs.values() if job.active), None),
        "last_job": [None, *last_jobs.values()][-1],
        "flips": last_jobs.get(Job.Kind.FLIPS),
        "suggestions": [
            (
                fingerprint(each),
                described(rubric.draft | {"criteria": [each | {"id": "new"}]})["new"],
            )
            for each in (suggested.result if suggested else ())
        ],
        **_lists(preview, view.show, MOST_CELLS if "all" in request.GET else _OUTPUTS_SHOWN),
    }
    if flips.judged_part(rubric.draft)["criteria"]:
        if run:
            context["flip_price"] = flips.flip_price(Trial(rubric, run, alone=True), rubric.draft)
        else:
            context["lacks_judge"] = preview.trial.models.fault(rubric.draft["judge"] or None)
    if not request.htmx:
        return render(request, "rubrics/preview_page.html", context)
    return replace_url(render(request, "rubrics/preview_reply.html", context), view.url)


@require_POST
def start_or_cancel(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, kind = View(request, rubric), request.POST.get("kind")
    try:
        if kind in Job.Kind.values:
            jobs.start_job(
                actor=request.user,
                rubric=rubric,
                kind=str(kind),
                run=view.run,
                keep_own=view.keep_own,
                wish=request.POST.get("wish", ""),
                seen=request.POST.get("seen"),
            )
        else:
            jobs.cancel_jobs(actor=request.user, rubric=rubric)
    except Overtaken:
        pass  # The preview is drawn again, with the cost as it now is.
    except REFUSALS as refusal:
        return refused(request, rubric, refusal)
    if not request.htmx:
        return redirect(view.url)
    return trigger_client_event(HttpResponse(status=204), "rubric-saved")


@require_http_methods(["GET", "HEAD", "POST"])
def publish(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, latest, form = View(request, rubric), rubric.latest, PublishForm(posted(request))
    release = Release(view.preview())
    if form.is_valid():
        given = form.cleaned_data
        try:
            with refusals_on(form):
                version = release.publish(
                    actor=request.user,
                    reason=given["reason"],
                    bar_moved=given["bar"] == "moved",
                    confirmed=given["confirmed"],
                    seen=given["seen"],
                )
                messages.info(request, _("Version %d is published.") % version.number)
                return HttpResponseClientRedirect(view.url) if request.htmx else redirect(view.url)
        except Overtaken:
            form.add_error(None, _("The draft has just changed. Look it over, and publish again."))
    preview = release.preview
    failing = preview.newly("fail")
    context = {
        "rubric": rubric,
        "view": view,
        "form": form,
        "number": rubric.latest_number + 1,
        "seen": fingerprint(rubric.draft),
        "obstacles": obstacles(rubric.draft, with_causes=False),
        "release": release,
        "changes": changes_between(latest.content, rubric.draft) if latest else [],
        "failing": [_shown(preview, each) for each in failing[:_FAILURES_SHOWN]],
        "passing": [_shown(preview, each) for each in release.some_new_passes],
        "newly": {"fail": len(failing), "pass": len(preview.newly("pass"))},
    }
    template = "rubrics/publish_form.html" if request.htmx else "rubrics/publish.html"
    return render(request, template, context, status=status_of(form))


@require_POST
def regrade(request: PageRequest, rubric_id: int) -> HttpResponse:
    """The run that was previewed, under the version that was published."""
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, latest = View(request, rubric), rubric.latest
    try:
        if not (view.run and latest):
            raise Refused(_("This needs a finished run and a published version."))
        starting.check_untrusted_source(view.run, request.user)
        alone = replaces_checks(rubric, view.run, view.keep_own)
        draft = under_rubric(view.run, latest, alone=alone)
        with draft:
            return redirect("run-changes", starting.start(draft, request.user).pk)
    except (Refused, ConfigError) as refusal:
        messages.error(request, str(refusal))
        return redirect(view.url)


urlpatterns = [
    path("rubrics/<int:rubric_id>/regrade/", regrade, name="rubric-regrade"),
    path("rubrics/<int:rubric_id>/preview/", preview_pane, name="rubric-preview"),
    path("rubrics/<int:rubric_id>/jobs/", start_or_cancel, name="rubric-jobs"),
    path("rubrics/<int:rubric_id>/publish/", publish, name="publish-rubric"),
]
