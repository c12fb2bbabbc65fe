"""What the manual names exists: files, commands, flags, variables, API calls and config keys."""

import re

import click
import jsonschema
import pytest
from django.urls import resolve
from django.urls.exceptions import Resolver404

from evalsite.cli import COMMANDS, main
from evalsite.configs.schema import config_schema
from evalsite.reports.policies import read_policy
from grading.assertions import compile_assertion
from grading.yamltext import load_yaml
from tests.docs.manual import PAGES, ROOT, anchors_of, blocks_of, code_of, every_page, links_of


@every_page
def test_links_and_images_resolve(path):
    for link in links_of(path):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_every_page_and_image_is_linked_to():
    linked = {(p.parent / link.partition("#")[0]).resolve() for p in PAGES for link in links_of(p)}
    assert {path for path in (ROOT / "docs").rglob("*") if path.is_file()} - linked == set()


COMMAND_LINE = re.compile(r"(?:^|[(/]|run: |- |web |&& )evalsite ([a-z-][^#|)>;]*)")


def fault_in(line):
    """Values are often placeholders, so only the commands and flags are looked up."""
    command, words = main, line.split()
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if not (command := command.get_command(click.Context(command), name := words.pop(0))):
            return f"no command {name}"
    known = {"--help", *(flag for it in command.params for flag in it.opts + it.secondary_opts)}
    flags = (word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word))
    return next((f"no flag {flag}" for flag in flags if flag not in known), None)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("user add ada --role=admin", None),
        ("user invite ada", "no command invite"),
        ("eval -c a.yaml --watch", "no flag --watch"),
    ],
)
def test_a_wrong_command_is_noticed(line, fault):
    assert fault_in(line) == fault


@every_page
def test_commands_and_flags_exist(path):
    lines = [line for code in code_of(path) for line in COMMAND_LINE.findall(code.strip())]
    assert {line: fault for line in lines if (fault := fault_in(line))} == {}


def test_the_reference_lists_every_command():
    spans = [code for code in code_of(ROOT / "docs/commands.md") if code.split()[0] in COMMANDS]
    assert {span.split()[0] for span in spans} == set(COMMANDS)
    assert list(filter(fault_in, spans)) == []


def variables_in(paths):
    texts = (path.read_text("utf-8") for path in paths)
    return {name for text in texts for name in re.findall(r"\bEVALSITE_[A-Z_]*[A-Z]\b", text)}


def test_variables_are_documented_and_read():
    read = variables_in([*ROOT.glob("evalsite/**/*.py"), *ROOT.glob("grading/**/*.py")])
    the_users_own = {"EVALSITE_SERVER"}  # The CI examples pass it to --push.
    assert variables_in(PAGES) - the_users_own == read
    assert variables_in([ROOT / "deploy/compose.yaml", ROOT / "deploy/env.example"]) <= read


API_CALL = re.compile(
    r"^(?:(GET|POST|PUT|PATCH|DELETE) (?:/api/v1/)?|.*/api/v1/|api '?|(?=[a-z]+/ID/))([\w./-]+)"
)


@every_page
def test_api_calls_exist(path):
    for method, address in (it.groups() for it in map(API_CALL.match, code_of(path)) if it):
        if address == "otlp":  # An exporter adds the rest.
            address += "/v1/traces"
        try:
            view = resolve("/api/v1/" + re.sub(r"[A-Z]{2,}", "1", address)).func
        except Resolver404:
            pytest.fail(f"There is no API call {address}")
        assert not method or hasattr(view.view_class, method.lower()), f"{method} {address}"


@pytest.fixture(scope="module")
def validator():
    schema = config_schema() | {"additionalProperties": False}
    return jsonschema.validators.validator_for(schema)(schema)


def assertions_in(config):
    tests = config.get("tests")
    tests = [config.get("defaultTest", {}), *(tests if isinstance(tests, list) else ())]
    listed = (spec for test in tests for spec in test.get("assert", ()))
    return [spec for spec in listed if spec["type"] != "rubric"]  # The loader fills those in.


def as_config(written):
    """A block may show one part of a config."""
    if isinstance(written, list):
        return as_config({"assert": written}) if "type" in written[0] else {"providers": written}
    return {"tests": [written]} if "assert" in written else written


# tests/grading/test_reference.py runs the examples of checks.md.
@pytest.mark.parametrize(
    "path", [it for it in PAGES if it.name != "checks.md"], ids=lambda it: it.name
)
def test_configs_and_policies_are_valid(path, validator):
    for block in blocks_of(path, "yaml"):
        written = load_yaml(block.content)
        if not written or re.search(r"^ *(jobs|script):", block.content, re.M):
            continue  # A CI job, whose commands are looked up above.
        if "require" in written:
            read_policy(written)
        else:
            validator.validate(config := as_config(written))
            for spec in assertions_in(config):
                assert [it.fault for it in compile_assertion(spec).walk() if it.fault] == []
