"""What a cell keeps of its results, so that rollups, filters and the matrix read no others."""

from __future__ import annotations

from collections.abc import Container, Mapping
from functools import lru_cache
from typing import Any, TypedDict

from django.db.models import Q

from evalsite.runs.definitions import assertion_definition
from evalsite.runs.standards import rubric_of
from grading.aggregation import ERROR, FAIL, PASS, SKIPPED
from grading.assertions import Assertion
from grading.errors import ErrorKind
from grading.results import Component, Result, walk

MAX_NAME_LENGTH = 200
_title = lru_cache(maxsize=4096)(Assertion.title)


class Facts(TypedDict, total=False):
    metrics: dict[str, list[float]]  # name: [weighted total, weight, errors, skipped]
    # Top-level assertions that count and did not pass, the verdict's cause first: [status, metric].
    misses: list[list[str]]
    missed_metrics: list[str]  # Failed or broke, at any depth or weight.
    missed_checks: list[str]  # Top-level assertions, and criteria as `Rubric: criterion`.
    broken: list[str]  # The kinds of error among its results, whether or not they decided it.
    decided_by: list[str]
    unchecked: bool
    json_output: bool
    cached: bool
    usage: dict[str, float]  # Summed into rollups as they are. An unknown is left out.
    known_fail: str  # No reader could pass it: "unseen", or "conclusive" if a check is marked so.
    unverified: bool  # No reader could settle it: a check of what they cannot see is an error.
    doubt: str  # It needs a look. How far its closest call was, in text that sorts.
    uncertain: bool  # A judge was split, broke, or scored near its threshold.
    recheck: str  # The id of an adjudication of this output under another standard.
    partial: bool  # A check was overruled, but the verdict is still only the graders'.
    dispute: int  # The adjudication that a dispute was raised against, or 0.
    disputed: bool  # That dispute is open.
    graded: dict[str, Any]  # The graders' own figures, where a person overruled a check.


def holds(name: str, field: str = "facts") -> Q:
    """For cells that have this flag or text among their facts. A metric may share its name."""
    start = "true" if name in ("uncertain", "unverified", "disputed", "partial") else '"'
    return Q(**{f"{field}__contains": f'"{name}":{start}'})


def settled_by_a_person(cell: str = "") -> Q:
    """Not a decision under another standard, nor one that left the verdict to the graders."""
    provisional = holds("recheck", f"{cell}facts") | holds("partial", f"{cell}facts")
    return Q(**{f"{cell}adjudication__isnull": False}) & ~provisional


def metric_facts(result: Result) -> dict[str, list[float]]:
    return {
        name[:MAX_NAME_LENGTH]: [metric.total, metric.weight, metric.errors, metric.skipped]
        for name, metric in result.metrics.items()
    }


def facts_of(result: Result, response: Mapping[str, Any], shared: Container[int]) -> Facts:
    """`shared` holds the digests of assertions that are named in full, not only by their type."""
    usage = _target_usage(response)
    facts: dict[str, Any] = {"usage": usage}
    if microseconds := round(result.rules_ms * 1000):
        usage["rules_us"] = microseconds  # Whole, so that its sums are exact.
    if result.metrics:
        facts["metrics"] = metric_facts(result)
    if response.get("cached"):
        facts["cached"] = True
    if result.output is not None and not isinstance(result.output, str):
        facts["json_output"] = True
    if result.error_kind:
        facts["broken"] = [result.error_kind]
    if result.error_kind is ErrorKind.PROVIDER:
        return facts  # type: ignore[return-value]

    def note(key: str, name: str) -> None:
        names = facts.setdefault(key, [])
        if (name := name[:MAX_NAME_LENGTH]) not in names:
            names.append(name)

    misses = []
    for top in result.components:
        outcome = top.outcome
        if outcome.status is PASS and not (outcome.calls or outcome.decided_by or top.components):
            continue
        if outcome.decided_by:
            note("decided_by", outcome.decided_by)
        if outcome.status in (FAIL, ERROR):
            note("missed_checks", check_name(top.assertion, shared))
            if top.assertion.weight:
                misses.append(top)
        for component in walk([top]) if top.components else (top,):
            outcome = component.outcome
            for call in outcome.calls:
                _add_judge_call(usage, call)
            if component.components and rubric_of(component.assertion):
                for name in _missed_criteria(component):
                    note("missed_checks", name)
            if outcome.status is PASS:
                continue
            if outcome.status is SKIPPED:
                if component.assertion.kind == "judge":
                    usage["judge_skipped"] = usage.get("judge_skipped", 0) + 1
                continue
            if component.metric:
                note("missed_metrics", component.metric)
            if outcome.error_kind:
                note("broken", outcome.error_kind)
    if misses:
        misses.sort(key=lambda miss: not result.reason.endswith(miss.reason))
        facts["misses"] = [[miss.outcome.status, miss.metric] for miss in misses]
    return facts  # type: ignore[return-value]


def check_name(assertion: Assertion, shared: Container[int]) -> str:
    named = assertion.spec.get("name") or assertion_definition(assertion)[0] in shared
    return _title(assertion) if named else str(assertion.spec.get("type"))


def _missed_criteria(rubric: Component) -> list[str]:
    missed = (each for each in rubric.components if each.outcome.status in (FAIL, ERROR))
    return [f"{_title(rubric.assertion)}: {_title(each.assertion)}" for each in missed]


def _number(value: Any) -> float | None:
    """Scripts fill in responses, so a figure may be anything."""
    usable = isinstance(value, (int, float)) and abs(value) < 1e15
    return value if usable else None


def _target_usage(response: Mapping[str, Any]) -> dict[str, float]:
    usage: dict[str, float] = {}
    if (latency := _number(response.get("latencyMs"))) is not None:
        usage["latency_ms"] = latency
    if (cost := _number(response.get("cost"))) is not None:
        usage["cost"] = cost
        if cost and not response.get("cached"):
            usage["spent"] = cost
    if (tokens := response.get("tokenUsage")) and isinstance(tokens, Mapping):
        for part in ("prompt", "completion", "total"):
            if count := _number(tokens.get(part)):
                usage[f"{part}_tokens"] = count
    return usage


def _add_judge_call(usage: dict[str, float], call: Any) -> None:
    cost = _number(call.cost)
    for name, amount in (
        ("judge_calls", 1),
        ("judge_ms", _number(call.latency_ms)),
        ("judge_tokens", _number((call.tokens or {}).get("total"))),
        ("judge_cost", cost),
        ("judge_unpriced", int(cost is None and call.output is not None)),
        ("spent", None if call.cached else cost),
    ):
        if amount:
            usage[name] = usage.get(name, 0) + amount
