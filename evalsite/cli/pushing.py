"""Sends a run to the team's server. The server knows a run that it has, so trying again is safe."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING
from urllib.parse import urlsplit

import click

from evalsite.cli.common import one_line
from evalsite.home import TOKEN_VARIABLE

if TYPE_CHECKING:
    import httpx

    from evalsite.runs.filters import Filter
    from evalsite.runs.models import Run

PAUSES = (0.5, 1, 2, 4, 8)  # Seconds between tries.
_LONGEST_PAUSE = 60
_FROM_THE_ENVIRONMENT = "$EVALSITE_URL"  # What `--push` stands for when it has no value.
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)


class _NotSent(Exception):
    pass


def server_at(_: click.Context, __: click.Parameter, url: str | None) -> Server | None:
    """A slip shows before the run is paid for."""
    if url is None:
        return None
    if url == _FROM_THE_ENVIRONMENT and not (url := os.environ.get("EVALSITE_URL")):
        raise click.BadParameter("give the site's address, or set EVALSITE_URL.")
    if not _is_site_address(url):  # It is not repeated, as it may hold a password.
        raise click.BadParameter("give the site's address alone, such as https://evals.example.")
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise click.ClickException(
            f"This needs an editor's API token in {TOKEN_VARIABLE}. Make one on the server, "
            "on the tokens page or with `evalsite token NAME`."
        )
    return Server(url.rstrip("/").removesuffix("/api/v1"), token)


def _is_site_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isprintable() and not re.search(r"[@?#\s]", url) and parts.port != 0
        return parts.scheme in ("http", "https") and bool(parts.hostname) and plain
    return False


push_option = click.option(
    "--push",
    "server",
    metavar="[URL]",
    is_flag=False,
    flag_value=_FROM_THE_ENVIRONMENT,
    callback=server_at,
    help=f"Send the results to this server, or EVALSITE_URL's, with the token in {TOKEN_VARIABLE}.",
)


def push(run: Run, server: Server, wanted: Filter | None = None) -> int:
    """Gives the run's id on the server."""
    import gzip
    from tempfile import TemporaryFile

    from django.conf import settings

    from evalsite.runs.exports.files import stream

    with TemporaryFile() as file:
        with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=4) as packed:
            packed.writelines(stream(run, "json", wanted))
        file.flush()  # Its size is asked of the system.
        size, limit = file.tell(), settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if size > limit:
            raise click.ClickException(
                f"Run {run.pk} packs to {size >> 20} MB, and a server takes {limit >> 20} MB. "
                f"Write it with `evalsite export {run.pk} -o run.json`, and run "
                "`evalsite import run.json` on the server."
            )
        try:
            remote_id = _send(file, server)
        except _NotSent as error:
            cause = one_line(str(error).replace(server.token, "[hidden]"), 500)
            again = f"evalsite export {run.pk} --push {server.url}"
            raise click.ClickException(f"The push failed. {cause}\nTo try again: {again}") from None
    click.echo(f"Pushed: {server.url}/runs/{remote_id}/")
    return remote_id


def _send(file: IO[bytes], server: Server) -> int:
    import httpx

    headers = {"Authorization": f"Bearer {server.token}"}
    files = {"file": ("results.json.gz", file, "application/gzip")}
    # It follows no redirect, so the token goes to this address only.
    with httpx.Client(headers=headers, timeout=httpx.Timeout(900, connect=10)) as client:
        for pause in (*PAUSES, None):
            asked = ""
            try:
                reply = client.post(f"{server.url}/api/v1/imports/", files=files)
            except httpx.InvalidURL as error:
                raise _NotSent(str(error)) from None
            except httpx.RequestError as error:
                cause = f"The server could not be reached: {error}"
            else:
                if reply.status_code not in PASSING_STATUSES:
                    return _run_id(reply)
                cause, asked = refusal_in(reply), reply.headers.get("Retry-After", "")
            if pause:
                time.sleep(min(float(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
    raise _NotSent(cause)


def _run_id(reply: httpx.Response) -> int:
    if not reply.is_success:
        raise _NotSent(refusal_in(reply))
    with suppress(ValueError, LookupError, TypeError):
        return int(reply.json()["id"])
    raise _NotSent("The answer was not an evalsite server's. Check the address.")


def refusal_in(reply: httpx.Response) -> str:
    detail = f"It points to {reply.headers['Location']}" if reply.has_redirect_location else ""
    with suppress(ValueError, LookupError, TypeError):
        detail = reply.json()["detail"]
    return f"The server answered {reply.status_code} {reply.reason_phrase}. {detail}"
