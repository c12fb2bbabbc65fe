"""Everything that is derived from a row's cells: its statuses, its marks and the run's sums.

Every change to cells goes through a Ledger, so the three never drift from them.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from evalsite.runs import bulk
from evalsite.runs.digests import number_digest
from evalsite.runs.models import WHOLE_RUN, Cell, Mark, Rollup, RowStatus, Run

Sums = dict[tuple[int, str, str], float]  # By column, kind and name.
_ByKind = dict[str, dict[str, float]]  # The same for one column, and quicker to add to.

# A row matches a mark when any of its cells does.
FAILED, ERRORED, DIFFERS, OVERRIDDEN = "fail", "error", "differs", "overridden"
BROKEN = "broken"  # Some result is an error, even if the verdict did not rest on it.
# The queues in which a cell can wait for a person, and the kind of rollup that counts them.
DISPUTED, NEEDS_A_LOOK, RECHECK, WAITING = "disputed", "look", "recheck", "waiting"
GRADED = "graded"  # Counted, but needs no mark: it is every row that has a status.
PLANNED = "planned"  # The kind of rollup that comes from the tests, not from the cells.

# Few cells have an overruled check, so the graders' own metrics are kept as what to add.
METRIC, TO_MACHINE = "metric", "to_machine"
_METRIC_PARTS = ("total", "weight", "errors", "skipped", "scores", "graded")
_metric_sums = itemgetter(*(f"{METRIC}.{part}" for part in _METRIC_PARTS))
_machine_sums = itemgetter(*(f"{TO_MACHINE}.{part}" for part in _METRIC_PARTS))

SUMMED_FIELDS = (
    "run_id",
    "row_id",
    "column_index",
    "status",
    "machine_status",
    "error_kind",
    "layer",
    "score",
    "adjudication_id",
    "facts",
)


def metric_mark(name: str) -> str:
    return f"metric:{name}"


def check_mark(name: str) -> str:
    return f"check:{name}"


def error_mark(kind: str) -> str:
    return f"error:{kind}"


def metadata_mark(key: str, value: str) -> str:
    return f"meta:{key}={value}"


def queues_of(cell: Cell) -> list[str]:
    facts = cell.facts
    if DISPUTED not in facts and RECHECK not in facts and "doubt" not in facts:
        return []
    queues = [name for name in (DISPUTED, RECHECK) if name in facts]
    return [*queues, NEEDS_A_LOOK] if "doubt" in facts and not cell.adjudication_id else queues


def marks_of(cells: Sequence[Cell]) -> set[str]:
    statuses = {cell.status for cell in cells}
    marks = statuses - {"pass"}
    if statuses >= {"pass", "fail"}:
        marks.add(DIFFERS)
    for cell in cells:
        facts = cell.facts
        if cell.adjudication_id:
            marks.add(OVERRIDDEN)
        marks.update(queues_of(cell))
        if "broken" in facts:
            marks.update([BROKEN, *map(error_mark, facts["broken"])])
        if "missed_checks" in facts:
            marks.update(map(check_mark, facts["missed_checks"]))
        if "missed_metrics" in facts:
            marks.update(map(metric_mark, facts["missed_metrics"]))
    return marks


class Ledger:
    """Gathers changes to rows, and writes what follows from them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._sums: dict[int, _ByKind] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(float))
        )
        self._patterns: Counter[str] = Counter()
        self._statuses: dict[int, tuple[int, str, str]] = {}
        self._marks: Counter[tuple[int, int]] = Counter()

    def add(self, cells: Sequence[Cell]) -> None:
        """All the cells of one row, as they now are."""
        row_id = cells[0].row_id
        self._statuses[row_id] = (row_id, self._enter(cells, 1), self._letters(cells, True))

    def take_back(self, cells: Sequence[Cell]) -> None:
        """All the cells of one row, as they were before a change."""
        self._enter(cells, -1)

    def write(self) -> None:
        run_id = self._run.pk
        bulk.insert(RowStatus, sorted(self._statuses.values()), "replace")
        changes = sorted(self._marks.items())
        bulk.insert(Mark, [(run_id, *mark) for mark, change in changes if change > 0])
        lost = (mark for mark, change in changes if change < 0)
        for digest, marks in groupby(lost, key=lambda mark: mark[0]):
            rows = [row_id for _, row_id in marks]
            Mark.objects.filter(run_id=run_id, digest=digest, row_id__in=rows).delete()
        add_to_rollups(run_id, self.sums())

    def sums(self) -> Sums:
        sums: Sums = defaultdict(float)
        for column, kinds in self._sums.items():
            for kind, values in kinds.items():
                sums.update(((column, kind, name), value) for name, value in values.items())
        for letters, rows in self._patterns.items():
            failing = [str(index) for index, letter in enumerate(letters) if letter == "f"]
            for index, letter in enumerate(letters):
                for other in failing if letter == "p" else ():
                    sums[index, "beats", other] += rows
        return sums

    def _letters(self, cells: Sequence[Cell], machine: bool) -> str:
        letters = ["-"] * self._run.column_count
        for cell in cells:
            letters[cell.column_index] = (cell.machine_status if machine else cell.status)[0]
        return "".join(letters)

    def _enter(self, cells: Sequence[Cell], sign: int) -> str:
        sums = self._sums
        for cell in cells:
            _sum_cell(sums[cell.column_index], cell, sign)
        rows = sums[WHOLE_RUN]["rows"]
        rows[GRADED] += sign
        for mark in marks_of(cells):
            rows[mark] += sign
            self._marks[number_digest(mark), cells[0].row_id] += sign
        letters = self._letters(cells, False)
        self._patterns[letters] += sign
        return letters


def _sum_cell(sums: _ByKind, cell: Cell, sign: int) -> None:
    facts, status, overridden = cell.facts, cell.status, cell.adjudication_id
    totals, counts = sums["total"], sums["count"]
    sums["status"][status] += sign
    sums["machine"][cell.machine_status] += sign
    if status == "error":
        sums["error"][cell.error_kind] += sign
    elif overridden:
        sums["decided"]["people"] += sign
    elif "unchecked" in facts:
        sums["decided"]["nobody"] += sign
    else:
        sums["decided"]["judge" if cell.layer == 2 else "rules"] += sign
    for queue in queues_of(cell):
        sums[WAITING][queue] += sign
    if (score := cell.score) is not None:
        totals["score"] += sign * score
        counts["score"] += sign
    for name, amount in facts["usage"].items():
        totals[name] += sign * amount
        counts[name] += sign
    if "cached" in facts:
        counts["cached"] += sign
    if "broken" in facts:
        counts[BROKEN] += sign
        for kind in facts["broken"]:
            sums["broken"][kind] += sign
    for name in facts.get("decided_by", ()):
        sums["decided_by"][name] += sign
    if "metrics" in facts:
        _sum_metrics(_metric_sums(sums), facts, sign)
    if "graded" in facts:
        _sum_metrics(_machine_sums(sums), facts["graded"]["facts"], sign)
        _sum_metrics(_machine_sums(sums), facts, -sign)


def _sum_metrics(parts: Sequence[dict[str, float]], facts: Mapping[str, Any], sign: int) -> None:
    totals, weights, broken, unasked, scores, graded = parts
    for name, (total, weight, errors, skipped) in facts.get("metrics", {}).items():
        if weight:
            totals[name] += sign * total
            weights[name] += sign * weight
        if errors:
            broken[name] += sign
        elif skipped:
            unasked[name] += sign
        elif weight:
            scores[name] += sign * total / weight
            graded[name] += sign


def add_to_rollups(run_id: int, sums: Mapping[tuple[int, str, str], float]) -> None:
    # In sorted order, or two writers deadlock.
    rows = [(run_id, *key, value) for key, value in sorted(sums.items()) if value]
    bulk.insert(Rollup, rows, "add")


def stored_rows(run: Run) -> Iterator[list[Cell]]:
    cells = Cell.objects.filter(id__range=run.id_range).only(*SUMMED_FIELDS).order_by("id")
    for _, row in groupby(cells.iterator(chunk_size=2000), key=lambda cell: cell.row_id):
        yield list(row)


def drift(run: Run) -> dict[tuple[int, str, str], tuple[float, float]]:
    """Where the stored sums differ from a rebuild from the cells: (stored, rebuilt)."""
    ledger = Ledger(run)
    for cells in stored_rows(run):
        ledger.add(cells)
    rebuilt = ledger.sums()
    rollups = Rollup.objects.filter(run=run).exclude(kind=PLANNED)
    stored = {(each.column_index, each.kind, each.name): each.value for each in rollups}
    pairs = {key: (stored.get(key, 0.0), rebuilt.get(key, 0.0)) for key in {*stored, *rebuilt}}
    return {key: pair for key, pair in pairs.items() if abs(pair[0] - pair[1]) > 1e-6}
