"""One pass over a run's rows and cells, boiled down to their verdicts and scores."""

from __future__ import annotations

import json
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from msgspec import Struct

from evalsite.fields import restored_json
from evalsite.reports.memos import remembered
from evalsite.reports.phrases import gettext as _
from evalsite.runs import bulk
from evalsite.runs.models import Cell, Row, Run
from evalsite.stats.rates import Tally

CELLS_WORTH_KEEPING = 20_000  # The scan of a smaller run is about as quick as reading a kept one.
NOTHING, UNKNOWN = Tally(0, 0, 0), Tally(0, 1, 1)
OWN_SCORE = ""  # The cell's, among its metrics.
Scores = dict[str, float | None]  # None is an error's, or a skipped judge's.
Graders = tuple[int, str]  # The digest of a test's settings, and its assertions' digests as JSON.


class Outcome(Struct, eq=False, gc=False):
    """Cells that went the same way, but for their scores, share one."""

    status: str
    machine_status: str
    overridden: bool = False
    broken: bool = False  # So it may lack a score that it should have had.
    unchecked: bool = False
    metrics: tuple[str, ...] = ()
    has_gaps: bool = False  # Some of those have no score.


_MISSING, _NOT_PLANNED = 0, 1  # The first two ways.
_FIRST_OUTCOMES: dict[tuple[Any, ...], int] = {
    ("error", "error", False, True): _MISSING,
    ("", ""): _NOT_PLANNED,
}
_WAYS_REMEMBERED = 20_000  # With more, scores are continuous and seldom repeat.


class Scan(Struct):
    """Cells with the same outcome and the same scores mostly share a numbered way."""

    keys: list[str] = []  # With `test_graders`, it has an entry for each test.
    graders: list[Graders] = []
    test_graders: list[int] = []  # Places in `graders`.
    row_tests: list[int] = []  # Each row's place in `keys`. Empty when there are no repeats.
    cell_ways: list[list[int]] = []  # By column, then by row.
    outcomes: list[Outcome] = []
    way_outcomes: list[int] = []  # Places in `outcomes`.
    scores: dict[str, tuple[list[int], list[float | None]]] = {}  # By metric: ways, and theirs.
    machine_scores: list[tuple[int, Scores]] = []  # Of ways in which a check was overruled.
    missing_cells: int = 0
    stray_cells: int = 0


def rows_of(run: Run) -> QuerySet[Row]:
    return Row.objects.filter(id__range=run.id_range).order_by("id")


def kept_scan(run: Run) -> Scan:
    if run.cell_count < CELLS_WORTH_KEEPING:
        return fresh_scan(run)
    return remembered(run, run, ["scan"], Scan, lambda: fresh_scan(run))


def fresh_scan(run: Run) -> Scan:
    scan = Scan()
    _read_rows(run, scan)
    _read_cells(run, scan)
    return scan


def _read_rows(run: Run, scan: Scan) -> None:
    places: dict[int, int] = {}
    graders: dict[Graders, int] = {}
    fields = ("test_index", "key", "settings_digest", "assertion_digests")
    for test, key, settings, assertions in bulk.stream(rows_of(run).values_list(*fields)):
        if test not in places:
            places[test] = len(places)
            scan.keys.append(key)
            scan.test_graders.append(graders.setdefault((settings, assertions), len(graders)))
        scan.row_tests.append(places[test])
    if len(scan.row_tests) != run.row_count:
        raise ValidationError(_("Run %d has lost some of its tests.") % run.number)
    scan.graders = list(graders)
    if len(places) == run.row_count:
        scan.row_tests = []


def _read_cells(run: Run, scan: Scan) -> None:
    width, first_id, stored = run.column_count, run.first_id, 0
    slots = [_MISSING] * (run.row_count * width)
    ways: dict[tuple[Any, ...], int] = {}
    fields = ("id", "status", "machine_status", "adjudication_id", "low", "high", "facts")
    cells = Cell.objects.filter(id__range=(first_id, first_id + len(slots) - 1))
    outcomes = dict(_FIRST_OUTCOMES)
    scan.way_outcomes = [_MISSING, _NOT_PLANNED]
    for cell_id, status, machine, decision, low, high, facts in bulk.stream(
        cells.values_list(*fields)
    ):
        stored += 1
        # Facts begin with `usage`, which is flat, and is all that sets most cells apart.
        rest = facts.partition("}")[2] if facts.startswith('{"usage":{') else facts
        way = status, machine, decision is not None, low, high, rest
        if (number := ways.get(way)) is None:
            if len(ways) > _WAYS_REMEMBERED:
                ways.clear()
            number = ways[way] = _add_way(way, outcomes, scan)
        slots[cell_id - first_id] = number
    scan.outcomes = [Outcome(*each) for each in outcomes]
    if run.cell_count < len(slots):
        for row, (planned,) in enumerate(bulk.stream(rows_of(run).values_list("columns"))):
            for column in set(range(width)).difference(json.loads(planned)) if planned else ():
                slots[row * width + column] = _NOT_PLANNED
    scan.cell_ways = [slots[column::width] for column in range(width)]
    in_place = len(slots) - slots.count(_MISSING) - slots.count(_NOT_PLANNED)
    scan.missing_cells, scan.stray_cells = run.cell_count - in_place, stored - in_place


def _add_way(way: tuple[Any, ...], outcomes: dict[tuple[Any, ...], int], scan: Scan) -> int:
    status, machine, overridden, low, high, rest = way
    facts = restored_json(rest if rest.startswith("{") else '{"usage":null' + rest)
    number, scores = len(scan.way_outcomes), _scores(facts, low, high)
    for name, score in scores.items():
        ways_with_it, values = scan.scores.get(name) or scan.scores.setdefault(name, ([], []))
        ways_with_it.append(number)
        values.append(score)
    if graded := facts.get("graded"):
        scan.machine_scores.append((number, _scores(graded["facts"], *graded["scores"][1:])))
    broken, gaps = "broken" in facts or machine == "error", None in scores.values()
    outcome = status, machine, overridden, broken, "unchecked" in facts, tuple(scores), gaps
    scan.way_outcomes.append(outcomes.setdefault(outcome, len(outcomes)))
    return number


def _scores(facts: dict[str, Any], low: float, high: float) -> Scores:
    scores = {OWN_SCORE: float(low) if low == high else None}
    for name, (total, weight, errors, skipped) in facts.get("metrics", {}).items():
        if errors or skipped or weight:
            scores[name] = None if errors or skipped else total / weight
    return scores
