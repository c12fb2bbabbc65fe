"""Draws the sample that a run's config asks for."""

from django.db import transaction

from evalsite.runs.batches import locked_run
from evalsite.runs.models import Run

_ASKS_FOR_A_SAMPLE = frozenset({"size", "rate", "floor", "raters", "second_share", "seed"})


def asks_for_a_sample(run: Run) -> bool:
    return not _ASKS_FOR_A_SAMPLE.isdisjoint(run.setup.review)


def after_run(run: Run) -> None:
    wanted = asks_for_a_sample(run)
    if not wanted and not run.samples.exists():
        return
    from evalsite.review import disputes, plans, sampling  # A plain run starts without them.
    from evalsite.review.models import Item

    with transaction.atomic():
        current = locked_run(run.pk)
        if current is None or current.state != Run.State.DONE:
            return
        # A retry may have given a verdict to a cell that people have already labelled.
        broken = Item.objects.filter(sample__run=run, picks__machine_status="error")
        disputes.reconsider(run, sampling.locked_items(broken))
        if wanted and not run.samples.exists():
            sampling.draw(run=run, actor=None, plan=plans.plan_from(run.setup.review))
