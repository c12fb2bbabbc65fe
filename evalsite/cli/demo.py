"""`evalsite demo`: an example and its history, from real runs with stand-ins for the models."""

from __future__ import annotations

import runpy
import shutil
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.drafting import drafted
from evalsite.cli.serve import host_option, open_site, port_option
from evalsite.home import shipped_folder

if TYPE_CHECKING:
    from evalsite.accounts.models import Project, User
    from evalsite.runs.models import Cell, Run

WRITER, JUDGE = "stand-in-writer", "stand-in-judge"
SUITE = "Support replies"


@click.command()
@port_option
@host_option
def demo(port: int, host: str) -> None:
    """Grade an example and serve it. It needs no key and no network."""
    example = shipped_folder("examples") / "support-bot"
    with open_site(host=host, port=port) as site:
        from evalsite.accounts.projects import DEFAULT_PROJECT, project_named
        from evalsite.accounts.users import first_admin
        from evalsite.runs.models import Run

        project = project_named(DEFAULT_PROJECT)
        admin = first_admin(project)
        stand_ins = _connect_stand_ins(example, project, admin)
        earlier = project.runs.filter(suite__name=SUITE, state=Run.State.DONE).order_by("pk").last()
        run = earlier or _make_history(example, project, admin, stand_ins)
        site.serve(user=admin, next_path=run.get_absolute_url())


def _connect_stand_ins(example: Path, project: Project, admin: User) -> Any:
    """Neither becomes the default judge: a stand-in grades only where it is named."""
    from evalsite.accounts.connections import save_connection

    server = runpy.run_path(str(example / "stand_in_server.py"))["make_server"]()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in (WRITER, JUDGE):
        save_connection(
            actor=admin,
            project_id=project.pk,
            connection_id=project.connections.filter(name=name)
            .values_list("pk", flat=True)
            .first(),
            name=name,
            provider=f"openai:chat:{name}",
            base_url=f"http://127.0.0.1:{server.server_port}/v1",
        )
    return server


def _make_history(example: Path, project: Project, admin: User, stand_ins: Any) -> Run:
    """A baseline, a regression, its fix, and a run that waits on people. Gives the last."""
    from django.conf import settings

    from evalsite.calibration.demo import seed_rubric
    from evalsite.reports import decisions
    from evalsite.reports.baselines import pin_baseline
    from evalsite.reports.policies import HUMAN, Requirement, read_policy
    from evalsite.reports.stored_policies import save_policy
    from evalsite.review.simulation import simulate_review

    click.echo("Grading the example four times. Its writer and judge are stand-in scripts.")
    first = _grade(example, project, "as released", local=True)
    pin_baseline(run=first, actor=admin)
    policy = read_policy((example / "gate.yaml").read_text("utf-8"))
    save = partial(save_policy, suite=first.suite, actor=admin, policy=policy)
    save(reason="No critical ticket that we answer well may get worse.")

    edited = shutil.copytree(example, settings.HOME / "demo-regression", dirs_exist_ok=True)
    (edited / "prompts/policy-shortened.yaml").replace(edited / "prompts/policy.yaml")
    _grade(edited, project, "shorter prompt", local=True)
    pin_baseline(run=_grade(example, project, "refund rules restored", local=True), actor=admin)

    policy.require.append(Requirement(HUMAN, min=0.75, exact=True))
    save(reason="The judge can be wrong, so people check a sample too.")
    seed_rubric(project, admin)
    stand_ins.ramble()
    last = _grade(example, project, "release candidate", local=False)
    # With no second opinions wanted, one visitor can finish the round.
    simulate_review(last, _is_a_good_reply, second_share=0)
    decisions.decide(run=last, actor=None)
    for decision in decisions.standing_decisions(
        last.suite.runs.values_list("pk", flat=True)
    ).values():
        click.echo(f"Run {decision.run_number}: {decision.verdict}. {decision.headline}")
    return last


def _is_a_good_reply(cell: Cell) -> bool:
    """The simulated reviewers know what the judge forgets: a faulty item is always refunded."""
    rightly_refunded = "faulty" in (cell.prompt or "") and "your refund" in (cell.output or "")
    return cell.status != "fail" or rightly_refunded


def _grade(folder: Path, project: Project, note: str, *, local: bool) -> Run:
    """The history is graded here while the worker starts. The last run is the worker's."""
    from evalsite.cli import following
    from evalsite.runs.planning import store_run

    config = str(folder / "promptfooconfig.yaml")
    flags = {"providers": [WRITER], "grader": JUDGE, "tags": {"change": note}, "cache": local}
    with drafted([config], project.slug, **flags) as draft:
        run = store_run(draft, project_id=project.pk, actor=None, local=local)
    following.see_through(run, progress=False)
    if run.state != run.State.DONE:
        raise click.ClickException(run.message or "The example did not finish.")
    return run
