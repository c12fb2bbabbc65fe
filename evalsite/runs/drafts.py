"""Reads a plan to its end before anything is stored or any model is called."""

from __future__ import annotations

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec

from evalsite.configs.plan import ConfigError, Fault, Place, Plan, TestCase
from evalsite.fields import storable_json
from evalsite.providers.contract import Connection
from evalsite.runs import tracing
from evalsite.runs.definitions import assertion_definition, settings_definition
from evalsite.runs.digests import content_key
from evalsite.runs.exports.encoding import json_bytes
from evalsite.runs.facts import MAX_NAME_LENGTH
from evalsite.runs.models import IDS_A_RUN
from evalsite.runs.needs import Needs, RubricVars
from evalsite.runs.rollups import metadata_mark
from grading.jsontext import as_text

MAX_CELLS = 5_000_000
MAX_UNTRUSTED_CELLS = 250_000  # These are read while a web request waits.
MAX_UNTRUSTED_CHARACTERS = 1_000_000_000  # Of the rows, once repeats and lists have made them.
MAX_COLUMNS = 200
_ROWS_A_CHUNK = 2_000
_CHARACTERS_A_CHUNK = 16_000_000
_SPOOL_BYTES = 32 * 1024 * 1024
_LISTED_VALUES = 50  # A metadata key with more values than this is no filter menu.
_TRACKED_DEFINITIONS = 200


class DraftRow(msgspec.Struct):
    test_index: int
    repeat: int
    key: str
    settings_digest: int
    assertion_digests: list[int]
    columns: list[int] | None
    description: str
    metadata: str  # JSON as it is stored, and so are the vars.
    vars: str
    marks: list[str]
    chained: bool


@dataclass
class Chunk:
    rows: list[DraftRow] = field(default_factory=list)
    definitions: dict[int, str] = field(default_factory=dict)
    characters: int = 0

    @property
    def is_full(self) -> bool:
        return len(self.rows) >= _ROWS_A_CHUNK or self.characters >= _CHARACTERS_A_CHUNK


class Draft:
    """A plan with no fault. Its rows wait in a spool, so memory does not grow with them."""

    def __init__(self, plan: Plan, connections: Sequence[Connection], *, dry: bool = False) -> None:
        """A `dry` draft will not be run, so a missing key is only a warning."""
        self.plan, self.connections = plan, connections
        self.test_count = self.row_count = self.cell_count = 0
        self._spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 - closed by __exit__
        self._chunk_count = 0
        self._occurrences: dict[int, int] = {}
        self._uses: Counter[int] = Counter()
        self._metadata: dict[str, Counter[str]] = defaultdict(Counter)
        setup = plan.setup
        content = [plan.source, setup.trusted, msgspec.to_builtins(setup.columns, enc_hook=str)]
        self._digest = blake2b(content_key(content).encode(), digest_size=16)
        self._rubric_vars = RubricVars(setup)
        needs = Needs(setup, plan.secrets, connections, keys_optional=dry)
        needs.faults += tracing.plan_tracing(plan)
        try:
            self._read(needs)
        except BaseException:
            self._spool.close()
            raise
        self.calls_out = needs.calls_out
        self.warnings = [*plan.warnings, *needs.warnings, *self._rubric_vars.warnings]

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    @property
    def shared_definitions(self) -> list[int]:
        few = len(self._uses) <= 30
        return [digest for digest, uses in self._uses.items() if few or uses > 2]

    @property
    def metadata_marks(self) -> dict[str, int]:
        listed = (each for each in self._metadata.values() if len(each) <= _LISTED_VALUES)
        return {mark: rows for values in listed for mark, rows in values.items()}

    def chunks(self) -> Iterator[Chunk]:
        self._spool.seek(0)
        for _ in range(self._chunk_count):
            yield pickle.load(self._spool)

    def _read(self, needs: Needs) -> None:
        setup = self.plan.setup
        if len(setup.columns) > MAX_COLUMNS:
            raise _refusal(f"This makes {len(setup.columns)} columns; the limit is {MAX_COLUMNS}.")
        limit = MAX_CELLS if setup.trusted else MAX_UNTRUSTED_CELLS
        chunk, characters = Chunk(), 0
        try:
            # A test's list vars make several rows, and all of them come before its next repeat.
            for _, cases in groupby(self.plan.tests, key=lambda test: test.number):
                rows = []
                for test in cases:
                    needs.add(test)
                    tracing.plan_test(setup, test)
                    repeats = test.settings.get("options", {}).get("repeat", setup.repeat)
                    rows.append(self._row(test, repeats, chunk))
                    slots = self.row_count * len(setup.columns)
                    if self.cell_count > limit or slots > IDS_A_RUN:
                        raise _refusal(f"This makes more than {limit:,} cells, which is the limit.")
                    characters += 0 if setup.trusted else repeats * _size(rows[-1])
                    if characters > MAX_UNTRUSTED_CHARACTERS:
                        raise _refusal(
                            f"With their repeats, these tests come to more than "
                            f"{MAX_UNTRUSTED_CHARACTERS // 10**6:,} MB, which is the limit."
                        )
                chunk.rows += rows
                for repeat in range(1, repeats):
                    chunk.rows += [msgspec.structs.replace(row, repeat=repeat) for row in rows]
                if chunk.is_full:
                    self._spill(chunk)
                    chunk = Chunk()
        except ConfigError as error:
            raise ConfigError([*needs.faults, *error.faults]) from None
        self._spill(chunk)
        if needs.faults:
            raise ConfigError(needs.faults)
        if not self.cell_count:
            raise NothingToRun([Fault(Place(), "No test is left to run. Check the filters.")])

    def _row(self, test: TestCase, repeats: int, chunk: Chunk) -> DraftRow:
        setup = self.plan.setup
        self._rubric_vars.add(test)
        settings = settings_definition(test.settings)
        assertions = [assertion_definition(each) for each in test.assertions]
        for digest, text in (settings, *assertions):
            if digest not in chunk.definitions:
                chunk.definitions[digest] = text
                chunk.characters += len(text)
        metadata, variables = storable_json(test.metadata), storable_json(test.vars)
        chunk.characters += len(metadata) + len(variables)
        digests = [digest for digest, _ in assertions]
        self._uses.update(
            digests if len(self._uses) < _TRACKED_DEFINITIONS else self._uses.keys() & digests
        )
        key, vars_key = self._keys_of(test)
        row = DraftRow(
            self.test_count,
            0,
            key,
            settings[0],
            digests,
            test.columns,
            test.description,
            metadata,
            variables,
            self._marks(test.metadata, repeats),
            test.chained,
        )
        self._digest.update(json_bytes([vars_key, settings[0], digests, row.marks]))
        self.test_count += 1
        self.row_count += repeats
        self.cell_count += repeats * len(setup.columns if test.columns is None else test.columns)
        return row

    def _keys_of(self, test: TestCase) -> tuple[str, str]:
        """The row's, and that of its vars."""
        vars_key = content_key(test.vars)
        identity = f"id:{test.id}" if test.id else vars_key
        hashed = hash(identity)
        occurrence = self._occurrences[hashed] = self._occurrences.get(hashed, 0) + 1
        return identity if occurrence == 1 else f"{identity}#{occurrence}", vars_key

    def _marks(self, metadata: dict[str, Any], repeats: int) -> list[str]:
        marks: dict[str, None] = {}
        for key, value in metadata.items():
            for each in value if isinstance(value, list) else [value]:
                if each is None or isinstance(each, dict | list):
                    continue
                mark = metadata_mark(key, as_text(each))
                if len(mark) <= MAX_NAME_LENGTH and mark not in marks:
                    marks[mark] = None
                    if len(values := self._metadata[key]) <= _LISTED_VALUES:
                        values[mark] += repeats
        return list(marks)

    def _spill(self, chunk: Chunk) -> None:
        pickle.dump(chunk, self._spool)
        self._chunk_count += 1


class NothingToRun(ConfigError):
    pass


def _size(row: DraftRow) -> int:
    """A mark is a record of its own, so it counts at its longest."""
    characters = len(row.description) + len(row.metadata) + len(row.vars)
    return characters + MAX_NAME_LENGTH * len(row.marks)


def _refusal(message: str) -> ConfigError:
    return ConfigError([Fault(Place(), message)])
