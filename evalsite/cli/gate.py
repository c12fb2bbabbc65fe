"""`evalsite gate`, and the same for `evalsite eval --gate`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.common import EXIT_FAILED, as_message, find_run, printable, project_option
from evalsite.cli.database import open_database
from evalsite.cli.pushing import Server
from evalsite.cli.remote import Command, ask, chosen_server, place_options, remote_id

if TYPE_CHECKING:
    from evalsite.reports.policies import Policy
    from evalsite.reports.shapes import DecisionReport
    from evalsite.runs.models import Run

EXITS = {"pass": 0, "fail": EXIT_FAILED, "inconclusive": 101}
STORED = ":stored:"  # What `--gate` holds when it names no file.
_FORMATS = {".txt": "text", ".json": "json", ".xml": "junit", ".md": "markdown"}
_POLL_SECONDS = 2


def _known_endings(_: click.Context, __: click.Parameter, paths: tuple[Path, ...]) -> Any:
    if any(path.suffix.lower() not in _FORMATS for path in paths):
        raise click.BadParameter(f"end the file's name with one of {', '.join(_FORMATS)}.")
    return paths


def reports_option(*names: str) -> Callable[[Command], Command]:
    help = "Also write the gate's report to this .json, .xml (JUnit), .md or .txt file."
    settings: dict[str, Any] = {"multiple": True, "type": Path, "callback": _known_endings}
    return click.option(*names, "reports", metavar="FILE", help=help, **settings)


wait_option = click.option("--wait", is_flag=True, help="Wait for the run and its review round.")
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=3600,
    show_default=True,
    help="Seconds that --wait waits. The gate then answers with what there is.",
)


gate_option = click.option(
    "--gate",
    "policy",
    metavar="[FILE]",
    is_flag=False,
    flag_value=STORED,
    help="Let a gate give the exit status: 0, 100 or 101. With no file, the suite's own policy.",
)


@dataclass
class Gate:
    policy: Policy | None
    read_at: datetime
    reports: tuple[Path, ...]
    patience: float

    @classmethod
    def read(cls, file: str | None, reports: tuple[Path, ...], patience: float) -> Gate:
        """Call `open_database` first."""
        from django.core.exceptions import ValidationError

        from evalsite.reports.policies import read_policy

        try:
            stored = file is None or file == STORED
            policy = None if stored else read_policy(Path(str(file)).read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise click.ClickException(printable(f"{file} is not UTF-8 text.")) from None
        except OSError as error:
            raise click.ClickException(printable(f"{file}: {error.strerror}.")) from None
        except ValidationError as error:
            raise click.ClickException(printable(f"{file}: {error.messages[0]}")) from None
        return cls(policy, datetime.now(UTC), reports, patience)

    def after_eval(self, run: Run, server: Server | None, pushed_id: int) -> int:
        """A run that was pushed is gated on the server, which has the baseline and the labels."""
        click.echo()
        return self.conclude(self.on(server, pushed_id) if server else self.here(run))

    def here(self, run: Run) -> DecisionReport:
        from django.core.exceptions import ValidationError

        from evalsite.reports import decisions
        from evalsite.reports.stored_policies import policy_for

        def decide(wait: bool) -> DecisionReport | None:
            run.refresh_from_db()
            if wait and decisions.is_waiting(run, policy_for(run, self.policy)):
                return None
            made = decisions.decide(run=run, actor=None, policy=self.policy, read_at=self.read_at)
            return decisions.report_of(made)

        with as_message(ValidationError):
            return self._patiently(decide)

    def on(self, server: Server, run_id: int) -> DecisionReport:
        import msgspec

        from evalsite.reports.shapes import DecisionReport

        def decide(wait: bool) -> DecisionReport | None:
            body = {"wait": wait, **({"policy": self.policy.rules} if self.policy else {})}
            answer = ask(server, "POST", f"runs/{run_id}/gate/", json=body)
            if wait and answer == {"waiting": True}:
                return None
            with as_message(msgspec.ValidationError):
                return msgspec.convert(answer, DecisionReport)

        return self._patiently(decide)

    def _patiently(self, decide: Callable[[bool], DecisionReport | None]) -> DecisionReport:
        ends, told = time.monotonic() + self.patience, False
        while not (report := decide(time.monotonic() < ends)):
            if not told:
                click.echo("Waiting for the run, or its round of review, to finish.", err=True)
            told = True
            time.sleep(max(0, min(_POLL_SECONDS, ends - time.monotonic())))
        return report

    def conclude(self, report: DecisionReport, form: str = "text") -> int:
        """Writes the files, prints the report and gives the exit status."""
        from evalsite.reports.formats import GATE_FORMATS

        for path in self.reports:
            text = printable(GATE_FORMATS[_FORMATS[path.suffix.lower()]](report))
            with as_message(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"{text}\n", "utf-8")
        click.echo(printable(GATE_FORMATS[form](report)))
        return EXITS[report.verdict]


@click.command()
@click.argument("reference", metavar="[RUN]", default="latest")
@click.option("--policy", metavar="FILE", help="YAML or JSON. Without it, the suite's own.")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--format", "form", type=click.Choice(list(_FORMATS.values())), default="text")
@reports_option("-o", "--output")
@click.option("--pin", is_flag=True, help="If the run passes, make it the suite's baseline.")
@wait_option
@timeout_option
@place_options
@project_option
def gate(
    reference: str,
    policy: str | None,
    as_json: bool,
    form: str,
    reports: tuple[Path, ...],
    pin: bool,
    wait: bool,
    timeout: float,
    server: Server | None,
    local: bool,
    project: str | None,
) -> None:
    """Hold a run to a policy. RUN is an id, or “latest”.

    Exits 0 for a pass, 100 for a fail, 101 if inconclusive, and 1 if it could not run.
    """
    open_database()
    asked = Gate.read(policy, reports, timeout if wait else 0)
    if server := chosen_server(server, local):
        report = asked.on(server, remote_id(server, reference))
    else:
        report = asked.here(find_run(reference, project))
    status = asked.conclude(report, "json" if as_json else form)
    if pin and report.verdict == "pass":
        _pin(report.run.id, server)
    sys.exit(status)


def _pin(run_id: int, server: Server | None) -> None:
    from evalsite.reports.baselines import pin_baseline

    if server:
        ask(server, "POST", f"runs/{run_id}/pin/")
    else:
        pin_baseline(run=find_run(str(run_id)), actor=None)
    click.echo("This run is now the suite's baseline.", err=True)
