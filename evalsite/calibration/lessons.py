"""What a decided cell has to teach a rubric."""

from __future__ import annotations

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from evalsite.calibration.outputs import ALIKE, finished_runs, likeness
from evalsite.review.disputes import decided_disputes
from evalsite.runs.definitions import test_used_by
from evalsite.runs.models import Adjudication, Cell, Run
from evalsite.runs.records import components_from, result_rows_of
from evalsite.runs.regrading.swaps import rubric_name
from evalsite.suites.models import Rubric
from grading.assertions import Assertion
from grading.results import Component, walk

_CAUSES = (Adjudication.Cause.GRADER, Adjudication.Cause.RUBRIC)
_BLAME = ("fail", "error", "pass", "skipped")
_RUBRICS_OFFERED = 5
_MOST_LIKENED = 50
_RUNS_LOOKED_AT = 10
_QUOTE_LENGTH = 200
_LESSONS_SHOWN = 5


def rubrics_for(cell: Cell) -> list[Rubric]:
    """Those that graded it, the likeliest cause of its verdict first.

    Failing that, those that its suite used last, or those that ask much what its own checks do.
    """
    names = [name for name, _check in _causes(cell) if name]
    if not names:
        runs = finished_runs(cell.run.project_id).filter(suite_id=cell.run.suite_id)
        setups = (run.stored_setup.setup for run in runs[:_RUNS_LOOKED_AT])
        names = list(next(filter(None, (each.get("rubrics") for each in setups)), ()))
    if used := Rubric.objects.filter(project_id=cell.run.project_id, name__in=set(names)):
        return sorted(used, key=lambda rubric: names.index(rubric.name))
    test = test_used_by(cell)
    shares = {
        each: likeness(each, test) for each in last_edited(cell.run.project_id, _MOST_LIKENED)
    }
    return sorted((each for each in shares if shares[each] >= ALIKE), key=lambda it: -shares[it])


def last_edited(project_id: int, most: int = _RUBRICS_OFFERED) -> list[Rubric]:
    return list(Rubric.objects.filter(project_id=project_id).order_by("-edited_at")[:most])


def criterion_behind(cell: Cell, rubric: Rubric) -> str | None:
    """A check that is not the rubric's own is known by its name."""
    by_name = {each["name"]: each["id"] for each in rubric.draft["criteria"]}
    ids = (
        check.spec.get("id") if name == rubric.name else by_name.get(check.title()[:100])
        for name, check in _causes(cell)
    )
    return next(filter(None, ids), None)


def _causes(cell: Cell) -> list[tuple[str, Assertion]]:
    """Each check, with its rubric's name if any: those that failed, then the closest calls."""
    components = components_from(test_used_by(cell).assertions, result_rows_of([cell.pk])[cell.pk])
    checks = [("", each) for each in components if not rubric_name(each.assertion.spec)]
    checks += [
        (name, member)
        for each in walk(components)
        if (name := rubric_name(each.assertion.spec))
        for member in each.components
    ]

    def unlikeliness(it: Component) -> tuple[bool, int, float, bool]:
        rank = _BLAME.index(it.outcome.status)
        return not it.assertion.weight, rank, it.low, it.assertion.kind != "judge"

    checks.sort(key=lambda each: unlikeliness(each[1]))
    return [(name, each.assertion) for name, each in checks]


def guidance_from(cell: Cell) -> str:
    if cell.adjudication is None or cell.output is None:
        raise ValidationError(_("Nobody has decided this output."))
    output = " ".join(cell.output[: 4 * _QUOTE_LENGTH].split())
    quote = output if len(output) <= _QUOTE_LENGTH else output[:_QUOTE_LENGTH] + "…"
    ruling = _("Pass “%s”.") if cell.status == "pass" else _("Fail “%s”.")
    return f"{ruling % quote} {cell.adjudication.note}".strip()


def lessons_of(run: Run, guidance: str) -> list[Cell]:
    """The suite's disputes that were put down to the graders, and are not yet in the guidance."""
    disputes = decided_disputes(run.suite_id).filter(cell__adjudication__cause__in=_CAUSES)
    cells = [each.cell for each in disputes[: 4 * _LESSONS_SHOWN] if each.cell.output is not None]
    return [cell for cell in cells if guidance_from(cell) not in guidance][:_LESSONS_SHOWN]
