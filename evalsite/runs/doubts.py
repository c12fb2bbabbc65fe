"""Which verdicts are worth a person's time, and which no reader could change."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from evalsite.runs.definitions import Test
from evalsite.runs.facts import Facts
from evalsite.runs.models import Run
from evalsite.runs.recount import can_recount, is_unseen, recount
from grading.aggregation import ERROR, FAIL
from grading.assertions import Assertion
from grading.errors import ErrorKind
from grading.leniency import can_fail
from grading.results import Component, Result, Status

CONFIDENT = 0.95
_UNCERTAIN_WITHIN = 0.1
_ROUNDING = 1e-9


def note_doubts(facts: Facts, run: Run, test: Test, result: Result) -> None:
    if result.error_kind is ErrorKind.PROVIDER:
        return
    if not can_fail([top.assertion for top in result.components], test.settings):
        facts["unchecked"] = True
    if "broken" in facts and _at_best(ERROR, is_unseen, test, result):
        facts["unverified"] = True
    if result.status is FAIL:
        for cause, settles in (("unseen", is_unseen), ("conclusive", _is_conclusive)):
            if _at_best(FAIL, settles, test, result):
                facts["known_fail"] = cause
                return
    if result.error_kind is ErrorKind.GRADER:
        facts["doubt"] = f"{0:.3f}"
    elif result.judged:
        confident = run.setup.review.get("confident", CONFIDENT)
        calls = [_call(leaf) for leaf in _counted(result.components) if _was_judged(leaf)]
        if close := [margin for margin, lean in calls if lean < confident - _ROUNDING]:
            facts["doubt"] = f"{min(close):.3f}"
        if any(margin <= _UNCERTAIN_WITHIN + _ROUNDING for margin, _ in calls):
            facts["uncertain"] = True


def _is_conclusive(assertion: Assertion) -> bool:
    config = assertion.spec.get("config")
    return is_unseen(assertion) or (isinstance(config, dict) and config.get("conclusive") is True)


def _at_best(
    status: Status, settles: Callable[[Assertion], bool], test: Test, result: Result
) -> bool:
    """Whether that would be its verdict even if every other check had passed."""
    found = (leaf for leaf in _counted(result.components) if leaf.outcome.status is status)
    if not any(settles(leaf.assertion) for leaf in found):
        return False
    if not can_recount(test):
        return True
    best = recount(test, result.components, lambda each: None if settles(each) else "pass")
    return best.status is status


def _counted(components: Sequence[Component]) -> Iterator[Component]:
    for component in components:
        if not component.assertion.weight:
            continue
        if component.components:
            yield from _counted(component.components)
        else:
            yield component


def _was_judged(leaf: Component) -> bool:
    return leaf.assertion.kind == "judge" and (leaf.score is not None or leaf.status is ERROR)


def _call(leaf: Component) -> tuple[float, float]:
    """How far a judge's score lies from its threshold, and how near to 0 or 1."""
    assertion, score = leaf.assertion, leaf.score
    if score is None or (leaf.outcome.details or {}).get("split"):
        return 0.0, 0.0
    declared = assertion.declaration and assertion.declaration.parameters.get("threshold")
    written = assertion.arguments.get("threshold", declared and declared.default)
    try:
        threshold = float(written)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        threshold = 0.5
    score = 1 - score if assertion.negated else score
    if threshold > 1:  # The judge has a scale of its own, whose ends are unknown.
        margin = min(0.5, abs(score - threshold) / threshold)
        return margin, 1.0 if margin > _UNCERTAIN_WITHIN else 0.5
    return min(1.0, abs(score - threshold)), max(score, 1 - score)
