"""Stores rows that come with their verdicts, as a finished run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.projects import lock_project
from evalsite.configs.findings import refusal
from evalsite.configs.plan import Place, Plan, Setup, TestCase
from evalsite.configs.secrets import Secrets
from evalsite.runs import deletion
from evalsite.runs.definitions import Test
from evalsite.runs.digests import content_key
from evalsite.runs.drafts import MAX_COLUMNS, Chunk, Draft
from evalsite.runs.imports.jsonstream import past_limit
from evalsite.runs.imports.roles import Roles
from evalsite.runs.models import IDS_A_RUN, RESULTS_A_CELL, Row, Run
from evalsite.runs.needs import Needs
from evalsite.runs.planning import store_run
from evalsite.runs.records import CellRecord, Graded, record_of
from evalsite.runs.writer import CHARACTERS_A_WRITE, store_rows

_CELLS_A_STEP = 400


@dataclass
class RecordedRow:
    test: Test
    columns: list[int]
    grade: Callable[[], list[Graded]]
    id: str = ""  # The test's own.
    key: str = ""  # Its key in the installation that it came from.
    repeats: Hashable = None  # Rows that share this are repeats of one test.


@dataclass
class Recording:
    setup: Setup
    name: str
    source: str
    origin: str  # The same for the same content, however the file is laid out.
    rows: Callable[[], Iterator[RecordedRow]]  # Called twice: to plan, and to store.
    warnings: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # Fields of the Run.
    roles: Roles = field(default_factory=dict)  # Of a table's columns.
    # Called in the transaction that makes the run visible.
    complete: Callable[[Run], None] = lambda run: None


def store_recording(recording: Recording, project_id: int, actor: User | None) -> tuple[Run, bool]:
    """The run, and whether it is new. It stays hidden until it is whole."""
    same = Run.objects.filter(project_id=project_id, origin=recording.origin)
    shown = same.exclude(state=Run.State.STORING)
    if known := shown.first():
        return known, False
    with _RecordedDraft(recording) as draft:
        run = store_run(draft, project_id=project_id, actor=actor, local=True, graded=True)
    try:
        _store_cells(run, recording, set(draft.shared_definitions))
        with transaction.atomic():
            lock_project(project_id)  # The same file may be arriving twice at once.
            if not (known := shown.first()):
                same.update(origin=None)  # One that is being deleted.
                _reveal(run, recording)
                return run, True
    except BaseException:
        deletion.erase(run)
        raise
    deletion.erase(run)
    return known, False


def _store_cells(run: Run, recording: Recording, shared: set[int]) -> None:
    rows = (_records(run, index, row, shared) for index, row in enumerate(recording.rows()))
    while records := _next_step(rows):
        with transaction.atomic():
            store_rows(run, records)
            Run.objects.filter(pk=run.pk).update(seen_at=timezone.now())


def _next_step(rows: Iterator[list[CellRecord]]) -> list[list[CellRecord]]:
    step, cells, characters = [], 0, 0
    for row in rows:
        step.append(row)
        cells += len(row)
        characters += sum(record.characters for record in row)
        if cells >= _CELLS_A_STEP or characters >= CHARACTERS_A_WRITE:
            break
    return step


def _records(run: Run, index: int, recorded: RecordedRow, shared: set[int]) -> list[CellRecord]:
    row = Row(id=run.first_id + index)
    records = [record_of(run, row, recorded.test, each, shared) for each in recorded.grade()]
    if any(len(record.results) > RESULTS_A_CELL for record in records):
        problem = _("A cell may have %(limit)s assertions at most; one in row %(row)d has more.")
        raise refusal(Place(), problem % {"limit": f"{RESULTS_A_CELL:,}", "row": index + 1})
    for record in records:
        for result in record.results:
            if extra := result[
                -1
            ]:  # These verdicts are the file's, and not of this release's checks.
                extra.pop("version", None)
    return records


def _reveal(run: Run, recording: Recording) -> None:
    recording.complete(run)
    fields = {"state": Run.State.DONE, "finished_at": timezone.now(), **recording.details}
    fields |= {"origin": recording.origin, "warnings": recording.warnings[:100]}
    fields |= {"local": False, "calls_out": True}  # A retry is a worker's, and may ask a judge.
    Run.objects.filter(pk=run.pk).update(**fields)
    run.refresh_from_db()


class _RecordedDraft(Draft):
    """Its rows are already laid out, and it needs no model."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._given_key = recording, ""
        super().__init__(Plan(recording.setup, recording.name, recording.source, (), Secrets()), ())

    def _read(self, needs: Needs) -> None:
        width = len(self.plan.setup.columns)
        if width > MAX_COLUMNS:
            problem = _("This has %(count)d columns; the limit is %(limit)d.")
            raise refusal(Place(), problem % {"count": width, "limit": MAX_COLUMNS})
        chunk = Chunk()
        latest: dict[Hashable, tuple[int, int, str]] = {}
        for recorded in self._recording.rows():
            earlier = latest.get(recorded.repeats)
            self._given_key = earlier[2] if earlier else recorded.key
            row = self._row(_test_case(recorded, width), 1, chunk)
            if earlier:
                row.test_index, row.repeat = earlier[0], earlier[1] + 1
                self.test_count -= 1
            if recorded.repeats is not None:
                latest[recorded.repeats] = (row.test_index, row.repeat, row.key)
            if self.row_count * width > IDS_A_RUN:
                raise past_limit(
                    Place(), _("Rows times columns may come to %(limit)s at most."), IDS_A_RUN
                )
            chunk.rows.append(row)
            if chunk.is_full:
                self._spill(chunk)
                chunk = Chunk()
        self._spill(chunk)

    def _keys_of(self, test: TestCase) -> tuple[str, str]:
        if self._given_key:
            return self._given_key, content_key(test.vars)
        return super()._keys_of(test)


def _test_case(recorded: RecordedRow, width: int) -> TestCase:
    test = recorded.test
    return TestCase(
        test.vars,
        list(test.assertions),
        test.description,
        recorded.id,
        test.metadata,
        test.settings,
        None if len(recorded.columns) == width else recorded.columns,
    )
