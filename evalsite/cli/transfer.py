"""`evalsite export` and `evalsite import`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalsite.cli.common import as_message, find_run, printable, project_option, run_argument, warn
from evalsite.cli.database import open_database
from evalsite.cli.eval_flags import F
from evalsite.cli.pushing import Server, push, push_option

if TYPE_CHECKING:
    from evalsite.runs.filters import Filter
    from evalsite.runs.models import Run


@click.command()
@run_argument
@click.option(
    "-o",
    "--output",
    "paths",
    multiple=True,
    type=Path,
    metavar="FILE",
    help="Its ending picks the format. Without one, JSON is printed.",
)
@click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="KEY=VALUE",
    help="Only these cells, as in the run page's address: status=fail, q=refund, meta=tier=gold.",
)
@push_option
@project_option
def export(
    reference: str,
    paths: tuple[Path, ...],
    filters: tuple[str, ...],
    server: Server | None,
    project: str | None,
) -> None:
    """Write a run to a file, or send it to a server.

    RUN is an id, or “latest”. The formats are .json, .jsonl, .csv, .xlsx, .xml (JUnit), .md, .html
    and .yaml.
    """
    open_database()
    from evalsite.runs.exports.files import UnknownFormat, check_path, stream, write_file

    run = find_run(reference, project)
    wanted = _filter(filters, run)
    with as_message(UnknownFormat, OSError):
        for path in paths:
            check_path(path)
        for path in paths:
            write_file(run, path, wanted)
            click.echo(f"Wrote run {run.pk} to {printable(str(path))}.")
    if server:
        push(run, server, wanted)
    elif not paths:
        sys.stdout.buffer.writelines(stream(run, "json", wanted))


def _filter(conditions: tuple[str, ...], run: Run) -> Filter:
    from django.core.exceptions import ValidationError
    from django.http import QueryDict

    from evalsite.runs.filters import Filter

    query, known = QueryDict(mutable=True), list(vars(Filter()))
    for condition in conditions:
        name, _, value = condition.partition("=")
        if name not in known or not value:
            raise click.UsageError(f"--filter takes KEY=VALUE. The keys are {', '.join(known)}.")
        query.appendlist(name, value)
    try:
        return Filter.parse(query, run)
    except ValidationError as error:
        name, (problem, *_rest) = error.message_dict.popitem()
        raise click.UsageError(f"--filter {name}: {problem}") from None


def _columns_option(role: str, help: str) -> Callable[[F], F]:
    return click.option(f"--{role}", multiple=True, metavar="COLUMN", help=help)


@click.command("import")
@click.argument("file")
@_columns_option("input", "A column of inputs.")
@_columns_option("reference", "The column of right answers.")
@_columns_option("output", "A column of outputs. Each becomes a column of the run.")
@_columns_option("tag", "A column to filter by.")
@_columns_option("ignore", "A column to leave out.")
@click.option("--check", metavar="TYPE", help="Compares outputs with the reference (auto-match).")
@click.option("--sheet", default="", help="A workbook's sheet, by name or number.")
@click.option("--suite", "--description", default="", help="The suite's name.")
@project_option
def import_file(
    file: str,
    check: str | None,
    sheet: str,
    suite: str,
    project: str | None,
    **columns: tuple[str, ...],
) -> None:
    """Make a run from a results file, or from a table of outputs. Prints the run's id last.

    Results are promptfoo's or evalsite's. Outputs are CSV, XLSX or JSONL, and what each column
    holds is told from its name unless you say.
    """
    open_database()
    from django.core.exceptions import ValidationError

    from evalsite.accounts.projects import DEFAULT_PROJECT, project_named
    from evalsite.cli.report import print_report
    from evalsite.configs.plan import ConfigError
    from evalsite.home import site_url
    from evalsite.runs.imports.files import choices_of, import_source
    from evalsite.runs.imports.roles import Role, with_role
    from evalsite.runs.imports.sources import Source
    from evalsite.tasks.followups import follow_up

    with as_message(ConfigError, ValidationError):
        choices = choices_of(columns, check, suite)
        project_id = project_named(project or DEFAULT_PROJECT).pk
        run, is_new, roles = import_source(Source(Path(file), file, sheet), project_id, choices)
    warn(run.warnings)
    for role in Role:
        if names := with_role(roles, role):
            click.echo(printable(f"Read as --{role}: {', '.join(names)}"))
    if is_new:
        follow_up(run.pk)
    else:
        click.echo("This was imported before, so there is no new run.")
    print_report(run, table=False, link=False)
    click.echo(f"{site_url()}{run.get_absolute_url()}  (`evalsite view` serves it)")
    click.echo(run.pk)
