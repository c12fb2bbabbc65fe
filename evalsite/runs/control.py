"""Starting, stopping and going on with runs. The browser, the API and the CLI all come here."""

from __future__ import annotations

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.accounts.connections import connections_of
from evalsite.accounts.models import Project, User
from evalsite.accounts.roles import Ability, require
from evalsite.configs.grader_files import note_edits
from evalsite.configs.loader import load_text
from evalsite.runs import batches, deletion
from evalsite.runs.digests import number_digest
from evalsite.runs.drafts import Draft
from evalsite.runs.library import library_of
from evalsite.runs.models import Batch, Mark, Run
from evalsite.runs.needs import obstacle_to_untrusted_work
from evalsite.runs.planning import add_batches, lanes_for, store_run
from evalsite.runs.regrading.lineage import is_being_read, lineage_of
from evalsite.runs.rollups import BROKEN
from evalsite.runs.wakeups import wake_workers


class Refused(Exception):
    pass


class NothingToDo(Refused):
    pass


class NeedsCommand(Refused):
    """Connections and sandboxes cannot do this; the command line can."""

    def __init__(self, obstacle: str, command: str) -> None:
        self.command = command
        advice = _("Run this where the config lives: %(command)s") % {"command": command}
        super().__init__(f"{obstacle} {advice}")


def start_run(*, project: Project, actor: User, text: str) -> Run:
    """From a config's text, which is untrusted. Raises ConfigError."""
    require(actor, project.pk, Ability.EDIT)
    plan = load_text(text, library=library_of(project))
    with Draft(plan, connections_of(project.pk)) as draft:
        run = store_run(draft, project_id=project.pk, actor=actor, local=False)
    queue(run)
    return run


def queue(run: Run) -> None:
    wake_workers(run.pk, run.batches.all()[: min(run.lanes, 8)].count() or 1)


def cancel_run(*, run: Run, actor: User) -> None:
    require(actor, run.project_id, Ability.EDIT)
    if not cancel(run):
        raise Refused(_("This run is no longer under way."))


def cancel(run: Run) -> bool:
    cancelled = Run.objects.filter(pk=run.pk, state__in=Run.ACTIVE).update(
        state=Run.State.CANCELLED
    )
    run.refresh_from_db(fields=["state"])
    return bool(cancelled)


def retry_errors(*, run: Run, actor: User) -> None:
    require(actor, run.project_id, Ability.EDIT)
    _go_on_untrusted(run, f"evalsite retry {run.pk}", mend=True)


def resume_run(*, run: Run, actor: User) -> None:
    require(actor, run.project_id, Ability.EDIT)
    _go_on_untrusted(run, f"evalsite eval --resume {run.pk}", mend=False)


def _go_on_untrusted(run: Run, command: str, *, mend: bool) -> None:
    if run.state in Run.ACTIVE and not run.interrupted:
        raise Refused(_("This run is still under way."))
    if obstacle := obstacle_to_untrusted_work(run, connections_of(run.project_id)):
        raise NeedsCommand(obstacle, command)
    reopen(run, mend=mend, local=False, trusted=False)
    queue(run)


@transaction.atomic
def reopen(
    run: Run, *, mend: bool, local: bool, trusted: bool, budget: float | None = None
) -> None:
    """Make what is left claimable, with `mend` the errors too. Earlier holders are fenced off."""
    current = batches.locked_run(run.pk)
    if current is None or current.attempt != run.attempt:
        raise Refused(_("Someone else has just restarted this run."))
    if current.state == Run.State.STORING:
        raise Refused(_("This run was interrupted before its tests were stored. Start it again."))
    batches.expire(run.pk)
    if mend:
        _add_mending_batches(run)
    elif current.state == Run.State.DONE:
        raise NothingToDo(_("This run is already complete."))
    if budget is not None:
        run.setup.budget = run.stored_setup.setup["budget"] = budget
    if trusted and run.trusted and run.setup.grader_files:
        note_edits(run.setup)
        run.stored_setup.setup["grader_files"] = run.setup.grader_files
    run.stored_setup.save(update_fields=["setup"])
    run.attempt += 1
    run.followed_up = False
    run.state, run.message, run.seen_at = Run.State.QUEUED, "", timezone.now()
    run.local, run.work_trusted = local, trusted and run.trusted
    # A re-grade that needed no model has errors to retry that do.
    run.calls_out |= mend and lineage_of(run) is not None
    run.lanes = lanes_for(run.setup, calls_out=run.calls_out, local=local)
    changed = ["attempt", "state", "message", "seen_at", "local", "work_trusted", "lanes"]
    run.save(update_fields=[*changed, "calls_out", "followed_up"])


def _add_mending_batches(run: Run) -> None:
    marks = Mark.objects.filter(run=run, digest=number_digest(BROKEN)).order_by("row_id")
    broken = [row_id - run.first_id for row_id in marks.values_list("row_id", flat=True)]
    if not broken:
        raise NothingToDo(_("This run has no errors to retry."))
    # Rows that an unfinished batch holds are mended there: no two batches may share a row.
    run.batches.update(mends=True)
    taken = {index for rows in run.batches.values_list("rows", flat=True) for index in rows}
    chain = run.stored_setup.chain
    if not taken.intersection(chain) and not set(chain).isdisjoint(broken):
        Batch.objects.create(run=run, rows=chain, chained=True, mends=True)
    taken.update(chain)
    add_batches(run, [index for index in broken if index not in taken], mends=True)


def delete_run(*, run: Run, actor: User) -> None:
    require(actor, run.project_id, Ability.EDIT)
    if run.state in Run.ACTIVE and not run.interrupted:
        raise Refused(_("Cancel this run before you delete it."))
    if is_being_read(run):
        raise Refused(_("A re-grade is still reading this run's outputs. Wait for it to end."))
    for model in dict.fromkeys(each.related_model for each in Run._meta.related_objects):
        # The apps above this one say what must not be lost along with a run.
        if (ask := getattr(model, "obstacle_to_deleting", None)) and (obstacle := ask(run, actor)):
            raise Refused(obstacle)
    deletion.delete(run)
