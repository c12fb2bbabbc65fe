"""Deletes old runs that nothing depends on, and whatever has expired."""

from __future__ import annotations

import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.deletion import get_candidate_relations_to_delete
from django.utils import timezone

from evalsite.accounts.models import Invitation, SignInLink
from evalsite.operations.models import Heartbeat
from evalsite.reports.models import Decision, Pin
from evalsite.review.models import Dispute, Label
from evalsite.runs import deletion, replies
from evalsite.runs.models import IDS_A_RUN, Adjudication, CachedReply, Run
from evalsite.runs.regrading.lineage import is_being_read
from evalsite.traces import inbox
from evalsite.traces.models import ReceivedSpan

_ABANDONED_AFTER = timedelta(days=1)
_ROWS_A_STEP = 5_000


def prune_runs(
    older_than: timedelta, *, project: str | None, dry: bool
) -> Iterator[tuple[Run, str]]:
    """Each old run, with why it is spared. With no reason, it has been deleted unless `dry`."""
    now = timezone.now()
    hidden = Q(state=Run.State.STORING)
    old = Q(created_at__lt=now - older_than, seen_at__lt=now - older_than)
    runs = Run.objects.filter((old & ~hidden) | (hidden & Q(seen_at__lt=now - _ABANDONED_AFTER)))
    if project:
        runs = runs.filter(project__slug=project)
    reasons = _reasons_to_spare()
    runs = runs.annotate(**{f"spared_{n}": each for n, each in enumerate(reasons.values())})
    for pk in list(runs.order_by("pk").values_list("pk", flat=True)):
        # Asked afresh for each, since people go on working during a long prune.
        if run := runs.select_related("suite").filter(pk=pk).first():
            found = (why for n, why in enumerate(reasons) if getattr(run, f"spared_{n}"))
            reason = "under way" if is_being_read(run) else next(found, "")
            if not reason and not dry:
                deletion.delete(run)
            yield run, reason


def prune_expired(*, dry: bool) -> dict[str, int]:
    now = timezone.now()
    stale = time.time() - replies.KEPT_SECONDS
    expired: dict[str, QuerySet[Any]] = {
        "cached replies": CachedReply.objects.filter(stored_at__lt=stale),
        "unclaimed spans": ReceivedSpan.objects.filter(
            received_at__lt=time.time() - inbox.KEPT_SECONDS
        ),
        "sessions": Session.objects.filter(expire_date__lt=now),
        "sign-in links": SignInLink.objects.filter(expires_at__lt=now),
        "invitations": Invitation.objects.filter(expires_at__lt=now),
        "heartbeats": Heartbeat.objects.filter(seen_at__lt=now - _ABANDONED_AFTER),
    }
    return {name: rows.count() if dry else _delete(rows) for name, rows in expired.items()}


def _reasons_to_spare() -> dict[str, Any]:
    this, first_id = OuterRef("pk"), OuterRef("pk") * IDS_A_RUN
    on_its_cells = {"cell_id__gte": first_id, "cell_id__lt": first_id + IDS_A_RUN}
    done = Run.objects.filter(state=Run.State.DONE, filtered=False)
    protected = Q(pk__in=[])
    relation: Any
    for relation in get_candidate_relations_to_delete(Run._meta):
        if relation.on_delete in (models.PROTECT, models.RESTRICT):
            holders = relation.related_model._base_manager.filter(**{relation.field.name: this})
            protected |= Q(Exists(holders))
    shown = ~Q(state=Run.State.STORING)
    return {
        "under way": Q(state__in=Run.ACTIVE),
        "a baseline, now or before": shown & Exists(Pin.objects.filter(run=this)),
        "gated": shown & Exists(Decision.objects.filter(Q(run=this) | Q(baseline=this))),
        "in use elsewhere": protected,
        "holding people's labels, overrides or disputes": shown
        & (
            Exists(Adjudication.objects.filter(**on_its_cells))
            | Exists(Label.objects.filter(item__sample__run=this))
            | Exists(Dispute.objects.filter(run=this))
        ),
        "the suite's latest whole run": Q(state=Run.State.DONE, filtered=False)
        & ~Exists(done.filter(suite=OuterRef("suite"), number__gt=OuterRef("number"))),
    }


def _delete(rows: QuerySet[Any]) -> int:
    """In steps, so that SQLite's other writers never wait long."""
    total = 0
    while deleted := rows.filter(pk__in=rows.values("pk")[:_ROWS_A_STEP]).delete()[0]:
        total += deleted
    return total
