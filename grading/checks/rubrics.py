"""Checks in which a judge holds the output to a standard written in words."""

import re
from typing import Annotated, Any, ClassVar

from msgspec import Struct, field

from grading import BadAssertion, Finding, check, param
from grading.jsontext import as_text
from grading.judges import Ability
from grading.judging.built_in import prompt_data
from grading.judging.judge import Judge
from grading.judging.panel import Prompted
from grading.judging.replies import (
    JudgeReply,
    bare_word,
    read_verdict,
    reason_in,
    visible,
)
from grading.phrases import quoted

AGREES = '{"reason": "It does what the rubric asks.", "pass": true, "score": 1}'
# `Y/N` and `Y or N` repeat the question, and a small y at the end of a sentence is no verdict.
_LAST_LETTER = r"(?a)(?:(?<![\w/’-])(?<!\w')(?<!\b[YN] or )[YN]|[\n:][ *]*[yn])\Z"


class Example(Struct, frozen=True, forbid_unknown_fields=True):
    output: str
    passes: bool = field(name="pass")
    reason: str = ""

    def __str__(self) -> str:
        why = f" ({self.reason})" if self.reason else ""
        return f"This output {'passes' if self.passes else 'fails'}{why}:\n{self.output}"


@check(
    "llm-rubric",
    kind="judge",
    must="meet the rubric {value}",
    example={"value": "Is polite", "output": "Thank you for waiting.", "judge": [AGREES]},
)
class Rubric(Prompted, frozen=True):
    """A judge model finds that the output meets a rubric written in plain words.

    The judge sees the prompt and the output, and gives a reason, a verdict and a score from 0 to 1.
    A threshold also demands that score; it never rescues a fail.
    """

    task: ClassVar[str] = "rubric"
    ability: ClassVar[Ability] = "text"

    value: Annotated[
        str | dict[str, Any] | list[Any], param("Rubric", help="What a good output does.")
    ] = ""
    threshold: Annotated[float | None, param("Lowest score that passes")] = None
    scale: Annotated[
        list[str] | None,
        param("Levels", help="From worst to best. Their scores are spread evenly from 0 to 1."),
    ] = None
    examples: Annotated[
        list[Example] | None,
        param("Examples", help="Outputs that should pass or fail, to show the judge the bar."),
    ] = None

    def __post_init__(self) -> None:
        if self.scale and len(self.scale) < 2:
            raise BadAssertion("`config.scale` needs two levels or more, from worst to best.")
        if self.scale and self._has_own_scale:
            raise BadAssertion("With `config.scale`, scores and the threshold run from 0 to 1.")

    @property
    def _has_own_scale(self) -> bool:
        return self.threshold is not None and self.threshold > 1

    def judge(self, judge: Judge) -> Finding:
        if not (self.value and as_text(self.value).strip()) and not judge.has_custom_prompt:
            raise BadAssertion("The rubric is empty. Say in `value` what a good output does.")
        guidance = {
            "scale": self._scale_text(),
            "examples": "\n\n".join(map(str, self.examples or ())),
        }
        subject = judge.subject
        return judge.ask(
            self.task,
            self._read,
            given={"rubric": self.value, **guidance},
            graded={**({"input": subject.prompt} if subject.prompt else {}), "output": subject},
            variables={
                "output": subject,
                "rubric": self.value,
                **{name: text for name, text in guidance.items() if text},
            },
            ability=self.ability,
        )

    def _read(self, reply: JudgeReply) -> Finding:
        return read_verdict(reply, self.threshold)

    def _scale_text(self) -> str:
        if self._has_own_scale:
            return prompt_data("shared")["other_scale"]
        levels = self.scale or ()
        return "\n".join(f"{n / (len(levels) - 1):.2g}: {text}" for n, text in enumerate(levels))


@check(
    "search-rubric",
    kind="judge",
    must="meet the rubric {value}, checked on the web",
    example={"value": "Names the current champion", "output": "It is Spain.", "judge": [AGREES]},
)
class SearchRubric(Rubric, frozen=True):
    """A judge that can search the web finds that the output meets a rubric.

    A judge that cannot search is an error.
    """

    task = "search-rubric"
    ability = "search"

    def _read(self, reply: JudgeReply) -> Finding:
        if not isinstance(reply.require("pass", "score").get("pass"), bool):
            raise reply.unreadable("gave no clear pass or fail")
        return super()._read(reply)


@check(
    "agent-rubric",
    kind="judge",
    must="meet the rubric {value}, checked in the workspace",
    example={"value": "A test covers the fix", "output": "I added a test.", "judge": [AGREES]},
)
class AgentRubric(Rubric, frozen=True):
    """An agent that can inspect the workspace finds that the work meets a rubric.

    A judge that is not an agent is an error.
    """

    task = "agent-rubric"
    ability = "agent"


@check(
    "model-graded-closedqa",
    kind="judge",
    must="meet the criterion {value}",
    example={"value": "Gives a date", "output": "It ships on 3 May.", "judge": [AGREES]},
)
class ClosedQuestion(Prompted, frozen=True):
    """A judge model answers yes or no: does the output meet this criterion?

    Under your own `rubricPrompt`, the reply may simply end in `Y` or `N`.
    """

    value: Annotated[str, param("Criterion")]

    def __post_init__(self) -> None:
        if not self.value.strip():
            raise BadAssertion("The criterion is empty.")

    def judge(self, judge: Judge) -> Finding:
        subject = judge.subject
        return judge.ask(
            "closed-qa",
            self._read,
            given={"criterion": self.value},
            graded={"input": subject.prompt, "output": subject},
            variables={"input": subject.prompt, "criteria": self.value, "completion": subject},
        )

    def _read(self, reply: JudgeReply) -> Finding:
        text = visible(reply.text).rstrip(" \t\r\n.*")
        if {"y", "n"} <= set(map(bare_word, text.splitlines())):
            raise reply.unreadable("answered both yes and no")
        if re.search(_LAST_LETTER, f"\n{text}"[-12:]):
            holds, reason = reply.yes_or_no(text[-1]), text[:-1].rstrip("*")
        else:
            fields = reply.require("pass")
            holds, reason = reply.yes_or_no(fields["pass"]), fields.get("reason", "")
        verb = "meets" if holds else "does not meet"
        return Finding(holds, reason_in(reason, f"The output {verb} {quoted(self.value)}."))
