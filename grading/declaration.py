"""How a check is declared. Its validation, form, schema and reference entry all come from here."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from grading.errors import BadAssertion
from grading.phrases import quoted
from grading.results import Finding, Result
from grading.subject import Subject

# A rule reads the output; a judge calls a model; a fact is something a reader of the output
# cannot see, such as latency or a trace; a comparison needs the whole row.
Kind = Literal["rule", "judge", "fact", "comparison"]

_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a map",
    "null": "nothing",
}


class Check(Struct, frozen=True, dict=True):
    """A check's fields are its parameters. `__post_init__` raises BadAssertion for bad ones.

    An instance serves every cell that gives it the same value, from any thread, so work that
    depends only on the fields belongs in a `cached_property`.
    """

    declaration: ClassVar[Declaration]

    def run(self, subject: Subject) -> Finding:
        raise NotImplementedError

    def run_negated(self, subject: Subject) -> Finding | None:
        """The final finding, for the few checks whose `not-` means more than the opposite."""
        return None

    def compare(self, subjects: Sequence[Subject], results: Sequence[Result]) -> list[Finding]:
        """A finding for each cell of a row. Only for checks of the kind "comparison"."""
        raise NotImplementedError

    @classmethod
    def worded(cls, value: Any) -> str:
        """A value, as written or rendered, for the check's title."""
        return quoted(value)

    @classmethod
    def reads_file(cls, reference: str) -> bool:
        """Whether this `file://` value goes to the check as it is, and is not loaded for it."""
        return False


def param(
    title: str,
    *,
    help: str | None = None,
    at: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    keeps_type: bool = False,
) -> Meta:
    """Describe a field: `threshold: Annotated[int, param("Most edits allowed", minimum=0)] = 5`.

    `at` is the key in the assertion. It defaults to the field's name for `value` and `threshold`,
    and to `config.NAME` for the rest. With `keeps_type`, a value that is exactly `{{ name }}`
    takes that variable as it is, so that a list stays a list.
    """
    limits = {"minimum": minimum, "maximum": maximum}
    return Meta(
        title=title,
        description=help,
        extra_json_schema={key: limit for key, limit in limits.items() if limit is not None},
        extra={"at": at, "keeps_type": keeps_type},
    )


@dataclass(frozen=True)
class Parameter:
    name: str
    at: str
    title: str
    help: str
    required: bool
    default: Any
    annotation: Any
    minimum: float
    maximum: float
    keeps_type: bool

    @classmethod
    def of(cls, field: msgspec.structs.FieldInfo) -> Parameter:
        meta: Any = (
            get_args(field.type)[1] if get_origin(field.type) is Annotated else param(field.name)
        )
        usual_place = field.name if field.name in ("value", "threshold") else f"config.{field.name}"
        return cls(
            name=field.name,
            at=meta.extra["at"] or usual_place,
            title=meta.title,
            help=meta.description or "",
            required=field.required,
            default=None if field.default is msgspec.NODEFAULT else field.default,
            annotation=field.type,
            minimum=meta.extra_json_schema.get("minimum", -math.inf),
            maximum=meta.extra_json_schema.get("maximum", math.inf),
            keeps_type=meta.extra["keeps_type"],
        )

    def read(self, spec: Mapping[str, Any]) -> Any:
        section, _, key = self.at.rpartition(".")
        holder = spec.get(section) if section else spec
        return holder.get(key) if isinstance(holder, Mapping) else None


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str
    check: type[Check]
    version: int
    kind: Kind
    must: str  # Completes "The output must …"; may hold {value} and {threshold}.
    example: Mapping[str, Any]
    aliases: tuple[str, ...]

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {field.name: Parameter.of(field) for field in msgspec.structs.fields(self.check)}

    @cached_property
    def _bounded(self) -> list[Parameter]:
        unbounded = (-math.inf, math.inf)
        return [p for p in self.parameters.values() if (p.minimum, p.maximum) != unbounded]

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.check.__doc__ or "")

    def arguments(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that an assertion sets. Null counts as unset."""
        found = ((name, parameter.read(spec)) for name, parameter in self.parameters.items())
        return {name: value for name, value in found if value is not None}

    def build(self, arguments: dict[str, Any]) -> Check:
        try:
            check = msgspec.convert(arguments, self.check, strict=False)
        except msgspec.ValidationError as error:
            raise BadAssertion(self._explain(str(error), arguments)) from error
        for parameter in self._bounded:
            number = getattr(check, parameter.name)
            if isinstance(number, int | float) and not (
                parameter.minimum <= number <= parameter.maximum
            ):
                side = "least" if number < parameter.minimum else "most"
                limit = parameter.minimum if side == "least" else parameter.maximum
                raise BadAssertion(
                    f"`{parameter.at}` of {self.name} must be at {side} {limit:g}, not {number:g}."
                )
        return check

    def _explain(self, message: str, arguments: Mapping[str, Any]) -> str:
        for name, parameter in self.parameters.items():
            if parameter.required and name not in arguments:
                return f"{self.name} needs `{parameter.at}`: {parameter.title.lower()}."
        problem, _, path = message.partition(" - at `$.")
        name, inner = re.findall(r"(\w*)([^`]*)", path)[0]
        if name not in self.parameters:
            return f"{self.name}: {message}"
        place = f"`{self.parameters[name].at}{inner}` of {self.name}"
        if mismatch := re.fullmatch(r"Expected `(.+)`, got `(.+)`", problem):
            allowed = mismatch[1].split(" | ")
            if "str" in allowed:  # Such a value takes a number or a truth value as its text.
                allowed = [kind for kind in allowed if kind not in ("bool", "int", "float")]
            implied = ("null", "int" if "float" in allowed else "")
            kinds = [_TYPE_WORDS.get(kind, kind) for kind in allowed if kind not in implied]
            found = _TYPE_WORDS.get(mismatch[2], mismatch[2]) if inner else quoted(arguments[name])
            return f"{place} must be {' or '.join(kinds)}, not {found}."
        if stray := re.fullmatch(r"Object contains unknown field (`.+`)", problem):
            return f"{place} has a key that it does not take: {stray[1]}."
        return f"{place} is not valid: {problem}."
