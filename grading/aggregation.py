"""From components to a verdict. An unknown counts both ways: it can never decide one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile

from grading.phrases import counted
from grading.results import Component, Metric, Outcome, Status

PASS, FAIL, ERROR, SKIPPED = Status.PASS, Status.FAIL, Status.ERROR, Status.SKIPPED

# Summing floats may land a hair under a threshold that the scores meet exactly.
_ROUNDING = 1e-9


def aggregate(
    components: Sequence[Component], threshold: float | None, at_least: int | None = None
) -> tuple[Outcome, float, float]:
    """The group's outcome and the bounds of its mean. Skipped means that a judge could tip it."""
    weights = scored = total = low = high = 0.0
    passes = 0
    failed: list[Component] = []
    unknown: list[Component] = []
    for component in filter(_counts, components):
        weight, outcome = component.assertion.weight, component.outcome
        weights += weight
        low += component.low * weight
        high += component.high * weight
        if outcome.score is not None:
            scored += weight
            total += outcome.score * weight
        if outcome.status is PASS:
            passes += 1
        else:
            (failed if outcome.status is FAIL else unknown).append(component)
    if weights:
        low, high = low / weights, high / weights
    score = total / scored if scored else None if weights else 0.0

    # Under a threshold or a count, only `required` members can decide on their own.
    lenient = threshold is not None or at_least is not None
    fatal = [c for c in failed if c.assertion.required] if lenient else failed
    doubts = [c for c in unknown if c.assertion.required] if lenient else unknown
    if fatal:
        return Outcome(FAIL, score, fatal[0].outcome.reason), low, high
    reason = f"{passes} of {counted(passes + len(failed) + len(unknown), 'check')} passed."
    if passes == len(components) == 1 and not lenient and components[0].components:
        reason = components[0].outcome.reason  # A lone group, such as a rubric, counts its own.
    if at_least is not None:
        reason = f"{reason[:-1]}; at least {at_least} must."
        if passes + len(unknown) < at_least:
            return Outcome(FAIL, score, _with_cause(reason, failed)), low, high
        if passes < at_least:
            doubts = unknown
    if threshold is not None:
        if high < threshold - _ROUNDING:
            bound = "is" if low == high else "is at most"
            reason = f"The score {bound} {high:.2f}, under the threshold of {threshold:g}."
            return Outcome(FAIL, score, _with_cause(reason, failed)), low, high
        if low < threshold - _ROUNDING:
            doubts = unknown or _unknown_within(filter(_counts, components))
        bound = "is" if low == high else "is at least"
        reason = f"The score {bound} {low:.2f}, which meets the threshold of {threshold:g}."
    if doubts:
        return _undecided(doubts, score), low, high
    return Outcome(PASS, score, reason), low, high


def _counts(component: Component) -> bool:
    """A comparison waits for its row, unless it is faulty and so will never be made."""
    assertion = component.assertion
    return assertion.weight > 0 and (assertion.kind != "comparison" or bool(assertion.fault))


def _with_cause(reason: str, failed: Sequence[Component]) -> str:
    return f"{reason} {failed[0].outcome.reason}" if failed else reason


def _unknown_within(components: Iterable[Component]) -> list[Component]:
    """A group that is itself decided may still pass up a range, because of what it holds."""
    found: list[Component] = []
    for component in components:
        if component.outcome.status not in (PASS, FAIL):
            found.append(component)
        elif component.low != component.high:
            found += _unknown_within(_sources_of_range(component))
    return found


def _sources_of_range(group: Component) -> Iterable[Component]:
    if group.assertion.type == "fallback":  # Its steps have no weight, and end at the first pass.
        return takewhile(lambda step: step.outcome.status is not PASS, group.components)
    return filter(_counts, group.components)


def _undecided(doubts: Sequence[Component], score: float | None) -> Outcome:
    outcomes = [component.outcome for component in doubts]
    cause = next((each for each in outcomes if each.status is SKIPPED), outcomes[0])
    return Outcome(cause.status, score, cause.reason, cause.error_kind)


def collect_metrics(
    components: Sequence[Component],
    metrics: dict[str, Metric],
    scale: float = 1.0,
    shadowed: frozenset[str] = frozenset(),
) -> dict[str, Metric]:
    """Add each named score into `metrics`. A name that an enclosing group uses is `shadowed`."""
    for component in components:
        name, outcome = component.metric, component.outcome
        weight = (component.assertion.weight or 1.0) * scale
        if name and name not in shadowed:
            metric = metrics.get(name) or metrics.setdefault(name, Metric())
            if outcome.status is ERROR:
                metric.errors += 1
            elif outcome.status is SKIPPED:
                metric.skipped += 1
            elif outcome.score is not None:
                metric.total += outcome.score * weight
                metric.weight += weight
        if outcome.named_scores and component.assertion.kind != "comparison":
            for extra, score in outcome.named_scores.items():
                if extra != name and extra not in shadowed:
                    metric = metrics.setdefault(extra, Metric())
                    metric.total += score * weight
                    metric.weight += weight
        if component.components:
            collect_metrics(component.components, metrics, weight, shadowed | {name})
    return metrics
