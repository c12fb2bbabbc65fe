"""What each column of a table of outputs is for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum

from django.utils.translation import gettext as _

from evalsite.configs.findings import refusal
from evalsite.configs.plan import Place
from evalsite.configs.tables import WORKBOOK_ENDINGS
from grading.phrases import listed, quoted


class Role(StrEnum):
    INPUT = "input"
    REFERENCE = "reference"
    OUTPUT = "output"
    TAG = "tag"
    IGNORE = "ignore"


Roles = dict[str, Role]  # By header, in the table's order.

_MEASURES = (
    r"scores?|ratings?|grades?|verdicts?|status|pass(?:ed)?|time|ms|latency|cost|tokens?|length"
    r"|count|id|date|version|type|category|notes?|comments?"
)
# In order: the first that finds a whole word in a header decides.
_USUAL_NAMES = [
    (Role.TAG, rf"(?:{_MEASURES})$|^(?:#|no|n|index|row|tags?|topic|language|lang|difficulty)$"),
    (Role.TAG, r"^(?:model|provider|source|split|description|name|timestamp|编号|序号|类别|备注)$"),
    (Role.REFERENCE, r"expected|reference|ideal|gold(?:en)?|ground truth|(?:correct|true) answer"),
    (Role.REFERENCE, r"^(?:targets?|label|truth|solution)$|\S*(?:参考|标准|期望|预期|正确)\S*"),
    (Role.OUTPUT, r"outputs?|responses?|completions?|predict(?:ions?|ed)|actual|generat(?:ed|ion)"),
    (Role.OUTPUT, r"reply|(?:model|bot|llm|ai) answer|answer \S+|\S*(?:输出|回答|回复)\S*"),
    (Role.INPUT, r"inputs?|questions?|prompts?|query|instructions?|contexts?|messages?|^q$|^text$"),
    (Role.INPUT, r"\S*(?:输入|问题|题目|提问)\S*"),
]
_ANSWER = ("answer", "answers", "答案")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[_\-.:()\[\]]", " ", name[:200])
    return " ".join(spaced.lower().split())


def _usual_role(name: str) -> Role | None:
    words = _words(name)
    found = (role for role, usual in _USUAL_NAMES if re.search(rf"(?<!\S)(?:{usual})(?!\S)", words))
    return next(found, None)


def guessed_roles(header: Sequence[str], given: Mapping[str, Role] | None = None) -> Roles:
    """The given roles, and for the other columns the ones that their names suggest."""
    given = given or {}
    named = set(given.values()) - {Role.TAG, Role.IGNORE}  # Naming one names all of its kind.
    roles: dict[str, Role | None] = {}
    for name in header:
        usual = _usual_role(name)
        roles[name] = given.get(name) or (Role.TAG if usual in named else usual)
    for name in [name for name in header if not roles[name] and _words(name) in _ANSWER]:
        # Beside outputs it is the right answer; on its own it is the model's.
        found = set(roles.values())
        beside_outputs = Role.OUTPUT in found or list(roles.values()).count(None) > 1
        if beside_outputs and Role.REFERENCE not in found:
            roles[name] = Role.REFERENCE
        elif Role.OUTPUT not in named:
            roles[name] = Role.OUTPUT
    found = set(roles.values())
    if Role.OUTPUT not in found:  # Outputs often go under their models' names.
        rest = Role.OUTPUT if Role.INPUT in found else Role.IGNORE
    else:
        rest = Role.TAG if Role.INPUT in found else Role.INPUT
    return {name: role or rest for name, role in roles.items()}


def find_column(header: Sequence[str], wanted: str, place: Place) -> str:
    for matches in (lambda name: name == wanted, lambda name: _words(name) == _words(wanted)):
        if found := next(filter(matches, header), None):
            return found
    problem = _("There is no column %(name)s. The table has %(columns)s.")
    raise refusal(place, problem % {"name": quoted(wanted), "columns": listed(header, limit=30)})


def with_role(roles: Roles, role: Role) -> list[str]:
    return [name for name, each in roles.items() if each is role]


def check_roles(roles: Roles, place: Place) -> None:
    if not with_role(roles, Role.OUTPUT):
        if {"input", "ideal"} <= roles.keys():
            problem = _(
                "This file holds tests, and no outputs. To use OpenAI Evals samples, name the "
                "file under `tests` in a config."
            )
            raise refusal(place, problem)
        problem = _("Say which columns hold outputs: %(columns)s.")
        if place.file.lower().endswith(WORKBOOK_ENDINGS):
            problem += " " + _("If the table is on another sheet, name that sheet.")
        raise refusal(place, problem % {"columns": listed(list(roles), "or", 30)})
    if (references := with_role(roles, Role.REFERENCE))[1:]:
        problem = _("Say which one is the reference: %(columns)s.")
        raise refusal(place, problem % {"columns": listed(references, "or")})
