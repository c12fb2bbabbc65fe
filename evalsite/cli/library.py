"""Where a command finds what a config names: on the team's server if it knows one, else here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import click
import msgspec

from evalsite.cli.common import one_line, warn
from evalsite.cli.pushing import Server, refusal_in, server_at
from evalsite.home import team_url

if TYPE_CHECKING:
    from evalsite.configs.library import Library
    from evalsite.configs.plan import StoredRubric

T = TypeVar("T")
_TESTS_A_CALL = 1_000


class _Version(msgspec.Struct):
    id: int
    name: str
    version: int
    columns: list[str]
    test_count: int


class _Entry(msgspec.Struct):
    position: int
    cells: dict[str, Any]
    extras: dict[str, Any] | None


class _SavedPrompt(msgspec.Struct):
    name: str
    text: str


class _Page(msgspec.Struct):
    next: str | None
    results: list[_Entry]


def team_server() -> Server | None:
    """That of `--push`, else EVALSITE_URL's if there is a token for it."""
    context = click.get_current_context()
    if pushed_to := context.params.get("server"):
        return pushed_to
    if url := team_url():
        return server_at(context, click.Option(["--url"]), url)
    return None


def call(server: Server, method: str, path: str, **options: Any) -> Any:
    """Raises NotStored. It follows no redirect, so the token goes to this address only."""
    import httpx

    from evalsite.configs.library import NotStored

    headers = {"Authorization": f"Bearer {server.token}"}
    try:
        reply = httpx.request(
            method, f"{server.url}/api/v1/{path}", headers=headers, timeout=60, **options
        )
        if reply.is_success:
            return reply.json()
        cause = refusal_in(reply)
    except (httpx.RequestError, httpx.InvalidURL) as error:
        cause = f"The server could not be reached: {error}"
    except ValueError:
        cause = "The answer was not an evalsite server's. Check the address."
    raise NotStored(one_line(f"{server.url}: {cause}".replace(server.token, "[hidden]"), 500))


def fetched_rubric(server: Server, reference: str) -> StoredRubric:
    from django.core.exceptions import ValidationError

    from evalsite.configs.library import NotStored
    from evalsite.configs.plan import StoredRubric
    from evalsite.suites.contents import well_formed

    found = call(server, "GET", "rubrics/named/", params={"reference": reference})
    try:
        return StoredRubric(str(found["name"]), int(found["number"]), well_formed(found["content"]))
    except (ValidationError, ValueError, LookupError, TypeError):
        raise NotStored(f"{server.url} answered with something that is no rubric.") from None


def fetched_dataset(server: Server, reference: str) -> tuple[str, int, Iterable[dict[str, Any]]]:
    """Its name, its version's number, and its tests, which come a page at a time."""
    from evalsite.datasets.lookup import tests_from

    found = call(server, "POST", "datasets/named/", json={"reference": reference})
    version = _as_shape(found, _Version, server)

    def tests() -> Iterator[dict[str, Any]]:
        query: dict[str, Any] = {"version": version.version, "limit": _TESTS_A_CALL}
        for _ in range(0, version.test_count, _TESTS_A_CALL):
            found = call(server, "GET", f"datasets/{version.id}/tests/", params=query)
            page = _as_shape(found, _Page, server)
            entries = [(each.position, each.cells, each.extras) for each in page.results]
            yield from tests_from(f"{version.name}@{version.version}", version.columns, entries)
            # Only the cursor is taken from the link, so that the token goes nowhere else.
            query["cursor"] = dict(parse_qsl(urlsplit(page.next or "").query)).get("cursor")

    return version.name, version.version, tests()


def _as_shape(found: Any, shape: type[T], server: Server) -> T:
    from evalsite.configs.library import NotStored

    try:
        return msgspec.convert(found, shape)
    except msgspec.ValidationError:
        raise NotStored(f"{server.url} did not answer as an evalsite server does.") from None


def command_library(project: str | None) -> Library:
    from evalsite.accounts.models import Connection
    from evalsite.accounts.projects import slug_for
    from evalsite.runs.library import library_of

    local = library_of(project)

    def rubric(reference: str, named_by_config: str) -> StoredRubric:
        server = team_server()
        if server is None:
            return local.rubric(reference, named_by_config)
        found = fetched_rubric(server, reference)
        here = Connection.objects.filter(project__slug=slug_for(project or named_by_config))
        if (judge := found.content["judge"]) and not here.filter(name=judge).exists():
            problem = f"The judge of “{found.name}”, {judge}, is a connection on the server."
            warn([f"{problem} This config's judge is used in its place."])
            found.content["judge"] = ""
        return found

    def dataset(reference: str, named_by_config: str) -> tuple[str, int, Iterable[dict[str, Any]]]:
        if server := team_server():
            return fetched_dataset(server, reference)
        return local.dataset(reference, named_by_config)

    def prompt(reference: str, named_by_config: str) -> tuple[str, str]:
        if server := team_server():
            found = call(server, "GET", "prompts/named/", params={"reference": reference})
            saved = _as_shape(found, _SavedPrompt, server)
            return saved.name, saved.text
        return local.prompt(reference, named_by_config)

    return replace(local, rubric=rubric, dataset=dataset, prompt=prompt)
