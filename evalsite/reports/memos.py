"""Keeps what takes a scan of a run's cells, until they change."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from django.db.models import Count, Max

from evalsite.reports.models import Memo
from evalsite.runs.digests import content_key
from evalsite.runs.models import Adjudication, Rollup, Run

T = TypeVar("T")
_SUMS_WATCHED = ("status", "decided", "beats", "metric.scores")


def stamp_of(run: Run) -> str:
    """Changes whenever a verdict or a score does."""
    overrides = Adjudication.objects.filter(cell_id__range=run.id_range)
    sums = Rollup.objects.filter(run=run, kind__in=_SUMS_WATCHED)
    fields = ("column_index", "kind", "name", "value")
    counts = sorted((*key, round(value, 6)) for *key, value in sums.values_list(*fields))
    decided = overrides.aggregate(Max("pk"), Count("pk"))
    return content_key([run.state, run.attempt, decided, counts])


def remembered(
    run: Run,
    other: Run,
    question: list[Any],
    kind: type[T],
    work_out: Callable[[], T],
    also: Any = None,
) -> T:
    """`also` is whatever else the answer depends on, and may change."""
    if run.state in Run.ACTIVE or other.state in Run.ACTIVE:
        return work_out()
    key = content_key([other.pk, question])
    stamp = content_key([also, *map(stamp_of, dict.fromkeys([run, other]))])
    for value in Memo.objects.filter(run=run, key=key, stamp=stamp).values_list("value", flat=True):
        with suppress(msgspec.ValidationError):  # An earlier release kept it in another shape.
            return msgspec.convert(value, kind)
    answer = work_out()
    Memo.objects.bulk_create(
        [Memo(run=run, other_run=other, key=key, stamp=stamp, value=msgspec.to_builtins(answer))],
        update_conflicts=True,
        update_fields=["stamp", "value"],
        unique_fields=["run", "key"],
    )
    return answer
