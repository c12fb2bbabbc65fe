"""Why a cell got its verdict: its results as a tree, and the arithmetic in words."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalsite.runs.definitions import Test
from evalsite.runs.models import Cell
from evalsite.runs.records import components_from, result_rows_of
from grading.assertions import optional_number
from grading.jsontext import as_text
from grading.results import Component, Outcome, Status

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_MOST_TERMS = 8
_EXPECTED_LENGTH = 2_000


@dataclass(frozen=True)
class Node:
    position: int  # Among the cell's results, a group before its members.
    title: str
    type: str
    weight: float
    required: bool
    metric: str
    expected: str  # Empty where the title or the reason quotes it.
    outcome: Outcome
    forgiven: bool  # It failed, and what holds it passed all the same.
    arithmetic: str
    members: list[Node]


@dataclass(frozen=True)
class Explanation:
    nodes: list[Node]
    arithmetic: str


def explain(cell: Cell, test: Test) -> Explanation:
    components = components_from(test.assertions, result_rows_of([cell.pk])[cell.pk])
    positions = count()

    def node(component: Component, inside_a_pass: bool) -> Node:
        assertion, outcome, position = component.assertion, component.outcome, next(positions)
        expected = filled(assertion.spec.get("value"), test.vars)
        excused = inside_a_pass or not assertion.weight
        summed = assertion.type == "assert-set" and assertion.threshold is not None
        title, text = assertion.title(expected), "" if expected is None else as_text(expected)
        items = expected if isinstance(expected, list) else [text]
        said = all(as_text(item) in title for item in items) or f"“{text}”" in outcome.reason
        return Node(
            position,
            title,
            str(assertion.spec.get("type", "")),
            assertion.weight,
            assertion.required,
            component.metric,
            "" if said else text[:_EXPECTED_LENGTH],
            outcome,
            excused and outcome.status is Status.FAIL,
            _arithmetic(component.components, assertion.threshold) if summed else "",
            [node(each, excused or outcome.status is Status.PASS) for each in component.components],
        )

    nodes = [node(component, cell.machine_status == "pass") for component in components]
    return Explanation(nodes, _verdict_arithmetic(cell, test, components))


def filled(value: Any, variables: Mapping[str, Any]) -> Any:
    """Only plain variables: showing a page must not run a config's templates."""
    if isinstance(value, list):
        return [filled(each, variables) for each in value]
    if not isinstance(value, str):
        return value
    return _VARIABLE.sub(
        lambda found: as_text(variables.get(found[1], found[0]))[:_EXPECTED_LENGTH], value
    )


def _verdict_arithmetic(cell: Cell, test: Test, components: Sequence[Component]) -> str:
    ran = any(each.score is not None for each in components)
    compared = any(
        each.assertion.kind == "comparison" and each.status is not Status.PASS
        for each in components
    )
    if not ran or compared or test.settings.get("assertScoringFunction"):
        return cell.reason
    return _arithmetic(components, optional_number(test.settings, "threshold")) or cell.reason


def _arithmetic(components: Sequence[Component], threshold: float | None) -> str:
    counted = [c for c in components if c.assertion.weight and c.assertion.kind != "comparison"]
    if not counted:
        return ""
    statuses = [each.outcome.status for each in counted]
    if threshold is None:
        return _all_must_pass(statuses)
    weights = sum(each.assertion.weight for each in counted)
    low = sum(each.low * each.assertion.weight for each in counted) / weights
    high = sum(each.high * each.assertion.weight for each in counted) / weights
    # Enough digits that a score just under the threshold does not look equal to it.
    digits = next((n for n in range(2, 7) if not high + 1e-9 < threshold <= round(high, n)), 7)
    terms = " + ".join(map(_term, counted[:_MOST_TERMS])) + " + …" * (len(counted) > _MOST_TERMS)
    words = {
        "sum": f"({terms}) / {weights:g}",
        "low": f"{low:.{digits}f}",
        "high": f"{high:.{digits}f}",
        "threshold": f"{threshold:g}",
    }
    if high < threshold - 1e-9:
        exact = _("%(sum)s = %(low)s, under the threshold of %(threshold)s.")
        bounded = _(
            "%(sum)s is between %(low)s and %(high)s, under the threshold of %(threshold)s."
        )
    elif low < threshold - 1e-9:
        exact = bounded = _(
            "%(sum)s is between %(low)s and %(high)s, on both sides of the threshold of "
            "%(threshold)s."
        )
    elif any(each.assertion.required and each.status is not Status.PASS for each in counted):
        exact = _(
            "%(sum)s = %(low)s, which meets the threshold of %(threshold)s, but a required check "
            "did not pass."
        )
        bounded = _(
            "%(sum)s is between %(low)s and %(high)s, which meets the threshold of %(threshold)s, "
            "but a required check did not pass."
        )
    else:
        exact = _("%(sum)s = %(low)s, which meets the threshold of %(threshold)s.")
        bounded = _(
            "%(sum)s is between %(low)s and %(high)s, which meets the threshold of %(threshold)s."
        )
    return (exact if low == high else bounded) % words


def _term(component: Component) -> str:
    score = f"{component.low:.2f}" if component.low == component.high else "?"
    weight = component.assertion.weight
    return score if weight == 1 else f"{score} × {weight:g}"


def _all_must_pass(statuses: Sequence[Status]) -> str:
    words = {"total": len(statuses), "failed": statuses.count(Status.FAIL)}
    if words["failed"]:
        return _("Every check must pass, and %(failed)d of %(total)d failed.") % words
    if broken := statuses.count(Status.ERROR):
        words["broken"] = broken
        return _("No check failed, but %(broken)d of %(total)d could not be graded.") % words
    return ngettext("Its check passed.", "All %(total)d checks passed.", len(statuses)) % words
