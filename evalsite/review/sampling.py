"""Draws samples, and adds rounds to them. With no actor, the run's own config is asking."""

from __future__ import annotations

import secrets
from array import array
from collections.abc import Mapping, Sequence
from itertools import groupby
from random import Random
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.review import disputes, strata
from evalsite.review.items import looks_of, new_item, new_pick
from evalsite.review.models import Item, Pick, Sample, Stratum
from evalsite.review.plans import MOST_PICKS, Plan
from evalsite.runs import bulk
from evalsite.runs.models import Run
from evalsite.runs.wakeups import send_after_commit
from evalsite.stats.allocation import allocate, shuffled

ASIDE = Stratum.Kind.ASIDE


@transaction.atomic
def draw(*, run: Run, actor: User | None, plan: Plan) -> Sample:
    sample = new_sample(run, actor, plan)
    _freeze(sample, strata.cells_by_kind(run))
    _add_round(sample, plan)
    return sample


@transaction.atomic
def top_up(*, sample: Sample, actor: User, plan: Plan) -> Sample:
    """`plan` says how many more. They come from further down the same shuffles."""
    require(actor, sample.run.project_id, Ability.EDIT)
    sample = locked(sample)
    if sample.kind != Sample.Kind.ESTIMATE:
        raise ValidationError(_("Only a sample for the pass rate can be topped up."))
    # Cells that were set aside join in if they have since got an output or lost their override.
    aside = sample.strata.filter(kind=ASIDE)
    cell_ids = [each for stratum in aside for each in stratum.cell_ids]
    aside.delete()
    _freeze(sample, strata.cells_by_kind(sample.run, cell_ids))
    if not _add_round(sample, plan):
        raise ValidationError(_("Every cell that people can judge is already in this sample."))
    send_after_commit("announce_review", sample.run_id)
    return sample


@transaction.atomic
def set_closed(*, sample: Sample, actor: User, closed: bool) -> Sample:
    """A closed sample is in nobody's queue, and waits for no second opinion."""
    require(actor, sample.run.project_id, Ability.EDIT)
    sample = locked(sample)
    sample.closed = closed
    sample.save(update_fields=["closed"])
    waiting = locked_items(sample.items.filter(missing__gt=0))
    disputes.reconsider(sample.run, waiting.filter(labels__isnull=False))
    return sample


def find_sample(sample_id: int) -> Sample:
    """The caller checks the project."""
    shown = Sample.objects.exclude(run__state=Run.State.STORING)
    return get_object_or_404(shown.select_related("run__suite"), pk=sample_id)


def locked(sample: Sample) -> Sample:
    current = Sample.objects.select_for_update(no_key=True).get(pk=sample.pk)
    current.run = sample.run
    return current


def locked_items(items: QuerySet[Item]) -> QuerySet[Item]:
    """Any label that was being given to one of them is there afterwards."""
    locks = Item.objects.filter(pk__in=items).select_for_update(no_key=True).order_by("pk")
    list(locks.values_list("pk"))
    return items


def new_sample(run: Run, actor: User | None, plan: Plan, **fields: Any) -> Sample:
    if actor:
        require(actor, run.project_id, Ability.EDIT)
    if run.state != Run.State.DONE:
        raise ValidationError(_("A sample stands for the whole run, so let the run finish first."))
    send_after_commit("announce_review", run.pk)
    return Sample.objects.create(
        run=run,
        seed=secrets.randbelow(10**6) if plan.seed is None else plan.seed,
        raters=plan.raters,
        second_share=plan.second_share,
        created_by=actor,
        **fields,
    )


def _freeze(sample: Sample, cells: Mapping[tuple[int, int], Sequence[int]]) -> None:
    groups: dict[tuple[int, int], list[int]] = {}
    for (column, kind), cell_ids in sorted(cells.items()):
        groups.setdefault((column, min(kind, ASIDE.value)), []).extend(cell_ids)
    Stratum.objects.bulk_create(
        Stratum(
            sample=sample,
            column_index=column,
            kind=kind,
            size=len(group),
            shuffle=array("q", shuffled(group, sample.seed, sample.rounds, column, kind)).tobytes(),
        )
        for (column, kind), group in groups.items()
    )


def _add_round(sample: Sample, plan: Plan) -> int:
    sample.rounds, sample.closed = sample.rounds + 1, False
    sample.save(update_fields=["rounds", "closed"])
    reached = _go_down_the_shuffles(sample, plan)
    random = Random(f"{sample.seed} round {sample.rounds}")
    asked = {(item.sight, item.standard): item for item in sample.items.all()}
    earlier, picks = dict(asked), []
    for look in looks_of(sample.run, reached):
        key = look.sight, look.standard
        if key not in asked:
            asked[key] = new_item(sample, look, random)
        picks.append(new_pick(sample, reached[look.cell_id], asked[key], look, sample.rounds))
    bulk.insert_objects(Item, [item for key, item in asked.items() if key not in earlier])
    bulk.insert_objects(Pick, picks)
    if earlier:
        again = Item.objects.filter(sample=sample, round__lt=sample.rounds)
        disputes.reconsider(sample.run, locked_items(again.filter(picks__round=sample.rounds)))
    send_after_commit("recheck_gates", sample.run_id)
    return len(picks)


def _go_down_the_shuffles(sample: Sample, plan: Plan) -> dict[int, int]:
    """The stratum of each cell that is newly reached."""
    reached: dict[int, int] = {}
    frozen = sample.strata.order_by("column_index", "kind", "pk")
    for _column, found in groupby(frozen, key=lambda stratum: stratum.column_index):
        column = list(found)
        open_ones = [stratum for stratum in column if stratum.kind != ASIDE]
        drawn = [stratum.drawn for stratum in open_ones]
        total = sum(drawn) + plan.labels_for(sum(stratum.size for stratum in column))
        counts = allocate([stratum.size for stratum in open_ones], total, drawn)
        for stratum, count in zip(open_ones, counts, strict=True):
            reached |= dict.fromkeys(stratum.cell_ids[stratum.drawn : count], stratum.pk)
            Stratum.objects.filter(pk=stratum.pk).update(drawn=count)
        if len(reached) > MOST_PICKS:
            raise ValidationError(_("A round can hold %s cells at most.") % f"{MOST_PICKS:,}")
    return reached
