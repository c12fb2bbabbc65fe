"""The cells that wait for an editor's decision, in the order in which to take them."""

from __future__ import annotations

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import StrIndex, Substr
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.accounts.models import User
from evalsite.review.disputes import labels_on
from evalsite.review.evidence import Evidence, standing_labels
from evalsite.review.models import Dispute, Pick, Sample
from evalsite.runs import rollups
from evalsite.runs.adjudications import MAX_CELLS_AT_ONCE, StaleVerdict, adjudicate_many
from evalsite.runs.digests import number_digest
from evalsite.runs.facts import holds
from evalsite.runs.filters import Filter
from evalsite.runs.models import Adjudication, Cell, Mark, Run
from evalsite.runs.summaries import summary_of
from evalsite.runs.walks import Walk

TIES = "ties"
QUEUES = {
    rollups.DISPUTED: _("Disputes"),
    rollups.NEEDS_A_LOOK: _("Needs a look"),
    TIES: _("Ties"),
    rollups.RECHECK: _("To recheck"),
}
_DOUBT = '"doubt":"'
_MOST_LOOKED_UP = 10_000


def waiting(run: Run, queue: str, limit: int, assignee: User | None = None) -> list[int]:
    """Disputes come oldest first, and those that need a look closest call first."""
    if queue == TIES:
        return _ties(run)[:limit]
    if queue == rollups.DISPUTED:
        disputes = run.disputes.open().order_by("opened_at", "pk")
        chosen = disputes.filter(assignee=assignee) if assignee else disputes
        return list(chosen.values_list("cell_id", flat=True)[:limit])
    cells = _in_marked_rows(run, queue).values_list("id", flat=True)
    if queue == rollups.RECHECK:
        return list(cells.filter(holds("recheck")).order_by("id")[:limit])
    margin = Substr("facts", StrIndex("facts", Value(_DOUBT)) + len(_DOUBT), len("0.000"))
    return list(cells.filter(holds("doubt"), adjudication=None).order_by(margin, "id")[:limit])


def _in_marked_rows(run: Run, queue: str) -> QuerySet[Cell]:
    """A few cells of a large run are found by the index of its rows, and many by reading it."""
    marked = Mark.objects.filter(run=run, digest=number_digest(queue))
    rows = marked.values_list("row_id", flat=True)[: _MOST_LOOKED_UP // run.column_count + 1]
    if len(rows) * run.column_count > _MOST_LOOKED_UP:
        return Cell.objects.filter(id__range=run.id_range)
    columns = range(run.column_count)
    ids = [run.cell_id(row - run.first_id, column) for row in rows for column in columns]
    return Cell.objects.filter(id__in=ids)


def lengths(run: Run) -> dict[str, int]:
    counts = summary_of(run, [rollups.WAITING]).overall.waiting
    return dict.fromkeys(QUEUES, 0) | counts | {TIES: len(_ties(run))}


def _ties(run: Run) -> list[int]:
    tied: set[int] = set()
    for sample in run.samples.filter(kind=Sample.Kind.ESTIMATE):
        labelled = Pick.objects.filter(item__in=standing_labels(sample).values("item"))
        still_asked = labelled.filter(item__missing__gt=0)
        skipped = () if sample.closed else still_asked.values_list("cell_id", flat=True)
        tied |= set(Evidence(sample).undecided_cells()).difference(skipped)
    return sorted(tied)


@transaction.atomic
def decide(
    *, run: Run, cell_id: int, actor: User, verdict: str, note: str, revision: int, cause: str = ""
) -> str:
    """Cells that reviewers saw as the same item go with it. Gives the batch, for an undo."""
    cell = Cell.objects.only("machine_status").get(pk=cell_id)
    twins = Pick.objects.filter(item__picks__cell_id=cell_id, cell__adjudication=None)
    return adjudicate_many(
        run=run,
        cell_ids={cell_id, *twins.values_list("cell_id", flat=True)},
        actor=actor,
        verdict=verdict,
        note=note,
        cause=cause or _evident_cause(cell, verdict),
        revisions={cell_id: revision},
    )


def _evident_cause(cell: Cell, verdict: str) -> str:
    if cell.machine_status not in (verdict, "error"):
        return Adjudication.Cause.GRADER
    contrary = labels_on(cell.pk).exclude(verdict__in=(verdict, "unsure"))
    return Adjudication.Cause.LABEL if contrary.exists() else ""


def dispute_on(cell_id: int) -> Dispute | None:
    disputes = Dispute.objects.filter(cell_id=cell_id, withdrawn=False)
    return disputes.select_related("assignee", "suite").first()


def matching(run: Run, wanted: Filter) -> list[int]:
    """One more than can be decided at once, if there are that many."""
    walk = Walk(run, wanted, summary_of(run, ["rows", rollups.PLANNED]))
    return walk.cell_ids(run.first_id, MAX_CELLS_AT_ONCE + 1)


def decide_matching(
    run: Run, wanted: Filter, expected: int | None, actor: User, *, verdict: str, **why: Any
) -> tuple[str, int]:
    """Gives the batch and its size. `expected` is how many cells the person was told matched."""
    cell_ids = matching(run, wanted)
    if expected not in (None, len(cell_ids)):
        raise StaleVerdict(gettext("The filter now matches %d cells. Look again.") % len(cell_ids))
    if not cell_ids:
        raise ValidationError(gettext("No cell matches."))
    batch = adjudicate_many(run=run, cell_ids=cell_ids, actor=actor, verdict=verdict, **why)
    return batch, len(cell_ids)
