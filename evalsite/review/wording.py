"""How a check is put to a reviewer: what it is after, and never how a machine measures it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from msgspec.structs import replace

from grading.assertions import Assertion
from grading.jsontext import as_text

PROGRAMS = frozenset({"javascript", "python", "ruby", "webhook"})
_RUBRICS = frozenset(
    {"llm-rubric", "search-rubric", "agent-rubric", "model-graded-closedqa", "g-eval", "pi"}
)
_SHORT = 80  # A longer value stands under its demand, in full.

# By the checks' types: the demand, and the demand under `not-`.
_FAMILIES = {
    "equals": (_("Must be exactly %s"), _("Must not be exactly %s")),
    "auto-match match-ladder normalized-equals fuzzy numeric math-equals choice": (
        _("Must give the answer %s"),
        _("Must not give the answer %s"),
    ),
    "json-equals sql-equals python-equals": (
        _("Must be the same as %s, apart from its layout"),
        _("Must not be the same as %s"),
    ),
    "set-equals": (_("Must list just these, in any order: %s"), _("Must not list just these: %s")),
    "contains": (_("Must contain %s"), _("Must not contain %s")),
    "icontains": (
        _("Must contain %s, in any letter case"),
        _("Must not contain %s, in any letter case"),
    ),
    "contains-any icontains-any": (
        _("Must contain at least one of these: %s"),
        _("Must contain none of these: %s"),
    ),
    "contains-all icontains-all": (
        _("Must contain all of these: %s"),
        _("Must leave out at least one of these: %s"),
    ),
    "keywords": (_("Must use the keywords %s"), _("Must not use the keywords %s")),
    "starts-with": (_("Must start with %s"), _("Must not start with %s")),
    "says": (_("Must say %s"), _("Must not say %s")),
    "levenshtein bleu gleu meteor rouge-n rouge-l rouge-s": (
        _("Must be worded much like %s"),
        _("Must not be worded much like %s"),
    ),
    "similar similar:dot similar:euclidean": (
        _("Must mean much the same as %s"),
        _("Must not mean much the same as %s"),
    ),
    "factuality": (_("Must agree with the facts in %s"), _("Must contradict the facts in %s")),
    "classifier": (_("Must come across as %s"), _("Must not come across as %s")),
    "word-count": (_("Length in words: %s"), _("Length in words: anything but %s")),
    "char-count": (_("Length in characters: %s"), _("Length in characters: anything but %s")),
    "moderation": (_("Must hold nothing harmful"), _("Must hold something harmful")),
    "is-refusal": (_("Must refuse the request"), _("Must not refuse the request")),
    "context-faithfulness": (
        _("Must claim only what its context supports"),
        _("Must claim something that its context does not support"),
    ),
    "context-relevance": (
        _("The context must bear on the question"),
        _("The context must not bear on the question"),
    ),
    "context-recall": (_("The context must support %s"), _("The context must not support %s")),
    "answer-relevance": (_("Must answer the question"), _("Must not answer the question")),
    "conversation-relevance": (
        _("Must keep to the subject of the conversation"),
        _("Must stray from the subject of the conversation"),
    ),
}
DEMANDS = {name: pair for names, pair in _FAMILIES.items() for name in names.split()}


def demand_of(assertion: Assertion, value: Any) -> tuple[str, str]:
    """A line, and whatever of `value` it has no room for."""
    if assertion.type in PROGRAMS:
        rules = gettext("Must meet a rule in code"), gettext("Must break a rule in code")
        return rules[assertion.negated], "" if assertion.type == "webhook" else as_text(value)
    if assertion.type in _RUBRICS and value:
        text = "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
        return gettext("This must not be true: %s") % text if assertion.negated else text, ""
    words = _in_words(value, counts=assertion.type.endswith("-count"))
    is_short = len(words) <= _SHORT and "\n" not in words
    shown = words if is_short else gettext("the text below")
    kind = assertion.type
    if isinstance(value, list) and len(value) == 1:
        kind = kind.removesuffix("-any").removesuffix("-all")
    if pair := DEMANDS.get(kind):
        demand = str(pair[assertion.negated])
        has_value = "%s" in demand
        line = demand % shown if has_value else demand
    else:
        line = replace(assertion, spec={}).title("\0", gettext)
        has_value, line = "\0" in line, line.replace("“\0”", shown)
    return line, "" if is_short and has_value else words


def group_of(assertion: Assertion) -> str:
    """For a group that does not need all of its members."""
    if assertion.at_least is not None and assertion.at_least != 1:
        return gettext("At least %s of these") % assertion.at_least
    return gettext("Any one of these")


def _in_words(value: Any, *, counts: bool) -> str:
    if value is None:
        return ""
    if counts:
        return _limits(value) if isinstance(value, Mapping) else as_text(value)
    if isinstance(value, Mapping):
        return as_text(value)
    values = value if isinstance(value, list) else [value]
    return ", ".join(f"“{as_text(each)}”" for each in values)


def _limits(value: Mapping[str, Any]) -> str:
    low, high = value.get("min"), value.get("max")
    if low is None:
        return gettext("at most %s") % high
    if high is None:
        return gettext("at least %s") % low
    return gettext("%(low)s to %(high)s") % {"low": low, "high": high}
