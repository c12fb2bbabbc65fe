"""Looking at stored runs."""

from __future__ import annotations

import click

from evalsite.cli.common import (
    NO_RUNS,
    existing_project,
    find_run,
    one_line,
    project_option,
    run_argument,
)
from evalsite.cli.database import open_database
from evalsite.cli.serve import port_option


@click.command("list")
@click.argument("what", type=click.Choice(["runs", "evals"]), required=False, expose_value=False)
@click.option("-n", "limit", type=click.IntRange(1), default=20, help="How many, newest first.")
@click.option("--ids-only", is_flag=True, help="Print only the ids.")
@click.option("--project", help="Only this project's.")
def list_runs(limit: int, ids_only: bool, project: str | None) -> None:
    """List stored runs."""
    open_database()
    from evalsite.cli.report import print_table
    from evalsite.runs.listing import shown_runs
    from evalsite.runs.summaries import summaries_of

    stored = shown_runs().select_related("suite").order_by("-pk")
    if project:
        stored = stored.filter(project__slug=existing_project(project))
    runs = list(stored[:limit])
    if ids_only:
        for run in runs:
            click.echo(run.pk)
        return
    if not runs:
        click.echo(NO_RUNS)
        return
    summaries = summaries_of(runs, ["status"])
    rows = [
        [
            str(run.pk),
            f"{one_line(run.suite.name, 50)}, run {run.number}",
            f"{run.created_at:%Y-%m-%d %H:%M} UTC",
            "interrupted" if run.interrupted else run.state,
            *(f"{count:,}" for count in summaries[run.pk].overall.counts.values()),
        ]
        for run in runs
    ]
    print_table([["Id", "Suite", "Started", "State", "Pass", "Fail", "Error"], *rows])


@click.command()
@run_argument
@click.option("--failures", type=click.IntRange(0), default=20, help="How many to list.")
@project_option
def show(reference: str, failures: int, project: str | None) -> None:
    """Show a run's figures and failures. RUN is an id, or “latest”."""
    open_database()
    from evalsite.cli.report import print_report

    print_report(find_run(reference, project), misses=failures)


@click.command()
@run_argument
@port_option
@project_option
@click.option("-y/-n", "--yes/--no", hidden=True, expose_value=False)
def view(reference: str, port: int, project: str | None) -> None:
    """Serve the site, and print a link that signs you in.

    It opens at RUN: an id, or “latest”.
    """
    from evalsite.cli.serve import open_site

    with open_site(port=port) as site:
        from evalsite.accounts.users import first_admin
        from evalsite.runs.listing import shown_runs

        if reference == "latest" and not shown_runs().exists():
            site.serve()
        else:
            run = find_run(reference, project)
            site.serve(user=first_admin(run.project), next_path=run.get_absolute_url())
