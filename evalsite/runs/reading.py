"""A run's stored rows, a page at a time, with their tests, cells and results."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Any

from django.db.models import Func, IntegerField, Q, QuerySet, Sum
from msgspec import Struct

from evalsite.runs import bulk
from evalsite.runs.definitions import Definitions, Test, used_by
from evalsite.runs.models import Cell, Row, Run
from evalsite.runs.records import ResultRow, components_from, result_rows_of
from grading.results import Component

_CELLS_A_PAGE = 1_000
_BYTES_A_PAGE = 16_000_000


class StoredCell(Struct):
    cell: Cell
    test: Test  # As this cell used it.
    results: list[ResultRow]

    @property
    def components(self) -> list[Component]:
        return components_from(self.test.assertions, self.results)


class StoredRow(Struct):
    row: Row
    test: Test  # As planned.
    cells: dict[int, StoredCell]  # By column; empty until the row is graded.


def read_rows(
    run: Run,
    indexes: Iterable[int] | None = None,
    *,
    definitions: Definitions | None = None,
    with_cells: bool = True,
    with_results: bool = True,
    empty: Container[str] = (),
) -> Iterator[StoredRow]:
    """`indexes` must be in rising order. None reads them all.

    `empty` names maps of a row or a cell, such as `vars`, that are not worth reading.
    """
    definitions = definitions or Definitions(run.pk)
    for page in _pages(run, range(run.row_count) if indexes is None else indexes, with_cells):
        rows = bulk.fetch_objects(bulk.emptied(_rows(run, page), empty))
        cells = bulk.fetch_objects(bulk.emptied(_cells(run, page), empty)) if with_cells else []
        results = result_rows_of(cell.id for cell in cells if with_results)
        # Each is let go as it is handed on: to free it later, out of the cache, is slow.
        planned, stored = deque(zip(rows, definitions.tests_of(rows), strict=True)), deque(cells)
        del rows, cells
        while planned:
            row, test = planned.popleft()
            its_cells = {}
            while stored and stored[0].row_id <= row.id:
                cell = stored.popleft()
                used, found = used_by(cell, test), results.pop(cell.id, [])
                its_cells[cell.column_index] = StoredCell(cell, used, found)
            yield StoredRow(row, test, its_cells)


def _pages(run: Run, indexes: Iterable[int], with_cells: bool) -> Iterator[list[int]]:
    """Each is bounded in cells and in bytes, but holds at least a row."""
    remaining = iter(indexes)
    while some := list(islice(remaining, max(1, _CELLS_A_PAGE // run.column_count))):
        yield from _light_parts(run, some, with_cells)


def _light_parts(run: Run, indexes: list[int], with_cells: bool) -> Iterator[list[int]]:
    size = 0
    if len(indexes) > 1:
        size = _size(_rows(run, indexes), "vars", "metadata")
        if with_cells:
            size += _size(_cells(run, indexes), "prompt", "output", "response", "changes")
    if size <= _BYTES_A_PAGE:
        yield indexes
        return
    length = max(1, len(indexes) * _BYTES_A_PAGE // (2 * size))
    for start in range(0, len(indexes), length):
        yield from _light_parts(run, indexes[start : start + length], with_cells)


def _size(stored: QuerySet[Any], *fields: str) -> int:
    return stored.aggregate(size=Sum(_Bytes(*fields), default=0))["size"]


class _Bytes(Func):
    """Of several texts together. PostgreSQL knows this without reading them."""

    output_field = IntegerField()
    template = "(COALESCE(OCTET_LENGTH(%(expressions)s), 0))"
    arg_joiner = "), 0) + COALESCE(OCTET_LENGTH("

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "(COALESCE(LENGTH(CAST(%(expressions)s AS BLOB)), 0))"
        joiner = " AS BLOB)), 0) + COALESCE(LENGTH(CAST("
        return self.as_sql(compiler, connection, template=template, arg_joiner=joiner, **context)


def _rows(run: Run, indexes: list[int]) -> QuerySet[Row]:
    return Row.objects.filter(_among(run, indexes, 1))


def _cells(run: Run, indexes: list[int]) -> QuerySet[Cell]:
    return Cell.objects.filter(_among(run, indexes, run.column_count))


def _among(run: Run, indexes: list[int], ids_a_row: int) -> Q:
    first_id, low, high = run.first_id, indexes[0], indexes[-1] + 1
    if high - low == len(indexes):
        return Q(id__range=(first_id + low * ids_a_row, first_id + high * ids_a_row - 1))
    starts = [first_id + index * ids_a_row for index in indexes]
    return Q(id__in=[start + offset for start in starts for offset in range(ids_a_row)])
