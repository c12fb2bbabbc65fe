"""Paid replies, kept so that nothing is paid for twice."""

from __future__ import annotations

import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from django.db import Error, connection

from evalsite.fields import restored_json
from evalsite.outages import Patience
from evalsite.providers.contract import Response
from evalsite.runs import batches, bulk
from evalsite.runs.models import CachedReply, Run

# A model's name may come to mean a newer model, so replies do not last for ever.
KEPT_SECONDS = 14 * 24 * 3600
_ANY_RUN = 0
_GATHER_SECONDS = 0.01
# Every call asks this first, and the ORM would take as long to write it as the call takes to send.
_LOOK_UP = (
    f"SELECT response FROM {CachedReply._meta.db_table} "
    "WHERE project_id = %s AND only_run = %s AND key = %s AND stored_at > %s"
)


class StoredReplies:
    """Hundreds of threads call this, so it reads on one connection and writes in groups."""

    def __init__(
        self, run: Run, writing: threading.Lock, patiently: Patience | None = None
    ) -> None:
        """`writing` is held by whichever of the process's threads is in a transaction."""
        self._run, self._writing = run, writing
        self._patiently = patiently or Patience()
        self._writer = ThreadPoolExecutor(1, "replies")
        self._write_is_due = self._write_failed = False
        self._hurry = threading.Event()
        self._reader = ThreadPoolExecutor(1, "replies")
        self._unwritten: deque[tuple[int, int, str, float, Response]] = deque()
        self.most_unwritten = 64  # A crash loses these.
        self.recovering = False  # An earlier holder may have left replies of this run.

    def get(self, key: str, *, reusable: bool) -> Response | None:
        # Nothing more is bought until what was bought is safe.
        if self._write_failed or len(self._unwritten) >= self.most_unwritten:
            self._hurry.set()
            self._writer.submit(self._patiently, self.write).result()
        if not reusable and not self.recovering:
            return None
        return self._reader.submit(self._patiently, self._read, key, reusable).result()

    def put(self, key: str, response: Response, *, reusable: bool) -> None:
        scope = _ANY_RUN if reusable else self._run.pk
        self._unwritten.append((self._run.project_id, scope, key, time.time(), dict(response)))
        if not self._write_is_due:
            self._write_is_due = True
            self._writer.submit(self._write_soon)

    def _write_soon(self) -> None:
        self._hurry.wait(_GATHER_SECONDS)
        self._hurry.clear()
        self._write_is_due = False
        self._patiently(self.write)

    def write(self) -> None:
        """A reply leaves memory only after its commit."""
        with self._writing:
            if not (rows := sorted(self._unwritten.copy(), key=lambda row: row[:3])):
                return
            try:
                with batches.leased_transaction():
                    bulk.insert(CachedReply, rows, "replace")
            except Error:
                self._write_failed = True
                raise
            self._write_failed = False
            for _ in rows:
                self._unwritten.popleft()

    def close(self) -> None:
        for thread in (self._reader, self._writer):
            thread.submit(lambda: connection.close())
            thread.shutdown()

    def _read(self, key: str, reusable: bool) -> Response | None:
        scope = _ANY_RUN if reusable else self._run.pk
        with connection.cursor() as cursor:
            cursor.execute(_LOOK_UP, [self._run.project_id, scope, key, time.time() - KEPT_SECONDS])
            found = cursor.fetchone()
        return found and restored_json(found[0])


def forget_run_replies(run: Run) -> None:
    CachedReply.objects.filter(project_id=run.project_id, only_run=run.pk).delete()


def clear_cache(project_slug: str | None = None) -> int:
    replies = CachedReply.objects.filter(only_run=_ANY_RUN)
    return (replies.filter(project__slug=project_slug) if project_slug else replies).delete()[0]
