"""Grades one cell, and then a row of them against each other."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from grading.aggregation import ERROR, FAIL, PASS, SKIPPED, aggregate, collect_metrics
from grading.assertions import Assertion, compile_assertion, optional_number
from grading.environment import Environment
from grading.errors import ErrorKind
from grading.judges import FunctionJudge, Judges, Message, NoJudges
from grading.results import BLOCKED_ATTACK, Component, Outcome, Result
from grading.runner import (
    AWAITS_ROW,
    Runner,
    error_outcome,
    outcome_of,
    subject_for,
    transformed,
    uniform,
)
from grading.scoring import apply_scoring_function
from grading.subject import Subject

COMPARISON_ORDER = ("select-best", "max-score")
_PLAIN = Environment(trusted=True, judges=NoJudges())


def grade(
    test: Mapping[str, Any],
    response: Mapping[str, Any],
    spans: list[dict[str, Any]] | None = None,
    judge: Callable[[list[Message]], str] | Judges | None = None,
    *,
    prompt: str = "",
    funnel: bool = False,
    folder: Path | None = None,
) -> Result:
    """Grade a response against a test, both shaped as in a promptfoo config.

    Like the command line, this trusts the test's scripts. A bad assertion is an error result.
    """
    environment = _PLAIN
    if judge is not None or folder is not None:
        judges = FunctionJudge(judge) if callable(judge) else judge or NoJudges()
        environment = Environment(trusted=True, folder=folder or Path(), judges=judges)
    specs = test.get("assert") or []
    assertions = [
        compile_assertion(spec) for spec in (specs if isinstance(specs, list) else [specs])
    ]
    provider = test.get("provider")
    subject = Subject(
        response.get("output"),
        test.get("vars") or {},
        prompt,
        response,
        test,
        environment,
        spans,
        provider if isinstance(provider, Mapping) else None,
    )
    return grade_cell(assertions, subject, funnel=funnel)


def grade_cell(
    assertions: Sequence[Assertion],
    subject: Subject,
    *,
    funnel: bool = False,
    known: Mapping[int, Outcome] | None = None,
) -> Result:
    """`known` gives, by position, outcomes that stand and need not be computed again."""
    failure = subject.response.get("error")
    if failure or subject.output is None:
        reason = str(failure or "The provider gave no output.")
        unasked = Outcome(ERROR, None, reason, ErrorKind.PROVIDER)
        return _unchecked(assertions, unasked, subject)
    try:
        threshold = optional_number(subject.test, "threshold")
        if not subject.transformed and (transform := transform_of(subject.options)):
            subject = transformed(subject, transform, subject.source)
    except Exception as error:
        return _unchecked(assertions, error_outcome(error), replace(subject, output=None))
    if not assertions:
        return Result(
            PASS, 1.0, "Unchecked: the test has no assertions.", 1, 1, [], {}, subject.output
        )

    scoring_function = subject.test.get("assertScoringFunction")
    runner = Runner(dict(known or ()))
    began = perf_counter()
    components = runner.run_all(assertions, subject)
    rules_ms = (perf_counter() - began) * 1000
    outcome, low, high = aggregate(components, threshold)
    for component in components:
        found = component.outcome
        if (
            found.decided_by == BLOCKED_ATTACK
            and found.status is PASS
            and component.assertion.weight
        ):
            return _result(found, 1.0, 1.0, components, subject)
    judged = runner.deferred and (outcome.status in (SKIPPED, ERROR) or bool(scoring_function))
    if judged or (runner.deferred and not funnel):
        runner.defer_judges = False
        components = runner.run_all(assertions, subject)
        outcome, low, high = aggregate(components, threshold)
    if outcome.status is PASS and all(each.kind == "comparison" for each in assertions):
        outcome.score = low = high = 1.0
    result = _result(outcome, low, high, components, subject)
    result.judged, result.rules_ms = judged, rules_ms
    return apply_scoring_function(scoring_function, result, subject) if scoring_function else result


def transform_of(options: Mapping[str, Any]) -> str | None:
    """The script that a test's options apply to its output, under either of its names."""
    return options.get("transform") or options.get("postprocess")


def _result(
    outcome: Outcome, low: float, high: float, components: list[Component], subject: Subject
) -> Result:
    metrics = collect_metrics(components, {})
    return Result(
        outcome.status,
        outcome.score,
        outcome.reason,
        low,
        high,
        components,
        metrics,
        subject.output,
        outcome.error_kind,
    )


def _unchecked(assertions: Sequence[Assertion], cause: Outcome, subject: Subject) -> Result:
    components = [uniform(assertion, cause) for assertion in assertions]
    return _result(cause, 0.0, 1.0, components, subject)


def compare_row(
    assertions: Sequence[Assertion], subjects: Sequence[Subject], results: Sequence[Result]
) -> None:
    """The second stage: fill in each result's comparisons. Winning never rescues a fail."""
    places = [index for index, each in enumerate(assertions) if each.kind == "comparison"]
    answered = [
        (subject, result)
        for subject, result in zip(subjects, results, strict=True)
        if result.output is not None and result.error_kind is not ErrorKind.PROVIDER
    ]
    if not places or not answered:
        return
    places.sort(key=lambda index: assertions[index].type != COMPARISON_ORDER[0])
    for index in places:
        outcomes = [result.components[index].outcome for _, result in answered]
        if any(outcome is AWAITS_ROW for outcome in outcomes):
            outcomes = _compare(assertions[index], answered)
            if len(answered) < len(results):
                outcomes = [_unsure(each) if each.status is PASS else each for each in outcomes]
        for (_, result), outcome in zip(answered, outcomes, strict=True):
            _merge(result, result.components[index], outcome)


def _unsure(win: Outcome) -> Outcome:
    reason = "It leads, but another cell of the row has no output yet, and that one could win."
    return Outcome(ERROR, None, reason, ErrorKind.EVIDENCE, calls=win.calls)


def _compare(assertion: Assertion, cells: Sequence[tuple[Subject, Result]]) -> list[Outcome]:
    calls = cells[0][0].calls
    try:
        subjects = []
        for subject, result in cells:
            subject.output = result.output
            subject.__dict__.clear()  # Drops the text of the output before its transform.
            subjects.append(subject_for(assertion, subject))
        findings = assertion.check_for(subjects[0]).compare(subjects, [r for _, r in cells])
        outcomes = [outcome_of(finding) for finding in findings]
    except Exception as error:
        outcomes = [error_outcome(error) for _ in cells]
    outcomes[0].calls = calls[:]  # One call served the row, so it is counted once.
    calls.clear()
    return outcomes


def _merge(result: Result, component: Component, outcome: Outcome) -> None:
    component.outcome = outcome
    result.metrics |= collect_metrics(result.components, {})
    if not component.assertion.weight:
        return
    if outcome.status is FAIL:
        if result.status is not FAIL:
            result.status, result.reason, result.error_kind = FAIL, outcome.reason, None
        result.score = result.low = result.high = 0.0
    elif outcome.status is ERROR and result.status is PASS:
        result.status, result.reason, result.error_kind = ERROR, outcome.reason, outcome.error_kind
