"""A project's rubrics, starting one, and their versions."""

from itertools import count
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from evalsite.accounts.models import Project
from evalsite.accounts.roles import Ability
from evalsite.calibration.jobs import start_job
from evalsite.calibration.models import Job
from evalsite.calibration.starts import content_from_suite
from evalsite.pages.rubric_changes import changes_between, described
from evalsite.pages.rubric_shell import enter_rubric, refusals_as_messages
from evalsite.pages.runs import likeliest_first
from evalsite.pages.shell import PageRequest, enter_project_at, posted, refusals_on, status_of
from evalsite.pages.suites import page_of
from evalsite.suites import drafts
from evalsite.suites.contents import fingerprint
from evalsite.suites.models import Rubric
from evalsite.suites.publishing import has_edits, same_content
from evalsite.suites.rubric_files import as_yaml
from evalsite.suites.rubric_templates import templates
from evalsite.suites.rubrics import slug_of


class NewRubricForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        help_text=gettext_lazy("It stays for good. If empty, it is the template's or the suite's."),
        max_length=100,
        required=False,
    )
    start = forms.ChoiceField()
    suite = forms.TypedChoiceField(coerce=int, required=False, label=gettext_lazy("Suite"))
    wish = forms.CharField(
        label=gettext_lazy("What does a good output do?"),
        required=False,
        widget=forms.Textarea({"rows": 2, "dir": "auto"}),
    )
    judge = forms.ChoiceField(
        label=gettext_lazy("Judge"),
        help_text=gettext_lazy("The model that grades what no rule can."),
        required=False,
    )

    def __init__(self, data: Any, project: Project, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.suites = {suite.pk: suite for suite in project.suites.order_by("-pk")[:200]}
        fields: Any = self.fields
        fields["start"].choices = [(it, it) for it in (*templates(), "suite", "wish", "blank")]
        fields["suite"].choices = [(pk, suite.name[:80]) for pk, suite in self.suites.items()]
        connections = likeliest_first(project)[::-1]  # What writes the outputs comes last.
        if not any(each.default_judge for each in connections):
            fields["judge"].choices = [(each.name, each.name) for each in connections]


@require_safe
def rubric_list(request: PageRequest, slug: str) -> HttpResponse:
    project = enter_project_at(request, slug, Ability.VIEW)
    found = project.rubrics.select_related("edited_by").defer("draft")
    rubrics, before = page_of(request, found, "pk")
    return render(request, "rubrics/list.html", {"rubrics": rubrics, "before": before})


@require_http_methods(["GET", "HEAD", "POST"])
def new_rubric(request: PageRequest, slug: str) -> HttpResponse:
    project = enter_project_at(request, slug, Ability.EDIT)
    suite = request.GET.get("suite")
    initial = {"start": "suite" if suite else "support", "suite": suite}
    form = NewRubricForm(posted(request), project, initial)
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            return redirect(_started(request, project, form))
    context = {"form": form, "templates": templates(), "has_models": project.connections.exists()}
    return render(request, "rubrics/new.html", context, status=status_of(form))


def _started(request: PageRequest, project: Project, form: NewRubricForm) -> Rubric:
    given = form.cleaned_data
    name, content = "", {}
    if template := templates().get(given["start"]):
        name, content = template.title, template.content
    elif given["start"] == "suite" and (suite := form.suites.get(given["suite"])):
        name, content = suite.name[:90].replace("@", " "), content_from_suite(suite)
    offered = dict(form["judge"].field.widget.choices)
    if offered and given["start"] != "suite":
        content = {**content, "judge": given["judge"] or next(iter(offered))}
    taken = set(project.rubrics.values_list("slug", flat=True))
    names = (f"{name} {number}" if number > 1 else name for number in count(1))
    name = given["name"] or next(each for each in names if slug_of(each) not in taken)
    rubric = drafts.create_rubric(
        actor=request.user, project_id=project.pk, name=name, content=content
    )
    if given["start"] == "wish":
        start_job(actor=request.user, rubric=rubric, kind=Job.Kind.SUGGEST, wish=given["wish"])
    return rubric


@require_POST
def delete(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    with refusals_as_messages(request):
        drafts.delete_rubric(actor=request.user, rubric=rubric)
    return redirect("rubrics", request.project.slug)


@require_safe
def versions(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.VIEW)
    found = rubric.versions.select_related("author").defer("content")
    page, before = page_of(request, found, "number")
    context = {"rubric": rubric, "versions": page, "before": before}
    return render(request, "rubrics/versions.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def version(request: PageRequest, rubric_id: int, number: int) -> HttpResponse:
    restores = request.method == "POST"
    rubric = enter_rubric(request, rubric_id, Ability.EDIT if restores else Ability.VIEW)
    shown = get_object_or_404(rubric.versions.select_related("author"), number=number)
    if restores:
        with refusals_as_messages(request):
            seen = request.POST.get("seen", "")
            drafts.restore_version(actor=request.user, rubric=rubric, number=number, seen=seen)
            done = (
                _("The draft is back to version %d, which is in use.")
                if number == rubric.latest_number
                else _("The draft is now as version %d was. Publish it to put it to use.")
            )
            messages.info(request, done % number)
            return redirect(rubric)
        return redirect(shown)
    previous = rubric.versions.filter(number=number - 1).first()
    context = {
        "rubric": rubric,
        "version": shown,
        "changes": changes_between(previous.content, shown.content) if previous else [],
        "parts": described(shown.content).values(),
        "seen": fingerprint(rubric.draft),
        "is_the_draft": same_content(shown.content, rubric.draft),
        "has_edits": has_edits(rubric),
    }
    return render(request, "rubrics/version.html", context)


@require_safe
def version_file(request: PageRequest, rubric_id: int, number: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.VIEW)
    text = as_yaml(rubric.name, get_object_or_404(rubric.versions, number=number).content)
    headers = {"Content-Disposition": content_disposition_header(True, f"{rubric.slug}.yaml")}
    return HttpResponse(text, content_type="application/yaml; charset=utf-8", headers=headers)


urlpatterns = [
    path("projects/<str:slug>/rubrics/", rubric_list, name="rubrics"),
    path("projects/<str:slug>/rubrics/new/", new_rubric, name="new-rubric"),
    path("rubrics/<int:rubric_id>/delete/", delete, name="delete-rubric"),
    path("rubrics/<int:rubric_id>/versions/", versions, name="rubric-versions"),
    path("rubrics/<int:rubric_id>/versions/<int:number>/", version, name="rubric-version"),
    path("rubrics/<int:rubric_id>/versions/<int:number>.yaml", version_file, name="rubric-file"),
]
