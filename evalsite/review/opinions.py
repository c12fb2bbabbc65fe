"""What people hold of a run's outputs, in whichever run of the suite they said it."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import islice

from evalsite.review.evidence import majority
from evalsite.review.models import Label, Sample
from evalsite.runs.definitions import Test, used_by
from evalsite.runs.inheritance import standing_decisions
from evalsite.runs.models import IDS_A_RUN, Adjudication, Cell, Row, Run
from evalsite.runs.reading import read_rows
from evalsite.runs.standards import sight_key, standard_key

_CELLS_A_PAGE = 1_000
_CELLS_READ_WHOLE = 5_000


def human_verdicts(run: Run) -> dict[int, str]:
    """By a finished run's cell id, "pass" or "fail": its adjudication, else its labels' majority.

    What was said under the cell's own standard comes first; failing that, the latest under another.
    """
    decisions = standing_decisions(Adjudication.objects.filter(suite_id=run.suite_id))
    votes = _votes(run.suite_id)
    verdicts: dict[int, str | None] = {}
    for cell, test in _answered_cells(run, _rows_showing(run, {*decisions, *votes})):
        if cell.adjudication_id and cell.facts.keys().isdisjoint(("recheck", "partial")):
            verdicts[cell.pk] = cell.status
            continue
        sights = _sights(cell, test)
        said: dict[str, str | None] = {}
        for standard, ballots in (votes.get(sights[1], {}) | votes.get(sights[0], {})).items():
            said[standard] = majority(ballots.values())
        for decision in decisions.get(sights[0], ()):
            if decision.is_their_own:
                said.pop(decision.standard, None)
                said[decision.standard] = decision.verdict
        if said:
            verdicts[cell.pk] = said.get(standard_key(test.assertions), [*said.values()][-1])
    return {cell: verdict for cell, verdict in verdicts.items() if verdict in ("pass", "fail")}


def _votes(suite_id: int) -> dict[str, dict[str, dict[int, str]]]:
    """By sight, standard and rater: a person has one vote, their latest."""
    labels = Label.objects.filter(suite_id=suite_id, kind=Sample.Kind.ESTIMATE)
    votes: dict[str, dict[str, dict[int, str]]] = defaultdict(dict)
    seen = set()  # A label that came back in a file is there twice, under two names.
    for sight, at, verdict, standard, rater, withdrawn in labels.order_by(
        "created_at", "pk"
    ).values_list("sight", "created_at", "verdict", "standard", "rater", "withdrawn_at"):
        if not withdrawn and (sight, at, verdict) not in seen:
            votes[sight][standard] = votes[sight].pop(standard, {}) | {rater: verdict}
        seen.add((sight, at, verdict))
    return votes


def _sights(cell: Cell, test: Test) -> list[str]:
    """A reviewer is not shown a prompt that would give the column away."""
    return [sight_key(test, prompt, cell.output) for prompt in (cell.prompt, None)]


def _rows_showing(run: Run, sights: Iterable[str]) -> list[int]:
    """It may give more than do. A large run is looked at only in the tests that people judged."""
    if run.cell_count > _CELLS_READ_WHOLE and (keys := _judged_tests(run.suite_id)) is not None:
        planned = Row.objects.filter(pk__range=run.id_range).values_list("pk", "key")
        return sorted(pk - run.first_id for pk, key in planned.iterator() if key in keys)
    rows: set[int] = set()
    for start in map(_slot, sights):
        index = _index_of(run, run.attempt, run.finished_at)
        found = index[bisect_left(index, start) : bisect_left(index, start + IDS_A_RUN)]
        rows.update(entry - start for entry in found)
    return sorted(rows)


def _judged_tests(suite_id: int) -> set[str] | None:
    """Their keys. None if a judged cell is gone, since its test is then not known."""
    keys: set[str] = set()
    for model in (Label, Adjudication):
        ids = model.objects.filter(suite_id=suite_id).values("cell_id")
        found = list(Cell.objects.filter(pk__in=ids).values_list("row__key", flat=True))
        if len(found) < ids.distinct().count():
            return None
        keys.update(found)
    return keys


def _slot(sight: str) -> int:
    return int(sight[:10], 16) * IDS_A_RUN


@lru_cache(maxsize=16)
def _index_of(run: Run, attempt: int, finished_at: datetime | None) -> Sequence[int]:
    """In order, each sight's slot plus its row. Outputs change only with a new attempt."""
    cells = _answered_cells(run, range(run.row_count))
    entries = (_slot(each) + cell.row_index for cell, test in cells for each in _sights(cell, test))
    return array("Q", sorted(entries))


def _answered_cells(run: Run, indexes: Iterable[int]) -> Iterator[tuple[Cell, Test]]:
    rows, columns = read_rows(run, indexes, with_cells=False), range(run.column_count)
    while page := list(islice(rows, max(1, _CELLS_A_PAGE // run.column_count))):
        tests = {stored.row.pk: stored.test for stored in page}
        ids = [run.cell_id(stored.row.index, column) for stored in page for column in columns]
        for cell in Cell.objects.filter(id__in=ids).exclude(output=None).defer("response"):
            yield cell, used_by(cell, tests[cell.row_id])
