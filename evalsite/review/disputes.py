"""Cells that people should argue about."""

from __future__ import annotations

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import ABILITIES, Ability, require
from evalsite.review.models import (
    ANSWERED,
    Dispute,
    DisputeQuerySet,
    Item,
    Label,
    LabelQuerySet,
    Pick,
    Remark,
)
from evalsite.runs import rollups
from evalsite.runs.changes import changing
from evalsite.runs.models import Cell, Run
from evalsite.runs.standing import note_dispute
from evalsite.runs.summaries import summary_of
from evalsite.runs.wakeups import send_after_commit


def open_count(run: Run, column: int | None = None) -> int:
    return _waiting(run, column, rollups.DISPUTED)


def needs_a_look_count(run: Run, column: int | None = None) -> int:
    """Close calls, split panels and grader errors that nobody has decided."""
    return _waiting(run, column, rollups.NEEDS_A_LOOK)


def _waiting(run: Run, column: int | None, queue: str) -> int:
    summary = summary_of(run, [rollups.WAITING])
    figures = summary.overall if column is None else summary.columns[column]
    return figures.waiting.get(queue, 0)


def decided_disputes(suite_id: int, cause: str | None = None) -> DisputeQuerySet:
    """Newest first. `.cell.adjudication` has each one's `verdict`, `cause`, `note` and `actor`."""
    decided = Dispute.objects.filter(suite_id=suite_id).decided()
    if cause is not None:
        decided = decided.filter(cell__adjudication__cause=cause)
    return decided.select_related("cell__adjudication__actor").order_by("-cell__adjudication")


def labels_on(cell_id: int) -> LabelQuerySet:
    """Those that may be shown."""
    labels = Label.objects.standing().filter(ANSWERED, item__picks__cell_id=cell_id)
    return labels.select_related("rater").order_by("pk")


def reconsider(run: Run, items: QuerySet[Item]) -> None:
    """Open or withdraw disputes after the labels or the cells of these items changed."""
    picked = set(Pick.objects.filter(item__in=items).values_list("cell_id", flat=True))
    with changing(run, picked) as cells:
        disputes = Dispute.objects.in_bulk(picked, field_name="cell_id")
        for cell in cells:
            said = set(labels_on(cell.pk).values_list("verdict", flat=True))
            contested = {"pass", "fail"} <= said | {cell.status}
            # An override that came before the label has answered it, but may be undone.
            answered = not contested and {"pass", "fail"} <= said | {cell.machine_status}
            dispute = disputes.get(cell.pk)
            if dispute is None or dispute.withdrawn:
                if contested or answered:
                    open_on(run, cell, dispute, decided=answered)
            elif not (contested or dispute.flagged):
                dispute.withdrawn = not answered
                dispute.save(update_fields=["withdrawn"])
                note_dispute(cell, 0 if answered else None)
    send_after_commit("recheck_gates", run.pk)


@transaction.atomic
def flag(*, cell_id: int, actor: User, note: str = "") -> Dispute:
    """A cell has one dispute, however often it is flagged."""
    run = Cell.objects.select_related("run").only("run").get(pk=cell_id).run
    require(actor, run.project_id, Ability.VIEW)
    with changing(run, [cell_id]) as (cell,):
        dispute = Dispute.objects.filter(cell_id=cell_id).first()
        if dispute is None or "disputed" not in cell.facts:
            dispute = open_on(run, cell, dispute)
        dispute.flagged = True
        dispute.save(update_fields=["flagged"])
        said = {"kind": Remark.Kind.FLAG, "author": actor, "text": note}
        if not dispute.remarks.filter(created_at__gte=dispute.opened_at, **said).exists():
            dispute.remarks.create(**said)
    send_after_commit("recheck_gates", run.pk)
    return dispute


def open_on(run: Run, cell: Cell, earlier: Dispute | None, *, decided: bool = False) -> Dispute:
    """The caller is `changing` the cell. `decided` is for one that its override has answered."""
    dispute = earlier or Dispute(
        suite_id=run.suite_id, run=run, run_number=run.number, cell_id=cell.pk
    )
    dispute.opened_at, dispute.withdrawn = timezone.now(), False
    dispute.save()
    note_dispute(cell, 0 if decided else cell.adjudication_id or 0)
    return dispute


def comment(*, dispute: Dispute, actor: User, text: str) -> Remark:
    require(actor, dispute.suite.project_id, Ability.VIEW)
    if not text.strip():
        raise ValidationError({"text": _("Write a comment first.")})
    return dispute.remarks.create(kind=Remark.Kind.COMMENT, author=actor, text=text)


def members_who_can(project_id: int, ability: Ability) -> QuerySet[User]:
    roles = [role for role, abilities in ABILITIES.items() if ability in abilities]
    return User.objects.filter(memberships__project=project_id, memberships__role__in=roles)


def deciders(project_id: int) -> list[User]:
    return list(members_who_can(project_id, Ability.EDIT).order_by("username"))


@transaction.atomic
def assign(*, dispute: Dispute, actor: User, name: str) -> None:
    """An empty name leaves it to anyone."""
    project_id = dispute.suite.project_id
    require(actor, project_id, Ability.EDIT)
    assignee = User.objects.named(name).first() if name else None
    if name and assignee not in deciders(project_id):
        raise ValidationError({"assignee": _("Name an editor or admin of this project.")})
    if assignee != dispute.assignee:
        dispute.assignee = assignee
        dispute.save(update_fields=["assignee"])
        named = assignee.username if assignee else ""
        dispute.remarks.create(kind=Remark.Kind.ASSIGNMENT, author=actor, text=named)
