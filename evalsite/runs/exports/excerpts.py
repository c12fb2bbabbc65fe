"""The part of a run that goes into a file, and the figures of just that part."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

from evalsite.runs.filters import Filter
from evalsite.runs.models import WHOLE_RUN, Adjudication, Cell, Column, Run
from evalsite.runs.reading import StoredCell, StoredRow, read_rows
from evalsite.runs.rollups import SUMMED_FIELDS, Ledger
from evalsite.runs.summaries import Summary, summary_of
from evalsite.runs.walks import Walk

_CELLS_A_STEP = 2_000


class Excerpt:
    """The cells that match a filter: the same ones that the API lists for it."""

    def __init__(self, run: Run, wanted: Filter | None = None) -> None:
        self.run, self.wanted = run, wanted or Filter()
        self.is_filtered = self.wanted != Filter(baseline=self.wanted.baseline)
        # A run that is under way gains cells, so the choice is made once and the figures follow it.
        self._is_whole = not self.is_filtered and run.state not in Run.ACTIVE

    @cached_property
    def columns(self) -> list[Column]:
        return list(self.run.columns.defer("prompt"))

    @cached_property
    def column_names(self) -> list[str]:
        return [f"{column.prompt_name} · {column.provider_name}" for column in self.columns]

    @cached_property
    def summary(self) -> Summary:
        if self._is_whole:
            return summary_of(self.run)
        summary = Summary(self.run.column_count)
        for start in range(0, len(self._cell_ids), _CELLS_A_STEP):
            ids = self._cell_ids[start : start + _CELLS_A_STEP]
            ledger = Ledger(self.run)
            for cell in Cell.objects.filter(id__in=list(ids)).only(*SUMMED_FIELDS):
                ledger.add([cell])
            for (column, kind, name), value in ledger.sums().items():
                if column != WHOLE_RUN:
                    summary.columns[column].sums[kind][name] += value
                    summary.overall.sums[kind][name] += value
        return summary

    def rows(self, *, with_results: bool = False) -> Iterator[StoredRow]:
        """Each row that has a cell here, with only those cells."""
        if self._is_whole:
            yield from (row for row in read_rows(self.run, with_results=with_results) if row.cells)
            return
        rows = read_rows(
            self.run, (index for index, _ in self._by_row()), with_results=with_results
        )
        for row, (_, cell_ids) in zip(rows, self._by_row(), strict=False):
            chosen = set(cell_ids)
            row.cells = {at: each for at, each in row.cells.items() if each.cell.pk in chosen}
            yield row

    def cells(self) -> Iterator[tuple[StoredRow, StoredCell]]:
        return ((row, stored) for row in self.rows() for stored in row.cells.values())

    def holds(self, cell_id: int) -> bool:
        return self._is_whole or cell_id in self._chosen

    @cached_property
    def _chosen(self) -> frozenset[int]:
        return frozenset(self._cell_ids)

    @cached_property
    def _cell_ids(self) -> Sequence[int]:
        walk, found = Walk(self.run, self.wanted, summary_of(self.run)), array("q")
        while more := walk.cell_ids(found[-1] + 1 if found else self.run.first_id, _CELLS_A_STEP):
            found.extend(more)
        return found

    def _by_row(self) -> Iterator[tuple[int, Iterator[int]]]:
        first, width = self.run.first_id, self.run.column_count
        return groupby(self._cell_ids, key=lambda cell_id: (cell_id - first) // width)


def override_of(cell: Cell) -> Adjudication | None:
    if cell.adjudication_id is None:
        return None
    return Adjudication.objects.select_related("actor").get(pk=cell.adjudication_id)
