"""`evalsite rubric`: rubrics to and from YAML, here or on the team's server."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.common import as_message, printable, warn
from evalsite.cli.database import open_database
from evalsite.cli.library import call, command_library, fetched_rubric, team_server

if TYPE_CHECKING:
    from evalsite.cli.pushing import Server

_project_option = click.option("--project", default="default", show_default=True)


@click.group()
def rubric() -> None:
    """List, export and import rubrics. With EVALSITE_URL and EVALSITE_TOKEN, the server's."""


@contextmanager
def _opened() -> Iterator[Server | None]:
    open_database()
    from django.core.exceptions import ValidationError

    from evalsite.configs.plan import ConfigError
    from grading.errors import CheckError

    with as_message(ValidationError, CheckError, ConfigError, OSError):
        yield team_server()


@rubric.command("list")
@_project_option
def list_rubrics(project: str) -> None:
    """Each rubric, with the version in use."""
    with _opened() as server:
        from evalsite.accounts.projects import slug_for
        from evalsite.suites.models import Rubric

        if server:
            listed = call(server, "GET", "rubrics/", params={"limit": 1000})["results"]
            found = [(each["name"], each["version"]) for each in listed]
        else:
            rubrics = Rubric.objects.filter(project__slug=slug_for(project))
            found = list(rubrics.values_list("name", "latest_number"))
    for name, number in sorted(found):
        click.echo(printable(f"{name}@{number}" if number else f"{name} (not published)"))


@rubric.command("export")
@click.argument("reference", metavar="NAME[@VERSION]")
@click.option("-o", "--output", type=click.File("w", encoding="utf-8", atomic=True), default="-")
@_project_option
def export_rubric(reference: str, output: Any, project: str) -> None:
    """Write a published version as YAML."""
    with _opened() as server:
        from evalsite.suites.rubric_files import as_yaml

        found = (
            fetched_rubric(server, reference)
            if server
            else command_library(project).rubric(reference, project)
        )
        output.write(as_yaml(found.name, found.content))


@rubric.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--publish", "reason", metavar="REASON", help="Publish it too, if it has changed.")
@click.option(
    "--bar-moved/--bar-stayed",
    default=True,
    show_default=True,
    help="Whether people's earlier verdicts need a second look.",
)
@click.option("--replace", is_flag=True, help="Replace edits that are not published.")
@click.option("--yes", is_flag=True, help="Publish even if examples break or many outputs fail.")
@_project_option
def import_file(
    file: Path, reason: str | None, bar_moved: bool, replace: bool, yes: bool, project: str
) -> None:
    """Read a YAML file into a rubric's draft."""
    if reason is not None and not reason.strip():  # Such as from a variable that CI left unset.
        raise click.UsageError("--publish needs a reason.")
    with _opened() as server:
        from evalsite.configs.files import read_text

        text = read_text(file)
        release = {"reason": reason, "bar_moved": bar_moved, "confirmed": yes} if reason else None
        if server:
            name, number = _import_there(server, text, replace, release)
        else:
            name, number = _import_here(project, text, replace, release)
    click.echo(printable(f"{name}@{number}" if reason else f"The draft of “{name}” is saved."))


def _import_there(
    server: Server, text: str, replace: bool, release: dict[str, Any] | None
) -> tuple[str, int]:
    found = call(server, "POST", "rubrics/import/", json={"yaml": text, "replace": replace})
    warn(() if release else found["faults"])
    if not (release and found["has_edits"]):
        return found["name"], found["version"]
    path = f"rubrics/{int(found['id'])}/versions/"
    return found["name"], call(server, "POST", path, json=release | {"seen": found["seen"]})[
        "number"
    ]


def _import_here(
    project: str, text: str, replace: bool, release: dict[str, Any] | None
) -> tuple[str, int]:
    from evalsite.accounts.projects import project_named
    from evalsite.calibration.outputs import chosen_run
    from evalsite.calibration.previews import preview_for
    from evalsite.calibration.releases import Release
    from evalsite.suites.contents import obstacles
    from evalsite.suites.publishing import has_edits
    from evalsite.suites.rubric_files import import_rubric

    project_id = project_named(project).pk
    found = import_rubric(actor=None, project_id=project_id, text=text, replace=replace)
    warn(() if release else obstacles(found.draft))
    if release and has_edits(found):
        preview = preview_for(actor=None, rubric=found, run=chosen_run(found, None), keep_own=False)
        Release(preview).publish(actor=None, seen=None, **release)
    return found.name, found.latest_number
