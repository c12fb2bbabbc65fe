"""From `support@4` in a config to that version's tests."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import islice
from typing import Any

from django.db.models import F, QuerySet

from evalsite.configs.findings import Findings
from evalsite.configs.library import unknown_name, version_number
from evalsite.configs.table_tests import tests_from_table
from evalsite.configs.tables import Table
from evalsite.datasets.models import Dataset, DatasetVersion
from evalsite.datasets.names import reference_among, slug_of
from grading.jsontext import as_text

_ENTRIES_A_QUERY = 2_000


def names_taken(project_id: int) -> dict[str, tuple[str, int]]:
    """By slug, each name that a dataset has or has had, with the dataset's id."""
    datasets = Dataset.objects.filter(project_id=project_id)
    return {
        slug_of(each): (each, dataset_id)
        for dataset_id, name, former in datasets.values_list("pk", "name", "former_names")
        for each in (*former, name)
    }


def ids_of(project_id: int, names: Iterable[str]) -> list[int]:
    taken = names_taken(project_id)
    return [taken[slug][1] for slug in map(slug_of, names) if slug in taken]


def latest_versions(project_id: int) -> QuerySet[DatasetVersion]:
    versions = DatasetVersion.objects.filter(
        dataset__project_id=project_id, number=F("dataset__latest_number")
    )
    return versions.select_related("dataset", "author").order_by("-dataset__changed_at")


def version_named(project_id: int, reference: str) -> DatasetVersion:
    """By `name`, which is the latest, or `name@4`. Raises NotStored."""
    name = reference.partition("@")[0].strip()
    datasets = Dataset.objects.filter(project_id=project_id)
    dataset = datasets.filter(pk__in=ids_of(project_id, [name])).first()
    if dataset is None:
        raise unknown_name("dataset", name, datasets.values_list("name", flat=True)[:200])
    number = version_number("dataset", dataset.name, reference, dataset.latest_number)
    return dataset.versions.get(number=number)


def frozen_version(project_id: int, reference: str) -> tuple[str, DatasetVersion]:
    """From here on it cannot change. The name is the one to record, and may be a former one."""
    version = version_named(project_id, reference)
    if not version.frozen:
        # An edit holds this row's lock, so it is either wholly in or starts the next version.
        DatasetVersion.objects.filter(pk=version.pk).update(frozen=True)
        version.refresh_from_db(fields=["columns", "frozen", "test_count"])
    name, _id = names_taken(project_id)[slug_of(reference.partition("@")[0])]
    return name, version


def tests_of(project_id: int, reference: str) -> tuple[str, int, Iterable[dict[str, Any]]]:
    """The name, the version's number and its tests."""
    name, version = frozen_version(project_id, reference)
    return name, version.number, _tests(version)


def entries_in(version: DatasetVersion) -> Iterator[tuple[int, dict[str, Any], Any]]:
    """Position, cells and extras, a page at a time."""
    entries, after = version.entries.values_list("position", "cells", "extras"), 0
    while page := list(entries.filter(position__gt=after)[:_ENTRIES_A_QUERY]):
        yield from page
        after = page[-1][0]


def tests_from(
    name: str, columns: list[str], entries: Sequence[tuple[int, dict[str, Any], Any]]
) -> list[dict[str, Any]]:
    """Special columns such as `__expected` mean what they do in a file. Raises ConfigError."""
    special = [column.startswith("__") for column in columns]
    rows = (
        (
            position,
            [
                as_text(cells.get(column, "")) if is_special else cells.get(column, "")
                for column, is_special in zip(columns, special, strict=True)
            ],
        )
        for position, cells, _ in entries
    )
    findings = Findings(str)
    tests = [test for test, _ in tests_from_table(Table(name, 1, columns, rows, []), (), findings)]
    findings.raise_faults()
    reference = reference_among(columns)
    for test, (_, _, extras) in zip(tests, entries, strict=True):
        for key, value in (extras or {}).items():
            test[key] = [*value, *test[key]] if key == "assert" else value
        if "id" not in test:
            test["id"] = _id_without(reference, test["vars"])
    return tests


def _tests(version: DatasetVersion) -> Iterator[dict[str, Any]]:
    entries = entries_in(version)
    while page := list(islice(entries, _ENTRIES_A_QUERY)):
        yield from tests_from(str(version), version.columns, page)


def _id_without(reference: str | None, variables: dict[str, Any]) -> str:
    """A test stays the same test, in comparisons and re-grades, when its reference is corrected."""
    inputs = {name: value for name, value in variables.items() if name != reference and value != ""}
    return blake2b(json.dumps(inputs, sort_keys=True).encode(), digest_size=10).hexdigest()
