"""The checks as an editor picks them: a dozen in plain words first, and then all the others."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from grading import registry
from grading.declaration import Declaration
from grading.errors import BadAssertion

NEED_TRUST = ("ruby", "webhook", "agent-rubric")


class Kind(NamedTuple):
    title: str
    spec: dict[str, Any]  # What a new criterion starts as.
    about: str = ""
    label: str = ""  # For its main field, in place of the check's own.


def leading_kinds() -> dict[str, Kind]:
    phrases = _("Words or phrases, one a line")
    reference = _("The right answer, usually a column of your tests")
    return {
        "judge": Kind(
            _("Ask a judge"),
            {"type": "llm-rubric"},
            _("A model reads the output: for tone, policy or sense"),
            _("What a good output does"),
        ),
        "says": Kind(
            _("Must say"),
            {"type": "says"},
            _("One of some words or phrases, in any letter case"),
            _("Words or phrases, one a line. Any one is enough"),
        ),
        "says-all": Kind(
            _("Must say all of"),
            {"type": "keywords", "threshold": 1},
            _("Every one of some words or phrases"),
            phrases,
        ),
        "not-says": Kind(
            _("Must not say"), {"type": "not-says"}, _("None of some words or phrases"), phrases
        ),
        "reference": Kind(
            _("Matches the reference"),
            {"type": "auto-match"},
            _("The same number, choice or text as the right answer"),
            reference,
        ),
        "facts": Kind(
            _("Agrees with the reference"),
            {"type": "factuality"},
            _("A judge finds the same facts, in any words"),
            reference,
        ),
        "length": Kind(
            _("Length in words"), {"type": "word-count", "value": {"max": 100}}, _("Fewest or most")
        ),
        "fields": Kind(
            _("Structured data"),
            {"type": "is-json", "value": {"type": "object"}},
            _("A program can read it, and it has the fields that you name"),
        ),
        "pattern": Kind(
            _("Follows a pattern"), {"type": "regex"}, _("Such as the form of an order number")
        ),
        "intent": Kind(
            _("Expresses an intent"),
            {"type": "intent"},
            _("An apology, politeness or a refund, in five languages"),
            _("apology, polite or refund, one a line"),
        ),
        "speed": Kind(_("Speed"), {"type": "latency", "threshold": 3000}, _("Arrives in time")),
        "cost": Kind(_("Cost"), {"type": "cost", "threshold": 0.01}, _("Costs little enough")),
        "group": Kind(
            _("Any of a group"),
            {"type": "assert-set", "config": {"at_least": 1}, "assert": []},
            _("Several checks, of which one is enough"),
        ),
    }


def other_kinds() -> dict[str, Kind]:
    kinds = {
        f"check:{each.name}": Kind(_demand_of(each, negated=False), {"type": each.name})
        for each in registry.declarations()
        if each.kind != "comparison" and each.name not in NEED_TRUST and "*" not in each.name
    }
    return dict(sorted(kinds.items(), key=lambda item: item[1].title))


def declaration_of(spec: Mapping[str, Any]) -> Declaration | None:
    try:
        return registry.find(str(spec.get("type")).removeprefix("not-"))
    except BadAssertion:
        return None


def kind_of(spec: Mapping[str, Any]) -> Kind:
    name, declaration = str(spec.get("type")), declaration_of(spec)
    if name == "assert-set" and (spec.get("config") or {}).get("at_least") != 1:
        return Kind(_("A group"), {})
    for kind in leading_kinds().values():
        if kind.spec["type"] == name and (name != "keywords" or spec.get("threshold") == 1):
            return kind
    if declaration:
        return Kind(_demand_of(declaration, negated=name.startswith("not-")), {})
    return Kind(_("The first that passes") if name == "fallback" else _("An unknown check"), {})


def _demand_of(declaration: Declaration, *, negated: bool) -> str:
    demand = re.sub(r"\{\w+\}", "…", _(declaration.must))
    return (_("Must not %s") if negated else _("Must %s")) % demand
