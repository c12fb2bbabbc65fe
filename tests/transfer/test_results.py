"""Importing promptfoo's results."""

import copy
import gzip
import io
import json

import pytest
from django.apps import apps
from django.contrib.auth import authenticate
from django.core.exceptions import ValidationError
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalsite.accounts.projects import project_named
from evalsite.accounts.users import create_user
from evalsite.configs.plan import ConfigError
from evalsite.runs import control, rollups
from evalsite.runs.exports.files import FORMATS
from evalsite.runs.imports import jsonstream, sources
from evalsite.runs.models import Adjudication, Cell, Row, Run
from evalsite.runs.summaries import summary_of
from evalsite.suites.models import Suite
from tests.model_server import ModelServer
from tests.runs.building import run_config, work
from tests.transfer.files import (
    JUDGE,
    RULE,
    cells_of,
    check,
    counts_of,
    document,
    exported,
    flattened,
    import_,
    judge_error,
    rating,
    result,
)

GOOD, BAD = check(RULE, True), check(RULE, False)
SCRIPT = {"type": "javascript", "value": "file://missing.js"}
BEST = {"type": "select-best", "value": "The kindest"}
SET = {"type": "assert-set", "assert": [RULE, JUDGE]}
DOWN = {"response": {"error": "HTTP 500"}, "failureReason": 2, "error": "HTTP 500"}

# The result, then the cell's status, machine status and kind of error.
VERDICTS = {
    "a pass": (result([GOOD], True), "pass pass"),
    "a fail": (result([BAD], False), "fail fail"),
    "a provider's error": (
        result([], False, test={"assert": [RULE]}, **DOWN),
        "error error provider",
    ),
    "no output": (result([], False, response={}), "error error provider"),
    "a judge's error": (result([GOOD, judge_error()], False), "error error grader"),
    "a failed rule settles it": (result([BAD, judge_error()], False), "fail fail"),
    "a judge's error of no weight": (
        result([GOOD, judge_error({**JUDGE, "weight": 0})], True),
        "pass pass",
    ),
    "a threshold met whatever the judge says": (
        result([GOOD, judge_error()], True, test={"threshold": 0.25}),
        "pass pass",
    ),
    "a threshold that rests on the judge": (
        result([GOOD, judge_error()], False, test={"threshold": 0.5}),
        "error error grader",
    ),
    "a judge's error in a set": (
        result(flattened([GOOD, judge_error()], False, 0.25), False, test={"assert": [SET]}),
        "error error grader",
    ),
    "a script that threw": (
        result([check(SCRIPT, False, reason="Custom function threw error: x")], False),
        "error error check",
    ),
    "a script's file is not needed": (result([check(SCRIPT, True)], True), "pass pass"),
    "an unknown type": (result([check({"type": "not-yet-invented"}, False)], False), "fail fail"),
    "a scoring function's verdict stands": (
        result([BAD], True, test={"assertScoringFunction": "file://score.js"}),
        "pass pass",
    ),
    "grading was stripped": (result([GOOD], True, gradingResult=None), "pass pass"),
    "a pass rated as a fail": (result([GOOD, rating(False)], False), "fail pass"),
    "a fail rated as a pass": (result([BAD, rating(True)], True), "pass fail"),
    "an error rated as a pass": (result([judge_error(), rating(True)], True), "pass error grader"),
    "an unchecked cell rated": (result([rating(False)], False), "fail pass"),
    "a lost comparison under a rating": (
        result([GOOD, check(BEST, False), rating(True)], True, test={"assert": [BEST, RULE]}),
        "pass fail",
    ),
}


@pytest.mark.parametrize(("recorded", "expected"), VERDICTS.values(), ids=VERDICTS)
def test_verdict(project, recorded, expected):
    run = import_(project, document([recorded]))
    (stored,) = cells_of(run)
    cell = stored.cell
    assert [cell.status, cell.machine_status, *filter(None, [cell.error_kind])] == expected.split()
    assert (run.state, run.trusted, run.work_trusted) == ("done", False, False)
    assert rollups.drift(run) == {}


def test_a_flattened_set_is_rebuilt_with_its_metrics(project):
    judged = check(JUDGE, True, score=0.5, tokensUsed={"total": 40})
    components = [BAD, *flattened([GOOD, judged], True, 0.625), GOOD]
    test = {"assert": [RULE, {**SET, "metric": "all"}, RULE]}
    run = import_(project, document([result(components, False, test=test)]))
    tree = [(c.status, [m.score for m in c.components]) for c in cells_of(run)[0].components]
    assert tree == [("fail", []), ("pass", [1, 0.5]), ("pass", [])]
    figures = summary_of(run).overall
    means = {name: metric.mean for name, metric in figures.metrics.items()}
    assert means == {"all": 0.625, "tone": 0.5, "topic": pytest.approx(2 / 3)}
    assert (figures.total("judge_tokens"), figures.judge_cost) == (40, None)


def test_a_judges_error_is_no_zero_in_a_metric(project):
    broken = result([judge_error()], False, place=(1, 0), namedScores={"tone": 0})
    run = import_(project, document([result([check(JUDGE, True)], True), broken]))
    tone = summary_of(run).overall.metrics["tone"]
    assert (tone.mean, tone.graded, tone.errors) == (1, 1, 1)


def test_ratings_and_comments_are_credited_to_the_import(project):
    rated = result([GOOD, rating(False)], False, comment="It never answers.")
    commented = result([GOOD], True, place=(1, 0), comment="Nice.")
    run = import_(project, document([rated, commented]))
    decision = Adjudication.objects.get()
    assert (str(decision.actor), decision.note) == ("promptfoo (imported)", "It never answers.")
    assert cells_of(run)[1].test.metadata == {"comment": "Nice."}
    assert not decision.actor.has_usable_password() and not decision.actor.memberships.exists()
    assert authenticate(username="promptfoo (imported)", password="!") is None
    with pytest.raises(ValidationError):
        create_user("someone (imported)")


MIXED = [
    result([GOOD, check(JUDGE, True)], True),
    result([GOOD, judge_error()], False, place=(0, 1)),
    result([BAD, check(JUDGE, True), rating(True)], True, place=(1, 1), comment="Fine."),
    result(flattened([BAD, judge_error()], False, 0), False, place=(2, 0), test={"assert": [SET]}),
]
SAME_CONTENT = {
    "indented": ("a.json", json.dumps(document(MIXED, metadata={"exportedAt": "now"}), indent=2)),
    "from Windows": (
        "A.JSON",
        "\ufeff" + json.dumps(document(MIXED), indent=1).replace("\n", "\r\n"),
    ),
    "in another order": ("a.json", document(MIXED[::-1])),
    "keys sorted": ("a.json", json.dumps(document(MIXED), sort_keys=True)),
    "as lines": ("a.jsonl", "\r\n\r\n".join(map(json.dumps, MIXED))),
    "a bare list": ("a.json", MIXED),
    "packed": ("a.json.gz", gzip.compress(json.dumps(document(MIXED)).encode())),
}


@pytest.mark.parametrize(("name", "content"), SAME_CONTENT.values(), ids=SAME_CONTENT)
def test_importing_twice_makes_one_run(project, name, content):
    first = import_(project, content, name)
    assert counts_of(first) == [2, 1, 1]
    assert import_(project, document(MIXED)) == first
    assert (Run.objects.count(), Adjudication.objects.count()) == (1, 1)
    assert import_(project_named("other"), content, name) != first


@pytest.mark.parametrize("value", [10**30, "\ud800", 1.0, {"b": 1, "a": 2}], ids=ascii)
def test_a_value_comes_in_whole_in_any_layout(project, value):
    results = [result([], True, place=(n, 0), test={"vars": {"v": value}}) for n in range(2)]
    first = import_(project, "".join(f"{json.dumps(each)}\n" for each in results), "a.jsonl")
    assert [repr(each.test.vars["v"]) for each in cells_of(first)] == [repr(value)] * 2
    for indent in (None, 2):
        assert import_(project, json.dumps(document(results), indent=indent)) == first


@pytest.mark.parametrize("order", [1, -1])
def test_each_cell_keeps_the_vars_that_it_used(project, order):
    used = [{"v": "a"}, {"v": "b"}, {"v": "a"}]
    results = [result([], True, place=(0, n), test={"vars": it}) for n, it in enumerate(used)]
    run = import_(project, document(results[::order]))
    assert [each.test.vars for each in cells_of(run)] == used


def test_repeats_fold_and_rows_pair_with_our_own_run(project):
    tests = [{"vars": {"question": f"Question {number}"}} for number in (0, 1)]
    config = {
        "prompts": [{"raw": "Hi", "label": "prompt 0"}],
        "providers": ["echo"],
        "tests": tests,
    }
    own = run_config({**config, "evaluateOptions": {"repeat": 2}}, project)
    results = [
        result([], True, place=(at // 2, 0), testIdx=at, provider={"id": "echo"}) for at in range(4)
    ]
    run = import_(project, document(results, runtimeOptions={"repeat": 2}))

    def layout(run):
        rows = Row.objects.filter(pk__range=run.id_range).order_by("pk")
        return list(rows.values_list("test_index", "repeat", "key")), run.columns.get().key

    assert layout(run) == layout(own)
    assert (run.test_count, run.row_count) == (2, 4)


def test_what_a_gate_pins_and_compares_travels_with_the_run(project):
    run = run_config({"prompts": ["a"], "providers": ["echo"], "tests": [{}]}, project)
    used = {"rubrics": {"tone": 3}, "datasets": {"support": 4}, "grader_files": {"a.js": "0f"}}
    for name, value in used.items():
        setattr(run.setup, name, value)
    arrived = import_(project_named("elsewhere"), exported(run, "json"))
    assert {name: getattr(arrived.setup, name) for name in used} == used


def test_no_key_is_stored(project):
    key = "hunter2-not-a-real-key"
    provider = {"id": "openai:chat:m", "config": {"apiKey": key, "headers": {"X-Auth": key}}}
    judged = {**JUDGE, "provider": provider}
    config = {"providers": [provider], "env": {"ANYTHING": key}, "tests": [{"assert": [judged]}]}
    recorded = result(
        [check(judged, True)],
        True,
        test={"options": {"provider": provider}, "provider": provider, "vars": {"token": "kept"}},
        provider={"id": f"https://models.example/chat?api_key={key}"},
        response={"output": "Hi", "metadata": {"http": {"headers": {"set-cookie": key}}}},
    )
    run = import_(project, document([recorded], config=config))
    stored = [list(model.objects.values()) for model in apps.get_models()]
    assert key not in repr(stored)
    assert cells_of(run)[0].test.vars == {"token": "kept"}


def test_an_imported_run_reaches_no_model_or_file(transactional_db, project, editor, tmp_path):
    mark = tmp_path / "ran"
    (tmp_path / "check.py").write_text(f"open({str(mark)!r}, 'w')\nget_assert = lambda *_: True")
    script = {"type": "python", "value": f"file://{tmp_path}/check.py"}
    with ModelServer({}) as server:
        judged = {**JUDGE, "provider": server.provider("judge")}
        threw = check(script, False, reason="Python code execution failed")
        unanswered = result([], False, place=(1, 0), test={"provider": server.provider("writer")})
        run = import_(
            project, document([result([judge_error(judged), threw], False), unanswered | DOWN])
        )
        control.reopen(run, mend=True, local=True, trusted=True)
        work(run)
        assert not server.counts
    assert not mark.exists()
    assert counts_of(run) == [0, 0, 2]


TEXT = json.dumps(document(MIXED), indent=1)
BAD_FILES = {
    "empty": ("a.json", " ", "is empty"),
    "cut short": ("a.json", TEXT[:-200], "cut short"),
    "a stray comma": (
        "a.json",
        TEXT.replace('"version": 3,', '"version": 3,,'),
        "a.json:4: This is not valid",
    ),
    "a config": ("a.json", {"prompts": ["Hi"]}, "holds no results"),
    "an old format": ("a.json", {"results": {"version": 2, "results": MIXED}}, "version 2"),
    "a wrong type": (
        "a.json",
        document([*MIXED, {**MIXED[0], "success": "yes"}]),
        "Result 5 .*success",
    ),
    "a bad test": ("a.json", document([result([], True, test={"vars": 3})]), "test cannot be read"),
    "two runs": ("a.jsonl", "\n".join(map(json.dumps, MIXED * 2)), "a.jsonl:5: .*second result"),
    "lines named .json": ("a.json", "\n".join(map(json.dumps, MIXED)), "name the file .jsonl"),
    "UTF-16": ("a.json", TEXT.encode("utf-16"), "not UTF-8"),
    "nested too deep": ("a.jsonl", '{"a":' * 5000, "nest 100 deep"),
    "not gzip": ("a.json.gz", TEXT, "not a gzip file"),
    "another format": ("a.pdf", TEXT, "Only .json"),
    "too many assertions": (
        "a.json",
        document([*MIXED, result([GOOD] * 1001, True, place=(9, 0))]),
        "1,000 assertions",
    ),
    "nested too deep in a result": (
        "a.jsonl",
        json.dumps(result([], True, response={"output": json.loads("[" * 101 + "]" * 101)})) + "\n",
        "nest 100 deep",
    ),
    "too many columns": (
        "a.json",
        document([result([], True, place=(0, n)) for n in range(201)]),
        "limit is 200",
    ),
}


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_imports_nothing(project, name, content, cause):
    with pytest.raises(ConfigError, match=cause):
        import_(project, content, name)
    assert [model.objects.count() for model in (Run, Suite, Row, Cell, Adjudication)] == [0] * 5


LIMITS = {
    "cells": (sources, "MAX_UNTRUSTED_CELLS", 3, "more than 3 cells"),
    "a record": (jsonstream, "MAX_RECORD_SIZE", 200, "One record may be"),
    "unpacked": (sources, "MAX_UNPACKED_UPLOAD", 500, "may unpack to"),
}


@pytest.mark.parametrize(("module", "name", "limit", "cause"), LIMITS.values(), ids=LIMITS)
def test_limits(project, monkeypatch, module, name, limit, cause):
    monkeypatch.setattr(jsonstream, "_READ_SIZE", 100)
    monkeypatch.setattr(module, name, limit)
    with pytest.raises(ConfigError, match=cause):
        import_(project, gzip.compress(TEXT.encode()), "a.json.gz")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(), max_size=50),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)
PROPERTY = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@PROPERTY
@given(values=st.lists(JSON, max_size=6), size=st.integers(1, 200), layout=st.integers(0, 3))
def test_the_stream_reads_what_json_does_wherever_it_is_cut(monkeypatch, values, size, layout):
    monkeypatch.setattr(jsonstream, "_READ_SIZE", size)
    values = [*values, *({"a": value, "b": {"c": 10**30}} for value in values)]
    by_line = "[\n" + ",\n".join(map(json.dumps, values)) + "\n]"
    text = [by_line, *(json.dumps(values, indent=n) for n in (None, 0, 2))][layout]
    stream = jsonstream.JsonStream(io.StringIO(text), "a.json")
    assert [value for value, _ in stream.records()] == json.loads(text)


def slots(value):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from slots(item)


JUNK = [None, True, -1, 1e308, 10**30, "", "\0\ud800", [], [None], {}, {"\ud800": [1]}]


@pytest.fixture(params=["promptfoo's", "ours"])
def whole(request, project):
    theirs = json.loads(TEXT)
    return (
        theirs
        if request.param != "ours"
        else json.loads(exported(import_(project, theirs), "json"))
    )


@settings(PROPERTY, max_examples=20)
@given(data=st.data())
def test_a_damaged_file_is_imported_or_refused(project, editor_client, whole, data):
    damaged = copy.deepcopy(whole)
    holder, key = data.draw(st.sampled_from(list(slots(damaged))))
    holder[key] = data.draw(st.sampled_from(JUNK))
    with transaction.atomic():
        before = Run.objects.count()
        try:
            run = import_(project, damaged)
        except ConfigError:
            assert Run.objects.count() == before
        else:
            assert all(exported(run, ending) for ending in FORMATS)
            for address in (run.get_absolute_url(), cells_of(run)[0].cell.get_absolute_url()):
                assert editor_client.get(address).status_code == 200
        transaction.set_rollback(True)
