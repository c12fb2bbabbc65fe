"""`evalsite backup` and `evalsite restore`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from evalsite.cli.common import warn
from evalsite.cli.database import connect


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Save the whole database to FILE. The site may keep running."""
    connect()
    from evalsite.operations.backups import back_up
    from evalsite.operations.checkup import secret_place

    if not file.parent.is_dir():
        raise click.ClickException(f"There is no folder {file.parent}.")
    with _explained("No backup was made."):
        saved = back_up(file)
    click.echo(f"Saved {saved.rows:,} records to {file}.")
    click.echo(f"Also keep {secret_place()}: the models' keys in the backup open only with it.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace everything that the database holds.")
def restore(file: Path, force: bool) -> None:
    """Load a backup into an empty database, of either kind. Stop the site and workers first."""
    connect()
    from evalsite.operations import backups, checkup

    with _explained("The database is as it was."):
        saved = backups.restore(file, force=force)
    click.echo(f"Restored {saved.rows:,} records, as of {saved.made_at:%Y-%m-%d %H:%M} UTC.")
    warn(f"{finding.fact} {finding.fix}" for finding in checkup.secret() if finding.fix)


@contextmanager
def _explained(outcome: str) -> Iterator[None]:
    from django.db import Error

    from evalsite.operations.schema import Refused

    try:
        yield
    except (Refused, Error, OSError) as error:
        raise click.ClickException(f"{str(error).rstrip().rstrip('.')}. {outcome}") from None
