"""Asks the team's server. What is asked here is safe to ask twice."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from evalsite.cli.common import one_line
from evalsite.cli.library import team_server
from evalsite.cli.provenance import commit_and_branch
from evalsite.cli.pushing import PASSING_STATUSES, PAUSES, Server, refusal_in, server_at
from evalsite.home import TOKEN_VARIABLE

Command = TypeVar("Command", bound=Callable[..., Any])
_RUNS_SEARCHED = 20


def place_options(command: Command) -> Command:
    """`--server` and `--local`, for `chosen_server`."""
    there = f"Ask this server, with the token in {TOKEN_VARIABLE}. By default, EVALSITE_URL's."
    server = click.option("--server", metavar="URL", callback=server_at, help=there)
    local = click.option("--local", is_flag=True, help="Use this machine's runs, not a server's.")
    return server(local(command))


def chosen_server(server: Server | None, local: bool) -> Server | None:
    """Both places have a “latest” and a run 1, so it never guesses. Call `open_database` first."""
    from evalsite.runs.models import Run

    if server and local:
        raise click.UsageError("Give --server or --local, and not both.")
    if server or local:
        return server
    if (server := team_server()) and Run.objects.exists():
        raise click.ClickException(
            "EVALSITE_URL names a server, and this machine has runs of its own. "
            f"Say whose you mean, with --server {server.url} or --local."
        )
    return server


def remote_id(server: Server, reference: str) -> int:
    """`latest` passes over other jobs' runs: those made from another commit than this one."""
    if reference.isdecimal() and len(reference) < 12:
        return int(reference)
    runs = ask(server, "GET", f"runs/?limit={_RUNS_SEARCHED}")["results"]
    if reference != "latest" or not runs:
        raise click.ClickException(one_line(f"The server has no run “{reference}”.", 200))
    here = commit_and_branch(".")[0]
    for run in runs:
        commit = here and ask(server, "GET", f"runs/{run['id']}/tags/")["git_commit"]
        if commit == here or (not commit and run is runs[0]):
            return run["id"]
    raise click.ClickException(
        f"The server's latest runs are not of this commit, {here[:7]}. Name a run by its id."
    )


def ask(server: Server, method: str, path: str, **request: Any) -> Any:
    import httpx

    headers = {"Authorization": f"Bearer {server.token}"}
    for pause in PAUSES:
        try:
            url = f"{server.url}/api/v1/{path}"
            reply = httpx.request(method, url, headers=headers, timeout=300, **request)
        except (httpx.RequestError, httpx.InvalidURL) as error:
            cause = f"The server could not be reached: {error}"
        else:
            with suppress(ValueError):
                if reply.is_success:
                    return reply.json()
            cause = refusal_in(reply)
            if reply.status_code not in PASSING_STATUSES:
                break
        time.sleep(pause)
    raise click.ClickException(one_line(cause.replace(server.token, "[hidden]"), 500))
