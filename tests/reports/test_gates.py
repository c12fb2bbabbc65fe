import pytest
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import translation
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalsite.reports import decisions
from evalsite.reports.baselines import pin_baseline, set_lower_is_better
from evalsite.reports.comparisons import compare_runs
from evalsite.reports.models import Decision
from evalsite.reports.policies import read_policy
from evalsite.reports.stored_policies import save_policy
from evalsite.review import labelling, sampling
from evalsite.review.disputes import flag
from evalsite.review.models import Item
from evalsite.review.plans import Plan
from evalsite.runs import control
from evalsite.runs.adjudications import adjudicate
from evalsite.runs.models import Cell, Run
from evalsite.tasks.followups import follow_up
from tests.reports.building import CHECK, case, config, gate, rate, run_of, scored
from tests.runs.building import planned_run, run_config, work

EXAMPLE = "p" * 170 + "f" * 24 + "e" * 6
DROP = {"metric": "pass_rate", "max_drop": 0.05}
NO_DROP = {"metric": "pass_rate", "max_drop": 0, "exact": True}
NEWLY = {"metric": "newly_failing", "max": 0.05}

LEVELS = {
    "the low limit clears": (EXAMPLE, rate(0.79), "pass", ""),
    "the rate clears and its interval does not": (EXAMPLE, rate(0.8), "inconclusive", "more tests"),
    "the errors could save it": (EXAMPLE, rate(0.91), "inconclusive", "leans towards failing"),
    "the high limit misses": (EXAMPLE, rate(0.92), "fail", ""),
    "exactly at the limit": (EXAMPLE, rate(0.85, exact=True), "pass", ""),
    "exact, and errors decide": (EXAMPLE, rate(0.87, exact=True), "inconclusive", "Retry"),
    "exact, whatever the errors": (EXAMPLE, rate(0.89, exact=True), "fail", ""),
    "a percentage": ("p" * 30, rate("85%"), "pass", ""),
    "a sample never shows 100%": ("p" * 30, rate(1), "inconclusive", "exact"),
    "equal scores are no proof": ("p" * 20, {"metric": "quality", "min": 0.95}, "inconclusive", ""),
    "a metric's errors count": (
        "ppe",
        {"metric": "quality", "min": 1, "exact": True},
        "inconclusive",
        "",
    ),
    "the cell's score": ("pppf", {"metric": "score", "min": 0.8, "exact": True}, "fail", ""),
    "a ceiling": ("f" * 99, {"metric": "quality", "max": 0.1}, "pass", ""),
}


@pytest.mark.parametrize(("letters", "wanted", "verdict", "advice"), LEVELS.values(), ids=LEVELS)
def test_a_level(project, letters, wanted, verdict, advice):
    report = gate(run_of(project, letters), wanted)
    assert (report.verdict, report.shortfalls) == (verdict, [])
    assert advice in report.requirements[0].advice


def test_the_worked_example_and_its_projection(project):
    finding = gate(run_of(project, EXAMPLE), rate(0.8)).requirements[0]
    assert finding.evidence.startswith("85% over 200 tests; 95% interval 79.4% to 91.8%.")
    assert finding.advice.startswith("About 4")
    assert gate(run_of(project, EXAMPLE + "p" * 43 + "f" * 7), rate(0.8)).verdict == "pass"


SHORTFALLS = {
    "min_tests": ("p" * 9, {"min_tests": 10}, None),
    "max_error_rate": ("p" * 9 + "e", {"max_error_rate": 0.05}, None),
    "unchecked": ("pppu", {}, None),
    "dataset": ("ppp", {"dataset": "support@4"}, None),
    "rubric": ("ppp", {"rubric": "tone@1"}, None),
    "filtered": ("ppp", {}, lambda run: Run.objects.update(filtered=True)),
    "unfinished": ("ppp", {}, lambda run: Run.objects.update(state="cancelled")),
    "cells": ("pppf", {}, lambda run: Cell.objects.filter(status="fail").delete()),
}


@pytest.mark.parametrize("kind", SHORTFALLS)
@pytest.mark.parametrize("wanted", [rate(0.1, exact=True), {"metric": "pass_rate", "max": 0.1}])
def test_a_shortfall_is_neither_a_pass_nor_a_fail(project, kind, wanted):
    letters, rules, spoil = SHORTFALLS[kind]
    run = run_of(project, letters)
    if spoil:
        spoil(run)
    report = gate(Run.objects.get(), wanted, **rules)
    assert (report.verdict, [each.kind for each in report.shortfalls]) == ("inconclusive", [kind])
    assert report.requirements[0].verdict == "inconclusive"


@pytest.mark.parametrize("kind", ["dataset", "rubric"])
def test_a_pin_names_a_version_as_a_config_does(project, kind):
    run = run_of(project, "p")
    setattr(run.setup, f"{kind}s", {"Support reply": 4})
    assert gate(run, rate(0), **{kind: "support-reply@4"}).verdict == "pass"
    assert (
        "the run used support-reply@4" in gate(run, rate(0), **{kind: "support-reply@3"}).headline
    )


def test_one_pass_and_four_errors_passes_no_gate(project):
    report = gate(run_of(project, "peeee"), rate(0.1, exact=True))
    assert report.verdict == "inconclusive"
    assert "1 of 5 cells graded" in report.headline


def test_a_run_not_begun_is_inconclusive(project):
    report = gate(planned_run(config("pp"), project), {"metric": "quality", "min": 0})
    assert [each.kind for each in report.shortfalls] == ["unfinished"]


def test_repeats_count_as_one_test(project):
    run = run_of(project, "p" * 10, evaluateOptions={"repeat": 10})
    assert gate(run, rate(0.9)).verdict == "inconclusive"
    assert gate(run, rate(0.5), min_tests=11).shortfalls[0].kind == "min_tests"


def test_a_cell_with_no_output_is_unknown_only_to_metrics_that_it_should_have(project):
    other = {"type": "contains", "value": "p", "metric": "other"}
    tests = [case(0, "p"), case(1, "p"), *({**case(n, "p"), "assert": [other]} for n in (2, 3))]
    run = run_of(project, tests)
    lost = {
        "status": "error",
        "machine_status": "error",
        "facts": {"usage": {}, "broken": ["provider"]},
    }
    Cell.objects.filter(pk=run.first_id).update(**lost)
    report = gate(
        run, *({"metric": name, "min": 1, "exact": True} for name in ("quality", "other"))
    )
    assert [each.verdict for each in report.requirements] == ["inconclusive", "pass"]


def test_a_missing_score_on_an_open_scale_could_be_anything(project):
    wanted = {"metric": "tone", "min": 2, "exact": True}
    assert gate(scored(project, [5, 5, 5]), wanted).verdict == "pass"
    assert gate(scored(project, [5, 5, None]), wanted).requirements[0].figure.low is None


CHANGES = {
    "no change": ("p" * 99, "p" * 99, DROP, "pass"),
    "too few to tell": ("p" * 20, "p" * 20, DROP, "inconclusive"),
    "a clear drop": ("p" * 99, "p" * 70 + "f" * 29, DROP, "fail"),
    "errors are no drop": ("p" * 99, "p" * 70 + "e" * 29, DROP, "inconclusive"),
    "the baseline's errors hide none": (
        "p" * 70 + "e" * 29,
        "p" * 70 + "f" * 29,
        DROP,
        "inconclusive",
    ),
    "removing tests hides none": ("p" * 99, "p" * 70, DROP, "inconclusive"),
    "a few added tests": ("p" * 99, "p" * 105, DROP, "pass"),
    "no test pairs": ("f" * 99, " " * 99 + "p" * 99, DROP, "inconclusive"),
    "gains do not offset new failures": ("pf" * 50, "fp" * 50, NEWLY, "fail"),
    "none newly failing": ("pf" * 50, "pf" * 50, NEWLY, "pass"),
    "a metric's drop": ("p" * 60, "pf" * 30, {"metric": "quality", "max_drop": 0.05}, "fail"),
    "a metric's rise": ("pf" * 30, "p" * 60, {"metric": "quality", "max_rise": 0.05}, "fail"),
}


@pytest.mark.parametrize(("before", "after", "wanted", "verdict"), CHANGES.values(), ids=CHANGES)
def test_a_change(project, before, after, wanted, verdict):
    baseline = run_of(project, before)
    assert gate(run_of(project, after), wanted, baseline=baseline.pk).verdict == verdict


def test_looser_graders_hide_no_drop(project):
    baseline = run_of(project, "p" * 99)
    loose = {"type": "regex", "value": ".", "metric": "quality"}
    run = run_of(project, [{**case(at, "fp"[at % 2]), "assert": [loose]} for at in range(99)])
    finding = gate(
        run, {"metric": "pass_rate", "max_drop": 0.05}, baseline=baseline.pk
    ).requirements[0]
    assert finding.verdict == "inconclusive"
    assert "Re-grade" in finding.advice


def test_a_changed_transform_hides_no_drop(project):
    baseline = run_of(project, "p" * 99)
    run = run_of(project, "f" * 99, defaultTest={"options": {"transform": "'p'"}})
    assert gate(run, DROP, baseline=baseline.pk).verdict == "inconclusive"


def test_a_test_that_lost_its_tag_still_shows_its_drop(project):
    tagged = {"metadata": {"tier": "critical"}}
    baseline = run_of(project, [case(at, "p", **tagged) for at in range(3)])
    run = run_of(project, [case(0, "p", **tagged), case(1, "p", **tagged), case(2, "f")])
    no_drop = {"metric": "pass_rate", "max_drop": 0, "exact": True, "where": {"tier": "critical"}}
    assert gate(run, no_drop, baseline=baseline.pk).verdict == "fail"


def test_the_pinned_baseline(project, editor):
    first, second = run_of(project, "p" * 99), run_of(project, "f" * 99)
    assert gate(second, DROP).verdict == gate(second, DROP, baseline=999).verdict == "inconclusive"
    pin_baseline(run=first, actor=editor)
    assert gate(second, DROP).verdict == "fail"
    pin_baseline(run=second, actor=editor)
    assert gate(second, DROP).verdict == "fail"  # Pinning a run does not make it its own baseline.


@pytest.mark.parametrize("wanted", [DROP, NEWLY])
def test_a_run_is_never_its_own_baseline(project, editor, wanted):
    run = run_of(project, "f")
    pin_baseline(run=run, actor=editor)
    for baseline, words in ((run.pk, "this run itself"), ("pinned", "replaced no other")):
        report = gate(run, wanted | {"exact": True}, baseline=baseline)
        assert report.verdict == "inconclusive"
        assert words in report.requirements[0].evidence


IN_A_FILE = {
    "a script": {"assert": [{"type": "equals", "value": "file://评分.js"}]},
    "a transform": {"options": {"transform": "file://评分.js"}},
    "an expected text": {"assert": [{"type": "not-equals", "value": "file://评分.txt"}]},
}


@pytest.mark.parametrize("graders", IN_A_FILE.values(), ids=IN_A_FILE)
def test_an_edit_inside_a_file_hides_no_drop(project, tmp_path, graders):
    def run(text):
        for name in ("评分.js", "评分.txt"):
            (tmp_path / name).write_bytes(f"module.exports = () => {text};".encode())
        return run_config(config([case(0, "p") | graders, case(1, "p")]), project, folder=tmp_path)

    baseline, same, edited = run("\n'p'"), run("\r\n'p'"), run("'p' + ''")
    assert gate(same, NO_DROP, baseline=baseline.pk).verdict == "pass"
    assert compare_runs(baseline, edited).comparison.changes[0].text.startswith("The file 评分.")
    assert gate(edited, NO_DROP, baseline=baseline.pk).verdict == "inconclusive"


JUDGE = "def call_api(*_):\n    return {'output': '{\"pass\": true}'}  # %s\n"


@pytest.mark.parametrize("named", ["python:judge.py", {"id": "judge.py"}])
def test_an_edit_to_a_judges_script_hides_no_drop(transactional_db, project, tmp_path, named):
    def run(text):
        (tmp_path / "judge.py").write_text(JUDGE % text)
        judged = {"assert": [{"type": "llm-rubric", "value": "Is kind", "provider": named}]}
        return run_config(config([case(0, "p") | judged]), project, folder=tmp_path)

    baseline, edited = run("strict"), run("lenient")
    assert gate(edited, NO_DROP, baseline=baseline.pk).verdict == "inconclusive"


HOOK = "def %s(context, *_):\n    context['test']['assert'] *= %d\n    return context\n"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (("beforeEach", 1), ("beforeEach", 1), "pass"),
        (("beforeEach", 1), ("beforeEach", 2), "inconclusive"),
        (None, ("beforeEach", 2), "inconclusive"),
        (("beforeEach", 2), None, "inconclusive"),
        (None, ("afterAll", 1), "pass"),
    ],
)
def test_a_change_of_hooks_hides_no_drop(
    transactional_db, project, tmp_path, before, after, verdict
):
    def run(hook):
        written = config([case(0, "p")])
        if hook:
            (tmp_path / "hooks.py").write_text(HOOK % hook)
            written["extensions"] = [f"file://hooks.py:{hook[0]}"]
        return run_config(written, project, folder=tmp_path)

    baseline, changed = run(before), run(after)
    assert gate(changed, NO_DROP, baseline=baseline.pk).verdict == verdict
    changes = compare_runs(baseline, changed).comparison.changes
    assert any("hooks.py" in each.text for each in changes) == (verdict != "pass")


def test_an_edit_before_a_retry_hides_no_drop(transactional_db, project, tmp_path):
    def run(letter):
        checked = {"assert": [{"type": "javascript", "value": "file://check.js"}]}
        return run_config(config([case(0, letter) | checked]), project, folder=tmp_path)

    (tmp_path / "check.js").write_text("module.exports = (output) => output == 'p' || boom();")
    baseline, retried = run("p"), run("f")
    (tmp_path / "check.js").write_text("module.exports = () => true;")
    control.reopen(retried, mend=True, local=True, trusted=True)
    report = gate(work(retried), NO_DROP, baseline=baseline.pk)
    assert report.verdict == "inconclusive"
    assert "graded differently" in report.requirements[0].advice


def test_a_name_in_a_checks_config_is_no_mere_label(project):
    def run(output, wanted, label):
        script = {"type": "javascript", "value": "output == context.config.name", "name": label}
        return run_of(
            project, [case(0, output) | {"assert": [script | {"config": {"name": wanted}}]}]
        )

    baseline, renamed, easier = run("p", "p", "Old"), run("p", "p", "New"), run("f", "f", "Old")
    assert gate(renamed, NO_DROP, baseline=baseline.pk).verdict == "pass"
    assert gate(easier, NO_DROP, baseline=baseline.pk).verdict == "inconclusive"


def test_a_derived_metric_follows_overruled_checks(project, editor):
    def overrule(run, verdict, revision=0, **check):
        adjudicate(
            cell_id=run.first_id, actor=editor, verdict=verdict, note="", revision=revision, **check
        )

    derived = [{"name": "share", "value": "quality / __count"}]
    whole = {"metric": "share", "min": 1, "exact": True}
    first = run_of(project, "pp", derivedMetrics=derived)
    assert gate(first, whole).verdict == "pass"
    overrule(first, "fail", position=0)
    heir = run_of(project, "pp", derivedMetrics=derived)
    for run in (first, heir):
        report = gate(run, whole)
        assert (report.verdict, report.requirements[0].figure.value) == ("fail", 0.5)
        assert report.rests_on_overrides
    overrule(heir, "undo")
    assert gate(heir, whole).verdict == "pass"


def test_a_check_that_is_listed_twice_hides_no_drop(project):
    baseline, run = (run_of(project, [case(0, "p") | {"assert": [CHECK] * n}]) for n in (1, 2))
    assert gate(run, NO_DROP, baseline=baseline.pk).verdict == "inconclusive"


def test_a_test_that_kept_only_its_id_hides_no_drop(project):
    baseline, reordered, easier = (
        run_of(project, [case(0, "p", id="refund", vars=variables)])
        for variables in ({"n": 1, "want": "x"}, {"want": "x", "n": 1}, {"n": 1, "want": ""})
    )
    assert gate(reordered, NO_DROP, baseline=baseline.pk).verdict == "pass"
    assert "other vars" in gate(easier, NO_DROP, baseline=baseline.pk).requirements[0].advice


def test_an_override_in_the_baseline_makes_a_new_record(project, editor):
    baseline, run = run_of(project, "f"), run_of(project, "f")
    gate(run, NO_DROP, baseline=baseline.pk)
    decisions.recheck_if_changed(run)
    adjudicate(cell_id=baseline.first_id, actor=editor, verdict="pass", note="", revision=0)
    decisions.recheck_if_changed(baseline)
    assert [each.verdict for each in run.decisions.order_by("pk")] == ["pass", "fail"]


def test_a_decision_is_stored_in_english_and_shown_in_the_readers_language(project, monkeypatch):
    def marked(message):
        return f"⟦{message}⟧" if translation.get_language() == "zh-hans" else message

    monkeypatch.setattr(translation, "gettext", marked)
    monkeypatch.setattr(
        translation, "ngettext", lambda one, many, n: marked(many if n > 1 else one)
    )
    run, wanted = run_of(project, "ppe"), rate(0.9, where={"n": [0, 2]})
    with translation.override("zh-hans"):
        stored = gate(run, wanted)
        shown = decisions.translated_report_of(Decision.objects.get())
    assert stored == gate(run, wanted) and "⟦" not in str(stored)
    requirement = "⟦⟦⟦Pass rate⟧: at least 90%⟧, where ⟦n is 0⟦ or ⟧2⟧⟧"
    assert shown.headline == f"⟦Cannot yet tell if it meets “{requirement}”.⟧"
    assert shown.requirements[0].evidence.startswith("⟦50% over ⟦2 tests⟧; 95% interval ⟦")


def test_where_reads_metadata_lists_and_vars(project):
    tests = [case(0, "p", metadata={"tier": "critical"}), case(1, "f", metadata={"tier": "low"})]
    run = run_of(project, [*tests, case(2, "f", metadata={"tier": ["Urgent ", "eu"]})])
    wheres = [{"tier": "critical"}, {"tier": ["critical", "urgent"]}, {"n": 1}, {"tier": "gold"}]
    report = gate(run, *(rate(1, exact=True, where=where) for where in wheres))
    assert [each.verdict for each in report.requirements] == [
        "pass",
        "fail",
        "fail",
        "inconclusive",
    ]


def test_every_column_is_gated_unless_one_is_named(project):
    prompts = [{"label": "good", "raw": "p"}, {"label": "bad", "raw": "f"}]
    run = run_of(project, [{"vars": {"n": 1}, "assert": [CHECK]}], prompts=prompts)
    perfect = rate(1, exact=True)
    assert gate(run, perfect).verdict == gate(run, perfect, column=1).verdict == "fail"
    assert gate(run, perfect, column="good").verdict == "pass"
    assert gate(run, perfect | {"column": "bad"}, column="good").verdict == "fail"


SLIPS = {
    "a key": ("requires: []", "Did you mean “require”"),
    "a requirement's key": ("require: [{metric: pass_rate, mni: 1}]", "unknown key, “mni”"),
    "a metric": ("require: [{metric: qualty, min: 0.5}]", "Did you mean “quality”"),
    "a column": ("{column: nope, require: [{metric: pass_rate, min: 0.5}]}", "no column “nope”"),
    "a where key": (
        "require: [{metric: pass_rate, min: 1, where: {teir: a}}]",
        "No test has “teir”",
    ),
    "no requirement": ("require: []", "no value"),
    "nothing": ("", "must be a map"),
    "no limit": ("require: [{metric: pass_rate}]", "needs a limit"),
    "a blank limit": ("require: [{metric: pass_rate, max: 0.9, min: }]", "no value for `min`"),
    "a percentage with no sign": (
        "require: [{metric: pass_rate, max_drop: 2}]",
        "share from 0 to 1",
    ),
    "a count for a share": ("require: [{metric: newly_failing, max: 1}]", "every run meets"),
    "not a number": ("require: [{metric: quality, min: .nan}]", "must be a number"),
    "a limit the wrong way": ("require: [{metric: open_disputes, min: 0}]", "needs a limit: max"),
    "a pin with no version": ("{dataset: a, require: [{metric: pass_rate, min: 1}]}", "support@4"),
    "exact as a word": ("require: [{metric: pass_rate, min: 1, exact: 'no'}]", "exact"),
    "a key twice": ("require: [{metric: pass_rate, min: 1, min: 0}]", "min"),
}


@pytest.mark.parametrize(("text", "message"), SLIPS.values(), ids=SLIPS)
def test_a_slip_in_the_policy_is_an_error(project, text, message):
    with pytest.raises(ValidationError, match=message):
        decisions.decide(run=run_of(project, "pe"), actor=None, policy=read_policy(text))
    assert not Decision.objects.exists()


def test_a_drop_is_not_limited_where_lower_is_better(project, editor):
    run = run_of(project, "p")
    set_lower_is_better(suite=run.suite, actor=editor, metrics=["quality"])
    with pytest.raises(ValidationError, match="max_rise"):
        gate(run, {"metric": "quality", "max_drop": 0.1})


def test_an_override_counts_and_makes_a_new_record(project, editor):
    run = run_of(project, "ppf")
    first = gate(run, rate(1, exact=True))
    decisions.recheck_if_changed(run)
    assert gate(run, rate(1, exact=True)) == first
    adjudicate(cell_id=run.first_id + 2, actor=editor, verdict="pass", note="", revision=0)
    decisions.recheck_if_changed(run)
    old, new = map(decisions.report_of, Decision.objects.order_by("pk"))
    assert (old, new.verdict, new.overrides, new.rests_on_overrides) == (first, "pass", 1, True)
    assert not gate(run, rate(0.5, exact=True)).rests_on_overrides


def test_a_metric_can_rest_on_an_overruled_check(project, editor):
    run = run_of(project, "pf")
    ruling = {"verdict": "pass", "note": "", "revision": 0, "position": 0}
    adjudicate(cell_id=run.first_id + 1, actor=editor, **ruling)
    report = gate(run, {"metric": "quality", "min": 1, "exact": True})
    assert (report.verdict, report.rests_on_overrides) == ("pass", True)


def test_people_settle_a_gate_only_by_finishing_a_round(project, editor):
    run = run_of(project, [case(at, "p", vars={"n": at}) for at in range(100)])
    wanted = {"metric": "human_pass_rate", "min": 0.6}
    assert "Draw a sample" in gate(run, wanted).requirements[0].advice
    sample = sampling.draw(run=run, actor=editor, plan=Plan(size=20, second_share=0))
    policy = read_policy({"require": [wanted]})
    while questions := labelling.next_questions(sample=sample, actor=editor):
        decisions.recheck_if_changed(run)
        assert decisions.is_waiting(run, policy)
        assert [each.verdict for each in run.decisions.all()] == [
            "inconclusive"
        ] * 2  # And no more.
        labelling.label(sample=sample, actor=editor, item=questions[0].item, verdict="pass")
    assert not Item.objects.filter(missing__gt=0) and not decisions.is_waiting(run, policy)
    decisions.recheck_if_changed(run)
    report = decisions.report_of(run.decisions.latest("pk"))
    assert report.verdict == "pass"
    assert "20 labels in 1 finished round" in report.requirements[0].evidence
    assert "more labels would settle it" in gate(run, wanted | {"min": 0.88}).requirements[0].advice
    lows = [gate(run, wanted, rounds=rounds).requirements[0].figure.low for rounds in (1, 4)]
    assert lows[1] < lows[0]


def test_open_disputes(project, editor):
    run, wanted = run_of(project, "pp"), {"metric": "open_disputes", "max": 0}
    assert gate(run, wanted).verdict == "pass"
    flag(cell_id=run.first_id, actor=editor)
    assert gate(run, wanted).verdict == "fail"


def test_records_that_say_the_same_are_listed_once(project, admin, editor):
    run, wanted = run_of(project, "pp"), {"metric": "human_pass_rate", "min": 0.5}
    assert "Draw a sample" in gate(run, wanted).requirements[0].advice
    sampling.draw(run=run, actor=editor, plan=Plan())
    decisions.recheck_if_changed(run)
    new, old = run.decisions.order_by("-pk")
    assert "Finish the review round" in decisions.report_of(new).requirements[0].advice
    assert decisions.without_repeats([new, old]) == [new]
    decisions.waive(decision=old, actor=admin, reason="Hotfix")
    assert decisions.without_repeats([new, old]) == [new, old]


def test_no_disputes_is_no_pass_until_the_round_is_over(project, editor):
    run, wanted = (
        run_of(project, "pp", evalsite={"review": {"size": 2}}),
        {"metric": "open_disputes", "max": 0},
    )
    assert gate(run, wanted).verdict == "inconclusive"
    follow_up(run.pk)
    decisions.recheck_if_changed(run)
    assert "close its sample" in gate(run, wanted).requirements[0].advice
    decisions.recheck_if_changed(run)
    sampling.set_closed(sample=run.samples.get(), actor=editor, closed=True)
    decisions.recheck_if_changed(run)
    assert run.decisions.latest("pk").verdict == "pass"


def test_people_cannot_pass_a_check_that_they_cannot_see(project, editor):
    traced = {"assert": [CHECK, {"type": "trace-error-spans", "value": {"max_count": 0}}]}
    run = run_of(project, [case(0, "p"), case(1, "p", **traced), case(2, "f", **traced)])
    sample = sampling.draw(run=run, actor=editor, plan=Plan())
    while questions := labelling.next_questions(sample=sample, actor=editor):
        labelling.label(sample=sample, actor=editor, item=questions[0].item, verdict="pass")
    report = gate(run, {"metric": "human_pass_rate", "min": 0.5, "exact": True})
    figure = report.requirements[0].figure
    assert (report.verdict, figure.low, figure.high) == ("inconclusive", pytest.approx(1 / 3), 1)


def group(*members, **settings):
    return {"type": "assert-set", "assert": list(members), **settings}


MEASURES, BLEU = CHECK | {"weight": 0}, {"type": "bleu", "value": "p", "threshold": 0}
CAN_FAIL = {
    "it only measures": ([MEASURES], {}, False),
    "so does a set in a set": ([group(group(MEASURES))], {}, False),
    "one member counts": ([group(MEASURES, CHECK)], {}, True),
    "a threshold of 0": ([CHECK], {"threshold": 0}, False),
    "a required check under it": ([CHECK | {"required": True}], {"threshold": 0}, True),
    "a small threshold": ([CHECK], {"threshold": 0.05}, True),
    "a set's threshold of 0": ([group(CHECK, threshold=0.0)], {}, False),
    "that set's score decides": ([group(CHECK, threshold=0)], {"threshold": 0.5}, True),
    "a score of at least 0": ([BLEU], {}, False),
    "a last step that always passes": ([{"type": "fallback", "assert": [CHECK, BLEU]}], {}, False),
    "within 0 edits": ([BLEU | {"type": "levenshtein"}], {}, True),
}


@pytest.mark.parametrize(("checks", "settings", "can_fail"), CAN_FAIL.values(), ids=CAN_FAIL)
def test_a_test_that_cannot_fail_checks_nothing(project, checks, settings, can_fail):
    run = run_of(project, [case(0, "p"), case(1, "p") | {"assert": checks, **settings}])
    expected = [] if can_fail else ["unchecked"]
    assert [each.kind for each in gate(run, rate(0.5, exact=True)).shortfalls] == expected
    assert ("unchecked" in Cell.objects.get(pk=run.first_id + 1).facts) is not can_fail
    lost = {"status": "error", "machine_status": "error", "facts": {"usage": {}}}
    Cell.objects.filter(pk=run.first_id + 1).update(**lost)
    assert [each.kind for each in gate(run, rate(0.5, exact=True)).shortfalls] == expected


def test_a_misspelt_value_does_not_hide_among_others(project):
    tiers = {"p": "critical", "f": "high"}
    run = run_of(project, [case(it, it, metadata={"tier": tier}) for it, tier in tiers.items()])
    with pytest.raises(ValidationError, match="No test has “hihg” as its “tier”"):
        gate(run, rate(1, exact=True, where={"tier": ["critical", "hihg"]}))


def test_broken_text_in_a_policy_is_refused():
    with pytest.raises(ValidationError, match="Requirement 1"):
        read_policy({"require": [rate(0.5, where="\ud800")]})


def test_a_stored_policy_gates_each_run_as_it_finishes(project, admin):
    before = run_of(project, "pf")
    policy = read_policy({"require": [{"metric": "quality", "min": 1, "exact": True}]})
    for _ in range(2):
        version = save_policy(suite=before.suite, actor=admin, policy=policy, reason="Why")
    after, renamed = run_of(project, "pp"), scored(project, [1])
    for run in (before, after, after, renamed):
        follow_up(run.pk)
    reports = map(decisions.report_of, Decision.objects.order_by("pk"))
    assert [(each.verdict, each.policy.fixed_before_run) for each in reports] == [
        ("fail", False),
        ("pass", True),
        ("inconclusive", True),
    ]
    assert gate(before, rate(0)).verdict == "pass"
    assert decisions.standing_decisions([before.pk])[before.pk].policy_version == version
    assert version.number == 1


def test_a_decision_is_immutable_and_outlives_its_run(project, admin, editor):
    run = run_of(project, "f")
    gate(run, rate(1, exact=True))
    decision = Decision.objects.get()
    decision.verdict = "pass"
    with pytest.raises(IntegrityError), transaction.atomic():
        decision.save()
    decisions.waive(decision=Decision.objects.get(), actor=admin, reason="Hotfix")
    pin_baseline(run=run, actor=editor)
    with pytest.raises(control.Refused, match="baseline"):
        control.delete_run(run=run, actor=admin)
    pin_baseline(run=run_of(project, "p"), actor=editor)
    with pytest.raises(control.Refused, match="only an admin"):
        control.delete_run(run=run, actor=editor)
    control.delete_run(run=run, actor=admin)
    report = decisions.report_of(Decision.objects.get())
    assert (report.verdict, report.waiver.reason, report.run.number) == ("fail", "Hotfix", 1)


requirements = st.fixed_dictionaries(
    {"metric": st.sampled_from(["pass_rate", "quality"]), "exact": st.booleans()},
    optional={key: st.sampled_from([0.1, 0.5, 0.9]) for key in ("max_drop", "max_rise")},
).map(lambda wanted: wanted if len(wanted) > 2 else wanted | {"min": 0.5})


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.text("ppfe", min_size=8, max_size=8),
    st.text("ppfe", min_size=8, max_size=8),
    requirements,
    st.integers(0, 7),
)
def test_an_error_or_a_dropped_cell_never_makes_a_pass(project, before, after, wanted, at):
    rules = {"baseline": run_of(project, before).pk, "max_error_rate": 1}
    run, broken = run_of(project, after), run_of(project, f"{after[:at]}e{after[at + 1 :]}")
    verdict = gate(run, wanted, **rules).verdict
    assert gate(broken, wanted, **rules).verdict in (verdict, "inconclusive")
    Cell.objects.filter(pk=run.first_id + at).delete()
    assert gate(run, wanted, **rules).verdict == "inconclusive"
