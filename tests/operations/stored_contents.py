"""Checks that all which `make_stored_database` stored still reads and works as it did.

It runs in a process of its own, on the installation that its environment names.
"""

import json
import sys
from pathlib import Path

from tests.operations import make_stored_database as made


def check_accounts(folder):
    from evalsite.accounts.sealing import unseal
    from evalsite.accounts.tokens import user_of_token
    from evalsite.reports.models import Webhook

    assert user_of_token((folder / made.TOKEN_FILE).read_text()).username == "ada"
    assert unseal(Webhook.objects.get().sealed_url) == made.WEBHOOK
    Webhook.objects.all().delete()  # So that what follows announces nothing.


def check_peoples_work(first):
    """A new run pairs with the old one and inherits from it, so their digests have held."""
    from evalsite.reports.baselines import pinned_for
    from evalsite.reports.comparisons import compare_runs
    from evalsite.review.disputes import open_count
    from evalsite.runs.models import Cell
    from evalsite.runs.rollups import drift
    from tests.runs.building import run_config

    again = run_config(made.CONFIG, first.project)
    assert (again.pk, pinned_for(again)) == (5, first)
    assert Cell.objects.get(pk=again.cell_id(3, 0)).adjudication.note == "Fine \0"
    comparison = compare_runs(first, again).comparison
    assert (comparison.changes, comparison.columns[0].pass_rate.change.tests) == ([], 4)
    assert open_count(first) == 1
    assert drift(first) == {}


def check_library(built, ada):
    from evalsite.configs.loader import load_text
    from evalsite.datasets.lookup import tests_of
    from evalsite.reports.comparisons import compare_runs
    from evalsite.runs.drafts import Draft
    from evalsite.runs.library import library_of
    from evalsite.runs.models import Cell
    from evalsite.runs.planning import store_run
    from evalsite.suites.contents import try_examples
    from tests.runs.building import work

    rubric = built.project.rubrics.get()
    assert (rubric.latest.reason, rubric.latest.author) == ("A start", ada)
    assert [each.status for each in try_examples(rubric.latest.content)] == ["fail"]
    assert made.DRAFTED.items() <= rubric.draft["criteria"][1].items()
    _, number, tests = tests_of(built.project_id, "names")
    assert (number, len(list(tests))) == (2, 3)

    with Draft(load_text(json.dumps(made.BUILT), library=library_of(built.project)), []) as draft:
        again = work(store_run(draft, project_id=built.project_id, actor=None, local=True))
    for run in (built, again):
        cells = Cell.objects.filter(pk__range=run.id_range).order_by("pk")
        found = list(cells.values_list("output", "status"))
        assert found == [("Hello 北京", "pass"), ("Hello wrong", "fail")]
        assert (run.setup.rubrics, run.setup.datasets) == ({"Tone": 1}, {"Names": 1})
    assert compare_runs(built, again).comparison.changes == []


def check_regrade_and_gate(regraded, built):
    from evalsite.reports.decisions import translated_report_of
    from evalsite.reports.policies import read_policy
    from evalsite.reports.stored_policies import current_policy, policy_of
    from evalsite.runs.regrading.changes import changes_of

    changes = changes_of(regraded)
    assert (changes.source, changes.counts) == (built, {"pass": 1, "fail": 1})
    version, policy = current_policy(regraded.suite_id), read_policy(made.POLICY)
    assert (policy_of(version), version.digest) == (policy, policy.digest)
    report = translated_report_of(regraded.decisions.get())
    assert (report.verdict, report.policy.version, report.waiver.reason) == ("fail", 1, "Known")
    assert report.headline == "Missed “Pass rate: at least 100%”."


def check(folder):
    from evalsite.cli.database import open_database

    open_database()
    from evalsite.accounts.models import User
    from evalsite.runs.models import Run

    first, built, regraded = Run.objects.order_by("pk")
    check_accounts(folder)
    check_peoples_work(first)
    check_library(built, User.objects.get())
    check_regrade_and_gate(regraded, built)


if __name__ == "__main__":
    check(Path(sys.argv[1]))
