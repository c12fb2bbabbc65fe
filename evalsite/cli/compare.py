"""`evalsite compare`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.common import as_message, find_run, printable, project_option
from evalsite.cli.database import open_database
from evalsite.cli.pushing import Server
from evalsite.cli.remote import ask, chosen_server, place_options, remote_id

if TYPE_CHECKING:
    from collections.abc import Callable

    from evalsite.reports.shapes import RunComparison

    # With what lists the tests of a pair of columns and a kind.
    Answer = tuple[RunComparison, Callable[[int, str], list[Any]]]

_MOST_TESTS = 1000


@click.command()
@click.argument("baseline", metavar="BASELINE")
@click.argument("candidate", metavar="CANDIDATE")
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
@click.option("--lower-is-better", multiple=True, metavar="METRIC", help="Beside the suite's own.")
@place_options
@project_option
def compare(
    baseline: str,
    candidate: str,
    as_json: bool,
    lower_is_better: tuple[str, ...],
    server: Server | None,
    local: bool,
    project: str | None,
) -> None:
    """Say whether CANDIDATE is better than BASELINE, worse, or too close to call.

    Each is a run's id or “latest”, and BASELINE may be “pinned”. Add :COLUMN, a name or an index
    from 0, to compare columns: `evalsite compare latest:old latest:new`.
    """
    open_database()
    import msgspec
    from django.core.exceptions import ValidationError

    from evalsite.reports import formats
    from evalsite.reports.pairing import no_such

    old, _, old_column = baseline.partition(":")
    new, _, new_column = candidate.partition(":")
    given = {
        "baseline_column": old_column,
        "candidate_column": new_column,
        "lower_is_better": list(lower_is_better),
    }
    choices = {name: value for name, value in given.items() if value}
    with as_message(ValidationError, msgspec.ValidationError):
        if server := chosen_server(server, local):
            comparison, tests_of = _on_server(server, old, new, choices)
        else:
            comparison, tests_of = _here(project, old, new, choices)
        known = sorted({each.name for pair in comparison.columns for each in pair.metrics})
        for name in set(lower_is_better).difference(known):
            raise no_such(f"Neither run has a metric “{name}”.", name, known)
    if not as_json:
        return click.echo(printable(formats.comparison_text(comparison)))
    whole = msgspec.to_builtins(comparison)
    for at, pair in enumerate(whole["columns"]):
        pair["tests"] = {
            kind: tests_of(at, kind) if n else [] for kind, n in pair["counts"].items()
        }
    return click.echo(formats.as_json(whole))


def _here(project: str | None, old: str, new: str, choices: dict[str, Any]) -> Answer:
    from evalsite.reports.baselines import required_pin
    from evalsite.reports.changed_tests import changed_tests
    from evalsite.reports.comparisons import compare_runs

    candidate = find_run(new, project)
    baseline = required_pin(candidate) if old == "pinned" else find_run(old, project)
    compared = compare_runs(baseline, candidate, **choices)

    def tests_of(pair: int, kind: str) -> list[Any]:
        return changed_tests(baseline, candidate, compared, pair, kind, slice(_MOST_TESTS))

    return compared.comparison, tests_of


def _on_server(server: Server, old: str, new: str, choices: dict[str, Any]) -> Answer:
    import msgspec

    from evalsite.reports.shapes import RunComparison

    path = f"runs/{remote_id(server, new)}/comparison/"
    query = choices | {"baseline": old if old == "pinned" else remote_id(server, old)}

    def tests_of(pair: int, kind: str) -> list[Any]:
        tests: list[Any] = []
        while len(tests) < _MOST_TESTS:
            part = {"pair": pair, "kind": kind, "from": len(tests)}
            page = ask(server, "GET", f"{path}tests/", params=query | part)
            tests += page["results"]
            if not page["next"]:
                break
        return tests

    return msgspec.convert(ask(server, "GET", path, params=query), RunComparison), tests_of
