"""A re-grade pays only for what changed, and ends as a whole new run would."""

import json
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalsite.accounts.models import Connection
from evalsite.configs.loader import load_files, load_text
from evalsite.configs.plan import ConfigError
from evalsite.configs.prompts import inline_prompt
from evalsite.configs.providers import provider_spec
from evalsite.operations import pruning
from evalsite.runs import control, deletion
from evalsite.runs.adjudications import adjudicate
from evalsite.runs.models import Cell
from evalsite.runs.regrading import proposals, starting
from evalsite.runs.regrading.changes import as_markdown, changes_of
from evalsite.runs.regrading.estimates import forecast
from evalsite.runs.rollups import drift
from evalsite.runs.summaries import summary_of
from evalsite.traces.spans import RESPONSE_KEY
from tests.model_server import verdict
from tests.runs.building import run_config, work

ANSWERS = ["good day", "good night", "bad day", "bad night"]
RULE = {"type": "contains", "value": "day"}
JUDGED = {"type": "llm-rubric", "value": "Is kind"}
OTHER = {"type": "llm-rubric", "value": "Is brief"}


def config(*assertions, answers=ANSWERS, funnel=False, provider="connection:writer", **default):
    return {
        "description": "Greetings",
        "prompts": ["{{answer}}"],
        "providers": [provider],
        "evaluateOptions": {"cache": False},  # So that only the re-grade can spare a call.
        "evalsite": {"funnel": funnel},
        "defaultTest": {"assert": list(assertions), **default},
        "tests": [
            each if isinstance(each, dict) else {"vars": {"answer": each}} for each in answers
        ],
    }


def under(source, changed):
    return proposals.under_config(source, load_text(json.dumps(changed)))


def regraded(draft, actor):
    with draft:
        return work(starting.start(draft, actor))


def regraded_by_command(source, changed, folder):
    (folder / "changed.json").write_text(json.dumps(changed))
    with proposals.under_config(source, load_files([folder / "changed.json"])) as draft:
        return work(starting.store_trusted(draft, forecast(draft, trusted=True), local=True))


def stored(run, *fields):
    cells = Cell.objects.filter(pk__range=run.id_range).order_by("pk")
    return list(cells.values_list(*fields, flat=len(fields) == 1))


def group(*members, **settings):
    return {"type": "assert-set", "assert": list(members), **settings}


CALLS = {
    "nothing changed": (config(RULE, JUDGED), config(RULE, JUDGED), 0),
    "a weight": (config(RULE, JUDGED), config(RULE, JUDGED | {"weight": 3}, threshold=0.7), 0),
    "a name, metric, place and `required`": (
        config(RULE, JUDGED),
        config(group(JUDGED | {"name": "Kind", "metric": "tone", "required": True}), RULE),
        0,
    ),
    "a rule": (config(RULE, JUDGED), config(RULE | {"value": "night"}, JUDGED), 0),
    "one of two judges reworded": (
        config(JUDGED, OTHER),
        config(JUDGED, OTHER | {"value": "Is short"}),
        4,
    ),
    "the same question asked twice": (config(JUDGED, JUDGED), config(JUDGED, RULE, JUDGED), 0),
    "a weight that unsettles two skipped cells": (
        config(RULE | {"weight": 3}, JUDGED, threshold=0.5, funnel=True),
        config(RULE | {"weight": 3}, JUDGED | {"weight": 2}, threshold=0.7, funnel=True),
        2,
    ),
    "a reworded judge where the rules settle two cells": (
        config(RULE, JUDGED, funnel=True),
        config(RULE, OTHER, funnel=True),
        2,
    ),
    "a rule that breaks": (
        config(JUDGED, funnel=True),
        config(
            JUDGED, RULE | {"transform": "nothing()", "required": True}, threshold=0, funnel=True
        ),
        0,
    ),
    "the funnel turned off": (config(RULE, JUDGED, funnel=True), config(RULE, JUDGED), 2),
    "a judge after a fallback's rule": (
        config({"type": "fallback", "assert": [RULE, JUDGED]}),
        config({"type": "fallback", "assert": [RULE, OTHER]}),
        2,
    ),
    "the test's transform": (
        config(JUDGED),
        config(JUDGED, options={"transform": "output.toUpperCase()"}),
        4,
    ),
    "a group's transform": (config(group(JUDGED)), config(group(JUDGED, transform="'x'")), 4),
    "the judge's prompt": (
        config(JUDGED),
        config(JUDGED, options={"rubricPrompt": "{{rubric}} {{output}}"}),
        4,
    ),
    "the judge's threshold": (config(JUDGED), config(JUDGED | {"threshold": 0.9}), 4),
}


@pytest.mark.parametrize(("before", "after", "calls"), CALLS.values(), ids=CALLS)
def test_only_what_changed_is_paid_for(connected, project, editor, before, after, calls):
    source = run_config(before, project)
    connected.counts.clear()
    draft = under(source, after)
    assert starting.untrusted_forecast(draft).judged == calls

    run = regraded(draft, editor)

    assert +connected.counts == ({"judge": calls} if calls else {})
    assert (run.state, run.regraded_from, drift(run)) == ("done", source, {})
    fresh = run_config(after, project)
    assert stored(run, "status", "layer", "output") == stored(fresh, "status", "layer", "output")


def test_reused_calls_are_not_spent_again(connected, project, editor):
    for name, model in (("writer", "gpt-4.1"), ("judge", "gpt-4.1-mini")):
        Connection.objects.filter(name=name).update(provider=f"openai:chat:{model}")
    connected.replies["gpt-4.1-mini"] = verdict(True)
    source = run_config(config(JUDGED), project)
    run = regraded(under(source, config(JUDGED | {"weight": 2})), editor)
    before, after = summary_of(source).overall, summary_of(run).overall
    assert (before.total("spent") > 0, after.total("spent")) == (True, 0)
    assert (after.cost, after.judge_cost) == (before.cost, before.judge_cost)


def test_a_connection_that_now_means_another_model_is_asked_again(connected, project, editor):
    source = run_config(config(JUDGED), project)
    Connection.objects.filter(name="judge").update(provider="openai:chat:newer")
    connected.replies["newer"] = verdict(False)
    run = regraded(under(source, config(JUDGED)), editor)
    assert (connected.counts["newer"], stored(run, "status")) == (4, ["fail"] * 4)


def test_errors(connected, project, editor):
    connected.replies["writer"] = lambda request: 400 if "bad" in request.text else request.text
    connected.faults["judge"] = "garbage"
    source = run_config(config(JUDGED), project)
    connected.faults.clear(), connected.replies.pop("writer"), connected.counts.clear()

    run = regraded(under(source, config(JUDGED)), editor)

    assert stored(run, "error_kind") == ["", "", "provider", "provider"]
    assert connected.counts == {"judge": 2}
    control.retry_errors(run=run, actor=editor)
    assert stored(work(run), "status") == ["pass", "pass", "fail", "fail"]


def test_tests_pair_by_key(project, editor):
    def case(name, answer, expected):
        return {"id": name, "vars": {"answer": answer, "expected": expected}}

    check = {"type": "equals", "value": "{{expected}}"}
    before = [case("a", "1", "1"), case("b", "2", "2"), case("c", "3", "9"), case("d", "4", "4")]
    after = [case("new", "5", "5"), case("d", "8", "8"), case("c", "3", "3"), case("a", "1", "1")]
    source = run_config(config(check, answers=before, provider="echo"), project)

    run = regraded(under(source, config(check, answers=after, provider="echo")), editor)

    assert stored(run, "output", "status") == [("1", "pass"), ("3", "pass")]
    assert run.filtered
    for cause in ("with no output in run 1", "no longer has", "whose prompt would differ"):
        assert sum(cause in warning for warning in run.warnings) == 1
    changes = changes_of(run)
    assert changes.headline == "On 2 stored outputs from run 1: 1 newly passes, 0 newly fail."
    assert [each.source_cell_id for each in changes.listed["pass"]] == [source.cell_id(2, 0)]
    with pytest.raises(ConfigError, match="No test has an output in run 1"):
        under(source, config(check, answers=["other"], provider="echo"))


@pytest.mark.parametrize("repeat", [1, 3])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2]])
def test_tests_pair_in_any_order_and_with_repeats(project, editor, order, repeat):
    def written(tests):
        return config(answers=tests, provider="echo") | {"evaluateOptions": {"repeat": repeat}}

    tests = [{"vars": {"answer": answer}} for answer in ANSWERS]
    source = run_config(written(tests), project)
    own = [tests[at] | {"assert": [{"type": "equals", "value": ANSWERS[at]}]} for at in order]
    run = regraded(under(source, written(own)), editor)
    assert summary_of(run).overall.counts["pass"] == len(ANSWERS) * repeat
    assert not run.filtered


def test_files_are_read_again_and_only_by_the_command(transactional_db, project, editor, tmp_path):
    def write(word):
        (tmp_path / "word.txt").write_text(word)

    filed = {"type": "contains", "value": "file://word.txt"}
    by_var = {"type": "contains", "value": "{{word}}"}
    for written in (
        config(filed, provider="echo"),
        config(by_var, provider="echo", vars={"word": "file://word.txt"}),
    ):
        write("day")
        source = run_config(written, project, folder=tmp_path)
        write("night")
        run = regraded_by_command(source, written, tmp_path)
        assert stored(run, "status") == ["fail", "pass", "fail", "pass"]
    source = run_config(config(filed, provider="echo"), project, folder=tmp_path)
    with pytest.raises(control.NeedsCommand, match=f"evalsite regrade {source.pk} -c "):
        regraded(proposals.with_skipped_judges(source), editor)


def test_a_judge_whose_script_was_edited_is_asked_again(transactional_db, project, tmp_path):
    def write(passes):
        reply = {"output": json.dumps({"pass": passes})}
        (tmp_path / "judge.py").write_text(f"def call_api(*_):\n    return {reply!r}\n")

    written = config(JUDGED | {"provider": "file://judge.py"}, provider="echo", answers=["hi"])
    write(True)
    source = run_config(written, project, folder=tmp_path)
    assert not regraded_by_command(source, written, tmp_path).calls_out
    write(False)
    assert stored(regraded_by_command(source, written, tmp_path), "status") == ["fail"]


def test_the_browser_needs_only_the_judges_that_it_asks(connected, project, editor, tmp_path):
    own = JUDGED | {"provider": connected.provider("judge")}
    whole = run_config(config(RULE, own), project, folder=tmp_path)
    run = regraded(proposals.with_skipped_judges(whole), editor)
    assert (run.trusted, run.work_trusted) == (True, False)
    assert stored(run, "status") == stored(whole, "status")

    funnelled = run_config(config(RULE, own, funnel=True), project, folder=tmp_path)
    with pytest.raises(control.NeedsCommand, match="not one of the project's connections"):
        regraded(proposals.with_skipped_judges(funnelled), editor)


def test_a_trusted_regrade_never_takes_on_an_untrusted_provider(connected, project, tmp_path):
    source = run_config(config(RULE), project)
    run = regraded_by_command(source, config(RULE, provider="echo"), tmp_path)
    assert [column.provider.id for column in run.setup.columns] == ["recorded"]
    assert "prompts or providers differ" in run.warnings[0]


def test_a_trusted_retry_never_trusts_the_sources_prompt(
    connected, project, editor, tmp_path, monkeypatch
):
    monkeypatch.setenv("COURIER", "for the command line alone")
    prying = inline_prompt("{{answer}} {{env.COURIER}}")
    written = config(RULE, provider="echo", answers=["hi"])
    column = proposals.with_column(
        run_config(written, project), prying, provider_spec("connection:writer")
    )
    with column:
        source = starting.start(column, editor)
    written["defaultTest"]["provider"] = "echo"  # It answers in place of the recorded column.
    run = regraded_by_command(work(source), written, tmp_path)
    control.reopen(run, mend=True, local=True, trusted=True)
    assert stored(work(run), "prompt") == ["hi", None]


def test_a_deleted_source_stops_it_and_calls_no_writer(connected, project, editor):
    source = run_config(config(RULE), project)
    run = starting.start(under(source, config(RULE)), editor)
    with pytest.raises(control.Refused, match="still reading"):
        control.delete_run(run=source, actor=editor)
    deletion.delete(source)
    connected.counts.clear()
    assert (work(run).state, connected.counts) == ("stopped", {})


def test_a_source_stays_while_a_new_column_reads_it(project, editor):
    source = run_config(config(RULE, provider="echo"), project)
    with proposals.with_column(source, inline_prompt("hi"), provider_spec("echo")) as draft:
        run = starting.start(draft, editor)
    with pytest.raises(control.Refused, match="still reading"):
        control.delete_run(run=source, actor=editor)
    spared = dict(pruning.prune_runs(timedelta(0), project=None, dry=True))
    assert spared[source] == "under way"
    work(run)
    control.delete_run(run=source, actor=editor)


def test_a_new_column_calls_models_only_for_itself(connected, project, editor):
    source = run_config(config(RULE, JUDGED), project)
    connected.counts.clear()
    prompt, provider = inline_prompt("good {{answer}}"), provider_spec("connection:writer")
    draft = proposals.with_column(source, prompt, provider)
    expected = starting.untrusted_forecast(draft)

    run = regraded(draft, editor)

    assert connected.counts == {"writer": 4, "judge": 4}
    assert (expected.calls, expected.judged, run.regraded_from) == (4, 4, None)
    assert stored(run, "status", "output")[::2] == stored(source, "status", "output")
    assert stored(run, "output")[1::2] == [f"good {answer}" for answer in ANSWERS]


def test_a_row_is_compared_again_only_if_it_must_be(connected, project, editor):
    connected.replies["judge"] = '{"reason": "Best.", "winner": 0}'
    best = {"type": "select-best", "value": "The kindest"}
    two = {"prompts": ["{{answer}}", "{{answer}}!"]}
    source = run_config(config(best) | two, project)
    assert stored(source, "status") == ["pass", "fail"] * 4
    for changed, calls in ((best | {"metric": "wins"}, 0), (best | {"value": "The shortest"}, 4)):
        connected.counts.clear()
        draft = under(source, config(changed) | two)
        assert starting.untrusted_forecast(draft).judged == calls
        assert stored(regraded(draft, editor), "status") == ["pass", "fail"] * 4
        assert connected.counts.total() == calls


def test_stored_traces_and_overrides_carry_over(project, editor):
    source = run_config(config(RULE, provider="echo"), project)
    adjudicate(cell_id=source.cell_id(1, 0), actor=editor, verdict="pass", note="", revision=0)
    run = regraded(under(source, config(RULE | {"weight": 2}, provider="echo")), editor)
    assert stored(run, "machine_status", "status")[1] == ("fail", "pass")

    span = {"spanId": "1", "name": "search", "startTime": 0, "endTime": 5, "attributes": {}}
    trace = {
        RESPONSE_KEY: {"traceId": "a" * 32, "parentId": "b" * 16, "repliedAt": 5, "spans": [span]}
    }
    Cell.objects.filter(pk=source.first_id).update(response=trace)
    counted = {"type": "trace-span-count", "value": {"pattern": "search", "min": 1}}
    run = regraded(under(source, config(counted, provider="echo")), editor)
    assert stored(run, "machine_status")[:2] == ["pass", "error"]


@pytest.mark.parametrize("corrected", [False, True])
def test_vars_that_were_prepared_stay_so(project, editor, corrected):
    def written(expected, count):
        tests = [
            {"id": "a", "vars": {"answer": "a!", "stem": "a", "expected": "{{stem}}!"}},
            {"id": "b", "vars": {"answer": "b", "expected": expected}},
        ]
        checks = [{"type": kind, "value": "{{expected}}"} for kind in ("equals", "contains")]
        return config(*checks[:count], answers=tests, provider="echo")

    after = written("b" if corrected else "c", 2)
    run = regraded(under(run_config(written("c", 1), project), after), editor)
    assert stored(run, "status") == ["pass", "pass" if corrected else "fail"]
    assert stored(run, "changes") == stored(run_config(after, project), "changes")


@pytest.mark.parametrize(("before", "after"), [(1, True), ({"ok": [False]}, {"ok": [0]})])
def test_true_is_another_var_than_one(project, editor, before, after):
    def written(value):
        test = {"id": "a", "vars": {"answer": json.dumps(after).replace(" ", ""), "value": value}}
        return config(
            {"type": "equals", "value": "{{value | dump}}"}, answers=[test], provider="echo"
        )

    source = run_config(written(before), project)
    run = regraded(under(source, written(after)), editor)
    assert stored(source, "status") + stored(run, "status") == ["fail", "pass"]


def test_a_var_that_a_script_makes_true_is_graded_so(project):
    test = {"vars": {"answer": 1}, "options": {"transformVars": "({answer: vars.answer > 0})"}}
    suite = config({"type": "equals", "value": "{{answer}}"}, answers=[test], provider="echo")
    cell = stored(run_config(suite, project), "output", "status", "changes")
    assert cell == [("true", "pass", {"vars": {"answer": True}})]


def test_overrides_carry_over_throughout_a_long_run(project, editor):
    answers, ruled = [f"night {number}" for number in range(450)], [0, 199, 200, 449]
    source = run_config(config(RULE, answers=answers, provider="echo"), project)
    for row in ruled:
        cell_id = source.cell_id(row, 0)
        adjudicate(cell_id=cell_id, actor=editor, verdict="pass", note="", revision=0)
    heavier = config(RULE | {"weight": 2}, answers=answers, provider="echo")
    run = regraded(under(source, heavier), editor)
    assert [row for row, status in enumerate(stored(run, "status")) if status == "pass"] == ruled
    assert (summary_of(run).overall.counts["pass"], drift(run)) == (4, {})


@pytest.mark.parametrize("name", ["user-id", "q-1", "$q", "नाम"])
def test_a_test_whose_prompt_would_differ_is_left_out(project, name):
    def written(value):
        tests = [{"id": "a", "vars": {name: value}}, {"id": "b", "vars": {name: "same"}}]
        return config(RULE, answers=tests, provider="echo") | {"prompts": ["{{" + name + "}}"]}

    source = run_config(written("day"), project)
    assert stored(source, "output") == ["day", "same"]
    with under(source, written("night")) as draft:
        assert draft.row_count == 1


def test_dropping_every_check_makes_nothing_newly_pass(project, editor, editor_client):
    source = run_config(config(RULE, provider="echo"), project)
    run = regraded(under(source, config(provider="echo")), editor)
    text = as_markdown(changes_of(run))
    assert text.endswith("**On 4 stored outputs from run 1, nothing was checked.**\n")
    page = editor_client.get(f"/runs/{run.pk}/changes/").text
    assert "Nothing was checked" in page and "did before" not in page


def test_markdown_keeps_outputs_as_text(project, editor):
    answers = ["a | b\n@team <img> [x](http://e.test)"]
    source = run_config(config(RULE | {"value": "team"}, answers=answers, provider="echo"), project)
    run = regraded(under(source, config(RULE, answers=answers, provider="echo")), editor)
    text = as_markdown(changes_of(run))
    assert "#### Newly failing (1)" in text
    assert r"a \| b \@team \<img\> \[x\](http\://e.test)" in text


leaves = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["contains", "not-contains", "starts-with"]),
        "value": st.sampled_from(["day", "good"]),
        "weight": st.sampled_from([0, 1, 3]),
        "required": st.booleans(),
    }
)
groups = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["assert-set", "fallback"]),
        "assert": st.lists(leaves, min_size=1, max_size=3),
    }
)
configs = st.builds(
    lambda checks, threshold: config(*checks, provider="echo", threshold=threshold),
    st.lists(leaves | groups, max_size=3),
    st.sampled_from([None, 0.6]),
)


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(configs, configs)
def test_it_ends_as_a_new_run_would(project, editor, before, after):
    run = regraded(under(run_config(before, project), after), editor)
    fields = ("status", "score", "reason", "layer")
    assert stored(run, *fields) == stored(run_config(after, project), *fields)


def test_the_command(installation, models):
    def write(*assertions):
        written = config(*assertions, provider=models.provider("writer"))
        written["defaultTest"]["options"] = {"provider": models.provider("judge")}
        (installation.folder / "promptfooconfig.json").write_text(json.dumps(written))

    write(RULE, JUDGED)
    assert installation.run("eval").returncode == 100
    models.counts.clear()
    write(RULE | {"weight": 0}, JUDGED | {"weight": 0}, {"type": "not-contains", "value": "noon"})

    done = installation.run("regrade", "latest", "-o", "out.json", "--markdown", "out.md")

    assert (done.returncode, models.counts) == (0, {}), done.stderr
    assert "On 4 stored outputs from run 1: 3 newly pass, 0 newly fail." in done.stdout
    assert "Newly passing (3)" in (installation.folder / "out.md").read_text()
    results = json.loads((installation.folder / "out.json").read_text())["results"]["results"]
    assert [each["response"]["output"] for each in results] == ANSWERS
    write(RULE, OTHER)
    assert "Judge calls: up to 4" in installation.run("regrade", "1", "--dry-run").stdout
    assert installation.run("regrade", "1").returncode == 100
    assert models.counts == {"judge": 4}
    assert installation.run("regrade", "99").returncode == 1
