"""A rubric in reports: by its name, versions and criteria."""

import pytest

from evalsite.reports.breakdowns import breakdown_of
from evalsite.reports.comparisons import compare_runs
from evalsite.suites.publishing import publish
from tests.pages.reading import words
from tests.rubrics.building import DAY, USES_IT, config, new_rubric, redraft, run_of

GOOD = {"id": "good", "name": "Is good", "type": "says", "value": ["good"]}
SHORT = {"id": "short", "name": "Is short", "type": "word-count", "value": {"max": 5}}
NESTED = {"type": "assert-set", "assert": [USES_IT]}


def changes(old, new):
    return [(each.text, each.old, each.new) for each in compare_runs(old, new).comparison.changes]


def test_a_changed_rubric_is_told_by_its_versions_and_criteria(project, editor_client):
    rubric = new_rubric(project, DAY, GOOD, DAY | {"id": "same", "name": "Same"})
    old = run_of(project, config())
    edited = DAY | {"value": ["day", "noon"], "weight": 2}
    redraft(rubric, edited, SHORT, DAY | {"id": "same", "name": "Same"}, threshold=0.5)
    publish(actor=None, rubric=rubric, reason="Second", bar_moved=True)
    new = run_of(project, config())
    assert changes(old, new) == [
        ("Rubric: Tone, from version 1 to 2", "", ""),
        ("Criterion changed: Says day", "Must say “day”", "Must say “day” or “noon” (weight: 2)"),
        ("Criterion removed: Is good", "Must say “good”", ""),
        ("Criterion added: Is short", "", "Must have a word count of at most 5"),
        ("What it takes to pass", "Every criterion", "0.5"),
    ]
    page = words(editor_client.get(f"/runs/{new.pk}/compare/"))
    assert "Rubric: Tone, from version 1 to 2" in page and "{" not in page


def test_a_rubric_in_place_of_a_check(project):
    new_rubric(project, DAY)
    old = run_of(project, config({"type": "contains", "value": "day"}))
    assert changes(old, run_of(project, config())) == [
        ("Rubric added: Tone, version 1", "", ""),
        ("Assertions, in 4 tests", "Must contain “day”", ""),
    ]


@pytest.mark.parametrize("used", [USES_IT, NESTED], ids=["alone", "in a set"])
def test_failures_are_counted_by_criterion(project, editor_client, used):
    new_rubric(project, DAY, GOOD, SHORT)
    run = run_of(project, config(used, answers=["good day", "good night", "bad day", "a night"]))
    whole = "Tone" if used is USES_IT else "All of these"
    missed = {whole: 3, "Tone: Says day": 2, "Tone: Is good": 2}
    assert breakdown_of(run).missed_assertions == missed
    page = editor_client.get(run.get_absolute_url(), {"check": "Tone: Says day"}).text
    assert "good night" in page and "a night" in page and "bad day" not in page
