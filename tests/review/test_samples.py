import json

import pytest
from django.utils import timezone

from evalsite.configs.loader import load_text
from evalsite.configs.plan import ConfigError
from evalsite.review.estimates import column_estimates
from evalsite.review.findings import Findings
from evalsite.review.followup import after_run
from evalsite.review.models import Item, Label, Lease, Pick, Sample, Stratum
from evalsite.review.simulation import simulate_review
from evalsite.runs.rollups import drift
from tests.review.suite import (
    SAYS_YES,
    cases,
    config,
    draw,
    graded,
    judged,
    label,
    override,
    truthful,
)
from tests.runs.building import planned_run

TWO = ("A {{text}}", "B {{text}}")


def rate(api, sample, column=0):
    found = api.get(sample).json()["columns"][column]
    return found["estimate"], found["low"], found["high"]


def test_labelling_everything_gives_the_true_rate(project, editor_api, reviewer_api):
    tests = cases(20)
    tests[1]["vars"]["good"] = True
    run = graded(project, tests, prompts=TWO)
    sample = draw(editor_api, run, size=100)
    assert rate(editor_api, sample) == (0.5, 0, 1)
    assert len(label(reviewer_api, sample)) == 40
    assert rate(editor_api, sample, 1) == (0.55, 0.55, 0.55)
    shown = editor_api.get(sample).json()
    assert shown["graders"]["accuracy"]["estimate"] == pytest.approx(0.75)
    assert (shown["judge"], shown["finished_rounds"], shown["left"]) == (None, 1, 0)
    assert reviewer_api.get(sample).status_code == 403


def test_a_cell_with_no_output_stays_in_the_denominator(project, editor_api, reviewer_api):
    tests = cases(4)
    tests[3]["options"] = {"transform": "missing.property"}
    sample = draw(editor_api, graded(project, tests))
    assert len(label(reviewer_api, sample, "pass")) == 3
    assert rate(editor_api, sample) == (0.75, 0.75, 1)
    assert "Retry the errors" in editor_api.get(sample).json()["advice"]["text"]


PLANS = {
    "a size": ({"size": 7}, 7),
    "a rate has a floor": ({"rate": 0.05}, 50),
    "a rate above the floor": ({"rate": 0.7}, 70),
    "a floor of one's own": ({"rate": 0.07, "floor": 0}, 7),
    "neither": ({}, 50),
}


@pytest.mark.parametrize(("plan", "each"), PLANS.values(), ids=PLANS)
def test_the_size_is_for_each_column(project, editor_api, plan, each):
    run = graded(project, cases(100), prompts=TWO)
    draw(editor_api, run, **plan)
    assert [Pick.objects.filter(cell__column_index=n).count() for n in (0, 1)] == [each, each]


BAD_PLANS = [{"size": 0}, {"rate": 5}, {"rate": 0}, {"size": 1, "rate": 0.1}, {"seed": 2**70}]


def test_bad_plans_and_unfinished_runs_are_refused(project, editor_api):
    url = f"/api/v1/runs/{graded(project, cases(2)).pk}/samples/"
    assert [editor_api.post(url, plan).status_code for plan in BAD_PLANS] == [400] * 5
    unfinished = planned_run(config(cases(2)), project)
    assert "finish" in editor_api.post(f"/api/v1/runs/{unfinished.pk}/samples/").json()["detail"]


def test_a_seed_repeats_a_draw_and_a_top_up_continues_it(project, editor_api, reviewer_api):
    run = graded(project, cases(40))
    whole, first = draw(editor_api, run, size=12), draw(editor_api, run, size=5)
    editor_api.post(f"{first}rounds/", {"size": 7})
    samples = whole, first, draw(editor_api, run, size=12, seed=2)
    one, two, other = ({q["output"] for q in label(reviewer_api, each)} for each in samples)
    assert one == two != other


def test_nothing_shown_to_a_reviewer_tells_the_column(
    project, editor_api, reviewer_api, reviewer_client
):
    run = graded(project, cases(10), prompts=TWO)
    sample = draw(editor_api, run, size=10)
    page = reviewer_client.get(sample.replace("/api/v1/samples", "/review")).content.decode()
    seen = label(reviewer_api, sample)
    for text in (page, json.dumps(seen)):
        assert not [each for each in ("secret-name", "echo", str(run.first_id)[:7]) if each in text]
    assert {question["instructions"] for question in seen} == {None}
    columns = [question["output"][0] for question in seen]
    assert columns not in (sorted(columns), ["A", "B"] * 10)


def test_a_named_criterion_still_says_what_it_demands(project, editor_api):
    polite = {"type": "not-contains", "value": "{{text}}", "name": "Polite"}
    hidden = {"type": "cost", "threshold": 1}
    run = graded(project, [{"vars": {"text": "idiot"}, "assert": [polite, hidden]}])
    (shown,) = editor_api.post(f"{draw(editor_api, run)}next/").json()["criteria"]
    assert (shown["title"], shown["expected"]) == ("Polite", "Must not contain “idiot”")


def test_identical_outputs_are_asked_once(project, editor_api, reviewer_api):
    run = graded(project, cases(10), prompts=["{{text}}", "{{ text }}"])
    sample = draw(editor_api, run, size=10)
    assert len(label(reviewer_api, sample)) == 10
    assert [column["labels"] for column in editor_api.get(sample).json()["columns"]] == [10, 10]


def test_leases(project, editor_api, reviewer_api):
    sample = draw(editor_api, graded(project, cases(2)), size=2)
    mine = reviewer_api.post(f"{sample}next/").json()["item"]
    assert reviewer_api.post(f"{sample}next/").json()["item"] == mine
    assert editor_api.post(f"{sample}labels/", {"item": mine, "verdict": "pass"}).status_code == 400
    assert mine not in [question["item"] for question in label(editor_api, sample)]
    Lease.objects.update(until=timezone.now())
    assert [question["item"] for question in label(editor_api, sample)] == [mine]


def test_a_double_submit_is_one_label_and_undo_keeps_the_record(project, editor_api, reviewer_api):
    sample = draw(editor_api, graded(project, cases(1)), raters=2)
    item = reviewer_api.post(f"{sample}next/").json()["item"]
    sent = [
        reviewer_api.post(f"{sample}labels/", {"item": item, "verdict": verdict}).status_code
        for verdict in ("maybe", "pass", "pass", "fail")
    ]
    assert sent == [400, 201, 200, 409]
    assert reviewer_api.post(f"{sample}next/").status_code == 204
    assert reviewer_api.post(f"{sample}undo/").json()["item"] == item
    label(reviewer_api, sample, "fail")
    assert (Label.objects.count(), Label.objects.standing().get().verdict) == (2, "fail")


def test_a_tie_is_open_both_ways_until_adjudicated(project, editor_api, reviewer_api):
    run = graded(project, cases(1))
    sample = draw(editor_api, run, raters=2)
    label(reviewer_api, sample, "pass")
    label(editor_api, sample, "fail")
    assert rate(editor_api, sample) == (0, 0, 1)
    assert editor_api.get(sample).json()["advice"]["action"] == "adjudicate"
    override(editor_api, run, "pass")
    assert rate(editor_api, sample) == (1, 1, 1)


def test_a_chosen_override_is_no_sample_label(project, editor_api, reviewer_api):
    run = graded(project, cases(40))
    sample = draw(editor_api, run, size=20)
    asked = {int(q["output"].split()[1]) for q in label(reviewer_api, sample, most=10)}
    before = rate(editor_api, sample)
    for row in set(range(40)) - asked:
        override(editor_api, run, "pass", row)
    assert rate(editor_api, sample) == before


def test_what_was_decided_before_the_draw_is_known_until_undone(project, editor_api, reviewer_api):
    run = graded(project, cases(4))
    override(editor_api, run, "pass", row=1)
    sample = draw(editor_api, run)
    assert len(label(reviewer_api, sample)) == 3
    assert rate(editor_api, sample) == (0.5, 0.5, 0.5)
    override(editor_api, run, "undo", row=1)
    assert rate(editor_api, sample) == (0.25, 0.25, 0.5)
    editor_api.post(f"{sample}rounds/", {"size": 5})
    assert len(label(reviewer_api, sample)) == 1
    assert rate(editor_api, sample) == (0.25, 0.25, 0.25)


def rule(*assertions, **settings):
    return {"vars": {"text": "yes"}, "assert": assertions, **settings}


NO = {"type": "contains", "value": "no"}
COSTLY = {"type": "not-cost", "threshold": 1}
Kind = Stratum.Kind
STRATA = {
    "a rule passes": (rule(SAYS_YES), Kind.RULE_PASS),
    "a rule fails": (rule(NO), Kind.RULE_FAIL),
    "a reader cannot see the cost": (rule(SAYS_YES, COSTLY), Kind.ASIDE),
    "a cost that could be outweighed": (rule(NO, COSTLY, threshold=0.5), Kind.RULE_FAIL),
    "a conclusive check": (rule({**NO, "config": {"conclusive": True}}), Kind.ASIDE),
    "the judge passes": (judged(1), Kind.JUDGE_PASS),
    "the judge fails": (judged(0.2, False), Kind.JUDGE_FAIL),
    "near its threshold": (judged(0.75, threshold=0.7), Kind.UNCERTAIN),
    "the judge breaks": (judged(1, rubricPrompt="Hmm."), Kind.UNCERTAIN),
}


@pytest.mark.django_db(transaction=True)
def test_strata(project, editor_api):
    run = graded(project, [test for test, _ in STRATA.values()])
    draw(editor_api, run)
    kinds = {at - run.first_id: each.kind for each in Stratum.objects.all() for at in each.cell_ids}
    assert {name: kinds[row] for row, name in enumerate(STRATA)} == {
        name: kind for name, (_, kind) in STRATA.items()
    }


def test_a_gate_sees_only_finished_rounds(project, editor_api, reviewer_api):
    run = graded(project, cases(100))
    sample = draw(editor_api, run, size=10)
    label(reviewer_api, sample, most=9)
    assert column_estimates(run, finished_rounds_only=True) == [None]
    label(reviewer_api, sample)
    advice = editor_api.get(sample).json()["advice"]
    editor_api.post(f"{sample}rounds/", {"size": advice["size"]})
    label(reviewer_api, sample, most=5)
    (finished,), (in_hand,) = (column_estimates(run, finished_rounds_only=x) for x in (True, False))
    assert (finished.labels, finished.finished_rounds, in_hand.labels) == (10, 1, 15)
    (wider,) = column_estimates(run, like_these=True)
    assert wider.low < in_hand.low < in_hand.high < wider.high
    assert "±10 points" in advice["text"]


def test_closing_ends_the_wait_for_second_opinions(project, editor_api, reviewer_api):
    sample = draw(editor_api, graded(project, cases(6)), second_share=1)
    label(reviewer_api, sample)
    assert editor_api.get(sample).json()["finished_rounds"] == 0
    editor_api.patch(sample, {"closed": True})
    assert editor_api.get(sample).json()["finished_rounds"] == 1
    assert editor_api.post(f"{sample}next/").status_code == 204


def test_marks_give_agreement_by_criterion(project, editor_api, reviewer_api):
    sample = draw(editor_api, graded(project, cases(4)))
    (criterion,) = reviewer_api.post(f"{sample}next/").json()["criteria"]
    label(reviewer_api, sample, marks={criterion["key"]: "pass"})
    (found,) = editor_api.get(sample).json()["criteria"]
    assert (found["title"], found["sensitivity"]["estimate"]) == (criterion["title"], 0.5)


def test_practice_is_the_same_for_all_and_counts_for_nothing(project, editor_api, reviewer_api):
    run = graded(project, cases(30))
    sample = draw(editor_api, run, kind="practice")
    theirs = label(editor_api, sample, "fail")
    assert reviewer_api.get(f"{sample}comparison/").status_code == 403
    assert label(reviewer_api, sample) == theirs
    compared = reviewer_api.get(f"{sample}comparison/").json()
    assert [len(each["labels"]) for each in compared] == [2] * 10
    assert (column_estimates(run), run.disputes.count()) == ([None], 0)


def test_practice_shows_no_answer_that_a_sample_still_asks_for(project, editor_api, reviewer_api):
    run = graded(project, cases(12))
    first = draw(editor_api, run, size=8)
    practice = draw(editor_api, run, kind="practice")
    practised = label(editor_api, practice)
    assert len(practised) == len(editor_api.get(f"{practice}comparison/").json()) == 4
    label(reviewer_api, first)

    later = draw(editor_api, graded(project, cases(12)), raters=2)
    assert editor_api.get(f"{practice}comparison/").json() == []
    refused = editor_api.post(f"/api/v1/runs/{run.pk}/samples/", {"kind": "practice"})
    assert "still asking" in refused.json()["detail"]
    label(editor_api, later)
    label(reviewer_api, later)
    assert len(editor_api.get(f"{practice}comparison/").json()) == 4
    assert Findings(Sample.objects.latest("pk")).alpha == (1, 8)


def test_pairs_are_shuffled_and_equal_outputs_tie(project, editor_api, reviewer_api):
    tests = [
        {"vars": {"n": n, "a": f"good {n}", "b": f"{'bad' if n else 'good'} {n}"}}
        for n in range(20)
    ]
    run = graded(project, tests, prompts=["{{a}}", "{{b}}"])
    sample = draw(editor_api, run, kind="pairs", columns=[0, 1])
    seen = label(reviewer_api, sample, lambda q: "left" if "good" in q["output"] else "right")
    assert {question["output"][0] for question in seen} == {"g", "b"}
    found = editor_api.get(sample).json()["preference"]
    assert (found["wins"], found["losses"], found["identical"]) == (19, 0, 1)
    assert 0.5 < found["win_rate"]["low"] < found["win_rate"]["estimate"] == 0.975


def test_a_config_draws_one_sample_however_often_it_is_followed_up(project):
    run = graded(project, cases(10), evalsite={"review": {"size": "4", "raters": 2}})
    after_run(run)
    after_run(run)
    assert list(Item.objects.values_list("missing", flat=True)) == [2] * 4


@pytest.mark.parametrize("review", [{"rate": 5}, {"size": 1, "rate": 0.1}, {"raters": "many"}])
def test_a_bad_review_setting_is_a_fault_at_load(review):
    with pytest.raises(ConfigError, match=next(iter(review))):
        load_text(json.dumps(config(cases(1), evalsite={"review": review})))


def test_simulated_reviewers_leave_half_a_sample_and_disputes(project):
    run = graded(project, cases(40))
    sample = simulate_review(run, lambda cell: truthful({"vars": cell.row.vars}) == "pass")
    assert {each.rater.simulated for each in Label.objects.all()} == {True}
    assert sample.items.filter(missing__gt=0).exists()
    assert (run.disputes.open().exists(), drift(run)) == (True, {})


def test_the_funnel_times_the_rules(project, editor_api):
    funnel = editor_api.get(f"/api/v1/runs/{graded(project, cases(3)).pk}/funnel/").json()
    assert (funnel["settled_by_rules"], funnel["rules_seconds"] > 0) == (3, True)
