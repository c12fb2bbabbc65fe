"""Stores graded rows. The caller holds the transaction."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter

from evalsite.runs import bulk
from evalsite.runs.changes import locked_rows
from evalsite.runs.inheritance import inherit
from evalsite.runs.models import AssertionResult, Cell, Run
from evalsite.runs.records import CellRecord, ResultRow
from evalsite.runs.rollups import Ledger
from evalsite.runs.standing import stand

CHARACTERS_A_WRITE = 16_000_000  # Callers gather no more than about this.
_CELLS_AT_ONCE = 200  # So few are still in the processor's cache when they are converted.

RowRecords = Sequence[CellRecord]


class NewRows:
    """Gathers rows, and converts them before the transaction: SQLite has one writer."""

    def __init__(self, run: Run) -> None:
        self.count, self.ledger = 0, Ledger(run)
        self.converted: list[bulk.Prepared] = []
        self._run = run
        self._waiting: list[RowRecords] = []

    def add(self, row: RowRecords) -> None:
        self.count += 1
        if row:
            self._waiting.append(row)

    @property
    def is_behind(self) -> bool:
        return len(self._waiting) * self._run.column_count >= _CELLS_AT_ONCE

    def convert(self) -> None:
        """It reads the database first, so it may be repeated after an outage."""
        records = sorted(chain(*self._waiting), key=attrgetter("cell.id"))
        if self._run.may_inherit:
            inherit(self._run, records)
        for row in self._waiting:
            self.ledger.add([record.cell for record in row])
        cells = bulk.values_of(Cell, [record.cell for record in records])
        self.converted += [
            bulk.prepared(Cell, cells),
            bulk.prepared(AssertionResult, _results_of(records)),
        ]
        self._waiting = []


def store_rows(
    run: Run,
    new: Sequence[RowRecords],
    mended: Sequence[RowRecords] = (),
    prepared: NewRows | None = None,
) -> None:
    """A `new` row has all its cells. A `mended` one has only those that replace stored ones.

    `prepared` was given `new`, or more rows, some of which are no longer wanted. It comes again
    when a write is repeated, so mended rows must never enter its ledger.
    """
    if prepared is None or prepared.count != len(new) or any(mended):
        prepared = NewRows(run)
        for row in new:
            prepared.add(row)
            if prepared.is_behind:
                prepared.convert()
    prepared.convert()
    if run.may_inherit:
        inherit(run, list(chain(*mended)))
    replacements = _carry_over(run, [row for row in mended if row], prepared.ledger)
    for rows in prepared.converted:
        bulk.insert_prepared(rows)
    bulk.insert_objects(Cell, [record.cell for record in replacements], "replace")
    bulk.insert(AssertionResult, _results_of(replacements))
    prepared.ledger.write()


def _results_of(records: Sequence[CellRecord]) -> list[ResultRow]:
    return [*chain.from_iterable([record.results for record in records])]


def _carry_over(run: Run, mended: Sequence[RowRecords], ledger: Ledger) -> list[CellRecord]:
    """A person's verdict stays, whenever they gave it."""
    if not mended:
        return []
    replacements = []
    stored = locked_rows(run, (row[0].cell.row_id for row in mended))
    for row in mended:
        before = stored[row[0].cell.row_id]
        after = {cell.pk: cell for cell in before}
        for record in row:
            old, new = after[record.cell.pk], record.cell
            if old.adjudication_id and old.error_kind == "provider":
                continue  # They ruled on there being no output; a new one is not what they saw.
            new.revision = old.revision + 1
            new.facts |= {
                key: old.facts[key] for key in ("dispute", "disputed") if key in old.facts
            }
            if old.adjudication and old.adjudication.cell_id == old.pk:
                stand(new, old.adjudication, record.test, record.results)
            AssertionResult.objects.filter(id__range=new.result_ids).delete()
            after[new.pk] = new
            replacements.append(record)
        ledger.take_back(before)
        ledger.add(list(after.values()))
    return replacements
