"""The claim loop. Celery workers and `evalsite eval` both run this.

One thread claims batches, reads rows and stores results. Cells that wait on models go to a pool
of threads, which never runs dry between batches; cells that only compute run in place.
"""

from __future__ import annotations

import math
import queue
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from django.db import Error

from evalsite.accounts.connections import connections_of
from evalsite.configs.secrets import Secrets
from evalsite.garbage import seldom_collected
from evalsite.outages import Outage, Patience
from evalsite.providers.models import Models
from evalsite.runs import batches, endings, tracing
from evalsite.runs.access import reach_of
from evalsite.runs.budget import Budget
from evalsite.runs.definitions import Definitions
from evalsite.runs.examiner import Examiner
from evalsite.runs.jobs import RowJob
from evalsite.runs.leases import Leases
from evalsite.runs.memory import Memory
from evalsite.runs.models import Batch, RowStatus, Run
from evalsite.runs.reading import read_rows
from evalsite.runs.regrading.lineage import lineage_of
from evalsite.runs.replies import StoredReplies
from evalsite.runs.turns import Turns
from evalsite.runs.writer import CHARACTERS_A_WRITE, NewRows, store_rows
from grading import scripts
from grading.errors import Halt

if TYPE_CHECKING:
    from evalsite.runs.regrading.work import Source

STORE_EVERY_SECONDS = 0.2


def _never() -> bool:
    return False


def _source_of(run: Run) -> Source | None:
    if (lineage := lineage_of(run)) is None:
        return None
    from evalsite.runs.regrading.work import Source  # Most runs need none of it.

    return Source(run, lineage)


def patience_for(run: Run, should_stop: Callable[[], bool]) -> Patience:
    """A worker has nothing better to do than wait. A command has someone waiting for it."""
    patience = Patience(should_stop=should_stop, on_return=batches.excuse_outage)
    return patience if run.local else replace(patience, seconds=math.inf, waits_for_room=True)


class Shift:
    def __init__(
        self,
        run: Run,
        *,
        secrets: Secrets | None = None,
        holder: str = "",
        should_give_way: Callable[[], bool] = _never,
        should_stop: Callable[[], bool] = _never,
        on_stored: Callable[[], object] = _never,
    ) -> None:
        self.run, self.holder = run, holder or uuid.uuid4().hex
        self.gave_way = False
        self._secrets = secrets
        self._should_give_way, self._should_stop = should_give_way, should_stop
        self._on_stored = on_stored
        self._threads = max(1, run.setup.concurrency // run.lanes) if run.calls_out else 0
        self._shared = frozenset(run.stored_setup.shared_definitions)
        self._writing = threading.Lock()  # Storing and renewing lock the same batches.
        self._patiently = patience_for(run, should_stop)
        self._replies = StoredReplies(run, self._writing, self._patiently)
        self._replies.most_unwritten = max(1, self._threads)
        self._budget = Budget(run)
        self._tracer = tracing.tracer_for(run, self._replies)
        self._waiting = tracing.waiting_cells(run.setup) if self._threads else 0
        self._source = _source_of(run)
        self._stopping = threading.Event()
        self._leases = Leases(run, self.holder, self._writing, self._stopping)
        self._definitions = Definitions(run.pk)
        self._failure: BaseException | None = None
        self._done: queue.SimpleQueue[RowJob] = queue.SimpleQueue()
        self._cells_in_hand = 0
        self._unstored: list[RowJob] = []
        self._unstored_characters = 0
        self._new_rows = NewRows(run)
        self._store_in_doubt = False
        self._rows_left: Counter[int] = Counter()  # By batch.
        self._stored_at = time.monotonic()

    def work(self) -> None:
        """Until nothing is left to claim. The last to leave closes the run. Raises Outage."""
        try:
            with ExitStack() as stack:
                stack.enter_context(seldom_collected())
                secrets, environment = reach_of(self.run, self._secrets)
                stack.callback(scripts.release, environment)
                stack.enter_context(closing(self._replies))
                connections = connections_of(self.run.project_id)
                setup, store = self.run.setup, self._tracer or self._replies
                if self._tracer:
                    stack.callback(self._tracer.close)
                models = stack.enter_context(
                    Models(setup, secrets, environment, connections, store)
                )
                examiner = self._source.examiner if self._source else Examiner
                self._examiner = examiner(setup, environment, models, self._tracer)
                size = self._threads or 1
                self._pool = Turns(size) if self._waiting else ThreadPoolExecutor(size, "cell")
                stack.enter_context(self._pool)
                stack.callback(self._stopping.set)
                stack.enter_context(closing(self._leases))
                self._leases.keep(self._patiently, self._fail)
                self._loop()
                if isinstance(self._failure, Outage):
                    raise self._failure
                if isinstance(self._failure, Halt | None):  # Any other counts as a crash.
                    self._patiently(self._leases.release)
                if self._failure:
                    raise self._failure
                self._patiently(endings.finish_if_whole, self.run, environment)
        except Outage as outage:
            with suppress(Error):  # A full disk may still have room for this much.
                self._leases.release()
                if self.run.local:
                    endings.stop(self.run, str(outage))
            raise
        except Halt as halt:
            self._patiently(endings.stop, self.run, str(halt))

    def _loop(self) -> None:
        for job in self._jobs():
            alone = job.batch.chained or job.batch.crashes >= batches.CRASHES_BEFORE_CARE
            self._collect(until_cells=0 if alone else 2 * self._threads + self._waiting)
            if self._stopping.is_set():
                break
            self._start(job)
            if self._patiently(self._should_give_way):
                self.gave_way = True
                break
        self._collect(until_cells=0)
        self._store()

    def _jobs(self) -> Iterator[RowJob]:
        while not self._stopping.is_set() and (batch := self._patiently(self._leases.claim)):
            self._replies.recovering |= batch.token > 1
            self._rows_left[batch.pk] = len(batch.rows)
            memory = Memory(self.run.setup) if batch.chained else None
            yield from self._patiently.stream(partial(self._jobs_of, batch, memory))

    def _jobs_of(self, whole: Batch, memory: Memory | None, start: int) -> Iterator[RowJob]:
        batch = copy(whole)
        batch.rows = whole.rows[start:]
        begun = batch.token > 1 or batch.mends
        rows = read_rows(self.run, batch.rows, definitions=self._definitions, with_cells=begun)
        if self._source:
            return self._source.jobs(batch, rows, memory)
        return (RowJob(self.run, batch, row, memory) for row in rows)

    def _start(self, job: RowJob) -> None:
        self._cells_in_hand += len(job.columns) or 1
        if not job.columns:
            self._finish(job)
        careful = job.batch.crashes >= batches.CRASHES_BEFORE_CARE
        for column in job.columns:
            if careful:
                self._store()
                self._patiently(batches.note_cell_in_hand, job.batch, job.cell_id(column))
            if self._threads and not careful:
                self._pool.submit(self._do_cell, job, column)
            else:
                self._do_cell(job, column)

    def _do_cell(self, job: RowJob, column: int) -> None:
        try:
            if self._leases.holds(job.batch) and not self._stopping.is_set():
                self._budget.check()
                self._budget.add(job.do_cell(self._examiner, column))
        except Exception as error:
            self._fail(error)
        if job.is_last_cell():
            self._finish(job)

    def _finish(self, job: RowJob) -> None:
        try:
            job.finish(self._examiner, self._shared)
        except Exception as error:
            self._fail(error)
        self._done.put(job)

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._stopping.set()

    def _collect(self, until_cells: int) -> None:
        """Take in finished rows until few enough cells are in hand, storing as they come."""
        while self._cells_in_hand > until_cells or not self._done.empty():
            try:
                job = self._done.get(timeout=STORE_EVERY_SECONDS / 2)
            except queue.Empty:
                pass
            else:
                self._take_in(job)
            if self._should_stop():
                self._stopping.set()
            heavy = self._unstored_characters > CHARACTERS_A_WRITE
            if heavy or time.monotonic() - self._stored_at > STORE_EVERY_SECONDS:
                self._store()

    def _take_in(self, job: RowJob) -> None:
        self._cells_in_hand -= len(job.columns) or 1
        if job.records is None:
            return
        self._unstored.append(job)
        self._unstored_characters += sum([each.characters for each in job.records])
        if not job.stored.cells:
            self._new_rows.add(job.records)
            if self._new_rows.is_behind:
                self._patiently(self._new_rows.convert)

    def _store(self) -> None:
        jobs, self._unstored, self._unstored_characters = self._unstored, [], 0
        prepared, self._new_rows = self._new_rows, NewRows(self.run)
        if jobs:
            self._patiently(self._replies.write)
            self._patiently(prepared.convert)
            self._rows_left -= self._patiently(self._write, jobs, prepared)
            self._patiently(self._budget.note_stored, [job.records or [] for job in jobs])
            self._on_stored()
        self._stored_at = time.monotonic()

    def _write(self, jobs: list[RowJob], prepared: NewRows) -> Counter[int]:
        """Gives how many rows of each batch are now stored."""
        in_doubt, self._store_in_doubt = self._store_in_doubt, True
        with self._writing, batches.leased_transaction():
            tokens = batches.current_tokens({job.batch.pk for job in jobs})
            kept = [job for job in jobs if tokens.get(job.batch.pk) == job.batch.token]
            new = [job for job in kept if not job.stored.cells]
            if in_doubt:  # The last try may have been committed, and the answer lost.
                there = RowStatus.objects.in_bulk([job.stored.row.pk for job in new])
                new = [job for job in new if job.stored.row.pk not in there]
            store_rows(
                self.run,
                new=[job.records or [] for job in new],
                mended=[job.records or [] for job in kept if job.stored.cells],
                prepared=prepared,
            )
            if self._tracer:
                self._tracer.note_stored(r.cell.response for j in kept for r in j.records or ())
            stored = Counter(job.batch.pk for job in kept)
            whole = [pk for pk, rows in stored.items() if rows == self._rows_left[pk]]
            Batch.objects.filter(pk__in=whole).delete()
        self._store_in_doubt = False
        return stored
