"""A table of outputs as a recording. Its text is data: never a template, a file or a formula."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import blake2b
from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.configs.findings import refusal
from evalsite.configs.plan import Column, Fault, Place, Prompt, ProviderSpec, Setup
from evalsite.configs.tables import MAX_COLUMNS, read_table
from evalsite.datasets.names import REFERENCE, column_name
from evalsite.runs.definitions import Test
from evalsite.runs.exports.encoding import json_bytes
from evalsite.runs.imports.recordings import RecordedRow, Recording
from evalsite.runs.imports.roles import (
    Role,
    Roles,
    check_roles,
    find_column,
    guessed_roles,
    with_role,
)
from evalsite.runs.imports.sources import JSON_ENDINGS, Source
from evalsite.runs.imports.spool import Spool
from evalsite.runs.records import Graded
from grading.assertions import Assertion, compile_assertion
from grading.engine import grade_cell
from grading.environment import Environment
from grading.jsontext import as_text
from grading.phrases import quoted
from grading.subject import Subject

# Rules that need nothing but the reference.
CHECKS = {
    "auto-match": _("Whatever suits the reference"),
    "equals": _("Exactly equal"),
    "normalized-equals": _("Equal, but for case, spacing and punctuation"),
    "icontains": _("Contains the reference"),
    "starts-with": _("Starts with the reference"),
    "fuzzy": _("Nearly equal"),
    "numeric": _("The same number"),
    "choice": _("The same choice"),
    "set-equals": _("The same items, in any order"),
    "json-equals": _("The same JSON"),
    "sql-equals": _("The same SQL"),
    "math-equals": _("The same formula"),
}
DEFAULT_CHECK = "auto-match"
_NO_REACH = Environment()

Record = dict[str, Any]
# From a row's vars to its assertions.
Standard = Callable[[Mapping[str, Any]], Sequence[Assertion]]


@dataclass
class Outputs:
    place: Place
    header: list[str]
    records: Iterator[Record]  # Streamed. Raises ConfigError.
    notes: list[Fault] = field(default_factory=list)


def read_outputs(source: Source) -> Outputs:
    """Raises ConfigError."""
    if source.ending in JSON_ENDINGS:
        header: dict[str, None] = {}
        for record in _json_records(source):
            header.update(dict.fromkeys(record))
            if len(header) > MAX_COLUMNS:
                problem = gettext("A table may have %(limit)s columns at most.")
                raise source.refusal(problem % {"limit": f"{MAX_COLUMNS:,}"})
        if not header:
            raise source.refusal(gettext("This file holds no records."))
        return Outputs(Place(source.name), list(header), _json_records(source))
    table = read_table(source.data, source.name, source.sheet)
    records = (dict(zip(table.header, cells, strict=True)) for _line, cells in table.rows)
    return Outputs(Place(source.name, table.line), table.header, records, table.notes)


def _json_records(source: Source) -> Iterator[Record]:
    with source.json() as stream:
        for record, place in stream.records():
            if not isinstance(record, dict):
                problem = gettext("Each record must be a map, not %(value)s.")
                raise refusal(place, problem % {"value": quoted(record)})
            yield record


def against_reference(check: str = DEFAULT_CHECK) -> Standard:
    """A row with no reference is unchecked."""
    assertions = [compile_assertion({"type": check, "value": f"{{{{{REFERENCE}}}}}"})]
    return lambda variables: assertions if REFERENCE in variables else []


def _usual_standard(roles: Roles) -> Standard:
    usual, any_one = against_reference(), against_reference("normalized-equals")
    if roles.get("ideal") is not Role.REFERENCE:
        return usual
    # In OpenAI Evals a list holds the accepted answers, and not the parts of one answer.
    return lambda given: (any_one if isinstance(given.get(REFERENCE), list) else usual)(given)


def outputs_recording(
    source: Source, spool: Spool, given: Mapping[str, Role], standard: Standard | None
) -> Recording:
    """`given` has the roles that someone chose; the others are guessed. Raises ConfigError."""
    table = read_outputs(source)
    chosen = {find_column(table.header, name, table.place): role for name, role in given.items()}
    roles = guessed_roles(table.header, chosen)
    check_roles(roles, table.place)
    standard = standard or _usual_standard(roles)
    layout = _Layout(standard, *(with_role(roles, role) for role in Role))
    content = blake2b(json_bytes(list(roles.items())), digest_size=16)
    checks: dict[Assertion, None] = {}
    count = 0
    for count, record in enumerate(table.records, 1):
        source.check_size(count * len(layout.outputs))
        spool.add("rows", count, 0, record)
        content.update(json_bytes([record.get(name) for name in roles]))
        checks.update(dict.fromkeys(standard(layout.variables(record))))
    if not count:
        raise source.refusal(gettext("This table has a header, and no rows under it."))
    specs = [assertion.spec for assertion in checks]
    content.update(json_bytes(specs))
    return Recording(
        Setup([_column(name) for name in layout.outputs]),
        source.stem,
        json.dumps({"columns": roles, "assert": specs}, indent=2, ensure_ascii=False),
        content.hexdigest(),
        lambda: map(layout.row, spool.read("rows")),
        [str(note) for note in table.notes],
        roles=roles,
    )


def _column(name: str) -> Column:
    return Column(Prompt(label=name, name=name, key=name, raw=""), ProviderSpec("imported"))


@dataclass
class _Layout:
    standard: Standard
    inputs: list[str]
    references: list[str]
    outputs: list[str]
    tags: list[str]
    ignored: list[str]

    @cached_property
    def _var_names(self) -> dict[str, str]:
        """By each input's title. A dataset names its columns so too, and one rubric fits both."""
        names: dict[str, str] = {}
        for title in sorted(self.inputs, key=lambda title: column_name(title) != title):
            name = column_name(title)
            while name == REFERENCE or name in names.values():
                name += "_input"
            names[title] = name
        return {title: names[title] for title in self.inputs}

    def variables(self, record: Record) -> dict[str, Any]:
        given = self._var_names.items()
        variables = {name: record[title] for title, name in given if record.get(title) is not None}
        for name in self.references:
            if (value := record.get(name)) not in (None, []) and as_text(value).strip():
                variables[REFERENCE] = value
        return variables

    def row(self, record: Record) -> RecordedRow:
        variables = self.variables(record)
        tags = {name: record[name] for name in self.tags if record.get(name) not in (None, "")}
        # As `outputVars`, none of them is ever read as a template or a file's name.
        test = Test("", variables, tags, {"outputVars": list(variables)}, self.standard(variables))
        own_id = next((as_text(tag) for name, tag in tags.items() if name.lower() == "id"), "")
        columns = list(range(len(self.outputs)))
        return RecordedRow(test, columns, partial(self._graded, record, test), own_id)

    def _graded(self, record: Record, test: Test) -> list[Graded]:
        inputs = {name: as_text(record[name]) for name in self.inputs if name in record}
        named = (f"{name}: {text}" for name, text in inputs.items())
        prompt, cells = "\n".join(named if self.inputs[1:] else inputs.values()), []
        for column, name in enumerate(self.outputs):
            output = record.get(name)
            missing = {"error": f"This record has nothing under {quoted(name)}."}
            response = missing if output is None else {"output": output}
            subject = Subject(output, test.vars, prompt, response, test.as_written(), _NO_REACH)
            result = grade_cell(test.assertions, subject)
            cells.append(Graded(column, test, prompt, response, result))
        return cells
