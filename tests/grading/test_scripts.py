"""Inline scripts, assertion values and scoring functions, through `grade`."""

import pytest

from grading import CheckError, grade, sandbox, scripts
from grading.assertions import compile_assertion
from grading.environment import Environment
from grading.values import static_fault
from tests.grading.conformance import PROMPT, read_cases

TRUSTED, UNTRUSTED = Environment(trusted=True), Environment()


def run(kind, value, output="a b", untrusted=False, folder=None, **test):
    assertion = {"type": kind, "value": value, "untrusted": untrusted}
    return grade({"assert": [assertion], **test}, {"output": output}, folder=folder)


SANDBOXED = [case for case in read_cases("scripts", "templates") if "ruby" not in case["id"]]


@pytest.mark.parametrize("case", SANDBOXED, ids=lambda case: case["id"])
def test_the_sandbox_gives_the_same_verdicts(case):
    test = case["test"] | {"assert": [a | {"untrusted": True} for a in case["test"]["assert"]]}
    result = grade(test, case["response"], case.get("spans"), prompt=PROMPT)
    assert result.status == case["expect"]["status"], result.reason


EITHER_TRUST = {
    "semicolon in a string": ("javascript", "const s = ';'; (output + s).endsWith('b;');", "pass"),
    "trailing comment": ("javascript", "const n = 3; output.length === n; // why", "pass"),
    "one line with return": ("javascript", "return output === 'a b';\n", "pass"),
    "await": ("javascript", "await Promise.resolve(false)", "fail"),
    "rejection": ("javascript", "Promise.reject(new Error('no'))", "error"),
    "console": ("javascript", "console.log(output);\nreturn true", "pass"),
    "NaN": ("not-javascript", "0 / 0", "error"),
    "NaN score": ("javascript", "({pass: true, score: NaN})", "error"),
    "pass as text": ("javascript", "({pass: 'false'})", "error"),
    "a score left null": ("python", "{'pass': True, 'named_scores': {'a': None}}", "pass"),
    "a list": ("javascript", "output.match(/a/)", "error"),
    "endless recursion": ("javascript", "(function f() { return f() + 1 })()", "error"),
    "whole context": ("javascript", "Object.keys(context).includes('vars')", "pass"),
    "context by arguments": ("javascript", "arguments[1].vars.k === 1", "pass"),
    "context by computed key": ("javascript", "context['va' + 'rs'].k === 1", "pass"),
    "context.get": ("python", "context.get('vars')['k'] == 1", "pass"),
    "a YAML boolean": ("javascript", False, "fail"),
    "multi-line string": ("python", "s = '''a\nb'''\nreturn s == 'a\\nb'", "pass"),
    "indented body": ("python", "  import re\n  return bool(re.search('b$', output))", "pass"),
    "print": ("python", "print('{\"result\": false}')\nreturn True", "pass"),
    "text NaN": ("python", "'nan'", "error"),
    "infinity": ("python", "float('inf')", "error"),
}


@pytest.mark.parametrize("untrusted", [False, True], ids=["trusted", "untrusted"])
@pytest.mark.parametrize(("kind", "value", "status"), EITHER_TRUST.values(), ids=EITHER_TRUST)
def test_inline_forms(kind, value, status, untrusted):
    result = run(kind, value, untrusted=untrusted, vars={"k": 1})
    assert result.status == status, result.reason


NEEDS_TRUST = {
    "URL": ("javascript", "new URL('https://a.example/x').pathname === '/x'", "needs Node"),
    "Buffer": ("javascript", "Buffer.from(output).toString('hex') === '612062'", "needs Node"),
    "process": ("javascript", "Boolean(process.env.PATH)", "needs Node"),
    "require": ("javascript", "require('path').extname('a.b') === '.b'", "needs Node"),
    "locale": ("javascript", "(1234).toLocaleString('en-US') === '1,234'", "needs Node"),
    "a module": ("python", "import difflib\nreturn True", "subset"),
    "Python's environment": ("python", "import os\nreturn bool(os.environ['PATH'])", "broke"),
    "Ruby": ("ruby", "output.size == 3", "command line"),
}


@pytest.mark.parametrize(("kind", "value", "words"), NEEDS_TRUST.values(), ids=NEEDS_TRUST)
def test_what_needs_trust(kind, value, words):
    assert run(kind, value).status == "pass"
    refused = run(kind, value, untrusted=True)
    assert refused.status == "error"
    assert words in refused.reason


def test_untrusted_python_reads_no_file(tmp_path):
    (tmp_path / "note.txt").write_text("private")
    result = run("python", f"open('{tmp_path}/note.txt').read()", untrusted=True)
    assert result.status == "error"
    assert "private" not in result.reason


def test_untrusted_code_sees_no_provider_settings():
    provider = {"id": "echo", "config": {"apiKey": "sk-secret"}}
    source = "JSON.stringify(context).includes('sk-' + 'secret')"
    test = {"provider": provider, "options": {"provider": provider}}
    assert run("javascript", source, **test).status == "pass"
    assert run("javascript", source, untrusted=True, **test).status == "fail"


def test_untrusted_code_leaves_nothing_behind():
    source = "const before = [].mark;\nArray.prototype.mark = 1;\nreturn before === undefined"
    assert [run("javascript", source, untrusted=True).status for _ in range(2)] == ["pass"] * 2


@pytest.mark.parametrize("untrusted", [False, True], ids=["trusted", "untrusted"])
def test_awkward_text_reaches_javascript(untrusted):
    output = "a\0\ud800\u2028😀"
    environment = UNTRUSTED if untrusted else TRUSTED
    assert scripts.transform("output", output, {}, environment) == output


RUNAWAYS = {
    "JavaScript": ("javascript", "while (true) {}\nreturn 1", UNTRUSTED),
    "a native call": ("javascript", "/^(a+)+$/.test('a'.repeat(60) + '!')", UNTRUSTED),
    "Python": ("python", "while True:\n  pass", UNTRUSTED),
    "sleep": ("python", "import time\ntime.sleep(9)", UNTRUSTED),
    "trusted JavaScript": ("javascript", "while (true) {}\nreturn 1", TRUSTED),
    "trusted Node": ("javascript", "while (process.pid) {}\nreturn 1", TRUSTED),
    "trusted Python": ("python", "while True:\n  pass", TRUSTED),
    "trusted Ruby": ("ruby", "loop {}", TRUSTED),
}


@pytest.mark.parametrize(("language", "source", "environment"), RUNAWAYS.values(), ids=RUNAWAYS)
def test_a_runaway_is_stopped_and_the_next_script_runs(language, source, environment):
    with pytest.raises(CheckError, match="time limit"):
        scripts.run_inline(language, source, {}, environment, timeout=0.3)
    assert scripts.run_inline(language, "1 + 1", {}, environment) == 2


@pytest.mark.parametrize(
    ("kind", "value"),
    [("javascript", "new Uint8Array(2 ** 30).length"), ("python", "len('a' * 2**32)")],
)
def test_untrusted_memory_is_limited(kind, value):
    assert "memory limit" in run(kind, value, untrusted=True).reason


def test_our_own_code_is_limited_too():
    with pytest.raises(CheckError, match="memory limit"):
        sandbox.contained(bytearray, 2**31, environment=UNTRUSTED)


FILES = {
    "want.txt": "\ufeffa b\r\n",
    "braces.txt": "{{ k }}",
    "list.json": '["a", "b"]',
    "list.yaml": "- a\n- no",
    "bad.json": "{",
    "pointer.txt": "file://yes.js",
    "yes.js": "module.exports = () => true",
    "want.py": "def get_assert(output, context):\n    return context['vars']['k']",
    "low.js": "module.exports = (s) => ({pass: s.m > 0.5, score: s.m / 2, reason: 'half'})",
    "throws.js": "module.exports = () => { throw new Error('no') }",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


VALUES = {
    "text as an editor saves it": ("equals", "file://want.txt", "", "pass"),
    "JSON": ("contains-all", "file://list.json", "", "pass"),
    "YAML": ("contains-all", "file://list.yaml", "", "fail"),
    "a file in a list": ("contains-all", ["a", "file://want.txt"], "", "pass"),
    "a templated path": ("equals", "file://{{k}}.txt", "want", "pass"),
    "a function": ("equals", "file://want.py", "a b", "pass"),
    "a file's text is not rendered": ("equals", "file://braces.txt", "a b", "fail"),
    "a function's result is not rendered": ("equals", "file://want.py", "{{ 'a b' }}", "fail"),
    "a var is not rendered": ("equals", "{{ k }}", "{{ 'a b' }}", "fail"),
    "a var names no data file": ("equals", "{{ k }}", "file://want.txt", "fail"),
    "a var names no script": ("javascript", "{{ k }}", "file://yes.js", "error"),
    "a file names no script": ("javascript", "file://pointer.txt", "", "error"),
    "a missing file": ("not-equals", "file://absent.txt", "", "error"),
}


@pytest.mark.parametrize(("kind", "value", "k", "status"), VALUES.values(), ids=VALUES)
def test_values(folder, kind, value, k, status):
    result = run(kind, value, folder=folder, vars={"k": k})
    assert result.status == status, result.reason


def test_an_edited_data_file_is_read_again(tmp_path):
    for text, status in (("a b", "pass"), ("other", "fail")):
        (tmp_path / "want.txt").write_text(text)
        assert run("equals", "file://want.txt", folder=tmp_path).status == status


STATIC_FAULTS = {
    "sound": ({"type": "equals", "value": "file://want.txt"}, None),
    "missing data": ({"type": "equals", "value": "file://absent.txt"}, "absent.txt"),
    "bad data": ({"type": "equals", "value": "file://bad.json"}, "not valid"),
    "missing script": ({"type": "python", "value": "file://absent.py:f"}, "absent.py"),
    "missing transform": ({"type": "is-json", "transform": "file://absent.js"}, "absent.js"),
    "deep template": ({"type": "equals", "value": {"a": ["{{ b"]}}, "never closed"),
    "untrusted file": ({"type": "equals", "value": "file://want.txt", "untrusted": True}, "file"),
    "untrusted Ruby in a set": (
        {"type": "assert-set", "untrusted": True, "assert": [{"type": "ruby", "value": "true"}]},
        "Ruby",
    ),
}


@pytest.mark.parametrize(("spec", "words"), STATIC_FAULTS.values(), ids=STATIC_FAULTS)
def test_static_faults(folder, spec, words):
    fault = static_fault(compile_assertion(spec), Environment(trusted=True, folder=folder))
    assert words in fault if words else fault is None


BROKEN = {"type": "javascript", "value": "missing.name"}
SCORING = {
    "overrules a fail": ("low.js", [{"type": "contains", "value": "z"}], "pass", 0.4),
    "crashes": ("throws.js", [], "error", None),
    "returns no object": ("yes.js", [], "error", None),
    "a weighted error": ("low.js", [BROKEN], "error", None),
    "an error that feeds a metric": (
        "low.js",
        [BROKEN | {"weight": 0, "metric": "m"}],
        "error",
        None,
    ),
    "an error that feeds nothing": ("low.js", [BROKEN | {"weight": 0}], "pass", 0.4),
    "an error inside a passing set": (
        "low.js",
        [{"type": "assert-set", "threshold": 0, "assert": [BROKEN]}],
        "error",
        None,
    ),
}


@pytest.mark.parametrize(("script", "others", "status", "score"), SCORING.values(), ids=SCORING)
def test_scoring_function(folder, script, others, status, score):
    assertions = [{"type": "javascript", "value": "0.8", "metric": "m"}, *others]
    test = {"assert": assertions, "assertScoringFunction": f"file://{script}"}
    result = grade(test, {"output": "a b"}, folder=folder)
    assert (result.status, result.score) == (status, score), result.reason


@pytest.mark.parametrize("untrusted", [False, True], ids=["trusted", "untrusted"])
@pytest.mark.parametrize("start", ["", "console.log(1); "], ids=["QuickJS", "Node"])
def test_the_providers_id_is_a_method_that_prints_as_the_id(start, untrusted):
    code = f"{start}const {{id}} = context.provider;\nreturn id() === 'p' && `${{id}}` === 'p'"
    result = run("javascript", code, untrusted=untrusted, provider={"id": "p"})
    assert result.status == "pass", result.reason


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("javascript", "(output, context) => output.length > 0"),
        ("python", "def get_assert(output, context):\n    return True"),
    ],
)
def test_a_function_that_is_never_called_is_named_as_the_cause(kind, code):
    assert "never calls it" in run(kind, code).components[0].reason
