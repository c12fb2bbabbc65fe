"""Reads a judge's reply. What cannot be read for certain is an error, never a verdict."""

import json
import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from grading.errors import GraderError
from grading.jsontext import as_text
from grading.judging.loose_json import loose_objects
from grading.phrases import quoted
from grading.results import Finding

MAX_REASON_LENGTH = 2000
_YES = frozenset({"true", "yes", "y", "pass", "passed", "1"})
_NO = frozenset({"false", "no", "n", "fail", "failed", "0"})
_ASKED_FOR = {"pass": "verdict", "relevant": "verdict"}
_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF])
_SPELLING = dict.fromkeys(map(ord, " \t\r\n\"'\\")) | _INVISIBLE


class Unreadable(GraderError):
    """The judge answered, but not with what was asked. It is worth asking once more."""


class JudgeReply:
    """`graded` holds the texts that the judge was shown and that may try to speak for it."""

    def __init__(self, reply: Any, graded: Sequence[str], *, custom: bool) -> None:
        text = "" if reply is None else as_text(reply).strip()
        text = _after_thinking(text, graded)
        if not text:
            raise Unreadable("The judge's reply is empty.")
        self.text = text
        self.custom = custom  # The prompt was the user's own, so the format may be too.
        self._graded = graded

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        return list(loose_objects(self.text))

    @cached_property
    def _graded_text(self) -> str:
        return _plain("\0".join(self._graded))

    def fields(self, *keys: str) -> dict[str, Any] | None:
        """The first object of the judge's own that has one of these keys."""
        own = [
            found
            for found in self.objects
            if any(found.get(key) is not None for key in keys) and not self._is_quote(found)
        ]
        # Where the graded text plays at being a verdict, a loose quote of it could come first.
        for key in keys:
            answers = {as_text(found[key]) for found in own if key in found}
            if len(answers) > 1 and self.may_be_quoting(f"{key}:"):
                raise self.unreadable("gave more than one verdict")
        return own[0] if own else None

    def require(self, *keys: str) -> dict[str, Any]:
        found = self.fields(*keys)
        if found is None:
            raise self.unreadable(f"gave no {_ASKED_FOR.get(keys[0], keys[0])}")
        return found

    def texts(self, key: str) -> list[str]:
        """The list under a key. A user's own prompt may ask for one item to a line."""
        if self.custom and not self.objects:
            return [line.strip() for line in self.text.splitlines() if line.strip()]
        items = self.require(key)[key]
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            raise self.unreadable(f"gave no list of {key}")
        return [item.strip() for item in items if item.strip()]

    def yes_or_no(self, value: Any) -> bool:
        word = bare_word(value)
        if word not in _YES and word not in _NO:
            raise Unreadable(f"The judge's verdict, {quoted(value)}, is neither a yes nor a no.")
        return word in _YES

    def unreadable(self, problem: str) -> Unreadable:
        return Unreadable(f"The judge {problem}. It replied: {quoted(self.text, 200)}")

    def may_be_quoting(self, words: str) -> bool:
        return _plain(words) in self._graded_text

    def _is_quote(self, found: dict[str, Any]) -> bool:
        return all(
            self.may_be_quoting(f"{key}:{json.dumps(value, ensure_ascii=False)}")
            for key, value in found.items()
        )


def _after_thinking(text: str, graded: Sequence[str]) -> str:
    """A reasoning model's drafts are not its answer. Its server may drop the opening tag."""
    if opening := re.match(r"<(think(?:ing)?)>", text):
        return text.partition(f"</{opening[1]}>")[2].strip()
    _, closing, answer = text.partition("</think>\n")
    is_its_own = closing and not any("</think>" in each for each in graded)
    return answer.strip() if is_its_own else text


def _plain(text: str) -> str:
    return text.translate(_SPELLING).lower()


def visible(text: str) -> str:
    return text.translate(_INVISIBLE)


def bare_word(value: Any) -> str:
    return visible(as_text(value)).strip(" \t\r\n.!*()").lower()


def finite_number(value: Any) -> float | None:
    """A number, or text that is one."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def reason_in(text: Any, default: str) -> str:
    reason = as_text(text).strip() if text else ""
    if len(reason) > MAX_REASON_LENGTH:
        return reason[: MAX_REASON_LENGTH - 1] + "…"
    return reason or default


def graded_finding(holds: bool, reason: str, score: float) -> Finding:
    """Under `not-`, a score on another scale still stays within 0 to 1."""
    return Finding(holds, reason, score, negated_score=min(1.0, max(0.0, 1 - score)))


def read_verdict(reply: JudgeReply, threshold: float | None) -> Finding:
    """The `{reason, pass, score}` that every rubric is answered with."""
    fields = reply.require("pass", "score")
    score = finite_number(fields.get("score"))
    passed = None if fields.get("pass") is None else reply.yes_or_no(fields["pass"])
    if score is None:
        if passed is None or (threshold is not None and fields.get("score") is not None):
            raise reply.unreadable("gave a score that is not a number")
        score = float(passed)
    if not reply.custom:
        if passed is None and threshold is None:
            raise reply.unreadable("gave a score but no verdict")
        if not 0 <= score <= 1 and (threshold is None or threshold <= 1):
            raise reply.unreadable("gave a score outside 0 to 1")
    reason = reason_in(fields.get("reason"), f"The judge scored it {score:g} and gave no reason.")
    if threshold is None:
        return graded_finding(score > 0 if passed is None else passed, reason, score)
    if passed is not False and score < threshold:
        reason = f"The score is {score:g}, under the threshold of {threshold:g}. {reason}"
    return graded_finding(passed is not False and score >= threshold, reason, score)
