"""What a check finds, and what the engine makes of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from grading.errors import ErrorKind
from grading.judges import JudgeCall

if TYPE_CHECKING:
    from grading.assertions import Assertion


# A finding that is decided by this passes its cell: there is no answer for other checks to read.
BLOCKED_ATTACK = "blocked attack"
# Follows the reason of a finding that holds under `not-`.
NOT_ALLOWED = " That is not allowed."


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    SKIPPED = "skipped"


class Finding(Struct, gc=False):
    """A fact about an output. `reason` must read true whether or not the check is negated."""

    holds: bool
    reason: str
    score: float | None = None  # None scores 1 or 0, following the verdict.
    negated_score: float | None = None  # Under `not-`, where that is not 1 - score.
    named_scores: dict[str, float] | None = None
    decided_by: str = ""  # The rung, step or check that settled it.
    details: dict[str, Any] | None = None  # JSON that is stored and shown with the result.


class Outcome(Struct):
    """One assertion's verdict after `not-` and before weights: the part that costs to compute.

    A retry or re-grade hands stored outcomes back to the engine, which then skips their checks.
    """

    status: Status
    score: float | None
    reason: str
    error_kind: ErrorKind | None = None
    named_scores: dict[str, float] | None = None
    decided_by: str = ""
    details: dict[str, Any] | None = None
    calls: Sequence[JudgeCall] = ()


class Component(Struct):
    """An assertion's place in a verdict. `low` and `high` bound the score, whatever is unknown."""

    assertion: Assertion
    outcome: Outcome
    metric: str
    low: float
    high: float
    components: Sequence[Component] = ()

    @property
    def status(self) -> Status:
        """An assertion of weight 0 only measures, so it never shows as a fail."""
        if self.assertion.weight == 0 and self.outcome.status is Status.FAIL:
            return Status.PASS
        return self.outcome.status

    @property
    def score(self) -> float | None:
        return self.outcome.score

    @property
    def reason(self) -> str:
        return self.outcome.reason


class Metric(Struct, gc=False):
    """The results in one cell that share a metric name."""

    total: float = 0.0
    weight: float = 0.0
    errors: int = 0
    skipped: int = 0


class Result(Struct):
    """A cell's verdict. `score` leaves out errors, and is None when nothing could be scored."""

    status: Status
    score: float | None
    reason: str
    low: float
    high: float
    components: list[Component]
    metrics: dict[str, Metric]
    output: Any = None  # After the test's transform.
    error_kind: ErrorKind | None = None
    judged: bool = False  # The rules alone did not settle it.
    rules_ms: float = 0  # How long its checks took before any judge was asked.

    @property
    def named_scores(self) -> dict[str, float]:
        return {name: m.total / m.weight for name, m in self.metrics.items() if m.weight}

    def walk(self) -> Iterator[Component]:
        return walk(self.components)


def walk(components: Sequence[Component]) -> Iterator[Component]:
    """Every component, a group before its members."""
    for component in components:
        yield component
        if component.components:
            yield from walk(component.components)
