"""A person's final verdict on a cell. The graders' own is never touched."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.runs.changes import changing
from evalsite.runs.inheritance import inherit
from evalsite.runs.models import Adjudication, Cell, Run
from evalsite.runs.reading import read_rows
from evalsite.runs.records import CellRecord
from evalsite.runs.recount import can_recount
from evalsite.runs.standards import demand_key, sight_key, standard_key
from evalsite.runs.standing import overruled, overrules_on, stand
from evalsite.runs.wakeups import send_after_commit

MAX_NOTE_LENGTH = 10_000
MAX_CELLS_AT_ONCE = 5_000
UNDO = Adjudication.Verdict.UNDO


class StaleVerdict(Exception):
    """The cell changed after the person opened it."""


class NothingToUndo(Exception):
    pass


@transaction.atomic
def adjudicate(
    *,
    cell_id: int,
    actor: User,
    verdict: str,
    note: str,
    revision: int,
    cause: str = "",
    position: int | None = None,
) -> Adjudication:
    """`undo` withdraws the standing override, and brings back whatever stood before it.

    With a `position`, the verdict is on that one assertion, and the cell's follows from it.
    """
    run = Cell.objects.select_related("run").only("run").get(pk=cell_id).run
    with _deciding(run, actor, [cell_id]) as (record,):
        if revision != record.cell.revision:
            raise StaleVerdict(_what_changed(record.cell))
        if Adjudication.Verdict(verdict) is UNDO:
            return _undo(run, record, actor=actor, note=note)
        ruling = {"verdict": verdict} if position is None else _overrule(record, position, verdict)
        return _decide(run, record, actor=actor, note=note, cause=cause, **ruling)


@transaction.atomic
def adjudicate_many(
    *,
    run: Run,
    cell_ids: Collection[int],
    actor: User,
    verdict: str,
    note: str,
    cause: str = "",
    revisions: dict[int, int] | None = None,
) -> str:
    """Gives the name of the batch, by which one undo takes it all back."""
    if verdict not in ("pass", "fail"):
        raise ValidationError({"verdict": _("Must be pass or fail.")})
    if len(cell_ids) > MAX_CELLS_AT_ONCE:
        raise ValidationError(_("At most %d cells at once. Narrow the filter.") % MAX_CELLS_AT_ONCE)
    batch = uuid.uuid4().hex
    with _deciding(run, actor, cell_ids) as records:
        for record in records:
            cell = record.cell
            if (revisions or {}).get(cell.pk, cell.revision) != cell.revision:
                raise StaleVerdict(_what_changed(cell))
            _decide(run, record, actor=actor, verdict=verdict, note=note, cause=cause, batch=batch)
    return batch


@transaction.atomic
def undo_batch(*, run: Run, batch: str, actor: User) -> list[int]:
    """Gives the cells that it changed. One that has been decided again since is left alone."""
    made = Adjudication.objects.filter(cell_id__range=run.id_range, batch=batch).exclude(batch="")
    decisions = dict(made.values_list("cell_id", "pk"))
    with _deciding(run, actor, decisions) as records:
        undone = [each for each in records if each.cell.adjudication_id == decisions[each.cell.pk]]
        if not undone:
            raise NothingToUndo(_("These decisions have already been undone or replaced."))
        for record in undone:
            _undo(run, record, actor=actor, note="")
    return [record.cell.pk for record in undone]


def history_of(cell_id: int) -> QuerySet[Adjudication]:
    """With what it inherited, or was asked to recheck."""
    own = Adjudication.objects.filter(cell_id=cell_id)
    cell = Cell.objects.only("adjudication", "facts").filter(pk=cell_id).first()
    earlier = [cell.adjudication_id, int(cell.facts.get("recheck", 0))] if cell else []
    earlier += own.values_list("replaces", flat=True)
    steps = Adjudication.objects.filter(Q(cell_id=cell_id) | Q(pk__in=set(filter(None, earlier))))
    return steps.select_related("actor").order_by("-pk")


@contextmanager
def _deciding(run: Run, actor: User, cell_ids: Collection[int]) -> Iterator[list[CellRecord]]:
    require(actor, run.project_id, Ability.EDIT)
    with changing(run, cell_ids) as cells:
        locked, records = {cell.pk: cell for cell in cells}, []
        for row in read_rows(run, sorted({cell.row_index for cell in cells})):
            for stored in row.cells.values():
                if cell := locked.get(stored.cell.pk):
                    cell.prompt, cell.output = stored.cell.prompt, stored.cell.output
                    records.append(CellRecord(cell, stored.results, stored.test))
        yield records
    send_after_commit("recheck_gates", run.pk)


def _decide(run: Run, record: CellRecord, **fields: Any) -> Adjudication:
    fields.setdefault("overrules", _overrules_in_force(record))
    decision = _append(run, record, **fields)
    stand(record.cell, decision, record.test, record.results)
    return decision


def _overrules_in_force(record: CellRecord) -> dict[str, str]:
    cell = record.cell
    if cell.adjudication is None or "recheck" in cell.facts:
        return {}
    return overrules_on(cell, cell.adjudication, record.test)


def _overrule(record: CellRecord, position: int, verdict: str) -> dict[str, Any]:
    assertions = [each for top in record.test.assertions for each in top.walk()]
    if not 0 <= position < len(assertions) or assertions[position].members:
        raise ValidationError({"position": _("Name one of the cell's checks, and not a group.")})
    if record.cell.output is None or not can_recount(record.test):
        raise ValidationError(
            {"position": _("This verdict does not follow from its checks. Override the cell.")}
        )
    assertion = assertions[position]
    overrules = _overrules_in_force(record) | {demand_key(assertion): verdict}
    status = overruled(record.test, record.results, overrules).status
    if status == "error":
        raise ValidationError(
            {
                "position": _(
                    "Another check has no verdict, so this settles nothing. Override the cell."
                )
            }
        )
    return {"verdict": status.value, "criterion": assertion.title(), "overrules": overrules}


def _undo(run: Run, record: CellRecord, **fields: Any) -> Adjudication:
    cell = record.cell
    if cell.adjudication is None:
        raise NothingToUndo(_("This cell has no override to undo."))
    before = cell.adjudication.replaces
    step = _append(run, record, verdict=UNDO, **fields)
    own = before is not None and before.cell_id == cell.pk
    stand(cell, before if own else None, record.test, record.results)
    if not own:
        inherit(run, [record])
    return step


def _append(run: Run, record: CellRecord, **fields: Any) -> Adjudication:
    cell = record.cell
    cell.revision += 1
    return Adjudication.objects.create(
        suite_id=run.suite_id,
        cell_id=cell.pk,
        run_number=run.number,
        sight=sight_key(record.test, cell.prompt, cell.output),
        standard=standard_key(record.test.assertions),
        replaces_id=cell.adjudication_id,
        **fields,
    )


def _what_changed(cell: Cell) -> str:
    words = {"pass": _("pass"), "fail": _("fail"), "error": _("error")}
    latest = history_of(cell.pk).filter(cell_id=cell.pk).first()
    if latest is None:
        change = _("This cell was graded again while you had it open.")
    elif latest.verdict == UNDO:
        change = _("%(name)s undid an override while you had it open.") % {"name": latest.actor}
    else:
        change = _("%(name)s set this cell to %(verdict)s while you had it open.") % {
            "name": latest.actor,
            "verdict": words[latest.verdict],
        }
    status = words[cell.status]
    now = _("It now stands as: %(status)s. Check it and save again.") % {"status": status}
    return f"{change} {now}"
