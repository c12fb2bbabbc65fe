"""From a recorded result to a graded cell. No check is run: the verdicts are the file's."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from evalsite.configs.secrets import Secrets
from evalsite.runs.definitions import Test
from evalsite.runs.digests import same_json
from evalsite.runs.exports.additions import CellAdditions, ResultAdditions
from evalsite.runs.exports.encoding import json_bytes
from evalsite.runs.imports import shapes
from evalsite.runs.imports.keys import without_keys
from evalsite.runs.imports.overrides import Step
from evalsite.runs.imports.shapes import Grading
from evalsite.runs.records import Graded
from grading.aggregation import ERROR, FAIL, PASS, SKIPPED, aggregate, collect_metrics
from grading.assertions import Assertion, compile_assertion
from grading.engine import compare_row, grade_cell
from grading.environment import Environment
from grading.errors import ErrorKind
from grading.jsontext import as_text
from grading.judges import JudgeCall
from grading.results import Component, Metric, Outcome, Result, Status, walk
from grading.runner import NOT_NEEDED, uniform
from grading.subject import Subject

_NOT_SETTINGS = ("description", "vars", "metadata", "assert", "id")
_MANUAL_REASON = "Manual result"
_UNNAMED_RATER = "promptfoo"
# promptfoo calls it a fail when a check could not be carried out, and says so only in the reason.
_BROKEN_CHECKS = {
    "javascript": ("Custom function threw error", ErrorKind.CHECK),
    "python": ("Python code execution failed", ErrorKind.CHECK),
    "ruby": ("Ruby code execution failed", ErrorKind.CHECK),
    "webhook": ("Webhook error", ErrorKind.GRADER),
}
_UNRECORDED = Outcome(SKIPPED, None, "The file holds no result for this check.")
_NO_REACH = Environment()


def test_from(written: dict[str, Any]) -> Test:
    settings = {k: v for k, v in written.items() if k not in _NOT_SETTINGS and v not in (None, {})}
    return Test(
        as_text(written.get("description") or ""),
        written.get("vars") or {},
        written.get("metadata") or {},
        without_keys(settings),
        _assertions(json_bytes(written.get("assert") or [])),
    )


@lru_cache(maxsize=64)
def _assertions(written: bytes) -> Sequence[Assertion]:
    """Rows often share the whole list."""
    return [_assertion(json_bytes(spec)) for spec in json.loads(written)]


@lru_cache(maxsize=1024)
def _assertion(written: bytes) -> Assertion:
    return compile_assertion(without_keys(json.loads(written)))


def graded_from(recorded: shapes.Result, planned: Test, column: int) -> tuple[Graded, Step | None]:
    """The graders' verdict, and the person's if the cell was rated."""
    grading = recorded.grading_result or Grading(recorded.success, recorded.score)
    found = _by_type(_unflattened(grading.component_results or ()))
    ratings = list(found.pop("human", ()))
    test, response = _used_test(recorded, planned), _response(recorded)
    pairs, extra = _paired(test.assertions, found)
    if extra:  # Its test does not list them, as when a hook added them.
        added = [_assertion(json_bytes(each.assertion or {})) for each in extra]
        test = replace(test, assertions=[*test.assertions, *added])
        pairs += zip(added, extra, strict=True)
    components = [_component(*pair) for pair in pairs]
    output = response.get("output")
    if own := recorded.evalsite:
        result = _own_result(own, as_text(grading.reason or ""), components, output)
        if own.raw_output is not None:
            response["output"] = own.raw_output
    else:
        subject = Subject(output, test.vars, "", response, test.settings, _NO_REACH)
        by_hand = bool(ratings) or str(grading.reason).startswith(_MANUAL_REASON)
        result = _machine_result(recorded, grading, components, subject, by_hand)
        if by_hand and not ratings and recorded.success != (result.status is PASS):
            ratings = [Grading(recorded.success)]
    if grading.comment and not ratings:
        test = replace(test, metadata={**test.metadata, "comment": grading.comment})
    raw = recorded.prompt and recorded.prompt.raw
    graded = Graded(column, test, None if raw is None else as_text(raw), response, result)
    return graded, _step(ratings[-1], grading) if ratings else None


def _step(rating: Grading, grading: Grading) -> Step:
    note = grading.comment or rating.comment or ""
    if rating.score not in (None, 0, 1):
        note = f"{note} (Scored {rating.score:g}.)".strip()
    author = as_text(rating.noted("author") or _UNNAMED_RATER)
    return Step("pass" if rating.passed else "fail", author, note)


def _used_test(recorded: shapes.Result, planned: Test) -> Test:
    written = recorded.test_case or {}
    own = recorded.evalsite
    if own and own.planned:
        return test_from(written)
    used = written.get("vars") or recorded.vars or {}
    return planned if same_json(used, planned.vars) else replace(planned, vars=used)


def _response(recorded: shapes.Result) -> dict[str, Any]:
    response = dict(recorded.response or {})
    if response.get("metadata"):
        response["metadata"] = without_keys(response["metadata"])
    if recorded.evalsite:
        return response
    if recorded.latency_ms is not None:
        response.setdefault("latencyMs", recorded.latency_ms)
    if recorded.cost:  # promptfoo writes 0 for a price that it does not know.
        response.setdefault("cost", recorded.cost)
    unanswered = response.get("output") is None and not recorded.success
    if failure := response.get("error") or (unanswered and recorded.error):
        response["error"] = Secrets().blank(as_text(failure))
    return response


def _type_of(grading: Grading) -> str:
    if grading.assertion:
        return str(grading.assertion.get("type"))
    return "assert-set" if grading.noted("assertionSet") or grading.component_results else ""


def _unflattened(listed: Sequence[Grading | None]) -> list[Grading]:
    """promptfoo repeats a component's members after it."""
    tops: list[Grading] = []
    repeated: deque[Grading] | None = None
    for each in filter(None, listed):
        if repeated and (each.passed, each.reason) == (repeated[0].passed, repeated[0].reason):
            repeated.popleft()
        else:
            tops.append(each)
            members = each.component_results
            repeated = deque(filter(None, members)) if members else None
    return tops


def _by_type(found: Iterable[Grading]) -> dict[str, list[Grading]]:
    by_type: dict[str, list[Grading]] = {}
    for each in found:
        by_type.setdefault(_type_of(each), []).append(each)
    return by_type


def _paired(
    assertions: Sequence[Assertion], by_type: dict[str, list[Grading]]
) -> tuple[list[tuple[Assertion, Grading | None]], list[Grading]]:
    """Each assertion with its result, and the results left over. Comparisons are listed last."""
    pairs = []
    for assertion in assertions:
        waiting = by_type.get(str(assertion.spec.get("type"))) or by_type.get("")
        pairs.append((assertion, waiting.pop(0) if waiting else None))
    return pairs, [each for waiting in by_type.values() for each in waiting]


def _component(assertion: Assertion, grading: Grading | None) -> Component:
    if grading is None:
        return uniform(assertion, _UNRECORDED)
    members = []
    if assertion.members:
        found = _by_type(filter(None, grading.component_results or ()))
        members = [_component(*pair) for pair in _paired(assertion.members, found)[0]]
    metric, bounds = "" if assertion.metric_is_template else assertion.metric, None
    if own := grading.evalsite:
        outcome, metric, bounds = _own_outcome(own, grading), own.metric, own.bounds
    elif members and _any_error(members):
        outcome, low, high = aggregate(members, assertion.threshold, assertion.at_least)
        outcome, bounds = _settled(outcome), (low, high)
    else:
        outcome = _outcome(assertion, grading)
    low, high = bounds or ((0, 1) if outcome.score is None else (outcome.score, outcome.score))
    return Component(assertion, outcome, metric, low, high, members)


def _own_outcome(own: ResultAdditions, grading: Grading) -> Outcome:
    reason = as_text(grading.reason or "")
    rest = (own.error_kind, own.named_scores, own.decided_by, own.details, own.calls)
    return Outcome(Status(own.status), own.score, reason, *rest)


def _outcome(assertion: Assertion, grading: Grading) -> Outcome:
    reason = as_text(grading.reason or "")
    symptom, kind = _BROKEN_CHECKS.get(assertion.type, (None, ErrorKind.GRADER))
    if grading.noted("graderError") or (symptom and reason.startswith(symptom)):
        outcome = Outcome(ERROR, None, Secrets().blank(reason), kind)
    else:
        score = float(grading.passed) if grading.score is None else grading.score
        outcome = Outcome(PASS if grading.passed else FAIL, score, reason)
    has_more = grading.named_scores or grading.component_results or grading.tokens_used
    if (has_more or grading.metadata) and not assertion.members:
        outcome.named_scores = numbers_in(grading.named_scores) or None
        if parts := [each for each in grading.component_results or () if each]:
            outcome.details = {"components": [[p.passed, p.score, p.reason] for p in parts]}
        asked, tokens = grading.noted("renderedGradingPrompt"), numbers_in(grading.tokens_used)
        if asked or tokens.get("total"):
            counts = {name: round(count) for name, count in tokens.items()}
            outcome.calls = [JudgeCall("text", asked or "", "(not in the file)", tokens=counts)]
    return outcome


def numbers_in(values: dict[str, Any] | None) -> dict[str, float]:
    items = (values or {}).items()
    return {name: n for name, n in items if isinstance(n, int | float) and abs(n) <= 1e15}


def _any_error(components: Sequence[Component]) -> bool:
    return any(each.outcome.status is ERROR for each in walk(components))


def _settled(outcome: Outcome) -> Outcome:
    """A verdict that rests on a result which the file lacks is not known."""
    if outcome.status is not SKIPPED:
        return outcome
    return replace(outcome, status=ERROR, error_kind=ErrorKind.EVIDENCE)


def _own_result(
    own: CellAdditions, reason: str, components: list[Component], output: Any
) -> Result:
    metrics = {name: Metric(*parts) for name, parts in own.metrics.items()}
    kind = (own.error_kind or ErrorKind.CHECK) if own.status == "error" else None
    status, bounds = Status(own.status), (own.low, own.high)
    work = own.judged, own.rules_ms
    return Result(status, own.score, reason, *bounds, components, metrics, output, kind, *work)


def _machine_result(
    recorded: shapes.Result,
    grading: Grading,
    components: list[Component],
    subject: Subject,
    by_hand: bool,
) -> Result:
    """The file's verdict stands, unless a rating overwrote it or an error went into it."""
    assertions = [each.assertion for each in components]
    if subject.response.get("error") or (subject.output is None and not recorded.success):
        return grade_cell(assertions, subject)  # It ends at once, as a provider's error.
    if by_hand and not components:
        return grade_cell([], replace(subject, output=subject.output or "", test={}))
    threshold = numbers_in(dict(subject.test)).get("threshold")
    reason = as_text(grading.reason or recorded.error or "")
    broken = _any_error(components)
    if by_hand or broken:
        outcome, low, high = aggregate(components, threshold)
        outcome = _settled(outcome)
    elif recorded.failure_reason == 2:
        outcome, low, high = Outcome(ERROR, None, Secrets().blank(reason), ErrorKind.CHECK), 0, 1
    else:
        low = high = float(recorded.success) if recorded.score is None else recorded.score
        outcome = Outcome(PASS if recorded.success else FAIL, low, reason)
    metrics = collect_metrics(components, {})
    if not broken:  # Names that a template, hook or scoring function gave.
        named = numbers_in(recorded.named_scores).items()
        metrics = {name: Metric(score, 1) for name, score in named} | metrics
    verdict = (outcome.status, outcome.score, outcome.reason, low, high)
    result = Result(*verdict, components, metrics, subject.output, outcome.error_kind)
    result.judged = _needed_judge(components, threshold)
    if by_hand or broken:
        compare_row(assertions, [subject], [result])  # The comparisons are known: it only merges.
    return result


def _needed_judge(components: Sequence[Component], threshold: float | None) -> bool:
    judged = [any(each.kind == "judge" for each in top.assertion.walk()) for top in components]
    if not any(judged):
        return False
    pairs = zip(components, judged, strict=True)
    rules = [uniform(top.assertion, NOT_NEEDED) if asks else top for top, asks in pairs]
    return aggregate(rules, threshold)[0].status is SKIPPED
