"""What a config means once its cells run, from the loader to the verdict."""

import json
from types import SimpleNamespace

import pytest

from evalsite.configs.plan import ConfigError
from evalsite.configs.rendering import setup_environment
from evalsite.providers.contract import Connection
from evalsite.providers.models import Models
from evalsite.runs import definitions
from evalsite.runs.examiner import Examiner
from evalsite.runs.needs import Needs
from grading import scripts
from tests.model_server import ModelServer
from tests.programs import needs

ROW = SimpleNamespace(index=0, repeat=0)
KEY = "a-literal-key-0123456789"


@pytest.fixture(scope="module")
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def examine(load):
    """Every cell of a config, graded."""

    def examine(config, files=None, connections=()):
        plan = load(json.dumps(config), files)
        environment = setup_environment(plan.setup, plan.secrets)
        with Models(plan.setup, plan.secrets, environment, connections) as models:
            examiner = Examiner(plan.setup, environment, models)
            tests = [
                definitions.Test("", each.vars, {}, each.settings, each.assertions)
                for each in plan.tests
            ]
            columns = range(len(plan.setup.columns))
            cells = [examiner.examine(ROW, t, n) for t in tests for n in columns]
        scripts.release(environment)
        return cells

    return examine


def needs_of(plan, **options):
    found = Needs(plan.setup, plan.secrets, [], **options)
    for test in plan.tests:
        found.add(test)
    return found


@pytest.mark.parametrize("through", ["its own settings", "a connection"])
def test_a_tests_options_are_laid_over_the_prompts_and_the_providers(examine, server, through):
    own = server.provider("writer", temperature=0.1, seed=1, top_p=0.1)
    connection = Connection("main", own["id"], own["config"]["apiBaseUrl"])
    named = {"id": "main", "config": {"temperature": 0.1, "seed": 1, "top_p": 0.1}}
    options = {"seed": 3, "response_format": {"type": "json_object"}, "timeout": 5, "suffix": "!"}
    config = {
        "prompts": [{"raw": "Hi", "config": {"temperature": 0.2, "seed": 2}}],
        "providers": [named if through == "a connection" else own],
        "tests": [{"options": options}, {}],
    }
    examine(config, connections=[connection])
    first, second = (each.body for each in server.log[-2:])
    assert (first["top_p"], first["temperature"], first["seed"]) == (0.1, 0.2, 3)
    assert first["response_format"] == {"type": "json_object"}
    assert (second["seed"], "response_format" in second) == (2, False)


def test_a_script_reads_a_tests_options_but_keeps_its_own_settings(examine):
    app = "def call_api(p, o, c):\n    return {'output': [c['prompt']['config'], [*o['config']]]}"
    config = {"providers": ["file://app.py"], "tests": [{"options": {"timeout": 1}}]}
    [cell] = examine(config, {"app.py": app})
    assert cell.response["output"] == [{"timeout": 1}, ["basePath"]]


@needs("node")
def test_a_vars_script_is_told_the_prompt_and_the_provider(examine):
    files = {
        "a.py": "def get_var(name, prompt, others):\n    return {'output': f' {prompt[:3]} '}",
        "b.js": "module.exports = (n, p, v, to) => ({output: `${to.id()} ${to.label} ${p[0]}`})",
    }
    config = {
        "prompts": ["One {{a}}|{{b}}", "Two {{a}}|{{b}}"],
        "providers": [{"id": "echo", "label": "Mine"}],
        "tests": [{"vars": {"a": "file://a.py", "b": "file://b.js"}}],
    }
    prompts = [cell.prompt for cell in examine(config, files)]
    assert prompts == ["One One|echo Mine O", "Two Two|echo Mine T"]


def test_a_transform_reads_the_prompts_label_and_text(examine):
    told = "`${output}|${context.prompt.label}|${context.prompt.raw}`"
    check = {"type": "equals", "value": "Hi x", "transform": "context.prompt.label"}
    config = {
        "prompts": [{"raw": "Hi {{a}}", "label": "v2"}],
        "providers": [{"id": "echo", "transform": told}],
        "tests": [{"vars": {"a": "x"}, "options": {"transform": told}, "assert": [check]}],
    }
    [cell] = examine(config)
    assert cell.result.output == "Hi x|v2|Hi {{a}}|v2|Hi {{a}}"
    assert cell.result.status == "pass"


def panel_config(*seats):
    check = {"type": "llm-rubric", "value": "Is kind", "config": {"judges": seats}}
    return {"providers": ["echo"], "tests": [{"vars": {"prompt": "Hi"}, "assert": [check]}]}


def test_a_panels_keys_are_used_and_never_stored(load, examine, server):
    seat = server.provider("judge", apiKey=KEY)
    config = panel_config(seat, "file://seat.json")
    plan = load(json.dumps(config), {"seat.json": json.dumps(seat)})
    assert KEY not in plan.source + json.dumps(plan.tests[0].assertions[0].spec)
    examine(config)
    assert {each.headers["authorization"] for each in server.log[-4:]} == {f"Bearer {KEY}"}


def test_a_panels_seat_must_be_a_provider(load):
    with pytest.raises(ConfigError, match="A provider must be text or a map"):
        load(json.dumps(panel_config("echo", 3)))


KEYLESS = {
    "a writer": {"providers": ["anthropic:claude-x"]},
    "a key from a variable": {
        "providers": [{"id": "vllm:m", "config": {"apiKey": "{{ env.NO_SUCH }}"}}]
    },
    "an embedder named by its role": {
        "providers": ["echo"],
        "defaultTest": {
            "options": {"provider": {"embedding": "mistral:embedding:e"}},
            "assert": [{"type": "similar", "value": "a"}],
        },
    },
}


@pytest.mark.parametrize("config", KEYLESS.values(), ids=KEYLESS)
def test_a_missing_key_stops_a_run_but_not_a_validation(load, monkeypatch, config):
    monkeypatch.setattr("os.environ", {})
    plan = load(json.dumps(config))
    [fault] = needs_of(plan).faults
    assert "API key" in fault.message or "NO_SUCH" in fault.message
    validated = needs_of(plan, keys_optional=True)
    assert (validated.faults, validated.warnings) == ([], [fault])


SWITCHES = {
    "PROMPTFOO_DISABLE_VAR_EXPANSION": ("true", lambda plan: len(plan.tests), 2, 1),
    "PROMPTFOO_DISABLE_CONVERSATION_VAR": ("1", lambda plan: plan.tests[0].chained, True, False),
    "PROMPTFOO_PROMPT_SEPARATOR": ("=*=", lambda plan: len(plan.setup.columns), 2, 3),
    "PROMPTFOO_EVAL_TIMEOUT_MS": (900, lambda plan: plan.setup.timeout_ms, 0, 900),
    "REQUEST_TIMEOUT_MS": (800, lambda plan: plan.setup.timeout_ms, 0, 800),
    "PROMPTFOO_MAX_EVAL_TIME_MS": (700, lambda plan: plan.setup.max_time_ms, 0, 700),
    "PROMPTFOO_CACHE_ENABLED": (False, lambda plan: plan.setup.cache, True, False),
    "PROMPTFOO_DISABLE_TEMPLATING": (True, lambda plan: len(plan.warnings), 0, 1),
}


@pytest.mark.parametrize("name", SWITCHES)
def test_promptfoos_variables_are_obeyed_or_named(load, name):
    value, read, without, with_it = SWITCHES[name]
    config = {"prompts": ["p.txt"], "providers": ["echo"], "tests": [{"vars": {"a": ["x", "y"]}}]}
    files = {"p.txt": "{{_conversation}}\n---\nb\n=*=\nc\n=*=\nd"}
    assert read(load(json.dumps(config), files)) == without
    assert read(load(json.dumps(config | {"env": {name: value}}), files)) == with_it


@pytest.mark.parametrize(("config", "sent"), [({}, (0.7, 4000)), ({"max_tokens": 9}, (0.7, 9))])
def test_a_models_defaults_come_from_the_environment(examine, server, config, sent):
    env = {"OPENAI_TEMPERATURE": 0.7, "OPENAI_MAX_TOKENS": 4000}
    examine({"env": env, "prompts": ["Hi"], "providers": [server.provider("writer", **config)]})
    body = server.log[-1].body
    assert (body["temperature"], body["max_tokens"]) == sent
