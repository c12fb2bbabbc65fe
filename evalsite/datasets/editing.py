"""Making and changing datasets. An edit to a version that is in use starts the next one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.configs.plan import ConfigError
from evalsite.datasets.lookup import tests_from
from evalsite.datasets.models import Dataset, DatasetVersion, Entry
from evalsite.datasets.names import column_name, slug_of
from evalsite.datasets.upkeep import claimed_name, locked_latest
from grading.jsontext import as_text

MAX_TESTS = 250_000
MAX_COLUMNS = 100
MAX_COLUMN_NAME = 100
_ENTRIES_AN_INSERT = 2_000


@dataclass
class NewTest:
    cells: dict[str, Any]
    extras: dict[str, Any] | None = None


@dataclass
class Edit:
    position: int
    revision: str  # As `revision_of` gave it when the editor read the test.
    cells: Mapping[str, Any] = field(default_factory=dict)  # Those that are the same are ignored.
    deletes: bool = False


class Conflict(Exception):
    """Nothing was saved. `tests` holds, by position, each as it now is; None if it is gone."""

    def __init__(self, tests: dict[int, Entry | None]) -> None:
        self.tests = tests
        super().__init__(_("Someone else has changed this since you opened it. Nothing is saved."))


def fingerprint(value: Any) -> str:
    """The same for a cell before and after a trip through a form that left it alone."""
    text = as_text(value).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def revision_of(entry: Entry, columns: Sequence[str]) -> str:
    """It has a part for each cell, so that edits to different cells do not clash."""
    return ".".join(fingerprint(entry.cells.get(column, "")) for column in columns)


@transaction.atomic
def create_dataset(
    *,
    project_id: int,
    actor: User,
    name: str,
    columns: Sequence[str],
    tests: Sequence[NewTest] = (),
) -> Dataset:
    require(actor, project_id, Ability.EDIT)
    name = claimed_name(project_id, name)
    dataset = Dataset.objects.create(
        project_id=project_id, name=name, slug=slug_of(name), latest_number=1
    )
    version = dataset.versions.create(number=1, columns=[], author=actor)
    _add(dataset, version, columns, tests)
    if not version.columns:
        raise ValidationError({"columns": _("Name at least one column.")})
    return dataset


@transaction.atomic
def add_tests(
    *, dataset: Dataset, actor: User, tests: Sequence[NewTest], columns: Sequence[str] = ()
) -> DatasetVersion:
    """Columns that the dataset lacks are added."""
    version = _open_version(dataset, actor)
    _add(dataset, version, columns, tests)
    return version


@transaction.atomic
def replace_tests(
    *, dataset: Dataset, actor: User, columns: Sequence[str], tests: Sequence[NewTest]
) -> DatasetVersion:
    """Always a new version, so that nobody's edits are lost with the old tests."""
    version = _open_version(dataset, actor, always_new=True)
    Entry.objects.filter(dataset=dataset, until=None).update(until=version.number)
    version.columns, version.test_count = [], 0
    _add(dataset, version, columns, tests)
    return version


@transaction.atomic
def edit_tests(*, dataset: Dataset, actor: User, edits: Sequence[Edit]) -> DatasetVersion:
    """All or none. Raises Conflict."""
    version = locked_latest(dataset, actor)
    if len({edit.position for edit in edits}) < len(edits):
        raise ValidationError(_("Send one edit for each test."))
    found = version.entries.filter(position__in=[edit.position for edit in edits])
    entries = {entry.position: entry for entry in found}
    changes: list[tuple[Entry, dict[str, Any] | None]] = []
    clashes: dict[int, Entry | None] = {}
    for edit in edits:
        if unknown := edit.cells.keys() - set(version.columns):
            if edit.position in entries:
                raise ValidationError(_("There is no column “%s”.") % min(unknown))
            clashes[edit.position] = None
            continue
        seen = dict.fromkeys(version.columns, fingerprint(""))
        seen |= dict(zip(version.columns, edit.revision.split("."), strict=False))
        mine = {name: new for name, new in edit.cells.items() if fingerprint(new) != seen[name]}
        entry = entries.get(edit.position)
        if entry is None:
            clashes |= {edit.position: None} if mine and not edit.deletes else {}
            continue
        now = {name: fingerprint(entry.cells.get(name, "")) for name in version.columns}
        mine = {name: new for name, new in mine.items() if fingerprint(new) != now[name]}
        if any(now[name] != seen[name] for name in (now if edit.deletes else mine)):
            clashes[edit.position] = entry
        elif edit.deletes or mine:
            changes.append((entry, None if edit.deletes else entry.cells | mine))
    if clashes:
        raise Conflict(clashes)
    if changes:
        version = _open_version(dataset, actor)
        for entry, cells in changes:
            _change(version, entry, cells)
        _save(dataset, version)
    return version


def _change(version: DatasetVersion, entry: Entry, cells: dict[str, Any] | None) -> None:
    stored = Entry.objects.filter(pk=entry.pk)
    if entry.since == version.number:
        stored.delete()
    else:
        stored.update(until=version.number)
    if cells is None:
        version.test_count -= 1
    else:
        entry.pk, entry.since, entry.cells = None, version.number, cells
        _verify(version, [entry])
        entry.save(force_insert=True)


def _open_version(dataset: Dataset, actor: User, *, always_new: bool = False) -> DatasetVersion:
    version = locked_latest(dataset, actor)
    if not (version.frozen or always_new):
        return version
    dataset.versions.filter(pk=version.pk).update(frozen=True)
    dataset.latest_number += 1
    return dataset.versions.create(
        number=dataset.latest_number,
        columns=version.columns,
        test_count=version.test_count,
        author=actor,
    )


def _add(
    dataset: Dataset, version: DatasetVersion, titles: Sequence[str], tests: Sequence[NewTest]
) -> None:
    names = _columns_for(version, [*titles, *(title for test in tests for title in test.cells)])
    _refuse_clashes(names, tests)
    if version.test_count + len(tests) > MAX_TESTS:
        raise ValidationError(_("A dataset may hold %s tests at most.") % f"{MAX_TESTS:,}")
    for start in range(0, len(tests), _ENTRIES_AN_INSERT):
        entries = [
            Entry(
                dataset_id=dataset.pk,
                position=position,
                since=version.number,
                cells={names[title]: value for title, value in test.cells.items()},
                extras=test.extras or None,
            )
            for position, test in enumerate(
                tests[start : start + _ENTRIES_AN_INSERT], dataset.last_position + start + 1
            )
        ]
        _verify(version, entries, numbered_from=dataset.last_position)
        Entry.objects.bulk_create(entries)
    dataset.last_position += len(tests)
    version.test_count += len(tests)
    _save(dataset, version)


def _columns_for(version: DatasetVersion, titles: Iterable[str]) -> dict[str, str]:
    """From each title to its column, which is added if it is new."""
    known = {name.casefold(): name for name in version.columns}
    names: dict[str, str] = {}
    for title in dict.fromkeys(titles):
        name = column_name(title)
        if not title.strip() or len(name) > MAX_COLUMN_NAME:
            raise ValidationError(
                _("A column needs a name of up to %d characters.") % MAX_COLUMN_NAME
            )
        name = name if name in version.columns else known.get(name.casefold(), name)
        names[title] = name
        if name not in version.columns:
            version.columns.append(name)
        if len(version.columns) > MAX_COLUMNS:
            raise ValidationError(_("A dataset may have %d columns at most.") % MAX_COLUMNS)
    return names


def _refuse_clashes(names: Mapping[str, str], tests: Sequence[NewTest]) -> None:
    """Two titles may share a column if nothing is lost, as when a prompt spelt one its own way."""
    if len(set(names.values())) == len(names):
        return
    for cells in [test.cells for test in tests] or [{title: title for title in names}]:
        first: dict[str, str] = {}
        for title, value in cells.items():
            if cells[clash := first.setdefault(names[title], title)] != value:
                problem = _(
                    "The columns “%(one)s” and “%(other)s” would have the same name. Rename one."
                )
                raise ValidationError(problem % {"one": clash, "other": title})


def _verify(version: DatasetVersion, entries: Sequence[Entry], numbered_from: int = 0) -> None:
    if any(column.startswith("__") for column in version.columns):
        rows = [(each.position - numbered_from, each.cells, each.extras) for each in entries]
        try:
            tests_from("test", version.columns, rows)
        except ConfigError as error:
            fault = error.faults[0]
            problem = _("Test %(number)d: %(fault)s")
            raise ValidationError(
                problem % {"number": fault.place.line, "fault": fault.message}
            ) from None


def _save(dataset: Dataset, version: DatasetVersion) -> None:
    version.save(update_fields=["columns", "test_count"])
    dataset.save()
