"""Checks that compare meanings, by embeddings."""

import math
from functools import partial
from typing import Annotated, ClassVar

from msgspec.structs import replace

from grading import BadAssertion, Finding, Subject, check, param
from grading.judging.embeddings import Vector, cosine, dot, embed
from grading.judging.judge import Judge
from grading.judging.panel import Judged
from grading.phrases import quoted
from grading.results import NOT_ALLOWED

_EXAMPLE = {
    "value": "Your money is on its way back.",
    "output": "We have sent your refund.",
    "judge": [[[0.6, 0.8], [0.8, 0.6]]],
}


@check(
    "similar",
    aliases=("similar:cosine",),
    kind="judge",
    must="mean much the same as {value}",
    example=_EXAMPLE,
)
class Similar(Judged, frozen=True):
    """The output means much the same as a reference text, by the cosine of their embeddings.

    With a list, one close reference is enough. Embeddings barely notice a “not”, so use a rubric
    where that matters.
    """

    measure_name: ClassVar[str] = "similarity"

    value: Annotated[str | list[str], param("Reference text")]
    threshold: Annotated[float, param("Lowest similarity that passes")] = 0.75

    def __post_init__(self) -> None:
        if not self._references or not all(text.strip() for text in self._references):
            raise BadAssertion("A reference text is needed, and none may be empty.")

    @property
    def _references(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else self.value

    def measure(self, output: Vector, reference: Vector) -> float:
        return cosine(output, reference)

    def score(self, measured: float) -> float:
        return measured

    def is_close(self, measured: float, negated: bool) -> bool:
        """Exactly at the threshold, the check passes with or without `not-`."""
        return measured > self.threshold if negated else measured >= self.threshold

    def judge(self, judge: Judge, negated: bool = False) -> Finding:
        if not judge.subject.text.strip():  # Embedding services refuse it, yet it is plainly wrong.
            return Finding(False, "The output is blank, so it is like no reference.", 0.0)
        output, *vectors = embed(judge, [judge.subject.text, *self._references])
        pairs = list(zip((self.measure(output, v) for v in vectors), self._references, strict=True))
        close = [pair for pair in pairs if self.is_close(pair[0], negated)]
        measured, reference = close[0] if close else max(pairs, key=lambda p: self.score(p[0]))
        reason = (
            f"The {self.measure_name} to {quoted(reference)} is {measured:.3f}; "
            f"the threshold is {self.threshold:g}."
        )
        return Finding(bool(close), reason, self.score(measured))

    def run_negated(self, subject: Subject) -> Finding:
        found = self.decide(subject, partial(self.judge, negated=True))
        reason = found.reason + NOT_ALLOWED * found.holds
        return replace(found, holds=not found.holds, reason=reason, score=1 - (found.score or 0))


@check("similar:dot", kind="judge", must="mean much the same as {value}", example=_EXAMPLE)
class SimilarByDotProduct(Similar, frozen=True):
    """The output means much the same as a reference, by the dot product of their embeddings."""

    def measure(self, output: Vector, reference: Vector) -> float:
        return dot(output, reference)


@check("similar:euclidean", kind="judge", must="mean much the same as {value}", example=_EXAMPLE)
class SimilarByDistance(Similar, frozen=True):
    """The output means much the same as a reference, by the distance between their embeddings.

    The score is 1 / (1 + distance).
    """

    measure_name = "distance"

    threshold: Annotated[float, param("Greatest distance that passes", minimum=0)] = 0.75

    def measure(self, output: Vector, reference: Vector) -> float:
        return math.dist(output, reference)

    def score(self, measured: float) -> float:
        return 1 / (1 + measured)

    def is_close(self, measured: float, negated: bool) -> bool:
        return measured <= self.threshold
