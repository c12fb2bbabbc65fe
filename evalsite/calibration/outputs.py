"""The stored outputs that a preview grades: those that people judged, then a spread of the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from django.core.exceptions import ValidationError
from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _

from evalsite.review.models import Label, Sample
from evalsite.review.opinions import human_verdicts
from evalsite.runs.definitions import Test
from evalsite.runs.models import IDS_A_RUN, Adjudication, Run
from evalsite.runs.reading import StoredRow, read_rows
from evalsite.suites.models import Rubric

MOST_CELLS = 1_000
ALIKE = 0.5
_MOST_CHARACTERS = 30_000_000
_STRETCHES = 50  # Neighbouring rows are read at once, so the spread is made of short stretches.
_RUNS_OFFERED = 30


def finished_runs(project_id: int) -> QuerySet[Run]:
    runs = Run.objects.filter(project_id=project_id, state=Run.State.DONE)
    return runs.select_related("suite").defer("warnings").order_by("-pk")


def runs_to_offer(rubric: Rubric) -> list[Run]:
    return list(finished_runs(rubric.project_id)[:_RUNS_OFFERED])


def chosen_run(rubric: Rubric, run_id: int | None) -> Run | None:
    """With no id, the newest that has most to do with the rubric, and labels if any such has."""
    if run_id is None:
        runs = runs_to_offer(rubric)
        runs = [run for run in runs if uses(run, rubric)] or _of_like_suites(runs, rubric) or runs
        labelled = labelled_among(runs)
        return max(runs, key=lambda run: run in labelled, default=None)
    if run := finished_runs(rubric.project_id).filter(pk=min(run_id, 2**31)).first():
        return run
    raise ValidationError({"run": _("Choose a run of this project that has finished.")})


def _of_like_suites(runs: Sequence[Run], rubric: Rubric) -> list[Run]:
    newest = {run.suite_id: run for run in reversed(runs)}
    alike = {
        suite_id
        for suite_id, run in newest.items()
        for row in read_rows(run, [0], with_cells=False)
        if likeness(rubric, row.test) >= ALIKE
    }
    return [run for run in runs if run.suite_id in alike]


def likeness(rubric: Rubric, test: Test) -> float:
    """The share of its criteria named as the test's checks are: all, if it was made from them."""
    titles = {each.title()[:100] for top in test.assertions for each in top.walk()}
    criteria = rubric.draft["criteria"]
    return sum(each["name"] in titles for each in criteria) / max(1, len(criteria))


def labelled_among(runs: Sequence[Run]) -> list[Run]:
    """Those in which people judged an output, and their re-grades."""
    place = {
        "suite_id__in": {run.suite_id for run in runs},
        "run_number__in": {run.number for run in runs},
    }
    labels = Label.objects.standing().filter(kind=Sample.Kind.ESTIMATE, **place)
    judged = set(labels.values_list("suite_id", "run_number").distinct())
    judged.update(
        Adjudication.objects.filter(**place).values_list("suite_id", "run_number").distinct()
    )
    found: dict[int | None, Run] = {}
    for run in sorted(runs, key=lambda run: run.pk):
        if (run.suite_id, run.number) in judged or run.regraded_from_id in found:
            found[run.pk] = run
    return list(found.values())


def uses(run: Run, rubric: Rubric) -> bool:
    return rubric.name in run.stored_setup.setup.get("rubrics", ())


def verdicts_of_people(run: Run) -> dict[int, str]:
    """They are found again only when someone has spoken."""
    labels = Label.objects.filter(suite_id=run.suite_id)
    decisions = Adjudication.objects.filter(suite_id=run.suite_id)
    spoken = (
        *labels.aggregate(Count("pk"), Count("withdrawn_at")).values(),
        decisions.count(),
    )
    return _verdicts(run, run.finished_at, spoken) if any(spoken) else {}


@lru_cache(maxsize=16)
def _verdicts(run: Run, finished_at: datetime | None, spoken: tuple[int, ...]) -> dict[int, str]:
    return human_verdicts(run)


def rows_to_preview(run: Run, wanted_cells: list[int]) -> list[StoredRow]:
    """The rows of `wanted_cells` come first."""
    room = max(1, MOST_CELLS // run.column_count)
    wanted = dict.fromkeys(cell % IDS_A_RUN // run.column_count for cell in wanted_cells)
    first = list(wanted)[:room]
    rest = [index for index in _spread(run.row_count, room) if index not in wanted]
    groups = tuple(sorted(first)), tuple(rest[: room - len(first)])
    return _read(run, run.finished_at, groups)


def _spread(count: int, room: int) -> list[int]:
    if count <= room:
        return list(range(count))
    stretches = min(_STRETCHES, room)
    length = math.ceil(room / stretches)
    starts = (number * count // stretches for number in range(stretches))
    return sorted({min(start + step, count - 1) for start in starts for step in range(length)})


@lru_cache(maxsize=2)
def _read(
    run: Run, finished_at: datetime | None, groups: tuple[tuple[int, ...], ...]
) -> list[StoredRow]:
    """What the graders stored changes only with a retry, which ends at a new time."""
    rows, size = [], 0
    for indexes in groups:
        for row in read_rows(run, indexes):
            rows.append(row)
            cells = [each.cell for each in row.cells.values()]
            size += sum(len(cell.prompt or "") + len(cell.output or "") for cell in cells)
            if size > _MOST_CHARACTERS:
                return rows
    return rows
