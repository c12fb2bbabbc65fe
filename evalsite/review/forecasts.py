"""What a sample would cost and show, before it is drawn."""

from __future__ import annotations

from collections import Counter
from random import Random
from statistics import median
from typing import NamedTuple

from evalsite.review import strata
from evalsite.review.models import Label
from evalsite.review.plans import Plan
from evalsite.runs.models import Run
from evalsite.stats.corrected import corrected_rate

USUAL_SECONDS = 30.0
_GRADER_ERROR = 0.1  # Assumed, on passes and fails alike.
_TIMINGS_WANTED, _TIMINGS_READ = 20, 200
_CELLS_READ = 4_000


class Forecast(NamedTuple):
    cells: int
    labels: int  # At most: cells that look the same are asked once.
    seconds: float
    half_width: float  # Of the widest column's interval.
    seconds_a_label: float


def forecast(run: Run, plan: Plan) -> Forecast:
    cells, half_width = 0, 0.0
    for column in strata.populations(run, _kinds_of_cell(run)):
        if column.cells:
            fallible = [
                each._replace(guess=min(max(each.guess, _GRADER_ERROR), 1 - _GRADER_ERROR))
                for each in column.strata
            ]
            labelled = column._replace(strata=fallible).grown_to(plan.labels_for(column.cells))
            whole = [each._replace(passes=round(each.passes)) for each in labelled.strata]
            rate = corrected_rate(labelled._replace(strata=whole))
            cells += labelled.labels
            half_width = max(half_width, (rate.high - rate.low) / 2)
    labels, pace = round(cells * (plan.raters + plan.second_share)), _pace(run.suite_id)
    return Forecast(cells, labels, labels * pace, half_width, pace)


def _kinds_of_cell(run: Run) -> Counter[tuple[int, int]]:
    """A large run's are scaled up from some of its rows, since this is asked at each keystroke."""
    wanted = max(1, _CELLS_READ // run.column_count)
    if run.row_count <= wanted:
        return strata.counted(run)
    rows, columns = Random(0).sample(range(run.row_count), wanted), range(run.column_count)
    counts = strata.counted(run, [run.cell_id(row, column) for row in rows for column in columns])
    return Counter({key: round(count * run.row_count / wanted) for key, count in counts.items()})


def _pace(suite_id: int) -> float:
    timed = Label.objects.filter(suite_id=suite_id, seconds__gt=0, rater__simulated=False)
    recent = list(timed.order_by("-pk").values_list("seconds", flat=True)[:_TIMINGS_READ])
    return median(filter(None, recent)) if len(recent) >= _TIMINGS_WANTED else USUAL_SECONDS
