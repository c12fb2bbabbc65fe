"""A preview says what the re-grade will, and calls a model only when it is asked to."""

import json
from itertools import count, cycle

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalsite.calibration import flips, jobs
from evalsite.calibration.outputs import chosen_run, verdicts_of_people
from evalsite.calibration.previews import preview_for, replaces_checks
from evalsite.calibration.starts import content_from_suite
from evalsite.review.disputes import flag
from evalsite.runs.adjudications import adjudicate
from evalsite.runs.models import Cell
from evalsite.runs.regrading import starting
from evalsite.runs.regrading.changes import changes_of
from evalsite.runs.regrading.proposals import under_rubric
from evalsite.suites.contents import fingerprint, well_formed, without
from evalsite.suites.publishing import has_edits, publish
from tests.model_server import verdict
from tests.rubrics.building import DAY, KIND, USES_IT, config, new_rubric, redraft, run_of
from tests.runs.building import work

HTMX = {"HX-Request": "true"}
names = count()


def previewed(actor, rubric, run, keep_own=False):
    return preview_for(actor=actor, rubric=rubric, run=run, keep_own=keep_own)


def done_job(actor, rubric, kind, **options):
    job = jobs.start_job(actor=actor, rubric=rubric, kind=kind, **options)
    jobs.work_on(job.pk)
    job.refresh_from_db()
    return job


def regraded(actor, rubric, run, keep_own=False):
    if has_edits(rubric):
        publish(actor=actor, rubric=rubric, reason="Why", bar_moved=False)
    with under_rubric(run, rubric.latest, alone=replaces_checks(rubric, run, keep_own)) as draft:
        return work(starting.start(draft, actor))


def decide(actor, run, *verdicts, **options):
    for index, said in enumerate(verdicts):
        cell_id = run.first_id + index
        adjudicate(cell_id=cell_id, actor=actor, verdict=said, note="So.", revision=0, **options)


CHECKS = [
    {"type": "says", "value": ["day"]},
    {"type": "not-says", "value": ["bad"]},
    {"type": "char-count", "value": {"max": 8}},
    {"type": "latency", "threshold": 10**6},
    {"type": "perplexity", "threshold": 2},  # An error: there are no logprobs.
    {"type": "llm-rubric", "value": "Is kind"},
    {"type": "not-llm-rubric", "value": "Is brief"},
    {"type": "fallback", "assert": [{"type": "equals", "value": "bad day"}, KIND]},
]
CRITERION = st.builds(
    lambda check, weight, required: check | {"weight": weight, "required": required},
    st.sampled_from(CHECKS),
    st.sampled_from([0, 1, 3]),
    st.booleans(),
)
CRITERIA = st.lists(CRITERION, min_size=1, max_size=3).filter(lambda it: it[0]["weight"])
MARKS = st.sampled_from([None, 0.3, 0.7])


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(CRITERIA, CRITERIA, MARKS, MARKS, st.booleans(), st.booleans(), st.booleans())
def test_a_preview_equals_the_regrade_that_follows(
    connected, project, editor, old, new, old_mark, new_mark, funnel, used, keep_own
):
    rubric = new_rubric(project, *old, name=f"r{next(names)}", threshold=old_mark)
    assertions = [{"type": "rubric", "value": rubric.name}] if used else old
    run = run_of(project, config(*assertions, funnel=funnel))
    redraft(rubric, *new, threshold=new_mark)
    early = previewed(editor, rubric, run, keep_own)
    done_job(editor, rubric, "all", run=run, keep_own=keep_own)
    preview, paid = previewed(editor, rubric, run, keep_own), connected.counts["judge"]

    again = regraded(editor, rubric, run, keep_own)
    cells = Cell.objects.filter(id__range=again.id_range).order_by("id")
    assert [each.now for each in preview.outputs] == [cell.machine_status for cell in cells]
    for each, cell in zip(early.outputs, cells, strict=True):
        assert each.now in ("skipped", cell.machine_status)
    for status in ("pass", "fail", "error"):
        assert len(preview.newly(status)) == changes_of(again).counts[status]
    assert connected.counts["judge"] == paid


def test_judges_wait_for_a_click_and_start_with_the_labelled(connected, project, editor):
    rubric = new_rubric(project, DAY)
    run = run_of(project, config())
    decide(editor, run, "pass", "pass")
    redraft(rubric, KIND)
    preview = previewed(editor, rubric, run)
    assert (preview.regrade_price().calls, preview.agreement.waiting) == (4, 2)
    assert connected.counts["judge"] == 0

    done_job(editor, rubric, "labelled", run=run)
    preview = previewed(editor, rubric, run)
    assert (connected.counts["judge"], preview.regrade_price().calls) == (2, 2)
    assert (preview.agreement.draft, preview.agreement.published) == (2, 1)


def test_a_rubric_that_replaces_checks_keeps_their_outcomes_and_its_own_rule(
    connected, project, editor
):
    run = run_of(project, config(DAY, KIND, threshold=0.5))
    preview = previewed(editor, new_rubric(project, DAY, KIND), run)
    assert [each.now for each in preview.outputs] == ["pass", "fail", "fail", "fail"]
    assert preview.regrade_price().calls == 0


def test_a_broken_judge_is_no_fail_and_is_asked_again(connected, project, editor):
    rubric = new_rubric(project, DAY)
    run = run_of(project, config())
    decide(editor, run, "pass")
    redraft(rubric, KIND)
    for fault, expected in [("garbage", ["error"] * 4), (None, ["pass", "pass", "fail", "fail"])]:
        connected.faults = {"judge": fault} if fault else {}
        done_job(editor, rubric, "all", run=run)
        preview = previewed(editor, rubric, run)
        assert ([each.now for each in preview.outputs], preview.mismatches) == (expected, [])


def test_what_the_judge_is_shown_does_not_count_as_agreement(connected, project, editor):
    rubric = new_rubric(project, DAY)
    run = run_of(project, config())
    decide(editor, run, "pass", "pass", "fail")
    redraft(rubric, KIND | {"examples": [{"output": "bad day", "pass": False, "teach": True}]})
    done_job(editor, rubric, "all", run=run)
    agreement = previewed(editor, rubric, run).agreement
    assert (agreement.labelled, agreement.taught) == (2, 1)
    assert "This output fails:\nbad day" in connected.requests("judge")[0].text


def test_false_passes_and_fails_at_each_mark(project, editor):
    rubric = new_rubric(project, DAY, {"type": "says", "value": "good", "weight": 3})
    run = run_of(project, config())
    decide(editor, run, "pass", "pass", "fail", "fail")
    found = previewed(editor, rubric, run).tradeoffs()
    wrong = {each.threshold: (each.false_passes, each.false_fails) for each in found}
    assert [wrong[mark] for mark in (0.25, 0.3, 0.75, 0.8)] == [(1, 0), (0, 0), (0, 0), (0, 1)]


def test_the_chart_follows_a_rubric_inside_a_group(project, editor):
    rubric = new_rubric(project, DAY, {"type": "says", "value": "good"})
    run = run_of(project, config({"type": "assert-set", "assert": [USES_IT]}))
    decide(editor, run, "pass", "pass", "pass", "fail")
    wrong = {it.threshold: it.false_fails for it in previewed(editor, rubric, run).tradeoffs()}
    assert (wrong[0.5], wrong[0.55]) == (0, 2)


def test_a_mark_that_needs_a_spared_judge_is_not_shown_as_flawless(connected, project, editor):
    rubric = new_rubric(project, DAY, KIND)
    run = run_of(project, config(answers=["good night"], funnel=True))
    decide(editor, run, "fail")
    wrong = {it.threshold: it.false_passes for it in previewed(editor, rubric, run).tradeoffs()}
    assert (wrong[0.5], wrong[0.55]) == (1, 0)


def test_a_malformed_example_does_not_break_the_preview(project, editor):
    rubric = new_rubric(project, DAY)
    run = run_of(project, config())
    decide(editor, run, "pass")
    examples = [{"output": {"text": "Hi"}, "pass": True}]
    redraft(rubric, DAY, KIND | {"value": "Fits {{answer}}", "config": {"examples": examples}})
    assert previewed(editor, rubric, run).agreement.taught == 0


def test_what_only_measures_is_no_reason_for_a_new_pass(project, editor_client):
    good = {"id": "good", "type": "says", "value": ["good"]}
    rubric = new_rubric(project, good, DAY)
    run_of(project, config(answers=["good night"]))
    redraft(rubric, good, DAY | {"weight": 0})
    page = editor_client.get(f"/rubrics/{rubric.pk}/preview/", headers=HTMX).text
    assert '<dd dir="auto">1 of 1 check passed.</dd>' in page


OWN_FILES = {
    "a check": (config({"type": "javascript", "value": "file://check.js"}, USES_IT), "fpff"),
    "a transform": (config(options={"transform": "file://change.js"}), "pppp"),
}


@pytest.mark.parametrize(("written", "expected"), OWN_FILES.values(), ids=OWN_FILES)
def test_what_a_runs_own_files_found_stands(project, editor, tmp_path, written, expected):
    (tmp_path / "check.js").write_text("module.exports = (it) => it.includes('good');")
    (tmp_path / "change.js").write_text("module.exports = (it) => it + ' night';")
    rubric = new_rubric(project, DAY)
    run = run_of(project, written, tmp_path)
    redraft(rubric, DAY | {"value": ["night"]})
    assert "".join(each.now[0] for each in previewed(editor, rubric, run).outputs) == expected


def test_a_rubric_from_a_suite_has_nothing_that_its_editor_cannot_reach(
    connected, project, tmp_path
):
    new_rubric(project, KIND, judge="judge")
    example = {"output": "Hi", "pass": True}
    own = {"type": "llm-rubric", "name": "Fits", "value": "Fits {{answer}}"}
    hidden = {"provider": connected.provider("other"), "config": {"examples": [example]}, "x": 1}
    run = run_of(project, config(USES_IT, own | hidden, answers=["good"]), tmp_path)
    content = well_formed(content_from_suite(run.suite))
    group, judged = (without(each, "id") for each in content["criteria"])
    assert content["judge"] == "judge"
    assert group == {"name": "Tone", "type": "assert-set", "assert": [without(KIND, "id")]}
    assert judged == own | {"config": {}, "examples": [example | {"teach": True}]}


def test_a_judge_is_tested_five_times_with_no_cache(connected, project, editor):
    rubric = new_rubric(project, DAY, KIND)
    run = run_of(project, config())
    coin = cycle([True, False])
    connected.replies["judge"] = lambda it: verdict("bad day" in it.text and next(coin))
    [row] = done_job(editor, rubric, "flips", run=run).result
    assert (row["name"], row["outputs"], row["flipped"]) == ("Is kind", 4, [run.first_id + 2])
    assert connected.counts["judge"] == 4 + 4 * 5


def test_a_sentence_becomes_criteria_to_accept_or_reject(connected, project, editor, editor_client):
    offered = [
        {"name": "Warm", "kind": "judge", "question": "Is warm"},
        {"name": "Short", "kind": "length", "most_words": 50},
        {"name": "Code", "kind": "python", "question": "True"},
    ]
    connected.replies["judge"] = f"```json\n{json.dumps({'criteria': offered})}\n```"
    rubric = new_rubric(project, published=False)
    warm, short = done_job(editor, rubric, "suggest", wish="Be friendly").result
    for answer in [{"accept": fingerprint(warm)}] * 2 + [{"reject": fingerprint(short)}]:
        editor_client.post(f"/rubrics/{rubric.pk}/criteria/", answer, headers=HTMX)
    assert [each["value"] for each in project.rubrics.get().draft["criteria"]] == ["Is warm"]
    assert rubric.jobs.get().result == []


RISKS = {
    "new failures": (DAY | {"value": ["good day"]}, "1 of 4 outputs newly fail"),
    "an example": (DAY | {"examples": [{"output": "noon", "pass": True}]}, "comes out wrong"),
    "an unasked judge": (KIND, "no verdict yet"),
}


@pytest.mark.parametrize(("criterion", "words"), RISKS.values(), ids=RISKS)
def test_a_risky_version_must_be_confirmed(project, editor_api, criterion, words):
    rubric = new_rubric(project, DAY)
    run_of(project, config())
    here = f"/api/v1/rubrics/{rubric.pk}"
    stale = editor_api.get(f"{here}/").json()["seen"]
    saved = editor_api.put(f"{here}/", {"draft": {"criteria": [criterion]}, "seen": stale})
    assert words in editor_api.get(f"{here}/preview/").json()["risks"][0]
    release = {"reason": "Why", "bar_moved": False, "seen": saved.json()["seen"]}
    assert words in editor_api.post(f"{here}/versions/", release).json()["detail"]
    release["confirmed"] = True
    assert editor_api.post(f"{here}/versions/", release | {"seen": stale}).status_code == 409
    assert editor_api.post(f"{here}/versions/", release).json()["number"] == 2


def test_a_dispute_leads_to_its_criterion_an_example_or_guidance(project, editor, editor_client):
    rubric = new_rubric(project, {"type": "says", "value": "good"}, DAY)
    run = run_of(project, config(answers=["good night"]))
    cell, here = run.first_id, f"/rubrics/{rubric.pk}"
    flag(cell_id=cell, actor=editor)
    revision = Cell.objects.get(pk=cell).revision
    ruling = {"verdict": "pass", "note": "So.", "cause": "rubric_unclear"}
    adjudicate(cell_id=cell, actor=editor, revision=revision, **ruling)
    assert "Add to the guidance" in editor_client.get(f"{here}/preview/", headers=HTMX).text
    opened = editor_client.get(f"/cells/{cell}/criterion/")["Location"]
    assert opened == f"{here}/?run={run.pk}&cell={cell}#criterion-day"
    editor_client.post(f"{here}/guidance/", {"cell": cell})
    editor_client.post(f"{here}/criteria/day/examples/", {"cell": cell, "should": "pass"})
    rubric.refresh_from_db()
    assert rubric.draft["guidance"] == "Pass “good night”. So."
    assert rubric.draft["criteria"][1]["examples"][0]["vars"] == {"answer": "good night"}
    assert "1 comes out wrong" in editor_client.get(f"{here}/preview/", headers=HTMX).text


def test_a_cell_opens_only_a_rubric_that_has_to_do_with_it(project, editor_client):
    def opened(run):
        return editor_client.get(f"/cells/{run.first_id}/criterion/")["Location"].partition("?")[0]

    rubric = new_rubric(project, DAY)
    new_rubric(project, {"type": "says", "value": "good"}, name="Mood")
    copied = run_of(project, config(DAY, answers=["night"]))
    assert editor_client.get(f"/cells/{copied.first_id}/criterion/").url.endswith("#criterion-day")
    plain = run_of(project, config({"type": "contains", "value": "x"}) | {"description": "Other"})
    assert chosen_run(rubric, None) == copied
    assert opened(plain) == f"/cells/{plain.first_id}/criteria/"
    uses_both = config(
        *({"type": "rubric", "value": it} for it in ("mood", "tone")), answers=["good"]
    )
    assert opened(run_of(project, uses_both)) == rubric.get_absolute_url()
    run_of(project, config() | {"description": "Other"})
    assert opened(plain) == rubric.get_absolute_url()


def test_the_preview_starts_on_a_run_that_people_judged(project, editor):
    rubric = new_rubric(project, DAY)
    judged, newer = run_of(project, config()), run_of(project, config(answers=["other"]))
    assert chosen_run(rubric, None) == newer
    adjudicate(cell_id=judged.first_id, actor=editor, verdict="fail", note="", revision=0)
    assert chosen_run(rubric, None) == judged


def test_a_judge_that_never_answers_is_not_called_steady():
    [row] = flips.tally(
        [("1", "kind", "error")] * 4 + [("1", "kind", "pass")], {"criteria": [KIND]}
    )
    assert (row["outputs"], row["flipped"], row["errors"]) == (0, [], 4)


def test_a_large_run_finds_verdicts_on_tests_that_have_moved(project, editor, monkeypatch):
    monkeypatch.setattr("evalsite.review.opinions._CELLS_READ_WHOLE", 0)
    monkeypatch.setattr("evalsite.review.opinions._index_of", None)
    first = run_of(project, config(DAY, answers=["a day", "b day"]))
    adjudicate(cell_id=first.first_id, actor=editor, verdict="fail", note="", revision=0)
    second = run_of(project, config(DAY, answers=["c day", "b day", "a day"]))
    assert verdicts_of_people(second) == {second.cell_id(2, 0): "fail"}
