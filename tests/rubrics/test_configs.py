"""A config names a stored rubric or dataset, and neither gains the config's trust."""

import json

import pytest

from evalsite.configs.library import Library
from evalsite.configs.loader import load_files
from evalsite.configs.options import Options
from evalsite.configs.plan import ConfigError
from evalsite.configs.rendering import prepare_vars, setup_environment
from evalsite.datasets.prompts import save_prompt
from evalsite.runs.models import Cell
from evalsite.suites.publishing import publish
from tests.rubrics.building import DAY, KIND, USES_IT, config, new_rubric, redraft, run_of


def statuses(run):
    return "".join(
        it.status[0] for it in Cell.objects.filter(id__range=run.id_range).order_by("id")
    )


@pytest.fixture
def rubric(project):
    rubric = new_rubric(project, DAY)
    redraft(rubric, DAY | {"value": ["night"]})
    publish(actor=None, rubric=rubric, reason="Later", bar_moved=True)
    redraft(rubric, DAY | {"value": ["never"]})
    new_rubric(project, DAY, name="Unready", published=False)
    return rubric


@pytest.mark.parametrize(
    ("name", "number", "expected"),
    [("Tone", 2, "fpfp"), ("tone@1", 1, "pfpf"), (" TONE @ 2", 2, "fpfp")],
)
def test_a_run_uses_a_published_version_and_records_it(project, rubric, name, number, expected):
    run = run_of(project, config({"type": "rubric", "value": name}))
    assert (run.setup.rubrics, statuses(run)) == ({"Tone": number}, expected)


REFUSED = {
    "a slip": (["tonee"], "Did you mean `Tone`"),
    "no such version": (["tone@3"], "Its latest is 2"),
    "only a draft": (["unready"], "has not been published"),
    "no name": ([None], "must be a rubric's name"),
    "two versions": (["tone@1", "tone"], "names versions 1 and 2"),
}


@pytest.mark.parametrize(("names", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_name_is_a_fault(project, rubric, names, message):
    with pytest.raises(ConfigError, match=message):
        run_of(project, config(*({"type": "rubric", "value": name} for name in names)))


UNSET = "The rubric “Tone” reads “topic”, and the tests have no column of that name."
READS = {
    "no test has it": ([{}, {}], [UNSET]),
    "it is spelt otherwise": ([{"vars": {"Topic": "a"}}], [f"{UNSET} Did you mean `Topic`?"]),
    "it is part of another's name": ([{"vars": {"secondary-essay-topic": "a"}}], [UNSET]),
    "one test has it": ([{}, {"vars": {"topic": "a"}}], []),
    "a script may add it": ([{"options": {"transformVars": "({topic: 'a'})"}}], []),
    "an earlier test stores it": ([{"options": {"storeOutputAs": "topic"}}, {}], []),
}


@pytest.mark.parametrize(("tests", "expected"), READS.values(), ids=READS)
def test_a_var_that_a_rubric_reads_and_no_test_has(project, editor_api, tests, expected):
    new_rubric(project, {"type": "assert-set", "assert": [DAY | {"value": ["{{topic}}"]}]})
    written = config({"type": "assert-set", "assert": [USES_IT]}, vars={"answer": "day"})
    started = editor_api.post("/api/v1/runs/", {"config": json.dumps(written | {"tests": tests})})
    assert started.json()["warnings"] == expected


def test_a_var_with_a_hyphen_is_not_missed(project):
    new_rubric(project, DAY | {"value": ["{{time-of-day}}"]})
    run = run_of(project, config(vars={"time-of-day": "day"}))
    assert run.warnings == []


def test_a_rubric_stays_sandboxed_in_a_trusted_config(project, tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "day")
    reads = {"type": "equals", "value": "good {{env.WORD}}"}
    new_rubric(project, reads)
    assert statuses(run_of(project, config(reads, answers=["good day"]), tmp_path)) == "p"
    assert statuses(run_of(project, config(USES_IT, answers=["good day"]), tmp_path)) != "p"


def test_a_rubric_asks_the_configs_judge_and_names_none_of_its_own(
    transactional_db, project, models, tmp_path
):
    new_rubric(project, KIND)
    new_rubric(project, KIND | {"provider": models.provider("other")}, name="Own")
    for name, expected in [("tone", "ppff"), ("own", "eeee")]:
        written = config(USES_IT | {"value": name}, options={"provider": models.provider("judge")})
        assert statuses(run_of(project, written, tmp_path)) == expected
    assert models.counts["other"] == 0


def test_a_saved_prompt_stays_sandboxed_in_a_trusted_config(project, editor, tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "day")
    for text in ("{{env.WORD}}", "Say {{answer}}"):
        save_prompt(project_id=project.pk, actor=editor, name="Reply", text=text)
    prompts = ["{{env.WORD}}", "prompt:reply@1", "prompt:reply", "prompt: {{answer}}"]
    run = run_of(project, config(DAY, answers=["hi"]) | {"prompts": prompts}, tmp_path)
    own, saved, *others = (Cell.objects.get(pk=run.cell_id(0, at)).output for at in range(4))
    assert (own, "day" in (saved or ""), others) == ("day", False, ["Say hi", "prompt: hi"])


def dataset_plan(folder, test, **default):
    written = {"prompts": ["{{q}}"], "providers": ["echo"], "tests": "dataset:support@4"}
    (folder / "config.json").write_text(json.dumps(written | {"defaultTest": default}))
    library = Library(None, lambda reference, project: ("Support", 4, [test]), None)
    return load_files([folder / "config.json"], Options(library=library))


@pytest.mark.parametrize("text", ["file://config.json", "{{env.HOME}}", "{{ 1 + 1 }}"])
def test_a_datasets_text_is_data(tmp_path, text):
    test = {"vars": {"q": text}, "description": text, "options": {"transform": "1"}}
    plan = dataset_plan(tmp_path, test | {"assert": [{"type": "javascript", "value": "true"}]})
    [row] = plan.tests
    environment = setup_environment(plan.setup, plan.secrets)
    assert prepare_vars(row.vars, row.settings, environment) == {"q": text}
    assert (row.description, row.chained, plan.setup.datasets) == (text, False, {"Support": 4})
    assert "options" not in row.settings
    assert row.assertions[0].untrusted


MISUSES = {
    "in a script": {"assert": [{"type": "python", "value": "output == '{{q}}'"}]},
    "by way of another var": {
        "vars": {"inner": "{{q}}", "outer": "{{inner}}"},
        "assert": [{"type": "javascript", "value": "output == '{{outer}}'"}],
    },
    "as a var's file": {"vars": {"page": "file://{{q}}.txt"}},
    "as an assertion's file": {"assert": [{"type": "equals", "value": "file://{{q}}.txt"}]},
}


@pytest.mark.parametrize("default", MISUSES.values(), ids=MISUSES)
def test_a_dataset_never_chooses_code_or_files(tmp_path, default):
    with pytest.raises(ConfigError, match="dataset"):
        list(dataset_plan(tmp_path, {"vars": {"q": "x"}}, **default).tests)
