"""Between the engine's results and the stored ones, both ways."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

import msgspec
from django.db.models import Q
from msgspec import Struct

from evalsite.runs import bulk
from evalsite.runs.definitions import Test, assertion_definition, changes_between
from evalsite.runs.doubts import note_doubts
from evalsite.runs.facts import facts_of
from evalsite.runs.models import RESULTS_A_CELL, AssertionResult, Cell, Row, Run
from grading.assertions import Assertion
from grading.errors import ErrorKind
from grading.jsontext import as_text
from grading.judges import JudgeCall
from grading.results import Component, Outcome, Result, Status, walk

ResultRow = tuple[int, int, str, float | None, str, str, dict[str, Any] | None]
_STATUSES = {status.value: status for status in Status}
_NAMES = {status: status.value for status in Status}  # Quicker than asking the member.
_STRETCHES_A_QUERY = 200


class Graded(Struct):
    """A cell that is graded and not yet stored."""

    column_index: int
    test: Test
    prompt: str | None
    response: dict[str, Any]
    result: Result


class CellRecord(Struct):
    cell: Cell
    results: list[ResultRow]
    test: Test  # As this cell used it.

    @property
    def characters(self) -> int:
        """About how much text it keeps in memory."""
        given = sum([len(value) for value in self.test.vars.values() if isinstance(value, str)])
        return given + len(self.cell.prompt or "") + len(self.cell.output or "")


def record_of(
    run: Run, row: Row, planned: Test, graded: Graded, shared: Container[int]
) -> CellRecord:
    result, response = graded.result, graded.response
    cell_id = run.cell_id(row.index, graded.column_index)
    output = None if result.output is None else as_text(result.output)
    facts = facts_of(result, response, shared)
    note_doubts(facts, run, graded.test, result)
    if output is not None and response.get("output") == output:
        response = {key: value for key, value in response.items() if key != "output"}
    status = _NAMES[result.status]
    # By position, which is the quick way to make a `Numerous`.
    cell = Cell(  # type: ignore[misc]
        cell_id,
        run.pk,
        row.pk,
        graded.column_index,
        status,
        status,
        result.error_kind.value if result.error_kind else "",
        2 if result.judged else 1,
        result.score,
        result.low,
        result.high,
        0,
        None,
        result.reason,
        facts,
        output,
        response,
        changes_between(planned, graded.test),
        graded.prompt,
    )
    return CellRecord(cell, _result_rows(cell_id, result.components), graded.test)


def _result_rows(cell_id: int, components: Sequence[Component]) -> list[ResultRow]:
    rows: list[ResultRow] = []
    result_id = cell_id * RESULTS_A_CELL
    for top in components:
        digest = assertion_definition(top.assertion)[0]
        for component in walk([top]) if top.components else (top,):
            outcome, metric, extra = component.outcome, component.metric, _extra(component)
            status = _NAMES[outcome.status]
            rows.append((result_id, digest, status, outcome.score, metric, outcome.reason, extra))
            result_id += 1
    return rows


def _extra(component: Component) -> dict[str, Any] | None:
    outcome = component.outcome
    extra: dict[str, Any] = {}
    if outcome.error_kind:
        extra["error_kind"] = outcome.error_kind
    if outcome.named_scores:
        extra["named_scores"] = outcome.named_scores
    if outcome.decided_by:
        extra["decided_by"] = outcome.decided_by
    if outcome.details:
        extra["details"] = outcome.details
    if outcome.calls:
        extra["calls"] = msgspec.to_builtins(outcome.calls, enc_hook=str)
    if component.components and component.low != component.high:
        extra["bounds"] = [component.low, component.high]
    if (declaration := component.assertion.declaration) and declaration.version > 1:
        extra["version"] = declaration.version
    return extra or None


def result_rows_of(cell_ids: Iterable[int]) -> dict[int, list[ResultRow]]:
    """Each cell's results in order, however scattered the cells are."""
    stretches = groupby(enumerate(sorted(cell_ids)), key=lambda each: each[1] - each[0])
    ids = ([cell_id for _, cell_id in stretch] for _, stretch in stretches)
    spans = (Q(id__range=(s[0] * RESULTS_A_CELL, (s[-1] + 1) * RESULTS_A_CELL - 1)) for s in ids)
    found: dict[int, list[ResultRow]] = defaultdict(list)
    while some := list(islice(spans, _STRETCHES_A_QUERY)):
        wanted = AssertionResult.objects.filter(Q(*some, _connector=Q.OR))
        for row in bulk.fetch(wanted):
            found[row[0] // RESULTS_A_CELL].append(row)
    return found


def outcome_from(row: ResultRow) -> Outcome:
    _, _, status, score, _, reason, extra = row
    if extra is None:
        return Outcome(_STATUSES[status], score, reason)
    return Outcome(
        _STATUSES[status],
        score,
        reason,
        ErrorKind(extra["error_kind"]) if "error_kind" in extra else None,
        extra.get("named_scores"),
        extra.get("decided_by", ""),
        extra.get("details"),
        [JudgeCall(**call) for call in extra.get("calls", ())] or (),
    )


def standing_outcomes(rows: Sequence[ResultRow]) -> Mapping[int, Outcome]:
    """By position, the results that a retry keeps."""
    return {
        position: outcome_from(row)
        for position, row in enumerate(rows)
        if row[2] in ("pass", "fail")
    }


def components_from(assertions: Sequence[Assertion], rows: Sequence[ResultRow]) -> list[Component]:
    """A stored cell's assertion tree, as the engine gave it."""
    remaining = iter(rows)

    def build(assertion: Assertion) -> Component:
        row = next(remaining)
        score, metric, extra = row[3], row[4], row[6] or {}
        low, high = extra.get("bounds") or ((0.0, 1.0) if score is None else (score, score))
        members: Sequence[Component] = [build(member) for member in assertion.members] or ()
        return Component(assertion, outcome_from(row), metric, low, high, members)

    return [build(assertion) for assertion in assertions] if rows else []
