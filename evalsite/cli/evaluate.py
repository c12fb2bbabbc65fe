"""`evalsite eval` and `evalsite retry`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.common import as_message, find_run, project_option
from evalsite.cli.database import open_database
from evalsite.cli.drafting import drafted, tests_that_ended
from evalsite.cli.eval_flags import ListsCommand, config_flags, output_option
from evalsite.cli.gate import Gate, gate_option, reports_option, timeout_option, wait_option
from evalsite.cli.provenance import commit_and_branch
from evalsite.cli.pushing import Server, push, push_option

if TYPE_CHECKING:
    from evalsite.configs.plan import Plan
    from evalsite.runs.models import Run

_EARLIER_RUN_FILTERS = {
    "filter_failing": {"fail", "error"},
    "filter_failing_only": {"fail"},
    "filter_errors_only": {"error"},
}

queue_option = click.option("--queue", is_flag=True, help="Leave the work to the Celery workers.")
table_option = click.option("--table/--no-table", default=None, help="Print figures and failures.")
progress_option = click.option(
    "--progress-bar/--no-progress-bar", default=None, help="Show progress on a terminal."
)


@click.command("eval", cls=ListsCommand)
@config_flags
@click.option("--filter-failing", metavar="RUN", help="Tests that did not pass in a run or file.")
@click.option("--filter-failing-only", metavar="RUN", help="The same, leaving out errors.")
@click.option("--filter-errors-only", metavar="RUN", help="Tests that had errors there.")
@click.option("--budget", type=click.FloatRange(0), metavar="DOLLARS", help="Stop at this spend.")
@click.option("--dry-run", is_flag=True, help="Count the calls and estimate their cost.")
@click.option(
    "--resume", metavar="[RUN]", is_flag=False, flag_value="latest", help="Finish a stopped run."
)
@click.option("--retry-errors", is_flag=True, help="The same as `evalsite retry latest`.")
@click.option("--write/--no-write", default=None, help="Keep the run in the database.")
@click.option("--no-share", "--verbose", "ignored", is_flag=True, hidden=True, expose_value=False)
@click.option("--table-cell-max-length", hidden=True, expose_value=False)
@gate_option
@reports_option("--gate-output")
@wait_option
@timeout_option
@project_option
@push_option
@queue_option
@table_option
@progress_option
def evaluate(
    configs: tuple[str, ...],
    project: str | None,
    budget: float | None,
    dry_run: bool,
    resume: str | None,
    retry_errors: bool,
    policy: str | None,
    reports: tuple[Path, ...],
    wait: bool,
    timeout: float,
    server: Server | None,
    queue: bool,
    write: bool | None,
    table: bool | None,
    progress_bar: bool | None,
    **flags: Any,
) -> None:
    """Run a config. Exits 0 if every cell passed, 100 if not, and 1 if it could not run."""
    open_database()
    from django.core.exceptions import ValidationError

    from evalsite.accounts.projects import project_named
    from evalsite.cli import following
    from evalsite.runs import deletion
    from evalsite.runs.planning import store_run

    if policy is None and (reports or wait):
        raise click.UsageError("--gate-output and --wait need --gate.")
    # These can end with 0 and no run, which CI would take for a pass.
    if policy is not None and (dry_run or any(map(flags.get, _EARLIER_RUN_FILTERS))):
        raise click.UsageError("--gate needs a run of the whole suite.")
    gate = None if policy is None else Gate.read(policy, reports, timeout if wait else 0)
    if resume or retry_errors:
        run, outputs = find_run(resume or "latest", project), flags["output_paths"]
        _go_on(run, retry_errors, queue, outputs, server, table, progress_bar, budget, gate)
    for name, statuses in _EARLIER_RUN_FILTERS.items():
        if source := flags.pop(name):
            flags["keep"] = tests_that_ended(statuses, source)
    with as_message(ValidationError), drafted(configs, project, dry=dry_run, **flags) as draft:
        plan, setup = draft.plan, draft.plan.setup
        setup.budget = setup.budget if budget is None else budget
        outputs = following.checked_outputs([Path(setup.folder, p) for p in setup.output_paths])
        if dry_run:
            from evalsite.cli.validate import print_estimate

            return print_estimate(draft)
        project_id = project_named(setup.project).pk
        run = store_run(draft, project_id=project_id, actor=None, local=not queue)
    run.git_commit, run.git_branch = commit_and_branch(setup.folder)
    if run.git_commit:
        run.save(update_fields=["git_commit", "git_branch"])
    kept = _chosen(write, plan, "write")
    try:
        following.see_through(
            run,
            plan.secrets,
            progress=_chosen(progress_bar, plan, "progressBar", "showProgressBar"),
        )
        status = following.conclude(run, outputs, table=_chosen(table, plan, "table"), link=kept)
        wanted, kept = kept, True  # If the push fails, the run is needed to send it again.
        remote_id = push(run, server) if server else 0
        kept = wanted
        if gate:
            status = gate.after_eval(run, server, remote_id)
    finally:
        if not kept:
            deletion.erase(run)
    sys.exit(status)


@click.command(cls=ListsCommand)
@click.argument("reference", metavar="[RUN]", default="latest")
@output_option
@project_option
@push_option
@queue_option
@table_option
@progress_option
def retry(
    reference: str,
    output_paths: tuple[str, ...],
    project: str | None,
    server: Server | None,
    queue: bool,
    table: bool | None,
    progress_bar: bool | None,
) -> None:
    """Fill in a run's errors, and nothing else. RUN is an id, or “latest”."""
    open_database()
    _go_on(find_run(reference, project), True, queue, output_paths, server, table, progress_bar)


def _go_on(
    run: Run,
    mend: bool,
    queue: bool,
    output_paths: tuple[str, ...],
    server: Server | None,
    table: bool | None,
    progress_bar: bool | None,
    budget: float | None = None,
    gate: Gate | None = None,
) -> None:
    from evalsite.cli import following
    from evalsite.runs import control

    outputs = following.checked_outputs([Path(path) for path in output_paths])
    try:
        control.reopen(run, mend=mend, local=not queue, trusted=True, budget=budget)
    except control.NothingToDo as notice:
        click.echo(str(notice))
    except control.Refused as refusal:
        raise click.ClickException(str(refusal)) from None
    else:
        following.see_through(run, progress=progress_bar is not False)
    status = following.conclude(run, outputs, table=table is not False)
    remote_id = push(run, server) if server else 0
    sys.exit(gate.after_eval(run, server, remote_id) if gate else status)


def _chosen(flag: bool | None, plan: Plan, *names: str) -> bool:
    """The flag if it was given, else the config's setting, else yes."""
    return all(plan.flags.get(name, True) for name in names) if flag is None else flag
