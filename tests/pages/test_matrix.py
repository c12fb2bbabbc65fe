import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from evalsite.runs import walks
from evalsite.runs.adjudications import adjudicate
from evalsite.runs.models import Run
from tests.pages.reading import every_page, row_indexes, words
from tests.pages.suite import BROKEN, FILTERS, TESTS, case, config, contains, sample_run
from tests.runs.building import planned_run


def test_filters_find_the_rows_of_the_matching_cells(viewer_client, run):
    for query, cells in FILTERS.items():
        response = viewer_client.get(f"/runs/{run.pk}/?{query}")
        rows = sorted({row for row, _ in cells})
        assert row_indexes(response) == rows, query
        assert f"{len(rows)} of 8 tests" in words(response), query


def test_headers_and_cells_say_what_happened(viewer_client, run):
    text = words(viewer_client.get(run.get_absolute_url()))
    for phrase in [
        "62% 5 of 8 (31% to 93%) 2 failed 1 unchecked 1 check error 1 with a broken check",
        "↑ 1 ↓ 1",
        "fresh 1.00 1",
        "Fail 0.00 old says a refund fresh The output does not contain “new”.",
        "1 more",
        "Check error 0.00 to 1.00 old says oops",
        "Pass 0.75 old says fine Forgiven: x",
        "Unchecked old says <script>alert(1)</script>",
        "Pass Check error 1.00 old says ok",
    ]:
        assert phrase in text


def only(word, count):
    return [case(f"{word} {n}", f"{n}", contains(word)) for n in range(count)]


LEADS = {
    "a clear lead": (only("new", 12) + only("old", 3), 1, "new leads old by 60 points"),
    "too few tests": (only("new", 5), 1, "new and old are too close to call"),
    "repeats are not more tests": (only("new", 5), 6, "new and old are too close to call"),
    "repeats of a clear lead": (only("new", 8), 3, "over 8 tests"),
    "errors are no evidence": (
        [case("", "x", {"type": "javascript", "value": "output[0] == 'n' || null.x"})] * 20,
        1,
        "new and old are too close to call",
    ),
    "no check is no evidence": ([case("", "x"), case("", "y")], 1, "Nothing was checked"),
    "no test in common": (
        [{**test, "prompts": [name]} for name in ("old", "new") for test in only("old", 2)],
        1,
        "old passes 100% 95% interval 34% to 100%, over 2 tests.",
    ),
}


@pytest.mark.parametrize(("tests", "repeat", "sentence"), LEADS.values(), ids=LEADS)
def test_the_sentence_about_which_column_leads(viewer_client, project, tests, repeat, sentence):
    run = sample_run(project, tests, evaluateOptions={"repeat": repeat})
    assert sentence in words(viewer_client.get(f"/runs/{run.pk}/"))
    assert sentence in words(viewer_client.get(f"/runs/{run.pk}/lead/"))


def test_more_columns_ask_for_more_evidence(viewer_client, project):
    prompts = [{"label": name, "raw": name} for name in ("new", "b", "c", "d")]
    run = sample_run(project, only("new", 7), prompts=prompts)
    assert "new and b are too close" in words(viewer_client.get(f"/runs/{run.pk}/"))
    assert "new leads b" in words(viewer_client.get(f"/runs/{run.pk}/?hide=2&hide=3"))


@pytest.mark.parametrize("query", ["", "status=fail", "q=says"])
def test_repeats_fold_into_one_row_however_far_apart(viewer_client, project, query):
    spread = case("", [f"value {n}" for n in range(150)], contains("new"))
    run = sample_run(project, [spread, *only("new", 30)], evaluateOptions={"repeat": 2})
    pages = every_page(viewer_client, f"/runs/{run.pk}/?{query}")
    assert [row for page in pages for row in page] == [*range(150), *range(300, 360, 2)]


def test_a_folded_row_shows_its_worst_repeat(editor, editor_client, project):
    run = sample_run(project, TESTS[:1], evaluateOptions={"repeat": 5})
    adjudicate(cell_id=run.cell_id(3, 0), actor=editor, verdict="fail", note="Rude", revision=0)
    text = words(editor_client.get(f"/runs/{run.pk}/"))
    assert "Fail 4 of 5 pass Overridden grader: pass, 1.00" in text
    assert "Pass 5 of 5 pass" in text


def test_a_search_goes_on_past_steps_that_find_nothing(viewer_client, run, monkeypatch):
    monkeypatch.setattr(walks, "CELLS_A_STEP", 6)
    assert every_page(viewer_client, f"/runs/{run.pk}/?q=aside") == [[], [], [7]]


def test_queries_do_not_grow_with_the_run(editor_client, project):
    def queries(run, path):
        with CaptureQueriesContext(connection) as captured:
            assert editor_client.get(path).status_code == 200
        # People's work is counted, but that does not grow with the run's cells.
        human = re.compile('FROM "(review_|runs_adjudication)')
        sent = [each["sql"] for each in captured if not human.search(each["sql"])]
        assert not [sql for sql in sent if "OFFSET" in sql or "COUNT(" in sql]
        return len(captured)

    counts = []
    for size in (1, 30):
        run = sample_run(project, TESTS * size, description=f"{size} times")
        views = ["", "status=fail&metric=fresh", "q=refund&diff=1", f"cell={run.first_id}"]
        paths = [f"/runs/{run.pk}/?{view}" for view in views] + ["/", f"/suites/{run.suite_id}/"]
        counts.append([queries(run, path) for path in paths])
    assert counts[0] == counts[1]


def test_huge_and_unprintable_texts_are_clamped(viewer_client, project):
    run = sample_run(project, [case("Huge", "nul\0 \ud800 " + "long " * 400_000)])
    for path in (f"/runs/{run.pk}/?diff=1", f"/cells/{run.first_id}/"):
        response = viewer_client.get(path)
        assert "old says nul� � long" in response.text
        assert len(response.content) < 60_000
    assert len(viewer_client.get(f"/cells/{run.first_id}/output.txt").content) > 2_000_000


def test_outputs_and_prompts_are_diffed_against_the_baseline(viewer_client, run):
    page = viewer_client.get(f"/runs/{run.pk}/?diff=1&baseline=1").text
    assert "<del>new</del><ins>old</ins> says a refund" in page
    assert "<script>alert" not in page
    prompt = viewer_client.get(f"/runs/{run.pk}/columns/1/?baseline=0").text
    assert "<del>old</del><ins>new</ins> says {{text}}" in prompt


def test_the_column_chooser_hides_the_unticked(viewer_client, run):
    text = words(viewer_client.get(f"/runs/{run.pk}/?choosing=1&show=1&baseline=1"))
    assert "new says" in text
    assert "old says" not in text


@pytest.mark.parametrize(
    "query", ["status=ok", "column=2", "hide=-1", "from=1e3", "q=" + "x" * 501]
)
def test_a_bad_view_is_refused(viewer_client, run, query):
    assert viewer_client.get(f"/runs/{run.pk}/?{query}").status_code == 400


STATES = {
    "queued": ({}, "Waiting for a worker 0 of 16 cells graded.", "Cancel"),
    "running": ({"state": "running"}, "Running 0 of 16", "Cancel"),
    "stopped": ({"state": "stopped", "message": "Bad key."}, "graded. Bad key.", "Resume"),
    "interrupted": (
        {"state": "running", "seen_at": timezone.now() - timedelta(hours=1)},
        "Interrupted",
        "Resume",
    ),
}


@pytest.mark.parametrize(("fields", "phrase", "button"), STATES.values(), ids=STATES)
def test_an_unfinished_run_says_where_it_stands(editor_client, project, fields, phrase, button):
    run = planned_run(config(), project, local=False)
    Run.objects.filter(pk=run.pk).update(**fields)
    text = words(editor_client.get(f"/runs/{run.pk}/"))
    assert phrase in text
    assert button in text


def test_a_run_being_stored_is_hidden(editor_client, project):
    run = sample_run(project, [case("Broken", "x", BROKEN)])
    Run.objects.filter(pk=run.pk).update(state="storing")
    assert editor_client.get(f"/runs/{run.pk}/").status_code == 404
    assert "No runs yet" in words(editor_client.get("/"))


def test_a_cell_under_a_threshold_leads_with_the_cause(viewer_client, project):
    run = sample_run(project, [case("", "x", contains("x"), contains("z"), threshold=0.8)])
    text = words(viewer_client.get(f"/runs/{run.pk}/"))
    assert "Fail 0.50 old says x The output does not contain “z”." in text
