"""A judge compares the output's facts with those of a reference answer."""

import re
from typing import Annotated

from grading import BadAssertion, Finding, check, param
from grading.jsontext import as_text
from grading.judging.judge import Judge
from grading.judging.panel import Prompted
from grading.judging.replies import (
    JudgeReply,
    bare_word,
    finite_number,
    graded_finding,
    reason_in,
    visible,
)

_FIRST_LETTER = r"[*\s]*+\(?([A-Za-z])(?:\)|[.*]*\Z)\**+(?!\s*(?:or|and|/|,)?\s*\([A-E]\))"
# Each letter's key in `options.factuality`, its default score, and what it means.
_CATEGORIES = {
    "a": ("subset", 1, "The output gives part of the reference, and agrees with it."),
    "b": ("superset", 1, "The output gives all of the reference and more, and agrees with it."),
    "c": ("agree", 1, "The output gives the same facts as the reference."),
    "d": ("disagree", 0, "The output disagrees with the reference."),
    "e": ("differButFactual", 1, "The output differs from the reference, but not in its facts."),
}


@check(
    "factuality",
    aliases=("model-graded-factuality",),
    kind="judge",
    must="agree with the facts in {value}",
    example={
        "value": "The capital of Australia is Canberra.",
        "output": "Canberra.",
        "judge": ['{"reason": "Both name Canberra.", "category": "C"}'],
    },
)
class Factuality(Prompted, frozen=True):
    """A judge model finds that the output agrees with the facts of a reference answer.

    Saying less or more is fine; a contradiction fails. The test's `options.factuality` can set the
    score of `subset`, `superset`, `agree`, `disagree` and `differButFactual`. Above 0 passes.
    """

    value: Annotated[str | int | float, param("Reference answer")]

    def __post_init__(self) -> None:
        if not as_text(self.value).strip():
            raise BadAssertion("The reference answer is empty.")

    def judge(self, judge: Judge) -> Finding:
        subject, reference = judge.subject, as_text(self.value)
        chosen = subject.options.get("factuality") or {}
        if not isinstance(chosen, dict) or None in map(finite_number, chosen.values()):
            raise BadAssertion("`options.factuality` must give a number for each category named.")
        letter, reason = judge.ask(
            "factuality",
            _read_category,
            given={"reference": reference},
            graded={"input": subject.prompt, "output": subject},
            variables={"input": subject.prompt, "ideal": reference, "completion": subject},
        )
        key, default, meaning = _CATEGORIES[letter]
        score = float(chosen.get(key, default))
        finding = graded_finding(score > 0, f"{meaning} {reason}".strip(), score)
        finding.decided_by = key
        return finding


def _read_category(reply: JudgeReply) -> tuple[str, str]:
    if fields := reply.fields("category"):
        letter, reason = bare_word(fields["category"]), fields.get("reason")
    else:
        text = visible(reply.text)
        if opening := re.match(_FIRST_LETTER, text):
            letter, reason = opening[1].lower(), text[opening.end() :]
        else:
            named = set(re.findall(r"(?<!\w)\([A-E]\)", text))
            sole = named.pop() if len(named) == 1 else ""
            letter, reason = "" if reply.may_be_quoting(sole) else bare_word(sole), text
    if letter not in _CATEGORIES:
        raise reply.unreadable("did not say how the output compares with the reference")
    return letter, reason_in(reason, "")
