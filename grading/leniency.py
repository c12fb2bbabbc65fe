"""Tests that pass whatever the output is, because of a weight or a threshold of 0."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from grading.assertions import Assertion, optional_number
from grading.errors import BadAssertion


def can_fail(assertions: Sequence[Assertion], test: Mapping[str, Any]) -> bool:
    if assertions and test.get("assertScoringFunction"):
        return True
    try:
        return _group_can_fail(assertions, optional_number(test, "threshold"))
    except BadAssertion:
        return True


def _group_can_fail(members: Sequence[Assertion], threshold: float | None) -> bool:
    counted = (each for each in members if each.weight)
    if threshold is None:
        return any(map(_can_fail, counted))
    if threshold > 0:  # Their scores decide.
        return any(counted)
    return any(_can_fail(each) for each in counted if each.required or each.kind == "comparison")


def _can_fail(assertion: Assertion) -> bool:
    if assertion.fault or assertion.negated or assertion.at_least:
        return True
    if assertion.type == "fallback":
        return all(map(_can_fail, assertion.members))
    if assertion.declaration is None:
        return _group_can_fail(assertion.members, assertion.threshold)
    is_a_floor = "at least {threshold}" in assertion.declaration.must
    return not (is_a_floor and assertion.arguments.get("threshold") == 0)
