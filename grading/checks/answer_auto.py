"""The check that picks another from the look of the expected value."""

import re
from functools import cached_property
from typing import Annotated, Any

from msgspec.structs import replace

from grading import BadAssertion, Check, Finding, Subject, answers, check, param
from grading.checks.answer_structures import JsonEquals, SetEquals, SqlEquals
from grading.checks.answer_text import Fuzzy, NormalizedEquals
from grading.checks.answer_values import Numeric
from grading.jsontext import as_text
from grading.phrases import quoted

SHORT_ANSWER = 30
FEWEST_ITEMS = 3
_SQL = (
    r"(?is)select\s.*\sfrom\s|(?-i:SELECT\s)|with\s+\w+\s+as\s*\(|insert\s+into\s|delete\s+from\s"
    r"|update\s+\S+\s+set\s|(?:create|alter|drop)\s+(?:table|view|index)\s"
)
_MANNERS = {
    "json-equals": "The two were compared as JSON.",
    "sql-equals": "The two were compared as SQL.",
    "numeric": "The two were compared as numbers.",
    "equals": "A web address must match exactly.",
    "set-equals": "The two were compared as lists, in any order.",
    "normalized-equals": "Letter case, spacing and end punctuation were ignored.",
    "fuzzy": "Small differences in spelling were allowed.",
}


class ExactUrl(Check, frozen=True):
    value: str

    def run(self, subject: Subject) -> Finding:
        found = subject.text.strip()
        verb = "is" if found == self.value else f"is {quoted(found)}, not"
        return Finding(found == self.value, f"The output {verb} {quoted(self.value)}.")


@check(
    "auto-match",
    must="match {value}",
    example={"value": "1,250", "output": "The answer is 1250."},
)
class AutoMatch(Check, frozen=True):
    """The output matches the expected value, by the check that suits that value.

    In order: `json-equals` for JSON, `sql-equals` for SQL, `numeric` for a number, exact equality
    for a URL, `set-equals` for three or more items, `normalized-equals` for up to 30 characters or
    a list of one or two accepted answers, and `fuzzy` beyond. The reason says how it compared.
    """

    value: Annotated[Any, param("Expected answer", keeps_type=True)]

    def __post_init__(self) -> None:
        _ = self.chosen

    @cached_property
    def chosen(self) -> Check:
        value = self.value
        if isinstance(value, list) and not any(isinstance(x, dict | list | None) for x in value):
            return SetEquals(value) if len(value) >= FEWEST_ITEMS else NormalizedEquals(value)
        return _for_text(as_text(value).strip())

    def run(self, subject: Subject) -> Finding:
        chosen = self.chosen
        name = "equals" if isinstance(chosen, ExactUrl) else chosen.declaration.name
        finding = chosen.run(subject)
        return replace(finding, reason=f"{finding.reason} {_MANNERS[name]}", decided_by=name)


def _for_text(text: str) -> Check:
    likely: tuple[tuple[Any, type[JsonEquals | SqlEquals | Numeric]], ...] = (
        (text.startswith(("{", "[", "```json")), JsonEquals),
        (re.match(_SQL, text), SqlEquals),
        # 007 is a code, and "One" may be a title.
        (re.search(r"\d", text) and not re.match(r"0\d", text), Numeric),
    )
    for looks_right, kind in likely:
        if looks_right:
            try:
                return kind(text)
            except BadAssertion:
                continue
    if re.fullmatch(r"https?://\S+", text):
        return ExactUrl(text)
    if _is_list(text):
        return SetEquals(text)
    return NormalizedEquals(text) if len(text) <= SHORT_ANSWER else Fuzzy(text)


def _is_list(text: str) -> bool:
    """A sentence has commas too, but longer parts, or a full stop."""
    items = answers.lists.items_in(text)
    short = all(len(item.split()) <= 3 and len(item) <= SHORT_ANSWER for item in items)
    return len(items) >= FEWEST_ITEMS and short and not text.endswith(tuple(".。!！?？"))
