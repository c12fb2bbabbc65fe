"""The work that waits for one person in a project."""

from __future__ import annotations

from typing import Any

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from evalsite.accounts.models import User
from evalsite.review.labelling import unlabelled_by
from evalsite.review.models import Dispute, Sample
from evalsite.runs.models import Run


def samples_to_label(actor: User, project_id: int) -> QuerySet[Sample]:
    """Newest first, each with how many items are `left`."""
    mine = unlabelled_by(actor).filter(sample=OuterRef("pk")).values("sample")
    left = Subquery(mine.annotate(left=Count("*")).values("left"))
    samples = _open_samples(project_id).select_related("run__suite")
    return samples.annotate(left=left).filter(left__gt=0).order_by("-pk")


def disputes_by_run(actor: User, project_id: int) -> QuerySet[Any]:
    """Newest first, each with how many are `open`, and how many of those are `mine`."""
    runs = _open_disputes(project_id).order_by("-run").values("run", "run_number", "suite__name")
    return runs.annotate(open=Count("*"), mine=Count("pk", filter=Q(assignee=actor)))


def count_to_label(actor: User, project_id: int, most: int) -> int:
    return unlabelled_by(actor).filter(sample__in=_open_samples(project_id))[:most].count()


def count_of_disputes(project_id: int, most: int) -> int:
    return _open_disputes(project_id)[:most].count()


def _open_samples(project_id: int) -> QuerySet[Sample]:
    samples = Sample.objects.filter(run__project_id=project_id, closed=False)
    return samples.exclude(run__state=Run.State.STORING)


def _open_disputes(project_id: int) -> QuerySet[Dispute]:
    return Dispute.objects.filter(suite__project_id=project_id).open()
