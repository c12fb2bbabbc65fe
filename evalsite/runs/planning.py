"""Stores a draft as a run: its rows, cut into batches that wait to be claimed."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Sequence
from itertools import count

import msgspec
from django.db import transaction
from django.utils import timezone

from evalsite.accounts.models import User
from evalsite.configs.plan import Setup
from evalsite.runs import bulk
from evalsite.runs.definitions import store_definitions
from evalsite.runs.digests import number_digest
from evalsite.runs.drafts import Chunk, Draft
from evalsite.runs.models import WHOLE_RUN, Batch, Column, Mark, Row, Run, StoredSetup
from evalsite.runs.rollups import PLANNED, add_to_rollups
from evalsite.suites.versions import locked_suite, version_of

# Enough for a claim's cost to vanish, few enough to share the end of a run among processes.
_CELLS_A_BATCH = {"calling": 64, "computing": 400, "in bulk": 1_000}
_THREADS_A_PROCESS = 128
_MOST_LANES = 64


def store_run(
    draft: Draft, *, project_id: int, actor: User | None, local: bool, graded: bool = False
) -> Run:
    """Each chunk is its own transaction, so that a large run never holds SQLite for long.

    If it is already `graded` it gets no batches, and stays hidden until the caller adds its cells.
    """
    run = _create_run(draft, project_id, actor, local)
    chain: list[int] = []
    indexes = count()
    for chunk in draft.chunks():
        with transaction.atomic():
            chain += _store_chunk(run, chunk, [next(indexes) for _ in chunk.rows], graded)
            Run.objects.filter(pk=run.pk).update(seen_at=timezone.now())
    with transaction.atomic():
        if chain:
            Batch.objects.create(run=run, rows=chain, chained=True)
            StoredSetup.objects.filter(run=run).update(chain=chain)
        planned = {(WHOLE_RUN, PLANNED, mark): rows for mark, rows in draft.metadata_marks.items()}
        add_to_rollups(run.pk, planned)
        run.state, run.seen_at = Run.State.STORING if graded else Run.State.QUEUED, timezone.now()
        run.save(update_fields=["state", "seen_at"])
    return run


def add_batches(run: Run, row_indexes: Sequence[int], *, mends: bool = False) -> None:
    work = "calling" if run.calls_out else "computing" if run.cell_count < 50_000 else "in bulk"
    cells = _CELLS_A_BATCH[work]
    size = max(1, cells // run.column_count)
    Batch.objects.bulk_create(
        Batch(run=run, rows=row_indexes[start : start + size], mends=mends)
        for start in range(0, len(row_indexes), size)
    )


def lanes_for(setup: Setup, *, calls_out: bool, local: bool) -> int:
    """How many processes may share the run. Each gets an equal part of its concurrency."""
    if setup.extensions:
        return 1  # Hooks share state.
    wanted = math.ceil(setup.concurrency / _THREADS_A_PROCESS) if calls_out else _MOST_LANES
    return min(wanted, _cores() if local else _MOST_LANES)


def _cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return len(usable) or os.cpu_count() or 1


@transaction.atomic
def _create_run(draft: Draft, project_id: int, actor: User | None, local: bool) -> Run:
    plan, setup = draft.plan, draft.plan.setup
    suite = locked_suite(project_id, plan.name)
    suite.last_run_number += 1
    suite.save(update_fields=["last_run_number"])
    run = Run.objects.create(
        project_id=project_id,
        suite=suite,
        version=version_of(
            suite, digest=draft.digest, source=plan.source, trusted=setup.trusted, author=actor
        ),
        number=suite.last_run_number,
        trusted=setup.trusted,
        work_trusted=setup.trusted,
        local=local,
        lanes=lanes_for(setup, calls_out=draft.calls_out, local=local),
        calls_out=draft.calls_out,
        filtered=setup.filtered,
        column_count=len(setup.columns),
        test_count=draft.test_count,
        row_count=draft.row_count,
        cell_count=draft.cell_count,
        created_by=actor,
        tags=setup.tags,
        warnings=[str(warning) for warning in draft.warnings[:100]],
    )
    StoredSetup.objects.create(
        run=run,
        setup=msgspec.to_builtins(setup, enc_hook=str),
        shared_definitions=draft.shared_definitions,
    )
    occurrences: Counter[str] = Counter()
    columns = []
    for index, column in enumerate(setup.columns):
        key = f"{column.prompt.key} @ {column.provider.name}"
        occurrences[key] += 1
        columns.append(
            Column(
                run=run,
                index=index,
                key=key if occurrences[key] == 1 else f"{key}#{occurrences[key]}",
                prompt_name=column.prompt.name,
                provider_name=column.provider.name,
                prompt=column.prompt.raw,
            )
        )
    Column.objects.bulk_create(columns)
    return run


def _store_chunk(run: Run, chunk: Chunk, indexes: Sequence[int], graded: bool) -> list[int]:
    """Returns the rows that belong to the run's chain."""
    store_definitions(run.pk, chunk.definitions)
    first_id = run.first_id
    rows = list(zip(indexes, chunk.rows, strict=True))
    stored = [
        (
            first_id + index,
            run.pk,
            row.test_index,
            row.repeat,
            row.key,
            row.settings_digest,
            row.assertion_digests,
            row.columns,
            row.description,
            row.metadata,
            row.vars,
        )
        for index, row in rows
    ]
    bulk.insert_prepared(bulk.prepared(Row, stored, ready=("metadata", "vars")))
    marks = [
        (run.pk, number_digest(mark), first_id + index) for index, row in rows for mark in row.marks
    ]
    bulk.insert(Mark, sorted(marks))
    add_batches(run, [index for index, row in rows if not (row.chained or graded)])
    return [index for index, row in rows if row.chained]
