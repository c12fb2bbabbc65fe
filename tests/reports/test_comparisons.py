import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evalsite.reports import followup, scans
from evalsite.reports.breakdowns import breakdown_of, slices_of
from evalsite.reports.changed_tests import changed_tests
from evalsite.reports.comparisons import compare_runs
from evalsite.reports.models import Memo
from evalsite.runs.adjudications import adjudicate
from tests.reports.building import CHECK, case, run_of, scored

VERDICTS = {
    "the worked example": (
        "f" * 12 + "p" * 88,
        "p" * 12 + "f" * 3 + "p" * 85,
        "better",
        "by 9 points",
    ),
    "the same, reversed": (
        "p" * 12 + "f" * 3 + "p" * 85,
        "f" * 12 + "p" * 88,
        "worse",
        "by 9 points",
    ),
    "87 against 84": ("p" * 84 + "f" * 16, "p" * 87 + "f" * 13, "too_close", "too close to call"),
    "errors are not failures": ("p" * 40, "p" * 20 + "e" * 20, "too_close", "too close to call"),
    "only errors": ("pp", "ee", "unknown", "no graded test in common"),
    "no test in common": ("pp", "  ff", "unknown", "no graded test in common"),
}


@pytest.mark.parametrize(("old", "new", "verdict", "words"), VERDICTS.values(), ids=VERDICTS)
def test_the_verdict(project, old, new, verdict, words):
    comparison = compare_runs(run_of(project, old), run_of(project, new)).comparison
    assert comparison.verdict == verdict
    assert words in comparison.headline
    assert not comparison.graders_differ


def test_the_worked_examples_figures(project):
    old, new, *_ = VERDICTS["the worked example"]
    rate = compare_runs(run_of(project, old), run_of(project, new)).comparison.columns[0].pass_rate
    assert (rate.change.value, rate.change.low, rate.change.high) == pytest.approx(
        (0.09, 0.0109, 0.1656), abs=5e-5
    )
    assert rate.p == rate.adjusted_p == 0.03515625


def test_each_figure_stays_under_its_run_whichever_came_first(project, viewer_client):
    a, b = run_of(project, "f" * 9), run_of(project, "p" * 9)
    comparison = compare_runs(b, a).comparison
    rate = comparison.columns[0].pass_rate
    assert (comparison.baseline.id, rate.baseline.value, rate.candidate.value) == (b.pk, 1, 0)
    page = viewer_client.get(f"/runs/{a.pk}/compare/?baseline={b.pk}").text
    assert "Run 1 is worse than run 2 by 100 points" in page
    assert page.index(">Run 2</th>") < page.index(">Run 1</th>")
    assert page.index("<b>100%</b>") < page.index("<b>0%</b>")


def test_tests_pair_by_identity_and_not_by_position(project):
    old = run_of(project, "pfpp")
    new = run_of(project, [case(9, "p"), case(2, "e"), case(1, "p"), case(0, "f")])
    compared = compare_runs(old, new)
    titles = {
        kind: [test.title for test in changed_tests(old, new, compared, 0, kind, slice(9))]
        for kind in compared.rows[0]
    }
    assert titles == {
        "newly_failing": ["0"],
        "newly_passing": ["1"],
        "errored": ["2"],
        "flaky": [],
        "added": ["9"],
        "removed": ["3"],
    }
    assert [change.text for change in compared.comparison.changes] == [
        "1 test added",
        "1 test removed",
    ]


def test_columns_pair_by_label_and_are_corrected_for_their_number(project):
    def run(*prompts):
        tests = [
            {"vars": {"n": "f" if at < 6 else "p", "at": at}, "assert": [CHECK]} for at in range(20)
        ]
        return run_of(
            project, tests, prompts=[{"label": name, "raw": raw} for name, raw in prompts]
        )

    old, new = run(("a", "{{n}}"), ("b", "f")), run(("b", "f"), ("renamed", "p"))
    comparison = compare_runs(old, new).comparison
    assert [(each.baseline_name, each.candidate_name) for each in comparison.columns] == [
        ("b", "b"),
        ("a", "renamed"),
    ]
    assert comparison.verdict == "too_close"
    assert [(each.kind, each.old, each.new) for each in comparison.changes] == [
        ("prompt", "{{n}}", "p")
    ]
    assert (
        compare_runs(old, new, baseline_column="a", candidate_column=1).comparison.verdict
        == "better"
    )
    assert (
        compare_runs(old, old, baseline_column="a").comparison.headline
        == "b is worse than a by 70 points"
    )


def test_repeats_are_one_test_and_flaky_ones_are_listed(project, editor, editor_client):
    old, new = (run_of(project, "pp", evaluateOptions={"repeat": 3}) for _ in range(2))
    assert compare_runs(old, new).comparison.columns[0].counts["flaky"] == 0
    adjudicate(cell_id=new.first_id + 1, actor=editor, verdict="fail", note="", revision=0)
    compared = compare_runs(old, new)
    (test,) = changed_tests(old, new, compared, 0, "flaky", slice(9))
    assert (test.candidate.status, test.candidate.passes, test.candidate.repeats) == ("fail", 2, 3)
    assert compared.comparison.columns[0].pass_rate.change.tests == 2
    page = editor_client.get(f"/runs/{new.pk}/breakdown/").text
    for shown in (f'href="/cells/{new.first_id + 1}/"', "2 of 3 passed", "Graders alone: 100%"):
        assert shown in page


def test_a_kept_scan_serves_until_a_verdict_changes(project, editor, monkeypatch):
    old, new = (run_of(project, text, evaluateOptions={"repeat": 2}) for text in ("ppf", "pfe"))
    expected = compare_runs(old, new)
    Memo.objects.all().delete()
    for module in (followup, scans):
        monkeypatch.setattr(module, "CELLS_WORTH_KEEPING", 1)
    for run in (old, new):
        followup.after_run(run)
    with CaptureQueriesContext(connection) as queries:
        assert compare_runs(old, new) == expected
    assert not [query for query in queries if "runs_cell" in query["sql"]]
    ruling = {"verdict": "fail", "note": "", "revision": 0, "position": 0}
    adjudicate(cell_id=new.first_id, actor=editor, **ruling)
    assert compare_runs(old, new).comparison.columns[0].counts["newly_failing"] == 2
    found = breakdown_of(new)
    (column,), (quality,) = found.columns, found.metrics[1].columns
    assert (column.pass_rate.value, column.machine_pass_rate.value) == (1 / 6, 1 / 3)
    assert (quality.mean.value, quality.machine_mean.value) == (0.25, 0.5)


def test_lower_can_be_better(project):
    old, new = scored(project, [0.8, 0.9] * 20), scored(project, [0.2, 0.1] * 20)
    for lower, verdict in (([], "worse"), (["tone"], "better")):
        tone = compare_runs(old, new, lower_is_better=lower).comparison.columns[0].metrics[1]
        assert (tone.name, tone.verdict, tone.change.value) == (
            "tone",
            verdict,
            pytest.approx(-0.7),
        )


GRADERS = {
    "an assertion": ({"assert": [{"type": "contains", "value": "p"}]}, True),
    "a threshold": ({"threshold": 0.5}, True),
    "the judge": ({"options": {"provider": "echo"}}, True),
    "only a name": ({"assert": [{**CHECK, "name": "Good"}]}, False),
    "only the order of keys": ({"assert": [dict(reversed(CHECK.items()))]}, False),
}


@pytest.mark.parametrize(("edit", "differ"), GRADERS.values(), ids=GRADERS)
def test_graders_that_differ_are_named(project, editor_client, edit, differ):
    old, new = run_of(project, "p"), run_of(project, [case(0, "p") | edit])
    comparison = compare_runs(old, new).comparison
    assert comparison.graders_differ == bool(comparison.changes) == differ
    assert ("Re-grade both alike" in editor_client.get(f"/runs/{new.pk}/compare/").text) == differ


def test_slices_and_spreads(project):
    tags = [{"topic": ["a", "b"]}, {"topic": "a"}, {}, {"topic": "b"}]
    run = run_of(project, [case(at, "pfep"[at], metadata=each) for at, each in enumerate(tags)])
    found = breakdown_of(run)
    assert found.keys == ["metadata.topic", "vars.n"]
    assert (found.metrics[1].columns[0].bins, found.metrics[1].columns[0].ungraded) == (
        [1, *[0] * 8, 2],
        1,
    )
    slices = slices_of(run, "metadata.topic", found.keys).slices
    assert [(each.value, each.pass_rates[0].value, each.errors, each.rows) for each in slices] == [
        ("a", 0.5, [0], [1, 0]),
        ("b", 1, [0], [0, 3]),
        (None, 0, [1], [2]),
    ]
