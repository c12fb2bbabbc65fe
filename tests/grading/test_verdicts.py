"""Pass, fail and error never mix, however the assertions are put together."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import grading
from grading.assertions import compile_assertion
from tests.grading.judging import DOWN, NO, YES, grade_row

PASSES = {"type": "contains", "value": "a"}
FAILS = {"type": "contains", "value": "z"}
BREAKS = {"type": "cost", "threshold": 1}
REPLIES = {"Is splendid": YES, "Is dreadful": NO}
JUDGED = [{"type": "llm-rubric", "value": rubric} for rubric in (*REPLIES, "Is unknowable")]


def group(kind, *members, **more):
    return {"type": kind, "assert": list(members), **more}


def script(source):
    return {"type": "javascript", "value": source}


def judge(messages):
    for rubric, reply in REPLIES.items():
        if rubric in str(messages):
            return reply
    raise DOWN


def status(assertions, threshold=None, funnel=False):
    test = {"assert": assertions, "threshold": threshold}
    return grading.grade(test, {"output": "a"}, judge=judge, funnel=funnel).status


ERRORS = {
    "a broken step, and one not tried": [group("fallback", BREAKS, PASSES, FAILS)],
    "a broken step of weight 0": [group("fallback", {**BREAKS, "weight": 0}, PASSES)],
    "a comparison beside a set with a range": [
        group("assert-set", PASSES, BREAKS, threshold=0.5),
        {"type": "max-score"},
    ],
    "a negated comparison": [PASSES, {"type": "not-select-best", "value": "Kindest"}],
    "a comparison in a set": [group("assert-set", PASSES, {"type": "max-score"})],
    "a score too large to sum": [script("1e308")],
    "such a named score": [script("({pass: true, namedScores: {size: -1e308}})")],
}


@pytest.mark.parametrize("assertions", ERRORS.values(), ids=ERRORS)
def test_what_cannot_be_told_is_an_error(assertions):
    assert status(assertions, threshold=0.9) == "error"


def test_the_funnel_asks_a_judge_that_can_settle_an_error():
    assert status([group("fallback", BREAKS, JUDGED[0])], funnel=True) == "pass"


def test_a_comparison_of_weight_0_only_measures():
    test = {"assert": [PASSES, {"type": "max-score", "weight": 0, "metric": "best"}]}
    results = grade_row(test, ["a", "a"])
    assert [(each.status, each.score) for each in results] == [("pass", 1), ("pass", 1)]
    assert [each.named_scores["best"] for each in results] == [1, 0]


THRESHOLDS = st.sampled_from([None, 0, 0.3, 0.6, 0.9])


def weighted(specs):
    extras = st.sampled_from([{}, {}, {"weight": 0}, {"weight": 3}, {"required": True}])
    return st.lists(st.builds(dict.__or__, specs, extras), min_size=1, max_size=3)


def groups(specs):
    return st.builds(
        lambda kind, members, threshold, at_least: group(
            kind, *members, threshold=threshold, config={"at_least": at_least}
        ),
        st.sampled_from(["fallback", "assert-set"]),
        weighted(specs),
        THRESHOLDS,
        st.sampled_from([None, 1]),
    )


CHECKS = st.sampled_from([PASSES, FAILS, BREAKS, *JUDGED])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(weighted(CHECKS | groups(CHECKS | groups(CHECKS))), THRESHOLDS)
def test_a_cell_gets_one_of_three_verdicts_and_the_funnel_never_changes_it(assertions, threshold):
    verdict = status(assertions, threshold)
    assert verdict in ("pass", "fail", "error")
    assert status(assertions, threshold, funnel=True) == verdict


REFUSED = {
    "a weight that would overflow": {**PASSES, "weight": 1e308},
    "a step's score that is no number": group(
        "fallback", PASSES, config={"scores": [float("nan")]}
    ),
    "a threshold that would be ignored": group("fallback", FAILS, PASSES, threshold=0.9),
}


@pytest.mark.parametrize("assertion", REFUSED.values(), ids=REFUSED)
def test_an_assertion_that_could_only_mislead_is_an_error(assertion):
    assert grading.grade({"assert": [assertion]}, {"output": "a"}).status == "error"


def test_untrusted_checks_share_one_limit_of_time(monkeypatch):
    monkeypatch.setattr("grading.runner.UNTRUSTED_SECONDS_A_CELL", 0)
    untrusted = {**PASSES, "untrusted": True}
    result = grading.grade({"assert": [untrusted, untrusted, PASSES]}, {"output": "a"})
    assert [each.status for each in result.components] == ["pass", "error", "pass"]


SEATS = {
    "a rule": ({"type": "contains"}, []),
    "a webhook": ({"type": "webhook"}, []),
    "the test's judge": ({"type": "select-best"}, ["usual"]),
    "its own": ({"type": "llm-rubric", "provider": "own"}, ["own"]),
    "an empty panel": ({"type": "similar", "provider": "own", "config": {"judges": []}}, ["own"]),
    "an empty seat": ({"type": "llm-rubric", "config": {"judges": ["a", ""]}}, ["a", "usual"]),
}


@pytest.mark.parametrize(("spec", "judges"), SEATS.values(), ids=SEATS)
def test_a_check_names_the_judges_that_it_will_ask(spec, judges):
    assertion = compile_assertion({"value": "https://example.com", **spec})
    assert assertion.judges({"provider": "usual"}) == judges


def test_a_lone_group_gives_its_own_count():
    members = [{"type": "contains", "value": letter} for letter in "abc"]
    result = grading.grade(
        {"assert": [{"type": "assert-set", "assert": members}]}, {"output": "abc"}
    )
    assert result.reason == "3 of 3 checks passed."
