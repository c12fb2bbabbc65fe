"""A reviewer's work: take the next items, label them, undo."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.review import disputes
from evalsite.review.disputes import members_who_can
from evalsite.review.evidence import finished_rounds, standing_labels
from evalsite.review.models import Item, Label, Lease, Sample
from evalsite.review.questions import Question, questions_for
from evalsite.review.sampling import locked

LEASE = timedelta(minutes=10)
LONGEST_LOOK = 600  # Seconds. Anything longer was a break.
_PAIR_VERDICTS, _CELL_VERDICTS = ("left", "right", "tie"), ("pass", "fail", "unsure")


class AlreadyLabelled(Exception):
    pass


class Progress(NamedTuple):
    mine: int
    left: int  # That this person could still be asked, whoever holds them now.


def next_questions(*, sample: Sample, actor: User, count: int = 1) -> list[Question]:
    """Leases them. Asking again gives the same ones until they are labelled."""
    _require(sample, actor)
    live = Lease.objects.filter(until__gt=timezone.now())
    others = live.filter(item=OuterRef("pk")).exclude(rater=actor).values("item")
    held = Coalesce(Subquery(others.annotate(held=Count("*")).values("held")), 0)
    wanted = unlabelled_by(actor).filter(sample=sample).order_by("round", "rank")
    items = list(wanted.filter(pk__in=live.filter(rater=actor).values("item"))[:count])
    free = wanted.exclude(pk__in=[item.pk for item in items]).filter(missing__gt=held)
    with transaction.atomic():  # Every reviewer waits for this, so it does no more than it must.
        if locked(sample).closed:
            return []
        items += free[: count - len(items)]
        _lease(items, actor)
    return questions_for(sample.run_id, items)


@transaction.atomic
def label(
    *,
    sample: Sample,
    actor: User,
    item: str,
    verdict: str,
    note: str = "",
    marks: Mapping[str, str] | None = None,
    seconds: float | None = None,
) -> tuple[Label, bool]:
    """With whether it is new. One that comes after its lease ran out is still kept."""
    _require(sample, actor)
    if verdict not in (allowed := verdicts_of(sample)):
        raise ValidationError({"verdict": _("Must be one of: %s.") % ", ".join(allowed)})
    asked = _locked_item(sample, item)
    if earlier := asked.labels.standing().filter(rater=actor).first():
        if earlier.verdict != verdict:
            raise AlreadyLabelled(_("You have labelled this item already. Undo that first."))
        return earlier, False
    if not asked.leases.filter(rater=actor).delete()[0]:
        raise ValidationError({"item": _("This item was not given to you. Ask for the next one.")})
    if marks:
        keys = {each.key for each in questions_for(sample.run_id, [asked])[0].criteria}
        if not keys.issuperset(marks) or not {"pass", "fail"}.issuperset(marks.values()):
            raise ValidationError({"marks": _("Give pass or fail, by the key of a criterion.")})
    made = asked.labelled(
        sample,
        rater=actor,
        verdict=verdict,
        marks=dict(marks or {}),
        note=note,
        seconds=seconds and min(seconds, LONGEST_LOOK),
    )
    _count(sample, asked, -1)
    return made, True


@transaction.atomic
def undo(*, sample: Sample, actor: User, item: str = "") -> tuple[Label, Question]:
    """Withdraws this person's label of the item, or their last, and hands the item back."""
    _require(sample, actor)
    mine = standing_labels(sample).filter(rater=actor).select_related("item").order_by("pk")
    item = item or mine.values_list("item__token", flat=True).last() or ""
    last = mine.filter(item=_locked_item(sample, item)).last() if item else None
    if last is None or last.item is None:
        raise ValidationError(_("You have no label to undo."))
    last.withdrawn_at = timezone.now()
    last.save(update_fields=["withdrawn_at"])
    _lease([last.item], actor)
    _count(sample, last.item, 1)
    return last, questions_for(sample.run_id, [last.item])[0]


def release(*, sample: Sample, actor: User, leased_by: datetime) -> None:
    """Lets others have what this person holds, unless another page has leased it since."""
    _require(sample, actor)
    held = Lease.objects.filter(item__sample=sample, rater=actor, until__lte=leased_by + LEASE)
    held.update(until=timezone.now())


def verdicts_of(sample: Sample) -> tuple[str, ...]:
    return _PAIR_VERDICTS if sample.kind == Sample.Kind.PAIRS else _CELL_VERDICTS


def progress(sample: Sample, actor: User) -> Progress:
    labels = standing_labels(sample).filter(rater=actor)
    mine = labels.aggregate(all=Count("*"), open=Count("pk", filter=Q(item__missing__gt=0)))
    left = 0 if sample.closed else sample.items.filter(missing__gt=0).count() - mine["open"]
    return Progress(mine["all"], max(0, left))


def agreement_with_others(sample: Sample, actor: User) -> tuple[int, int] | None:
    """Once every round is over: how many of others' labels match this person's, of how many."""
    if finished_rounds(sample) < sample.rounds:
        return None
    labels = standing_labels(sample).exclude(verdict=Label.Verdict.UNSURE)
    mine = dict(labels.filter(rater=actor).values_list("item", "verdict"))
    others = labels.exclude(rater=actor).values_list("item", "verdict")
    matches = [mine[item] == verdict for item, verdict in others if item in mine]
    return (sum(matches), len(matches)) if matches else None


def people_who_label(project_id: int) -> int:
    return members_who_can(project_id, Ability.LABEL).count()


def unlabelled_by(actor: User) -> QuerySet[Item]:
    labelled = Label.objects.standing().filter(item=OuterRef("pk"), rater=actor)
    return Item.objects.filter(~Exists(labelled), missing__gt=0)


def _require(sample: Sample, actor: User) -> None:
    require(actor, sample.run.project_id, Ability.LABEL)


def _locked_item(sample: Sample, token: str) -> Item:
    items = sample.items.select_for_update(no_key=True)
    if found := token.isascii() and token.isalnum() and items.filter(token=token).first():
        return found
    raise ValidationError({"item": _("This sample has no such item.")})


def _lease(items: list[Item], actor: User) -> None:
    Lease.objects.bulk_create(
        [Lease(item=item, rater=actor, until=timezone.now() + LEASE) for item in items],
        update_conflicts=True,
        unique_fields=["item", "rater"],
        update_fields=["until"],
    )


def _count(sample: Sample, item: Item, change: int) -> None:
    changed = Item.objects.filter(pk=item.pk)
    changed.update(missing=F("missing") + change)
    disputes.reconsider(sample.run, changed)
