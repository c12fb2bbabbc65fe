"""The fields for a check's parameters, read from its declaration, so that every check has some."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _
from msgspec import inspect as types

from evalsite.suites.kinds import Kind
from grading.declaration import Parameter
from grading.jsontext import as_text

Path = tuple[str | int, ...]

_NUMBERS = (types.IntType, types.FloatType)
_ONE_VARIABLE = re.compile(r"\{\{[^{}]*\}\}")
_CODE = ("Code", "Expected code", "Pattern", "Schema")


@dataclass
class Field:
    path: Path
    label: str
    widget: str  # text, code, lines, number, flag, choice or data
    value: Any
    help: str = ""
    main: bool = True
    placeholder: str = ""
    choices: tuple[str, ...] = ()
    takes_text: bool = True
    error: str = ""

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def takes_variables(self) -> bool:
        return self.path[-1] == "value" and self.widget in ("text", "lines")

    @property
    def text(self) -> str:
        if self.widget == "flag":
            return "on" if self.value else ""
        if self.widget == "lines" and isinstance(self.value, list):
            return "\n".join(map(as_text, self.value))
        if self.widget == "data" and isinstance(self.value, dict | list):
            return json.dumps(self.value, ensure_ascii=False, indent=2)
        return "" if self.value is None else as_text(self.value)

    def read(self, text: str) -> Any:
        """What cannot be read stays as it was typed, and the check says what is wrong with it."""
        if not text.strip():
            return None
        if self.widget == "flag":
            return True
        if self.widget == "lines":
            if self.takes_text and _ONE_VARIABLE.fullmatch(text.strip()):
                return text.strip()  # The variable may itself hold a list.
            return [line.strip() for line in text.split("\n") if line.strip()]
        if self.widget == "number":
            return number_in(text)
        if self.widget == "data":
            with suppress(ValueError, RecursionError):
                return json.loads(text, parse_constant=str, parse_float=number_in)
        return text.strip()


def number_in(text: str) -> Any:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return int(number) if number.is_integer() and abs(number) < 1e15 else number
    return text.strip()


def fields_of(parameter: Parameter, spec: Mapping[str, Any], path: Path, kind: Kind) -> list[Field]:
    place, value = (*path, *parameter.at.split(".")), parameter.read(spec)
    options = _options(types.type_info(parameter.annotation))
    is_value = parameter.name == "value"
    if is_value and spec["type"] == "is-json" and _only_names_fields(value):
        label = _("Fields that it must have, one a line")
        names = value.get("required")
        return [Field((*place, "required"), label, "lines", names, takes_text=False)]
    struct = next((each for each in options if isinstance(each, types.StructType)), None)
    has_words = any(isinstance(each, types.StrType) for each in options)
    if struct and (isinstance(value, dict) or (value is None and not has_words)):
        titles = {"min": _("At least"), "max": _("At most")}
        return [
            _field(
                (*place, each.encode_name),
                titles.get(each.name, each.name.replace("_", " ").capitalize()),
                _options(each.type),
                (value or {}).get(each.encode_name),
            )
            for each in struct.fields
        ]
    made = _field(place, parameter.title, options, value)
    made.main = is_value or parameter.required
    made.label = _(parameter.title)
    if is_value and kind.label:
        made.label = kind.label
    elif parameter.help and (made.widget != "lines" or not is_value):
        made.help = _(parameter.help).replace("`", "")
    if parameter.name == "scale":
        made.label = _("Levels of a scale, one a line")
    if made.widget == "number" and parameter.default is not None:
        made.placeholder = f"{parameter.default:g}"
    return [made]


def _only_names_fields(schema: Any) -> bool:
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    return is_object and schema.keys() <= {"type", "required"}


def _options(info: types.Type) -> list[types.Type]:
    if isinstance(info, types.Metadata):
        return _options(info.type)
    if isinstance(info, types.UnionType):
        return [option for each in info.types for option in _options(each)]
    return [] if isinstance(info, types.NoneType) else [info]


def _field(path: Path, label: str, options: list[types.Type], value: Any) -> Field:
    def allows(*kinds: type) -> bool:
        return any(isinstance(each, kinds) for each in options)

    takes_text = allows(types.StrType, types.AnyType)
    takes_lines = any(
        isinstance(each, types.ListType)
        and any(isinstance(item, types.StrType) for item in _options(each.item_type))
        for each in options
    )
    items = value if isinstance(value, list) else [value]
    fits_lines = not any(isinstance(each, dict | list) or "\n" in str(each) for each in items)
    literal = next((each for each in options if isinstance(each, types.LiteralType)), None)
    choices: tuple[str, ...] = ()
    if takes_lines and fits_lines and (label not in _CODE or isinstance(value, list)):
        widget = "lines"
    elif isinstance(value, dict | list):
        widget = "data"
    elif takes_text:
        widget = "code" if label in _CODE else "text"
    elif allows(types.BoolType):
        widget = "flag"
    elif allows(*_NUMBERS):
        widget = "number"
    elif literal:
        widget, choices = "choice", tuple(map(str, literal.values))
    else:
        widget = "data"
    return Field(path, label, widget, value, choices=choices, takes_text=takes_text)
