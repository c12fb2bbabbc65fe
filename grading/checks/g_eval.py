"""A judge plans how to assess a criterion, and then rates the output by its plan."""

from typing import Annotated, Any

from grading import BadAssertion, Finding, check, param
from grading.judging.judge import Judge
from grading.judging.panel import Prompted
from grading.judging.replies import (
    JudgeReply,
    finite_number,
    reason_in,
)
from grading.phrases import quoted


@check(
    "g-eval",
    kind="judge",
    must="score at least {threshold} on {value}",
    example={
        "value": "Is easy to follow",
        "output": "First unplug it. Then wait a minute.",
        "judge": ['{"steps": ["Check the order."]}', '{"reason": "Two clear steps.", "score": 9}'],
    },
)
class GEval(Prompted, frozen=True):
    """A judge model plans how to assess each criterion, then rates the output by its plan.

    Ratings run from 0 to 10, and the score is their mean divided by 10. The plan does not depend on
    the output, so a cached one serves every cell.
    """

    value: Annotated[str | list[str], param("Criteria")]
    threshold: Annotated[float, param("Lowest score that passes", minimum=0, maximum=1)] = 0.7

    def __post_init__(self) -> None:
        if not self._criteria or not all(criterion.strip() for criterion in self._criteria):
            raise BadAssertion("g-eval needs a criterion, and none may be empty.")

    @property
    def _criteria(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else self.value

    def judge(self, judge: Judge) -> Finding:
        rated = [_rate(judge, criterion) for criterion in self._criteria]
        score = round(sum(each["rating"] for each in rated) / len(rated) / 10, 12)
        lowest = min(rated, key=lambda each: each["rating"])
        reason = (
            f"The score is {score:.2f}; the threshold is {self.threshold:g}. "
            f"{quoted(lowest['criterion'])} is rated {lowest['rating']:g} of 10. {lowest['reason']}"
        )
        return Finding(score >= self.threshold, reason.strip(), score, details={"criteria": rated})


def _rate(judge: Judge, criterion: str) -> dict[str, Any]:
    steps = judge.ask(
        "g-eval-steps",
        _read_steps,
        given={"criterion": criterion},
        graded={},
        variables={"criteria": criterion},
        step=0,
    )
    subject, plan = judge.subject, "\n".join(f"- {step}" for step in steps)
    rating, reason = judge.ask(
        "g-eval-rating",
        _read_rating,
        given={"criterion": criterion, "plan": plan},
        graded={"input": subject.prompt, "output": subject},
        variables={
            "criteria": criterion,
            "steps": plan,
            "maxScore": 10,
            "input": subject.prompt,
            "output": subject,
        },
        step=1,
    )
    return {"criterion": criterion, "rating": rating, "reason": reason}


def _read_steps(reply: JudgeReply) -> list[str]:
    if steps := reply.texts("steps"):
        return steps
    raise reply.unreadable("gave no steps to grade by")


def _read_rating(reply: JudgeReply) -> tuple[float, str]:
    fields = reply.require("score")
    rating = finite_number(fields["score"])
    if rating is None or not 0 <= rating <= 10:
        raise reply.unreadable("gave no rating from 0 to 10")
    return rating, reason_in(fields.get("reason"), "")
