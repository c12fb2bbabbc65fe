"""Checks that the output is, or holds, JSON of a given shape."""

import json
import re
from functools import cached_property
from itertools import chain
from typing import Annotated, Any

from grading import Check, CheckError, Finding, Subject, check, param, scripts
from grading.jsontext import arrays_in, compact_json, objects_in, parse_json
from grading.phrases import quoted
from grading.schemas import Schema, compile_schema, first_violation

MAX_CANDIDATES = 2_000

# By convention a class's name is capitalised, and a function's, which gives a schema, is not.
_PYDANTIC_CLASS = re.compile(r"file://.+\.py:(?:\w+\.)*([A-Z]\w*)")
# How the parser's messages start, and the same in plain words.
_SYNTAX_FAULTS = {
    "Expecting value": "a value is missing or not in quotes",
    "Expecting property name": "a name in double quotes is missing",
    "Expecting ','": "a comma is missing",
    "Expecting ':'": "a colon is missing",
    "Extra data": "more text follows the JSON",
    "Illegal trailing comma": "a comma follows the last item",
    "Invalid control": "a quoted text holds a raw line break or tab",
    "Invalid \\": "a backslash is out of place",
    "Unterminated string": "a quote is never closed",
}
_EXAMPLE_SCHEMA = {"type": "object", "required": ["intent"]}


class _JsonCheck(Check, frozen=True):
    value: Annotated[
        dict[str, Any] | str,
        param("Schema", help="A JSON Schema, or a Pydantic class as file://models.py:Intent."),
    ] = ""

    @classmethod
    def reads_file(cls, reference: str) -> bool:
        return bool(_PYDANTIC_CLASS.fullmatch(reference))

    def __post_init__(self) -> None:
        _ = self.schema

    @cached_property
    def schema(self) -> Schema | None:
        if isinstance(self.value, str) and (not self.value or self.reads_file(self.value)):
            return None
        return compile_schema(self.value)

    @property
    def shape(self) -> str:
        return "the schema" if self.schema else f"the class {str(self.value).rpartition(':')[2]}"

    def violation(self, value: Any, subject: Subject, text: str = "") -> str | None:
        if self.schema:
            return first_violation(self.schema, value, subject.environment)
        arguments = [text or compact_json(value)]
        problems = scripts.call_file(str(self.value), arguments, subject.environment)
        if problems is None:
            return None
        try:
            clauses = [f"{each['path'] or '$'}: {each['message'][:200]}" for each in problems]
        except (KeyError, TypeError):
            raise CheckError(f"{quoted(self.value)} is not a Pydantic class.") from None
        return "; ".join(clauses[:3]) + (f"; and {len(clauses) - 3} more" if clauses[3:] else "")


@check(
    "is-json",
    must="be valid JSON",
    example={"value": _EXAMPLE_SCHEMA, "output": '{"intent": "refund"}'},
)
class IsJson(_JsonCheck, frozen=True):
    """The whole output is strict JSON, and fits the schema if there is one.

    Code fences, comments and trailing commas fail. A schema may be of draft 7, 2019-09 or 2020-12;
    formats are enforced, and an unknown keyword is an error. A Pydantic class runs its validators.
    """

    def run(self, subject: Subject) -> Finding:
        try:
            value = parse_json(subject.text)
        except ValueError as error:
            return Finding(False, f"The output is not JSON: {_syntax_fault(subject.text, error)}.")
        if self.value == "":
            return Finding(True, "The output is valid JSON.")
        if violation := self.violation(value, subject, subject.text):
            return Finding(
                False, f"The output is JSON, but does not fit {self.shape}: {violation}."
            )
        return Finding(True, f"The output is JSON that fits {self.shape}.")


@check(
    "contains-json",
    must="contain a JSON object",
    example={"value": _EXAMPLE_SCHEMA, "output": 'Here it is: {"intent": "refund"}'},
)
class ContainsJson(_JsonCheck, frozen=True):
    """Somewhere in the output is a strict JSON object, which fits the schema if there is one.

    An object nested in another is not tried alone. An array counts when the schema asks for one.
    """

    def run(self, subject: Subject) -> Finding:
        candidates: Any = objects_in(subject.text)
        wants_array = self.schema is not None and self.schema.wants_array
        if wants_array:
            candidates = chain(arrays_in(subject.text), candidates)
        first = None
        for number, value in enumerate(candidates):
            if self.value == "":
                return Finding(True, f"The output contains the JSON object {quoted(value)}.")
            if number == MAX_CANDIDATES:
                raise CheckError(f"The output has over the limit of {number:,} JSON values to try.")
            violation = self.violation(value, subject)
            if violation is None:
                return Finding(True, f"The output contains JSON that fits {self.shape}.")
            first = first or violation
        if first:
            return Finding(False, f"No JSON in the output fits {self.shape}: {first}.")
        kind = "array or object" if wants_array else "object"
        return Finding(False, f"The output contains no valid JSON {kind}.")


def _syntax_fault(text: str, error: ValueError) -> str:
    if not text.strip():
        return "it is blank"
    if text.lstrip().startswith("```"):
        return "it is wrapped in a code fence"
    if text.startswith("\ufeff"):
        return "it starts with a byte-order mark"
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    if not text[error.pos :].strip():
        return "it ends too soon"
    rest = quoted(text[error.pos : error.pos + 40], 30)
    if not text[: error.pos].strip():
        return f"it starts with {rest}"
    known = (words for start, words in _SYNTAX_FAULTS.items() if error.msg.startswith(start))
    problem = next(known, "something is out of place")
    return f"{problem} at line {error.lineno}, column {error.colno}, where it has {rest}"
