"""A row's test, as stored (by digest) and as the engine takes it (compiled)."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from msgspec import Struct

from evalsite.fields import restored_json
from evalsite.runs import bulk
from evalsite.runs.digests import number_digest, same_json
from evalsite.runs.models import Cell, Definition, Row
from grading.assertions import Assertion, compile_json

_DIGESTS_A_QUERY = 5_000
_KEPT_IN_MEMORY = 20_000


class Test(Struct):
    description: str
    vars: dict[str, Any]
    metadata: dict[str, Any]
    settings: dict[str, Any]
    assertions: Sequence[Assertion]

    @property
    def options(self) -> dict[str, Any]:
        return self.settings.get("options") or {}

    def as_written(self) -> dict[str, Any]:
        """In a config's shape, as checks, scripts and exports expect it."""
        test = {**self.settings, "vars": self.vars, "metadata": self.metadata}
        test["assert"] = [assertion.spec for assertion in self.assertions]
        if self.description:
            test["description"] = self.description
        return test


@lru_cache(maxsize=4096)
def assertion_definition(assertion: Assertion) -> tuple[int, str]:
    text = json.dumps(assertion.spec)
    return number_digest(text), text


def settings_definition(settings: dict[str, Any]) -> tuple[int, str]:
    text = json.dumps(settings, default=str) if settings else "{}"
    return number_digest(text), text


def store_definitions(run_id: int, definitions: dict[int, str]) -> None:
    rows = [(run_id, digest, text) for digest, text in sorted(definitions.items())]
    bulk.insert(Definition, rows, "ignore")


class Definitions:
    """Reads a run's definitions, each once."""

    def __init__(self, run_id: int) -> None:
        self._run_id = run_id
        self._texts: dict[int, str] = {}

    def tests_of(self, rows: Sequence[Row]) -> list[Test]:
        kinds = [(row.settings_digest, *row.assertion_digests) for row in rows]
        self._fetch(chain(*set(kinds)))
        compiled = {
            kind: [compile_json(self._texts[each]) for each in kind[1:]] for kind in set(kinds)
        }
        return [
            Test(
                row.description,
                row.vars,
                row.metadata,
                restored_json(self._texts[row.settings_digest]),
                compiled[kind].copy(),
            )
            for row, kind in zip(rows, kinds, strict=True)
        ]

    def _fetch(self, digests: Iterable[int]) -> None:
        if len(self._texts) > _KEPT_IN_MEMORY:
            self._texts = {}
        missing = list(set(digests) - self._texts.keys())
        for start in range(0, len(missing), _DIGESTS_A_QUERY):
            wanted = missing[start : start + _DIGESTS_A_QUERY]
            stored = Definition.objects.filter(run_id=self._run_id, digest__in=wanted)
            self._texts.update(stored.values_list("digest", "text"))


def changes_between(planned: Test, used: Test) -> dict[str, Any] | None:
    """What a cell must keep because its test was not quite the row's."""
    if used is planned:
        return None
    changes = {
        name: getattr(used, name)
        for name in ("description", "vars", "metadata", "settings")
        if not same_json(getattr(used, name), getattr(planned, name))
    }
    if list(used.assertions) != list(planned.assertions):
        changes["assertions"] = [assertion_definition(each)[1] for each in used.assertions]
    return changes or None


def used_by(cell: Cell, planned: Test) -> Test:
    if not cell.changes:
        return planned
    fields = {
        name: cell.changes.get(name, getattr(planned, name)) for name in Test.__struct_fields__
    }
    if "assertions" in cell.changes:
        fields["assertions"] = [compile_json(text) for text in fields["assertions"]]
    return Test(**fields)


def test_used_by(cell: Cell) -> Test:
    return used_by(cell, Definitions(cell.run_id).tests_of([cell.row])[0])
