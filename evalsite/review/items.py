"""Turns cells into the items that reviewers are asked."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from django.db.models import Count, OuterRef, Subquery, Value

from evalsite.review.models import Item, Pick, Sample
from evalsite.review.strata import among
from evalsite.runs.definitions import Definitions, used_by
from evalsite.runs.models import Cell, Row, Run
from evalsite.runs.standards import sight_key, standard_key

_CELLS_IN_MEMORY = 100
_standard_key = lru_cache(maxsize=1024)(standard_key)


class Look(NamedTuple):
    """Cells with the same sight and standard are one question."""

    sight: str
    standard: str
    shows_prompt: bool
    cell_id: int
    machine_status: str


def looks_of(run: Run, cell_ids: Collection[int]) -> Iterator[Look]:
    """In the order of their ids. A prompt is shown only if every column was sent the same."""
    one_prompt = len(set(run.columns.values_list("prompt_name", flat=True))) == 1
    fields = ["id", "machine_status", "changes", "output", "sent_to"]
    fields += ["prompt"] if one_prompt else []
    row_fields = [f"row__{field.name}" for field in Row._meta.concrete_fields]
    definitions = Definitions(run.pk)
    for part in among(cell_ids):
        cells = part.annotate(sent_to=_columns_sent_the_same(run) if one_prompt else Value(0))
        found: Any = cells.order_by("id").values_list(*fields, *row_fields, named=True)
        stream = found.iterator(_CELLS_IN_MEMORY)
        while page := list(islice(stream, _CELLS_IN_MEMORY)):
            tests = definitions.tests_of([Row(*cell[len(fields) :]) for cell in page])
            for cell, planned in zip(page, tests, strict=True):
                test, shown = used_by(cell, planned), cell.sent_to == run.column_count
                sight = sight_key(test, cell.prompt if shown else None, cell.output)
                standard = _standard_key(tuple(test.assertions))
                yield Look(sight, standard, shown, cell.id, cell.machine_status)


def _columns_sent_the_same(run: Run) -> Subquery:
    first = OuterRef("id") - OuterRef("column_index")
    row = Cell.objects.filter(id__gte=first, id__lt=first + run.column_count)
    same = row.filter(prompt=OuterRef("prompt")).values("row")
    return Subquery(same.annotate(columns=Count("*")).values("columns"))


# Both give every field in its order, which is the quick way to make one of many.
def new_item(sample: Sample, look: Look, random: Random) -> Item:
    pk, token, rank = sample.id_for(look.cell_id), secrets.token_hex(12), random.random()
    missing = sample.raters + (random.random() < sample.second_share)
    seen = look.cell_id, None, look.shows_prompt, look.sight, look.standard
    fields: Any = pk, sample.pk, token, sample.rounds, rank, *seen, missing
    return Item(*fields)


def new_pick(sample: Sample, stratum_id: int, item: Item, look: Look, reached_in: int) -> Pick:
    pk = sample.id_for(look.cell_id)
    fields: Any = pk, stratum_id, item.id, look.cell_id, reached_in, look.machine_status
    return Pick(*fields)
