"""From a cell to a rubric: examples, guidance, and the criterion that decided it."""

from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from evalsite.accounts.roles import Ability
from evalsite.calibration.lessons import criterion_behind, guidance_from, last_edited, rubrics_for
from evalsite.calibration.starts import example_from
from evalsite.pages.rubric_shell import REFUSALS, enter_rubric, refused, whole_number
from evalsite.pages.shell import PageRequest, enter_project
from evalsite.runs.models import Cell
from evalsite.suites import drafts
from evalsite.suites.contents import title_of
from evalsite.suites.models import Rubric


def _cells() -> Any:
    return Cell.objects.select_related("run", "row", "adjudication")


def _posted_cell(request: PageRequest, rubric: Rubric) -> Cell:
    cell_id = whole_number(request.POST.get("cell"))
    return get_object_or_404(_cells(), pk=cell_id, run__project_id=rubric.project_id)


@require_POST
def change_example(request: PageRequest, rubric_id: int, criterion_id: str) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    given = request.POST
    where: dict[str, Any] = {"actor": request.user, "rubric": rubric, "criterion_id": criterion_id}
    passes = given.get("should") == "pass"
    try:
        if "remove" in given:
            drafts.remove_example(**where, key=given["remove"])
        elif "teach" in given:
            drafts.switch_teaching(**where, key=given["teach"])
        elif "cell" in given:
            example = example_from(_posted_cell(request, rubric), passes=passes)
            drafts.save_example(**where, example=example)
        elif output := given.get("output", "").replace("\r\n", "\n").strip():
            drafts.save_example(**where, example={"output": output, "pass": passes})
        else:
            raise ValidationError(_("Write the example's output first."))
    except REFUSALS as refusal:
        return refused(request, rubric, refusal)
    if not request.htmx:
        return redirect(f"{rubric.get_absolute_url()}#criterion-{criterion_id}")
    reply = render(request, "rubrics/kept.html", {"passes": passes}, status=201)
    return trigger_client_event(reply, "rubric-saved")


@require_POST
def add_guidance(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    try:
        text = guidance_from(_posted_cell(request, rubric))
        drafts.add_guidance(actor=request.user, rubric=rubric, text=text)
    except REFUSALS as refusal:
        return refused(request, rubric, refusal)
    return HttpResponseClientRefresh() if request.htmx else redirect(rubric)


def _enter_cell(request: PageRequest, cell_id: int) -> Cell:
    cell = get_object_or_404(_cells(), pk=cell_id)
    enter_project(request, cell.run.project_id, Ability.EDIT)
    return cell


@require_safe
@vary_on_headers("HX-Request")
def cell_criteria(request: PageRequest, cell_id: int) -> HttpResponse:
    cell = _enter_cell(request, cell_id)
    used = rubrics_for(cell)
    rubrics = [
        (rubric, [(each["id"], title_of(each)) for each in rubric.draft["criteria"]])
        for rubric in used or last_edited(cell.run.project_id)
    ]
    context = {"cell": cell, "run": cell.run, "rubrics": rubrics, "is_guess": not used}
    part = "#criteria" if request.htmx else ""
    return render(request, f"rubrics/cell_criteria.html{part}", context)


@require_safe
def open_criterion(request: PageRequest, cell_id: int) -> HttpResponse:
    cell = _enter_cell(request, cell_id)
    rubric = next(iter(rubrics_for(cell)), None)
    if rubric is None and request.project.rubrics.exists():
        return redirect("cell-criteria", cell.pk)
    if rubric is None:
        new = reverse("new-rubric", args=[request.project.slug])
        return redirect(f"{new}?suite={cell.run.suite_id}")
    query = urlencode({"run": cell.run_id, "cell": cell.pk} if cell.run.state == "done" else {})
    criterion_id = criterion_behind(cell, rubric)
    anchor = f"#criterion-{criterion_id}" if criterion_id else ""
    return redirect(f"{rubric.get_absolute_url()}?{query}{anchor}")


urlpatterns = [
    path(
        "rubrics/<int:rubric_id>/criteria/<slug:criterion_id>/examples/",
        change_example,
        name="rubric-examples",
    ),
    path("rubrics/<int:rubric_id>/guidance/", add_guidance, name="rubric-guidance"),
    path("cells/<int:cell_id>/criteria/", cell_criteria, name="cell-criteria"),
    path("cells/<int:cell_id>/criterion/", open_criterion, name="cell-criterion"),
]
