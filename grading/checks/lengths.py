"""Checks on how long the output is, in words, characters and tokens."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Struct

from grading import BadAssertion, Check, Finding, MissingEvidence, Subject, check, param
from grading.phrases import counted, quoted
from grading.words import count_words


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    min: Annotated[int | None, param("Fewest")] = None
    max: Annotated[int | None, param("Most")] = None


class Count(Check, frozen=True):
    value: Annotated[
        int | Limits,
        param("Length", help="An exact count, or `min` and `max`, inclusive.", keeps_type=True),
    ]

    def __post_init__(self) -> None:
        low, high = self.limits
        if low is None and high is None:
            raise BadAssertion("The length needs `min`, `max` or both.")
        if (low or 0) < 0 or (high is not None and high < (low or 0)):
            raise BadAssertion("The length cannot be negative, nor `min` greater than `max`.")

    @classmethod
    def worded(cls, value: Any) -> str:
        limits = (value.get("min"), value.get("max")) if isinstance(value, dict) else (value, value)
        are_numbers = {type(limit) for limit in limits} - {type(None)} == {int}
        return _range_in_words(*limits) if are_numbers else quoted(value)

    @property
    def limits(self) -> tuple[int | None, int | None]:
        value = self.value
        return (value, value) if isinstance(value, int) else (value.min, value.max)

    def finding(self, count: int, noun: str) -> Finding:
        low, high = self.limits
        wanted = _range_in_words(low, high)
        holds = (low or 0) <= count and (high is None or count <= high)
        return Finding(holds, f"The output has {counted(count, noun)}; the limit is {wanted}.")


def _range_in_words(low: int | None, high: int | None) -> str:
    bounds = [f"{s} {n:,}" for s, n in (("at least", low), ("at most", high)) if n is not None]
    return f"exactly {low:,}" if low == high else " and ".join(bounds)


@check(
    "word-count",
    must="have a word count of {value}",
    example={"value": {"min": 2, "max": 10}, "output": "A refund is due."},
)
class WordCount(Count, frozen=True):
    """The output has this many words, or a number between `min` and `max`.

    A word is a run of characters between spaces. Each Chinese or Japanese character is a word.
    """

    def run(self, subject: Subject) -> Finding:
        return self.finding(count_words(subject.text), "word")


@check(
    "char-count",
    must="have a length in characters of {value}",
    example={"value": {"max": 160}, "output": "Your parcel arrives today."},
)
class CharCount(Count, frozen=True):
    """The output's length in characters is within the limits.

    A character is what a reader sees as one: an emoji, a flag, or a letter with its accent.
    """

    def run(self, subject: Subject) -> Finding:
        return self.finding(_characters(subject.text), "character")


@check(
    "token-count",
    kind="fact",
    must="have a length in tokens of {value}",
    example={"value": {"max": 50}, "output": "Yes.", "response": {"tokenUsage": {"completion": 2}}},
)
class TokenCount(Count, frozen=True):
    """The number of tokens that the model wrote, as its provider reported, is within the limits.

    If the provider reported none, the result is an error.
    """

    def run(self, subject: Subject) -> Finding:
        usage = subject.response.get("tokenUsage")
        count = usage.get("completion") if isinstance(usage, Mapping) else None
        if isinstance(count, bool) or not isinstance(count, int | float):
            raise MissingEvidence("The provider did not report how many tokens the model wrote.")
        return self.finding(int(count), "token")


def _characters(text: str) -> int:
    if text.isascii():
        return len(text) - text.count("\r\n")
    import regex

    # Flags are paired first, since \X looks back over a whole run of them at each one.
    text = regex.sub("[\U0001f1e6-\U0001f1ff]{2}", "F", unicodedata.normalize("NFC", text))
    return len(regex.findall(r"\X", text))
