"""A criterion's form, with its members and its faults, and the criterion once it is filled in."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from evalsite.suites.contents import Criterion, compiled, own_fault
from evalsite.suites.criterion_fields import Field, Path, fields_of
from evalsite.suites.kinds import Kind, declaration_of, kind_of
from grading.assertions import Assertion, compile_assertion

# The rubric chooses the judge, the card has its own weight, metric and examples.
_SET_ELSEWHERE = ("type", "provider", "weight", "metric", "examples", "config")


@dataclass
class Part:
    """A criterion, or a member of its group."""

    path: Path
    kind: Kind
    fields: list[Field]
    is_group: bool = False
    members: list[Part] = field(default_factory=list)
    error: str = ""  # One that belongs to no field.

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def main_fields(self) -> list[Field]:
        return [each for each in self.fields if each.main]

    @property
    def more_fields(self) -> list[Field]:
        return [each for each in self.fields if not each.main]

    @property
    def shows_more(self) -> bool:
        return any(each.error for each in self.more_fields)

    def walk(self) -> Iterator[Part]:
        yield self
        for member in self.members:
            yield from member.walk()


def form_of(criterion: Criterion) -> Part:
    return _part(criterion, compiled(criterion), ())


def filled_in(criterion: Criterion, posted: Mapping[str, str]) -> Criterion:
    """A field that was not touched keeps its exact value, which its text may not show."""
    changed = copy.deepcopy(criterion)
    for part in form_of(criterion).walk():
        for each in part.fields:
            text = posted.get(each.name, "" if each.widget == "flag" else each.text)
            if (text := text.replace("\r\n", "\n")) == each.text.replace("\r\n", "\n"):
                continue
            if each.path == (*part.path, "type"):
                spec = at(changed, part.path)
                spec["type"] = ("not-" if text else "") + spec["type"].removeprefix("not-")
            else:
                _put(changed, each.path, each.read(text))
    return changed


def at(holder: Any, path: Path) -> Any:
    for key in path:
        holder = holder[key] if isinstance(key, int) else (holder or {}).get(key)
    return holder


def _put(holder: Any, path: Path, value: Any) -> None:
    key, rest = path[0], path[1:]
    if rest:
        if isinstance(key, str) and not isinstance(holder.get(key), dict | list):
            holder[key] = {}
        _put(holder[key], rest, value)
        value = holder[key] or None
    holder[key] = value
    if value is None:
        del holder[key]


def _part(spec: Mapping[str, Any], assertion: Assertion, path: Path) -> Part:
    part = Part(path, kind_of(spec), [])
    if declaration := declaration_of(spec):
        for parameter in declaration.parameters.values():
            if parameter.name not in _SET_ELSEWHERE:
                part.fields += fields_of(parameter, spec, path, part.kind)
        if not any(each.main for each in part.fields):
            for each in part.fields:
                each.main = each.path[-1] in ("value", "threshold")
        opposite = _("Turn it round: pass only when this is not so")
        if spec["type"] not in ("says", "not-says"):
            part.fields.append(
                Field((*path, "type"), opposite, "flag", assertion.negated, main=False)
            )
    elif isinstance(spec.get("assert"), list):
        part.is_group = True
        part.members = [
            _part(member, compile_assertion(member | {"untrusted": True}), (*path, "assert", index))
            for index, member in enumerate(spec["assert"])
            if isinstance(member, dict) and isinstance(member.get("config") or {}, dict)
        ]
        if spec.get("type") == "assert-set":
            count, label = at(spec, ("config", "at_least")), _("How many must pass")
            place = (*path, "config", "at_least")
            part.fields = [Field(place, label, "number", count, main=False, placeholder=_("all"))]
    is_empty = part.is_group and not part.members
    _explain(part, _("Add a check to this group.") if is_empty else own_fault(assertion))
    return part


def _explain(part: Part, fault: str) -> None:
    """Puts the engine's message beside its field, in the form's own words."""
    if not fault:
        return
    named = re.search(r"`([\w.]+)", fault)
    key = ".".join(map(str, (*part.path, named[1] if named else "value")))
    fitting = [each for each in part.fields if f"{each.name}.".startswith(f"{key}.")]
    target = next(iter(fitting or part.main_fields), None)
    if re.match(r"\S+ needs `", fault):
        fault = _("Fill this in.")
    fault = re.sub(r"^`[^`]+`( of \S+)?", _("This"), fault).replace("`", "")
    if target:
        target.error = fault
    else:
        part.error = fault
