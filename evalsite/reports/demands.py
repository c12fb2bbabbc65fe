"""An assertion in words, with every setting that bears on its verdict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _

from evalsite.runs.standards import rubric_of
from grading.assertions import Assertion, compile_assertion
from grading.jsontext import as_text

_LABELS = frozenset({"name", "description", "id", "standard", "untrusted"})


def in_words(assertion: Assertion) -> str:
    """A rubric is known by its name and version."""
    if rubric := rubric_of(assertion):
        words = {"name": rubric.get("name"), "number": rubric.get("version")}
        return _("Rubric: %(name)s, version %(number)s") % words
    name = assertion.spec.get("name")
    return f"{name}: {demand_of(assertion)}" if name else demand_of(assertion)


def demand_of(assertion: Assertion) -> str:
    """Whatever it is named."""
    spec = {key: value for key, value in assertion.spec.items() if key not in _LABELS}
    demand = compile_assertion(spec).title(translate=_)
    settings = {key: each for key, each in spec.items() if key not in ("type", "assert")}
    # A title cuts a long value short, and some leave it out.
    if "value" in settings and _is_told(settings["value"], demand):
        del settings["value"]
    if settings:
        demand += f" {_plain(settings)}"
    members = "; ".join(map(in_words, assertion.members))
    return f"{demand}: {members}" if members else demand


def _is_told(value: Any, title: str) -> bool:
    if isinstance(value, Mapping | list):
        parts = value.values() if isinstance(value, Mapping) else value
        return all(_is_told(each, title) for each in parts)
    return (f"“{value}”" if isinstance(value, str) else as_text(value)) in title


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"({'; '.join(f'{key}: {_plain(each)}' for key, each in value.items())})"
    return ", ".join(map(_plain, value)) if isinstance(value, list) else as_text(value)
