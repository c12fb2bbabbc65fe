"""Works a run to its end in this process and forks of it, with no Celery worker."""

from __future__ import annotations

import gc
import multiprocessing
import os
import uuid
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from django.db import connection

from evalsite.configs.secrets import Secrets
from evalsite.garbage import seldom_collected
from evalsite.outages import Outage
from evalsite.runs import batches, endings, tracing
from evalsite.runs.models import Run
from evalsite.runs.shift import Shift, patience_for
from grading.errors import Halt

_POLL_SECONDS = 0.1
_MESSAGE_BYTES = 1000
_MOST_CRASHES_WITHOUT_PROGRESS = 10


class KeepsCrashing(Exception):
    pass


def work_locally(
    run: Run,
    secrets: Secrets | None = None,
    *,
    on_progress: Callable[[], object] = lambda: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """A run of one batch stays in this process. A larger one survives its processes' crashes.

    Raises Outage.
    """
    patiently = patience_for(run, should_stop)
    waiting = patiently(run.batches.count)
    try:
        with seldom_collected(), tracing.receiving(run):
            if waiting <= 1 or run.setup.extensions:  # Hooks may keep state from the loading.
                Shift(run, secrets=secrets, should_stop=should_stop, on_stored=on_progress).work()
            else:
                _Crew(run, secrets, should_stop).supervise(min(run.lanes, waiting), on_progress)
    except Outage:
        raise
    except Halt as halt:
        endings.stop(run, str(halt))
    patiently(run.refresh_from_db)


class _Crew:
    def __init__(self, run: Run, secrets: Secrets | None, should_stop: Callable[[], bool]) -> None:
        self._run, self._secrets, self._should_stop = run, secrets, should_stop
        self._processes: dict[str, BaseProcess] = {}
        self._parent = os.getpid()
        self._context = multiprocessing.get_context("fork")
        self._stop = self._context.RawValue("b", 0)
        self._outage: Any = self._context.RawArray("c", _MESSAGE_BYTES)
        self._patiently = patience_for(run, should_stop)

    def supervise(self, size: int, on_progress: Callable[[], object]) -> None:
        gc.freeze()  # Keeps the forks from copying, or scanning, what they inherit.
        for _ in range(size):
            self._hire()
        crashes, batches_left = 0, None
        while self._processes:
            wait([process.sentinel for process in self._processes.values()], _POLL_SECONDS)
            self._stop.value = self._should_stop() or bool(self._outage.value)
            on_progress()
            for holder, process in list(self._processes.items()):
                if process.exitcode is None:
                    continue
                del self._processes[holder]
                if process.exitcode and not self._stop.value:
                    left = self._patiently(self._first_batches)
                    crashes, batches_left = crashes + 1 if left == batches_left else 1, left
                    if crashes > _MOST_CRASHES_WITHOUT_PROGRESS:
                        raise KeepsCrashing("The run's processes keep crashing; see above.")
                    self._patiently(batches.expire, self._run.pk, holder)
                    self._hire()
        if self._outage.value:
            raise Outage(self._outage.value.decode(errors="replace"))

    def _first_batches(self) -> list[tuple[int, int]]:
        return [(each.pk, len(each.given_up)) for each in self._run.batches.order_by("pk")[:8]]

    def _hire(self) -> None:
        holder = uuid.uuid4().hex
        connection.close()
        process = self._context.Process(target=self._work, args=(holder,), daemon=True)
        process.start()
        self._processes[holder] = process

    def _work(self, holder: str) -> None:
        def should_stop() -> bool:
            return bool(self._stop.value) or os.getppid() != self._parent

        try:
            Shift(self._run, secrets=self._secrets, holder=holder, should_stop=should_stop).work()
        except Outage as outage:
            self._outage.value = str(outage).encode()[: _MESSAGE_BYTES - 1]
        connection.close()
