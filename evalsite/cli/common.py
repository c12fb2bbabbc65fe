"""What several commands share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from evalsite.runs.models import Run

EXIT_FAILED = 100
NO_RUNS = "No runs yet. `evalsite init` writes a config, and `evalsite eval` runs it."
_MOST_WARNINGS = 20
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")

project_option = click.option(
    "--project",
    help="Where to find runs (else any), and to store one (else the config's or “default”).",
)


def _one_run(_: click.Context, __: click.Parameter, words: tuple[str, ...]) -> str:
    named = words[1:] if words[:1] == ("eval",) else words  # promptfoo writes `show eval ID`.
    if named[1:]:
        advice = " A file to write goes after -o." if "." in named[1] else ""
        raise click.UsageError(f"Name one run.{advice}")
    return named[0] if named else "latest"


run_argument = click.argument("reference", metavar="[RUN]", nargs=-1, callback=_one_run)


def printable(text: str) -> str:
    """A model's text must not steer the terminal."""
    return _CONTROLS.sub("\ufffd", text)


def one_line(text: str, width: int) -> str:
    text = printable(" ".join(text[: width * 4].split()))
    return text if len(text) <= width else text[: width - 1] + "…"


def warn(warnings: Iterable[object]) -> None:
    lines = list(warnings)
    for warning in lines[:_MOST_WARNINGS]:
        click.secho(f"Warning: {printable(str(warning))}", fg="yellow", err=True)
    if len(lines) > _MOST_WARNINGS:
        click.secho(f"And {len(lines) - _MOST_WARNINGS} more warnings.", fg="yellow", err=True)


def existing_project(name: str | None) -> str | None:
    """Its slug, however it was typed. Call `open_database` first."""
    from django.core.exceptions import ValidationError

    from evalsite.accounts.models import Project
    from evalsite.accounts.projects import slug_for

    if name is None:
        return None
    with as_message(ValidationError):
        slug = slug_for(name)
    if not Project.objects.filter(slug=slug).exists():
        raise click.ClickException(f"There is no project “{name}”.")
    return slug


def find_run(reference: str, project: str | None = None) -> Run:
    """By id, or `latest`. Call `open_database` first."""
    from evalsite.runs.listing import shown_runs

    runs = shown_runs().select_related("suite").order_by("-pk")
    if project:
        runs = runs.filter(project__slug=existing_project(project))
    if reference != "latest":
        is_id = reference.isdecimal() and len(reference) < 12
        runs = runs.filter(pk=int(reference)) if is_id else runs.none()
    if run := runs.first():
        return run
    if reference == "latest":
        raise click.ClickException(NO_RUNS)
    raise click.ClickException(f"There is no run “{reference}”. `evalsite list` shows the runs.")


@contextmanager
def as_message(*kinds: type[Exception]) -> Iterator[None]:
    """These end the command with their message and exit status 1."""
    try:
        yield
    except kinds as error:
        messages = getattr(error, "messages", None)
        raise click.ClickException(printable(" ".join(messages or [str(error)]))) from None
