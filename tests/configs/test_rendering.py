import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalsite.configs.derived import derived_metrics
from evalsite.configs.hooks import run_hooks
from evalsite.configs.placeholders import names_in
from evalsite.configs.plan import ProviderSpec
from evalsite.configs.prompts import inline_prompt
from evalsite.configs.rendering import prepare_vars, render_prompt, setup_environment
from evalsite.configs.untrusted import reads_machine
from grading import CheckError
from grading.environment import Environment
from tests.configs.test_cases import needs_node

TRUSTED = Environment(trusted=True)


@pytest.mark.parametrize("output", ["{{ secret }}", "file://a.txt", "{{ 6 * 7 }}\n"])
def test_a_recalled_output_stays_text(output):
    written = {"secret": "s", "inner": "{{said}}", "outer": "<{{inner}}>"}
    variables = prepare_vars(written, {}, TRUSTED, {"said": output})
    assert (variables["said"], variables["outer"]) == (output, f"<{output}>")


@pytest.mark.parametrize("text", ["style={{color: 'red'}}", "${#list[@]}", "{{a}}", "{{ b.c }}"])
def test_a_var_that_is_no_template_stays(text):
    assert prepare_vars({"a": text}, {}, TRUSTED) == {"a": text}


def test_vars_cannot_grow_without_end():
    doubling = {f"v{n}": f"{{{{v{n + 1}}}}}" * 2 for n in range(40)} | {"v40": "x"}
    with pytest.raises(CheckError):
        prepare_vars(doubling, {}, Environment())


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_a_value_stays_inside_its_json_string(value):
    prompt = inline_prompt('[{"role": "user", "content": "{{a}}"}]')
    text, _ = render_prompt(prompt, {"a": value}, ProviderSpec("echo"), {}, TRUSTED)
    assert json.loads(text) == [{"role": "user", "content": value}]


@needs_node
def test_a_hook_keeps_its_state_and_may_change_the_context_in_place(load):
    hook = """let id; module.exports = (name, context) => {
        if (name === 'beforeAll') id = 7; else context.test.vars.id = id; }"""
    plan = load("providers: [echo]\nextensions: [file://h.js]", {"h.js": hook})
    environment = setup_environment(plan.setup, plan.secrets)
    context = run_hooks("beforeEach", {"test": {"vars": {}}}, plan.setup, environment)
    assert context == {"test": {"vars": {"id": 7}}}


FORMULAS = {
    "a + b * 2 - 1": 7,
    "-a ^ 2": -4,
    "2 ^ b ^ a": 512,
    "a > b or not a ? 1 : round(2.5)": 3,
    "mean([a, b, 1]) / __count": 0.5,
    "absent + 1": 1,
    "absent / absent": None,
    "9 ^ 9 ^ 9": None,
}


@pytest.mark.parametrize(("formula", "value"), FORMULAS.items())
def test_derived_metric(formula, value):
    metrics = derived_metrics([{"name": "m", "value": formula}], {"a": 2, "b": 3}, 4, TRUSTED)
    assert metrics.get("m") == value


@pytest.mark.parametrize(
    "named", ["exec:./make.sh", "exec: sh make.sh", "file://make.sh", "file://make.py"]
)
def test_a_command_writes_the_prompt_from_its_context(load, tmp_path, named):
    (tmp_path / "make.sh").write_text('#!/bin/sh\nprintf "Given %s\\n" "$1"')
    (tmp_path / "make.sh").chmod(0o755)
    (tmp_path / "make.py").write_text("import sys\nprint('Given', sys.argv[1])")
    plan = load(f"providers: [echo]\nprompts: ['{named}']")
    environment, column = setup_environment(plan.setup, plan.secrets), plan.setup.columns[0]
    text = render_prompt(column.prompt, {"a": "$(id); b"}, column.provider, {}, environment).text
    context = json.loads(text.removeprefix("Given "))
    assert (context["vars"], context["provider"]["id"]) == ({"a": "$(id); b"}, "echo")


def test_a_program_that_prints_nothing_gives_no_blank_prompt(load):
    plan = load("providers: [echo]\nprompts: [file://p.py]", {"p.py": "def ask(context): pass"})
    environment, column = setup_environment(plan.setup, plan.secrets), plan.setup.columns[0]
    with pytest.raises(CheckError, match="name a function"):
        render_prompt(column.prompt, {}, column.provider, {}, environment)


@needs_node
def test_a_derived_metric_may_be_a_function_in_a_javascript_config(load):
    metric = "{name: 'half', value: (scores) => scores.a / scores.__count}"
    script = f"module.exports = {{providers: ['echo'], derivedMetrics: [{metric}]}}"
    plan = load("", {"c.js": script}, paths=["c.js"])
    environment = setup_environment(plan.setup, plan.secrets)
    assert derived_metrics(plan.setup.derived_metrics, {"a": 2}, 4, environment) == {"half": 0.5}


MACHINE = {
    "a file": ({"a": [{"b": "file://b.txt"}]}, True),
    "a variable": (["Key: {{ env.KEY }}"], True),
    "a metric's name": ([{"name": "profile", "value": "a / b"}], False),
    "prose about files": ({"q": "Why does file://x fail?"}, False),
    "code about variables": ({"q": "if (process.env.DEBUG) { log() }"}, False),
}


@pytest.mark.parametrize(("value", "reads"), MACHINE.values(), ids=MACHINE)
def test_only_what_would_be_opened_needs_the_machine(value, reads):
    assert reads_machine(value) is reads


NAMES = {
    "a var": ("{{ नाम | upper }} {{ 2e3 }}", ["नाम"]),
    "an attribute": ("{{ order.नाम }}", ["order"]),
    "a loop's own": ("{% for नाम in names %}{{ नाम }}{% endfor %}", ["names"]),
    "one that it sets": ("{% set नाम = 1 %}{{ नाम }}", []),
}


@pytest.mark.parametrize(("template", "names"), NAMES.values(), ids=NAMES)
def test_a_name_with_vowel_signs_is_one_name(template, names):
    assert names_in(template) == names
