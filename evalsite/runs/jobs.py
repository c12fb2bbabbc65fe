"""One row's work: its cells in any order and thread, then their comparison."""

from __future__ import annotations

import threading
from collections.abc import Container

from evalsite.runs.examiner import Examiner
from evalsite.runs.memory import Memory
from evalsite.runs.models import Batch, Run
from evalsite.runs.reading import StoredRow
from evalsite.runs.records import CellRecord, Graded, record_of, standing_outcomes

CRASHED = "This cell crashed the process that worked on it, each time that it was tried."


class RowJob:
    def __init__(self, run: Run, batch: Batch, stored: StoredRow, memory: Memory | None) -> None:
        self.run, self.batch, self.stored, self.memory = run, batch, stored, memory
        row = stored.row
        self.columns = self._columns_to_do(
            list(range(run.column_count)) if row.columns is None else row.columns
        )
        self.graded: dict[int, Graded] = {}
        self.records: list[CellRecord] | None = None  # Stays None if the row was left unfinished.
        self._left = len(self.columns)
        self._lock = threading.Lock()

    def _columns_to_do(self, columns: list[int]) -> list[int]:
        cells = self.stored.cells
        if not cells:
            return columns
        broken = [column for column, each in cells.items() if "broken" in each.cell.facts]
        if not self.batch.mends or not broken:
            return []
        # Mending one cell can change who wins the row.
        compared = any(each.kind == "comparison" for each in self.stored.test.assertions)
        return list(cells) if compared else broken

    def cell_id(self, column: int) -> int:
        return self.run.cell_id(self.stored.row.index, column)

    def do_cell(self, examiner: Examiner, column: int) -> Graded:
        row, planned, earlier = self.stored.row, self.stored.test, self.stored.cells.get(column)
        if earlier and earlier.cell.error_kind != "provider":
            cell = earlier.cell
            graded = examiner.grade(
                row,
                earlier.test,
                column,
                cell.prompt,
                cell.whole_response,
                standing_outcomes(earlier.results),
                cell.output_value,
            )
        elif self.cell_id(column) in self.batch.given_up:
            graded = examiner.grade(row, planned, column, None, {"error": CRASHED})
        else:
            recalled = self.memory.recall(planned, column, row.repeat) if self.memory else None
            graded = examiner.examine(row, planned, column, recalled)
        self.graded[column] = graded
        return graded

    def is_last_cell(self) -> bool:
        """Called once for each cell, done or not. True for the last of them."""
        with self._lock:
            self._left -= 1
            return self._left == 0

    def finish(self, examiner: Examiner, shared: Container[int]) -> None:
        if len(self.graded) < len(self.columns):
            return
        row = self.stored.row
        cells = [self.graded[column] for column in self.columns]
        if cells:
            examiner.compare(row, cells)
        self.records = [record_of(self.run, row, self.stored.test, each, shared) for each in cells]
        self.graded.clear()
        if self.memory:
            self._remember(self.memory)

    def _remember(self, memory: Memory) -> None:
        cells = {column: each.cell for column, each in self.stored.cells.items()}
        cells |= {record.cell.column_index: record.cell for record in self.records or ()}
        for column, cell in cells.items():
            repeat = self.stored.row.repeat
            memory.remember(self.stored.test, column, repeat, cell.prompt, cell.output_value)
