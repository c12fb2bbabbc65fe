"""Runs a cell's assertions. `not-` and errors are handled here, once, for every check."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from grading import scripts, templating
from grading.aggregation import ERROR, FAIL, PASS, SKIPPED, aggregate
from grading.assertions import Assertion
from grading.errors import CheckError, ErrorKind, Halt
from grading.results import NOT_ALLOWED, Component, Finding, Outcome
from grading.subject import Subject

logger = logging.getLogger(__name__)

UNTRUSTED_SECONDS_A_CELL = 30
OUT_OF_TIME = Outcome(
    ERROR, None, "Not run: this cell's other checks used up its time.", ErrorKind.CHECK
)
NOT_NEEDED = Outcome(SKIPPED, None, "Not asked: the rules had already settled the verdict.")
STEP_NOT_NEEDED = Outcome(SKIPPED, None, "Not tried: an earlier step settled it.")
AWAITS_ROW = Outcome(SKIPPED, None, "Not compared: the row is not whole.")
MAX_SCORE = 1e15  # So that sums over a run stay finite.


def outcome_of(finding: Finding, negated: bool = False) -> Outcome:
    passed, score, reason = finding.holds != negated, finding.score, finding.reason
    if score is not None or finding.named_scores:
        for number in (score or 0, *(finding.named_scores or {}).values()):
            if not abs(number) <= MAX_SCORE:
                raise CheckError(f"A score must lie within ±{MAX_SCORE:g}, not at {number:g}.")
    if negated:
        if finding.negated_score is not None:
            score = finding.negated_score
        elif score is not None:
            score = 1 - score
        if not passed:
            reason += NOT_ALLOWED
    return Outcome(
        PASS if passed else FAIL,
        float(passed) if score is None else score,
        reason,
        None,
        finding.named_scores,
        finding.decided_by,
        finding.details,
    )


def error_outcome(error: Exception) -> Outcome:
    if isinstance(error, Halt):
        raise error
    if isinstance(error, CheckError):
        return Outcome(ERROR, None, str(error), error.kind)
    logger.warning("A check raised an unexpected exception", exc_info=error)
    return Outcome(ERROR, None, f"The check broke: {error!r}", ErrorKind.CHECK)


def subject_for(assertion: Assertion, subject: Subject) -> Subject:
    """The subject as this assertion sees it: under its own trust, after its own transform."""
    if assertion.untrusted and subject.environment.trusted:
        subject = replace(subject, environment=subject.environment.untrusted)
    return transformed(subject, assertion.transform) if assertion.transform else subject


def transformed(
    subject: Subject, transform: str, source: Mapping[str, str] | None = None
) -> Subject:
    context = subject.transform_context(source)
    output = scripts.transform(transform, subject.output, context, subject.environment)
    return replace(subject, output=output, transformed=True)


class Runner:
    """`outcomes` holds each check's outcome by position, so that none is computed twice.

    Positions count assertions in written order, a group before its members.
    """

    def __init__(self, outcomes: dict[int, Outcome]) -> None:
        self.outcomes = outcomes
        self.defer_judges = True
        self.deferred = False
        self._untrusted_seconds = 0.0

    def run_all(
        self, assertions: Sequence[Assertion], subject: Subject, position: int = 0
    ) -> list[Component]:
        components = []
        for assertion in assertions:
            components.append(self.run(assertion, subject, position))
            position += assertion.size
        return components

    def run(self, assertion: Assertion, subject: Subject, position: int) -> Component:
        try:
            metric = _metric_name(assertion, subject)
            if assertion.fault:
                raise CheckError(assertion.fault)
            if assertion.declaration is None:
                return self._run_group(assertion, subject_for(assertion, subject), position, metric)
        except Exception as error:
            return uniform(assertion, error_outcome(error))
        outcome = self.outcomes.get(position)
        if outcome is None:
            kind = assertion.declaration.kind
            if kind == "comparison":
                outcome = AWAITS_ROW
            elif kind == "judge" and self.defer_judges and assertion.weight:
                outcome, self.deferred = NOT_NEEDED, True
            else:
                outcome = self.outcomes[position] = self._run_in_time(assertion, subject)
        score = outcome.score
        if score is None:
            return Component(assertion, outcome, metric, 0.0, 1.0)
        return Component(assertion, outcome, metric, score, score)

    def _run_in_time(self, assertion: Assertion, subject: Subject) -> Outcome:
        """Each untrusted check has a limit of its own. This one is for all of a cell's together."""
        if (subject.environment.trusted and not assertion.untrusted) or assertion.kind == "judge":
            return _run_check(assertion, subject)
        if self._untrusted_seconds > UNTRUSTED_SECONDS_A_CELL:
            return OUT_OF_TIME
        started = time.monotonic()
        outcome = _run_check(assertion, subject)
        self._untrusted_seconds += time.monotonic() - started
        return outcome

    def _run_group(
        self, group: Assertion, subject: Subject, position: int, metric: str
    ) -> Component:
        if group.type == "fallback":
            return self._run_fallback(group, subject, position + 1, metric)
        deferring = self.defer_judges
        self.defer_judges = deferring and group.weight > 0
        members = self.run_all(group.members, subject, position + 1)
        self.defer_judges = deferring
        outcome, low, high = aggregate(members, group.threshold, group.at_least)
        return Component(group, outcome, metric, low, high, members)

    def _run_fallback(
        self, group: Assertion, subject: Subject, position: int, metric: str
    ) -> Component:
        """A step that broke might have passed, so it leaves a fail open and a score unsure."""
        steps: list[Component] = []
        outcome: Outcome | None = None
        doubt: Outcome | None = None
        possible: list[float] = []
        for number, step in enumerate(group.members, start=1):
            if outcome is not None:
                steps.append(uniform(step, STEP_NOT_NEEDED))
                continue
            steps.append(tried := self.run(step, subject, position))
            position += step.size
            judged = step.kind == "judge"
            score = tried.high if judged else group.step_scores[number - 1]
            if tried.outcome.status is PASS:
                name = f"step {number}: {step.spec['type']}"
                reason = f"Step {number} passed. {tried.reason}"
                outcome = Outcome(PASS, score, reason, decided_by=name)
                possible.append(score)
            elif tried.outcome.status is not FAIL:
                doubt = doubt or tried.outcome
                possible.append(score)
        if outcome is None and doubt is not None:
            outcome = Outcome(doubt.status, None, doubt.reason, doubt.error_kind)
            possible.append(0.0)
        elif outcome is None:
            score = tried.low if judged else 0.0
            outcome = Outcome(FAIL, score, f"No step passed. {tried.reason}", decided_by="no step")
            possible.append(score)
        return Component(group, outcome, metric, min(possible), max(possible), steps)


def uniform(assertion: Assertion, outcome: Outcome) -> Component:
    """One outcome for an assertion that did not run, and for all its members."""
    members = [uniform(member, outcome) for member in assertion.members]
    counts = outcome is not STEP_NOT_NEEDED and not assertion.metric_is_template
    return Component(assertion, outcome, assertion.metric if counts else "", 0.0, 1.0, members)


def _metric_name(assertion: Assertion, subject: Subject) -> str:
    if not assertion.metric_is_template:
        return assertion.metric
    environment = subject.environment.untrusted if assertion.untrusted else subject.environment
    return templating.render(assertion.metric, subject.vars, environment)


def _run_check(assertion: Assertion, subject: Subject) -> Outcome:
    calls = subject.calls
    try:
        if assertion.transform or assertion.untrusted:
            subject = subject_for(assertion, subject)
        check = assertion.check_for(subject)
        final = check.run_negated(subject) if assertion.negated else None
        outcome = outcome_of(final) if final else outcome_of(check.run(subject), assertion.negated)
    except Exception as error:
        outcome = error_outcome(error)
    if calls:
        outcome.calls = calls[:]
        calls.clear()
    return outcome
