import pytest

from evalsite.calibration import health as health_module
from evalsite.calibration.health import health_of
from evalsite.runs.adjudications import adjudicate
from tests.regrading.test_regrading import config
from tests.rubrics.building import run_of
from tests.runs.building import run_config

# Twenty are good and twenty bad; ten of each say "day".
ANSWERS = [
    f"{mood} {time} {n}" for mood in ("good", "bad") for time in ("day", "night") for n in range(10)
]


def says(word, name=None, **settings):
    return {"type": "contains", "value": word, "name": name or word, **settings}


def health_under(project, *assertions, **options):
    written = config(*assertions, **{"answers": ANSWERS, "provider": "echo"} | options)
    return health_of(run_config(written, project).suite)


def kinds(health):
    return {(finding.kind, *finding.criteria) for finding in health.findings}


def pattern(value):
    return {"type": "regex", "value": value, "name": "pattern"}


FINDINGS = {
    "all is well": ([says("good"), says("day")], set()),
    "never fails": ([says(" ", "space")], {("never-fails", "space")}),
    "always fails": ([says("dawn")], {("always-fails", "dawn")}),
    "always agree": ([says("good"), says("oo")], {("agree", "good", "oo")}),
    "five branches": ([pattern("day|a1|b1|c1|d1")], {("complex-pattern", "pattern")}),
    "bars that are no branches": ([pattern(r"day|\|\|\||[|||]")], set()),
    "a long pattern": ([pattern("day|" + "x" * 150)], {("complex-pattern", "pattern")}),
    "a weak first step": (
        [{"type": "fallback", "name": "steps", "assert": [says("good day"), says("good")]}],
        {("weak-first-step", "steps")},
    ),
}


@pytest.mark.parametrize(("assertions", "expected"), FINDINGS.values(), ids=FINDINGS)
def test_findings(project, assertions, expected):
    assert kinds(health_under(project, *assertions)) == expected


def test_judges(connected, project):
    judged = {"type": "llm-rubric", "value": "Gives {{reference}}", "name": "right"}
    steps = {"type": "fallback", "name": "steps", "assert": [says("day"), judged]}
    health = health_under(project, judged | {"weight": 0}, steps, vars={"reference": "1,250"})
    assert kinds(health) == {("rule-would-do", "right"), ("often-judged", "steps")}
    assert "save about 40 calls a run" in health.findings[0].message
    assert [tally.calls for tally in health.tallies] == [40, 20]
    assert health.shares[0].counts == {"rules": 20, "judge": 20, "people": 0, "nobody": 0}


def test_figures(project, editor):
    broken = {
        "type": "cost",
        "threshold": 1,
        "transform": "nothing()",
        "weight": 0,
        "name": "broken",
    }
    members = [says("good", weight=3), says("day"), says("5")]
    run = run_config(
        config(
            {"type": "assert-set", "threshold": 0.7, "assert": members},
            broken,
            answers=ANSWERS,
            provider="echo",
        ),
        project,
    )
    assert not any(each.overruled for each in health_of(run.suite).tallies)
    adjudicate(cell_id=run.cell_id(25, 0), actor=editor, verdict="pass", note="", revision=0)
    figures = {
        t.title: (t.checked, t.fails, t.errored, t.alone, t.overruled)
        for t in health_of(run.suite).tallies
    }
    assert figures == {
        "good": (40, 20, 0, 11, 1),
        "day": (40, 20, 0, 9, 0),
        "5": (40, 36, 0, 9, 0),
        "broken": (40, 0, 40, 0, 0),
    }


def test_cells_are_read_once_until_they_change(project, django_assert_max_num_queries):
    first = health_under(project, says("good"))
    suite = first.runs[0].suite
    with django_assert_max_num_queries(5):
        assert health_of(suite).tallies == first.tallies


def test_a_rare_failure_outside_the_sample_counts(project, monkeypatch):
    # The real draw goes by the run's id, and for some ids it holds the failure.
    monkeypatch.setattr(health_module, "drawn_rows", lambda run, cells: list(range(25)))
    answers = [f"good {n}" for n in range(99)] + ["bad"]
    health = health_under(project, says("good"), says("o", weight=0), answers=answers)
    assert (health.cells, health.is_sample, health.tallies[0].fails, kinds(health)) == (
        25,
        True,
        0,
        set(),
    )


def test_retired_criteria_are_left_out(project):
    health_under(project, says("good"), says("dawn"))
    health = health_under(project, says("good"))
    assert [(tally.title, tally.checked) for tally in health.tallies] == [("good", 80)]


def test_a_figure_leads_to_its_cells(project, editor_client):
    health = health_under(project, says("good"), says("day"))
    tally = next(each for each in health.tallies if each.title == "day")
    page = editor_client.get(f"/suites/{health.runs[0].suite_id}/health/{tally.key}/alone/")
    assert [line["cell"].output for line in page.context["lines"]] == ANSWERS[10:20]
    assert all("day" in line["reasons"][0] for line in page.context["lines"])


def test_rules_are_timed_but_trusted_code_is_never_run_again(project, tmp_path):
    mark = tmp_path / "ran"
    code = {"type": "python", "name": "code", "value": f"open({str(mark)!r}, 'w').close() is None"}
    run = run_of(project, config(says("good"), code, answers=["good"], provider="echo"), tmp_path)
    mark.unlink()
    timed = {each.title: each.milliseconds is not None for each in health_of(run.suite).tallies}
    assert (timed, mark.exists()) == ({"good": True, "code": False}, False)
