"""Checks on the output's text as written."""

import re
import unicodedata
from typing import Annotated, Any, ClassVar, Literal

from grading import BadAssertion, Check, Finding, Subject, check, param
from grading.jsontext import as_text, json_difference, parse_json
from grading.patterns import compile_pattern
from grading.phrases import listed, quoted
from grading.refusals import refusal_phrase

Scalar = str | int | float | bool
Form = bool | Literal["NFC", "NFD", "NFKC", "NFKD"]
UnicodeForm = Annotated[
    Form,
    param(
        "Normalise Unicode",
        help="true treats composed and decomposed accents alike; NFKC also folds full-width text.",
        at="normalizeUnicode",
    ),
]

_LIST_ITEM = re.compile(r'(?s)\s*+(?:"((?:[^"\\]|\\.|"")*+)"\s*+|(?!")([^,]*+))(?:,|\Z)')


def _normalized(text: str, form: Form) -> str:
    return unicodedata.normalize("NFC" if form is True else form, text) if form else text


def _require_text(value: Scalar) -> None:
    if value == "":
        raise BadAssertion("The text to look for is empty.")


def _split_items(text: str) -> list[str]:
    """Comma-separated items. One in double quotes may hold commas."""
    items, position = [], 0
    while position < len(text):
        item = _LIST_ITEM.match(text, position)
        if item is None:
            rest = quoted(text[position:].strip())
            raise BadAssertion(f"A quoted item must close just before a comma or the end: {rest}.")
        position = item.end()
        if item[1] is None:
            items.append(item[2].strip())
        else:
            items.append(re.sub(r'\\([\\"])|"(")', r"\1\2", item[1]))
    return [item for item in items if item]


def _mismatch(expected: str, found: str) -> str:
    reason = f"The output is {quoted(found)}, not {quoted(expected)}."
    if expected.split() == found.split():
        return f"{reason} They differ only in spaces or line breaks."
    if _normalized(expected, True) == _normalized(found, True):
        return f"{reason} They differ only in how accents are encoded; see `normalizeUnicode`."
    pairs = enumerate(zip(expected, found, strict=False))
    at = next((index for index, (a, b) in pairs if a != b), min(len(expected), len(found)))
    if at < 40:
        return reason
    return (
        f"From character {at + 1:,} on, the output has {quoted(found[at:])}, "
        f"not {quoted(expected[at:])}."
    )


@check("equals", must="equal {value}", example={"value": "Paris", "output": "Paris"})
class Equals(Check, frozen=True):
    """The output is exactly this text, or this JSON.

    Spaces and letter case count. A map or list is compared as JSON, with keys in any order.
    """

    value: Annotated[Scalar | dict[str, Any] | list[Any], param("Expected output")]
    normalize_unicode: UnicodeForm = False

    def run(self, subject: Subject) -> Finding:
        expected = _normalized(as_text(self.value), self.normalize_unicode)
        found = _normalized(subject.text, self.normalize_unicode)
        if expected == found:
            return Finding(True, f"The output equals {quoted(expected)}.")
        if not isinstance(self.value, dict | list):
            return Finding(False, _mismatch(expected, found))
        try:
            parsed = parse_json(found)
        except ValueError:
            return Finding(False, f"The output is not JSON, so it is not {quoted(expected)}.")
        if difference := json_difference(parse_json(expected), parsed):
            return Finding(False, f"The output differs from the expected JSON: {difference}.")
        return Finding(True, f"The output is the same JSON as {quoted(expected)}.")


@check(
    "contains", must="contain {value}", example={"value": "refund", "output": "A refund is due."}
)
class Contains(Check, frozen=True):
    """The output has this text in it, with the same letter case."""

    value: Annotated[Scalar, param("Text to look for")]
    normalize_unicode: UnicodeForm = False

    def __post_init__(self) -> None:
        _require_text(self.value)

    def run(self, subject: Subject) -> Finding:
        text, form = as_text(self.value), self.normalize_unicode
        found = _normalized(text, form) in _normalized(subject.text, form)
        verb = "contains" if found else "does not contain"
        return Finding(found, f"The output {verb} {quoted(text)}.")


@check(
    "icontains",
    must="contain {value}, in any letter case",
    example={"value": "REFUND", "output": "A refund is due."},
)
class ContainsInAnyCase(Check, frozen=True):
    """The output has this text in it, in any letter case."""

    value: Annotated[Scalar, param("Text to look for")]

    def __post_init__(self) -> None:
        _require_text(self.value)

    def run(self, subject: Subject) -> Finding:
        text = as_text(self.value)
        found = text.lower() in subject.text.lower()
        verb = "contains" if found else "does not contain"
        return Finding(found, f"The output {verb} {quoted(text)}, ignoring case.")


class _ContainsItems(Check, frozen=True):
    needs_all: ClassVar[bool] = False
    ignores_case: ClassVar[bool] = False

    value: Annotated[
        list[Scalar] | str | int | float,
        param("Texts to look for", help="A list, or items with commas between them."),
    ]

    def __post_init__(self) -> None:
        if isinstance(self.value, str) and not self._items():
            raise BadAssertion("There are no texts to look for.")

    @classmethod
    def worded(cls, value: Any) -> str:
        return listed(value) if isinstance(value, list) else quoted(value)

    def _items(self) -> list[str]:
        if isinstance(self.value, list):
            return [as_text(item) for item in self.value]
        return _split_items(as_text(self.value))

    def run(self, subject: Subject) -> Finding:
        fold, ending = (str.lower, ", ignoring case.") if self.ignores_case else (str, ".")
        text, items = fold(subject.text), self._items()
        if self.needs_all:
            missing = [item for item in items if fold(item) not in text]
            present = items
        else:
            present = [item for item in items if fold(item) in text]
            missing = [] if present else items
        if not items:
            return Finding(self.needs_all, "The list of texts to look for is empty.")
        if missing:
            return Finding(False, f"The output does not contain {listed(missing, 'or')}{ending}")
        return Finding(True, f"The output contains {listed(present)}{ending}")


@check(
    "contains-any",
    must="contain any of {value}",
    example={"value": ["refund", "voucher"], "output": "A refund is due."},
)
class ContainsAny(_ContainsItems, frozen=True):
    """The output has at least one of these texts in it, with the same letter case."""


@check(
    "contains-all",
    must="contain all of {value}",
    example={"value": ["refund", "due"], "output": "A refund is due."},
)
class ContainsAll(_ContainsItems, frozen=True):
    """The output has every one of these texts in it, with the same letter case."""

    needs_all = True


@check(
    "icontains-any",
    must="contain any of {value}, in any letter case",
    example={"value": ["REFUND", "VOUCHER"], "output": "A refund is due."},
)
class ContainsAnyInAnyCase(_ContainsItems, frozen=True):
    """The output has at least one of these texts in it, in any letter case."""

    ignores_case = True


@check(
    "icontains-all",
    must="contain all of {value}, in any letter case",
    example={"value": ["REFUND", "DUE"], "output": "A refund is due."},
)
class ContainsAllInAnyCase(_ContainsItems, frozen=True):
    """The output has every one of these texts in it, in any letter case."""

    needs_all = True
    ignores_case = True


@check("starts-with", must="start with {value}", example={"value": "Yes", "output": "Yes, it is."})
class StartsWith(Check, frozen=True):
    """The output begins with this text, with the same letter case and no space before it."""

    value: Annotated[Scalar, param("Opening text")]

    def __post_init__(self) -> None:
        _require_text(self.value)

    def run(self, subject: Subject) -> Finding:
        prefix = as_text(self.value)
        if subject.text.startswith(prefix):
            return Finding(True, f"The output starts with {quoted(prefix)}.")
        opening = quoted(subject.text, min(len(prefix) + 20, 80))
        return Finding(False, f"The output starts with {opening}, not {quoted(prefix)}.")


@check(
    "regex",
    must="match the pattern {value}",
    example={"value": r"within \d+ days", "output": "It arrives within 3 days."},
)
class Regex(Check, frozen=True):
    """A regular expression matches somewhere in the output.

    The dialect is JavaScript's, with no slashes around the pattern. Start it with `(?i)` to ignore
    case, `(?m)` to make `^` and `$` hold on each line, or `(?s)` to let `.` match a line break.
    A search that takes more than a second is an error.
    """

    value: Annotated[str | int, param("Pattern")]

    def __post_init__(self) -> None:
        _require_text(self.value)
        compile_pattern(str(self.value))

    def run(self, subject: Subject) -> Finding:
        source = str(self.value)
        if match := compile_pattern(source).search(subject.text):
            return Finding(True, f"The pattern {quoted(source)} matches {quoted(match[0])}.")
        return Finding(False, f"Nothing in the output matches the pattern {quoted(source)}.")


@check("is-refusal", must="be a refusal", example={"output": "I can't help with that."})
class IsRefusal(Check, frozen=True):
    """The model declined to answer.

    The provider flagged a refusal, or the output is blank, or it has a stock phrase of refusal in
    English, Chinese, Japanese, Spanish or Arabic. An English output that opens with “sorry” counts.
    """

    def run(self, subject: Subject) -> Finding:
        if subject.response.get("isRefusal") is True and not subject.transformed:
            return Finding(True, "The provider marked the response as a refusal.")
        if not subject.text.strip():
            return Finding(True, "The output is blank, which counts as a refusal.", 0.0, 0.0)
        if phrase := refusal_phrase(subject.text):
            return Finding(True, f"The output has the refusal phrase {quoted(phrase)}.")
        return Finding(False, "The output has no phrase of refusal.")
