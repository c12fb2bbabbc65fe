from __future__ import annotations

from collections import Counter
from datetime import timedelta

import click

from evalsite.cli.common import existing_project, one_line
from evalsite.cli.database import open_database


@click.group()
def cache() -> None:
    """Manage the models' cached replies."""


@cache.command()
@click.option("--project", help="Only this project's.")
def clear(project: str | None) -> None:
    """Forget cached replies, so that the next run asks the models again."""
    open_database()
    from evalsite.runs.replies import clear_cache

    click.echo(f"Cleared {clear_cache(existing_project(project)):,} cached replies.")


@click.command()
@click.option(
    "--older-than",
    required=True,
    type=click.IntRange(0, 36500),
    metavar="DAYS",
    help="Runs that nothing has worked on for this long.",
)
@click.option("--project", help="Only this project's runs.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and delete nothing.")
def prune(older_than: int, project: str | None, dry_run: bool) -> None:
    """Delete old runs.

    It spares baselines, gated runs and those that people worked on. It also clears expired cached
    replies, sessions and links.
    """
    open_database()
    from evalsite.operations.pruning import prune_expired, prune_runs

    project = existing_project(project)
    verb, reasons = "Would delete" if dry_run else "Deleted", Counter[str]()
    for run, reason in prune_runs(timedelta(days=older_than), project=project, dry=dry_run):
        reasons[reason] += 1
        if not reason:
            click.echo(f"{verb} run {run.pk}: {one_line(run.suite.name, 60)} #{run.number}")
    counts = {"runs": reasons.pop("", 0), **prune_expired(dry=dry_run)}
    listed = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
    click.echo(f"{verb} {listed or 'nothing'}.")
    for reason, count in reasons.items():
        click.echo(f"Kept {count:,} as {reason}.")
