"""Bounded samples of a suite's graded cells, so that its health costs the same at any size."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalsite.runs.definitions import Definitions, Test, assertion_definition, used_by
from evalsite.runs.digests import content_key, number_digest
from evalsite.runs.models import IDS_A_RUN, Cell, Mark, Row, Run
from evalsite.runs.reading import StoredCell, read_rows
from evalsite.runs.records import components_from, result_rows_of
from evalsite.runs.regrading.swaps import rubric_name
from grading.assertions import Assertion
from grading.results import Component

_CELL_FIELDS = ("row_id", "status", "machine_status", "error_kind", "adjudication_id", "changes")


class Seen(NamedTuple):
    cell: Cell
    test: Test
    components: list[Component]


class Criterion(NamedTuple):
    key: str  # The same from run to run.
    title: str
    is_family: bool  # It stands for the many checks of one type that tests bring for themselves.


def drawn_rows(run: Run, cells: int) -> list[int]:
    """The same each time, so that the page's figures hold still."""
    wanted = max(1, cells // run.column_count)
    if wanted >= run.row_count:
        return list(range(run.row_count))
    return random.Random(run.pk).sample(range(run.row_count), wanted)


def marked_rows(run: Run, mark: str, cells: int) -> list[int]:
    marks = Mark.objects.filter(run=run, digest=number_digest(mark)).order_by("row_id")
    found = marks.values_list("row_id", flat=True)[: max(1, cells // run.column_count)]
    return [row_id - run.first_id for row_id in found]


def cells_in(run: Run, indexes: Sequence[int], definitions: Definitions) -> Iterator[Seen]:
    """Those with an output to check. No output or prompt is read."""
    if not indexes:
        return
    rows = list(Row.objects.filter(pk__in=[run.first_id + index for index in indexes]))
    tests = dict(zip((row.pk for row in rows), definitions.tests_of(rows), strict=True))
    ids = [run.cell_id(index, column) for index in indexes for column in range(run.column_count)]
    cells = list(Cell.objects.filter(pk__in=ids).exclude(error_kind="provider").only(*_CELL_FIELDS))
    results = result_rows_of(cell.pk for cell in cells)
    for cell in cells:
        test = used_by(cell, tests[cell.row_id])
        yield Seen(cell, test, components_from(test.assertions, results.get(cell.pk, [])))


def results_behind(
    key: str, cell_ids: Sequence[int], runs: Sequence[Run]
) -> Iterator[tuple[Run, StoredCell, list[Component]]]:
    """Each of these cells, with what the criterion of this key found in it."""
    for run in runs:
        wanted = {each for each in cell_ids if each // IDS_A_RUN == run.pk}
        criteria = Criteria(run)
        for row in read_rows(run, sorted({pk % IDS_A_RUN // run.column_count for pk in wanted})):
            for stored in row.cells.values():
                if stored.cell.pk in wanted:
                    found = criteria.among(stored.components)
                    yield run, stored, [part for each, part in found if each.key == key]


class Criteria:
    """Names a run's criteria: a rubric's, and every other assertion that is not just a set."""

    def __init__(self, run: Run) -> None:
        self._shared = frozenset(run.stored_setup.shared_definitions)
        self._known: dict[Assertion, Criterion] = {}

    def among(self, components: Sequence[Component]) -> Iterator[tuple[Criterion, Component]]:
        for top in components:
            is_shared = assertion_definition(top.assertion)[0] in self._shared
            yield from self._within(top, is_shared, "")

    def _within(
        self, component: Component, is_shared: bool, rubric: str
    ) -> Iterator[tuple[Criterion, Component]]:
        assertion = component.assertion
        if assertion.type == "assert-set" and not (rubric and "id" in assertion.spec):
            for member in component.components:
                yield from self._within(member, is_shared, rubric_name(assertion.spec) or rubric)
            return
        if assertion not in self._known:
            self._known[assertion] = _criterion(assertion, is_shared, rubric)
        yield self._known[assertion], component


def _criterion(assertion: Assertion, is_shared: bool, rubric: str) -> Criterion:
    spec = assertion.spec
    if "id" in spec:
        return Criterion(content_key(["id", rubric, spec["id"]]), assertion.title(), False)
    if "name" in spec:
        return Criterion(content_key(["name", spec["name"]]), assertion.title(), False)
    if not is_shared:
        return Criterion(content_key(["type", spec.get("type")]), str(spec.get("type")), True)
    demand = {key: value for key, value in spec.items() if key not in ("weight", "required")}
    return Criterion(content_key(demand), assertion.title(), False)
