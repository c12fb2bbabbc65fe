"""`evalsite regrade`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.common import as_message, find_run, one_line, project_option, warn
from evalsite.cli.database import open_database
from evalsite.cli.eval_flags import ListsCommand, config_flags
from evalsite.cli.evaluate import progress_option, queue_option, table_option
from evalsite.garbage import seldom_collected

if TYPE_CHECKING:
    from evalsite.runs.models import Run
    from evalsite.runs.regrading.changes import Changes
    from evalsite.runs.regrading.estimates import Forecast

_CHANGES_SHOWN = 5


@click.command(cls=ListsCommand)
@click.argument("reference", metavar="[RUN]", default="latest")
@config_flags
@click.option("--skipped", is_flag=True, help="Also ask the judges that `funnel` would skip.")
@click.option("--budget", type=click.FloatRange(0), help="Stop after spending this many dollars.")
@click.option("--dry-run", is_flag=True, help="Count the judge calls and estimate their cost.")
@click.option(
    "--markdown",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write what newly passes and fails, for a pull request.",
)
@project_option
@queue_option
@table_option
@progress_option
def regrade(
    reference: str,
    configs: tuple[str, ...],
    project: str | None,
    skipped: bool,
    budget: float | None,
    dry_run: bool,
    markdown: Path | None,
    queue: bool,
    table: bool | None,
    progress_bar: bool | None,
    **flags: Any,
) -> None:
    """Grade a run's stored outputs under changed assertions. RUN is an id, or “latest”.

    Only changed checks run, and no output is generated. It exits as `eval` does.
    """
    open_database()
    from evalsite.cli import following
    from evalsite.cli.library import command_library
    from evalsite.configs.loader import load_files
    from evalsite.configs.options import Options
    from evalsite.configs.plan import ConfigError
    from evalsite.runs.control import Refused
    from evalsite.runs.regrading import proposals, starting
    from evalsite.runs.regrading.estimates import forecast

    source = find_run(reference, project)
    with as_message(ConfigError, Refused), seldom_collected():
        starting.check_source(source)
        options = Options(dry=dry_run, library=command_library(source.project.slug), **flags)
        plan = load_files([Path(name) for name in configs], options)
        setup = plan.setup
        setup.project, setup.funnel = source.project.slug, setup.funnel and not skipped
        setup.budget = setup.budget if budget is None else budget
        outputs = following.checked_outputs([Path(setup.folder, p) for p in setup.output_paths])
        draft = proposals.under_config(source, plan)
        with draft:
            warn(draft.warnings)
            expected = forecast(draft, trusted=True)
            _print_forecast(draft.cell_count, expected)
            if dry_run:
                return
            run = starting.store_trusted(draft, expected, local=not queue)
    following.see_through(run, plan.secrets, progress=progress_bar is not False)
    status = following.conclude(run, outputs, table=bool(table))
    _report(run, markdown, listing=table is not False)
    sys.exit(status)


def _print_forecast(cells: int, expected: Forecast) -> None:
    from evalsite.money import money

    calls = f"{'about' if expected.sampled else 'up to'} {expected.judged:,}"
    cost = f"{calls}. Estimated cost: {money(expected.judge_cost)}" if expected.judged else "none"
    click.echo(f"Stored outputs: {cells:,}. Judge calls: {cost}.")


def _report(run: Run, markdown: Path | None, *, listing: bool) -> None:
    from evalsite.runs.regrading.changes import as_markdown, changes_of

    if changes := changes_of(run):
        click.secho(f"\n{changes.headline}", bold=True)
        if listing:
            _print_changes(changes)
        if markdown:
            with as_message(OSError):
                markdown.parent.mkdir(parents=True, exist_ok=True)
                markdown.write_text(as_markdown(changes), encoding="utf-8")


def _print_changes(changes: Changes) -> None:
    for status, listed in changes.listed.items():
        if shown := listed[:_CHANGES_SHOWN]:
            total = changes.counts[status]
            part = f" (first {len(shown)} of {total:,})" if total > len(shown) else ""
            click.secho(f"\n{changes.titles[status]}{part}", bold=True)
        for change in shown:
            click.echo(f"  {one_line(change.test, 50)}  [{one_line(change.column, 60)}]")
            click.echo(f"    {one_line(change.reason, 200)}")
