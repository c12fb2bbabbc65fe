"""Where a run's outputs come from, when they are another run's."""

from __future__ import annotations

from bisect import bisect_right

import msgspec
from msgspec import Struct

from evalsite.runs.models import Run, StoredSetup


class Lineage(Struct):
    source_id: int
    # Its first columns are the source's. Any after them are generated.
    columns: int
    # (first row here, the same row there) for each unbroken stretch. Rows keep their order.
    stretches: list[tuple[int, int]]
    same_vars: bool = True  # Each row has the vars that it had there.

    def source_row(self, index: int) -> int:
        here, there = self.stretches[bisect_right(self.stretches, index, key=lambda s: s[0]) - 1]
        return there + index - here

    def add_row(self, index: int, source_index: int) -> None:
        here, there = self.stretches[-1] if self.stretches else (0, None)
        if there != source_index - (index - here):
            self.stretches.append((index, source_index))


def lineage_of(run: Run) -> Lineage | None:
    stored = run.stored_setup.lineage
    return msgspec.convert(stored, Lineage) if stored else None


def store_lineage(run: Run, lineage: Lineage) -> None:
    run.stored_setup.lineage = msgspec.to_builtins(lineage)
    run.stored_setup.save(update_fields=["lineage"])


def is_being_read(run: Run) -> bool:
    """By an unfinished run that takes its outputs."""
    unfinished = StoredSetup.objects.filter(run__state__in=Run.ACTIVE)
    lineages = unfinished.exclude(lineage=None).values_list("lineage", flat=True)
    return any(msgspec.convert(each, Lineage).source_id == run.pk for each in lineages)


def source_of(run: Run, lineage: Lineage) -> Run | None:
    runs = Run.objects.filter(project_id=run.project_id).exclude(state=Run.State.STORING)
    return runs.select_related("stored_setup").filter(pk=lineage.source_id).first()
