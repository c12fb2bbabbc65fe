"""Tests for a dataset, from an uploaded file, a run or one of its cells."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.configs.plan import ConfigError
from evalsite.configs.rows import CONVERSATION
from evalsite.configs.tables import TABLE_ENDINGS
from evalsite.datasets import editing
from evalsite.datasets.editing import NewTest
from evalsite.datasets.lookup import entries_in
from evalsite.datasets.models import Dataset, DatasetVersion, Entry
from evalsite.datasets.names import REFERENCE, column_name, reference_among, variables_among
from evalsite.runs.definitions import test_used_by
from evalsite.runs.exports.sheets import unguarded
from evalsite.runs.imports.outputs import read_outputs
from evalsite.runs.imports.sources import JSON_ENDINGS, Source
from evalsite.runs.models import Cell, Run
from evalsite.runs.reading import read_rows
from grading.jsontext import as_text

ENDINGS = (*TABLE_ENDINGS, *JSON_ENDINGS)
_EXTRAS = {
    "id": (str, int),
    "description": (str,),
    "metadata": (dict,),
    "assert": (list,),
    "threshold": (int, float),
    "providerOutput": (object,),
}


@dataclass
class Upload:
    columns: list[str]
    tests: list[NewTest]
    notes: list[str]  # What was passed over.


def read_upload(data: bytes, name: str, sheet: str = "") -> Upload:
    """A table, or JSON records: flat ones, or tests with `vars` as a config writes them."""
    source = Source(data, name, sheet)
    if source.is_packed or source.ending not in ENDINGS:
        raise ValidationError(_("Save the tests as .csv, .xlsx or .jsonl, and upload that."))
    tests: list[NewTest] = []
    try:
        table = read_outputs(source)
        for record in table.records:
            if source.ending == ".csv":  # A download guards what a spreadsheet would run.
                record = {title: unguarded(text) for title, text in record.items()}
            tests.append(_test_from(record, len(tests) + 1))
            if len(tests) > editing.MAX_TESTS:
                break  # Saving refuses it.
    except ConfigError as error:
        raise ValidationError(str(error)) from None
    if not tests:
        raise ValidationError(_("This file has a header, and no tests under it."))
    columns = list({title: None for test in tests for title in test.cells})
    return Upload(columns, tests, [str(note) for note in table.notes])


def _test_from(record: dict[str, Any], number: int) -> NewTest:
    if not isinstance(record.get("vars"), dict):
        return NewTest({key: value for key, value in record.items() if value is not None})
    extras = {key: value for key, value in record.items() if key != "vars" and value is not None}
    for key, value in extras.items():
        if not isinstance(value, _EXTRAS.get(key, ())):
            problem = _("Test %(number)d: a dataset cannot hold “%(key)s” as it is written here.")
            raise ValidationError(problem % {"number": number, "key": key[:60]})
    return NewTest(record["vars"], extras)


def tests_of_run(run: Run) -> list[NewTest]:
    """Their vars as its cells used them, so with the text of any file that they named."""
    tests = []
    for row in read_rows(run):
        if not row.row.repeat:
            variables = next(iter(row.cells.values()), row).test.vars
            tests.append(NewTest({k: v for k, v in variables.items() if k != CONVERSATION}))
        if len(tests) > editing.MAX_TESTS:
            break  # Saving refuses it.
    return tests


def inputs_of(cell: Cell) -> tuple[dict[str, Any], str | None]:
    """A cell's vars but the reference, and the reference."""
    variables = dict(test_used_by(cell).vars)
    variables.pop(CONVERSATION, None)
    name = reference_among(list(variables))
    reference = as_text(variables.pop(name)) if name else None
    # A rubric may have known it by a second name.
    twins = [key for key in variables if reference_among([key]) and variables[key] == reference]
    return {key: value for key, value in variables.items() if key not in twins}, reference


def add_cell(*, cell: Cell, dataset: Dataset, actor: User, reference: str) -> DatasetVersion:
    """If the dataset has a test with these inputs, that test takes the reference."""
    require(actor, cell.run.project_id, Ability.EDIT)
    if dataset.project_id != cell.run.project_id:
        raise ValidationError(_("That dataset is in another project."))
    inputs, _old = inputs_of(cell)
    version = dataset.latest
    column = reference_among(version.columns) or REFERENCE
    test = NewTest({**inputs, column: reference.replace("\r\n", "\n")})
    same = _entry_with(version, {column_name(name): value for name, value in inputs.items()})
    if same is None:
        return editing.add_tests(dataset=dataset, actor=actor, tests=[test])
    if column not in version.columns:
        version = editing.add_tests(dataset=dataset, actor=actor, tests=[], columns=[column])
    revision = editing.revision_of(same, version.columns)
    edit = editing.Edit(same.position, revision, {column: test.cells[column]})
    try:
        return editing.edit_tests(dataset=dataset, actor=actor, edits=[edit])
    except editing.Conflict as conflict:
        raise ValidationError(str(conflict)) from None


def _entry_with(version: DatasetVersion, inputs: dict[str, Any]) -> Entry | None:
    """A test with further inputs is another test."""
    reference = reference_among(version.columns)
    names = [name for name in variables_among(version.columns) if name != reference]
    wanted = _filled(inputs)
    for position, cells, _extras in entries_in(version) if wanted else ():
        if _filled({name: cells.get(name, "") for name in names}) == wanted:
            return version.entries.get(position=position)
    return None


def _filled(cells: dict[str, Any]) -> dict[str, Any]:
    return {name.casefold(): value for name, value in cells.items() if value != ""}
