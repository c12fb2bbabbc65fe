import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grading import grade, schema_validation
from grading.jsontext import compact_json, json_difference, objects_in, parse_json
from tests.grading.rules import assert_outcome, graded, graded_untrusted

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e15, 1e15) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(VALUES)
def test_a_value_survives_writing_and_being_found_in_prose(value):
    assert json_difference(value, parse_json(compact_json(value))) is None
    assert list(objects_in(f"Use {{x}} or {{ {json.dumps({'v': value})} :-)")) == [{"v": value}]


def test_numbers_are_written_as_javascript_writes_them():
    numbers = [2.0, -0.0, -10.05, 1e-7, 1.5e-6, 1.25e16, 1e21, -3, float("nan"), "2.0 NaN"]
    written = '[2,0,-10.05,1e-7,0.0000015,12500000000000000,1e+21,-3,null,"2.0 NaN"]'
    assert compact_json(numbers) == written


ARRAY = {"type": "array", "items": {"type": "integer"}}
TEXTS = {
    "NaN": ("is-json", None, "[NaN]", "fail", "NaN"),
    "a fence is named": ("is-json", None, "```json\n{}\n```", "fail", "code fence"),
    "a fault is placed": ("is-json", None, '{\n"a": 1,}', "fail", "line 2"),
    "a very long number": ("is-json", None, "9" * 5000, "pass", ""),
    "at the nesting limit": ("is-json", None, "[" * 100 + "]" * 100, "pass", ""),
    "past the limit": ("not-is-json", None, "[" * 101 + "]" * 101, "error", "100 levels"),
    "far past it": ("contains-json", None, '{"a":' * 100_000, "error", "100 levels"),
    "cut short": ("contains-json", None, '{"a": [{"b": 1}, {"b": ', "fail", ""),
    "part of a broken object": ("contains-json", None, '{"a": x, "b": {"c": 1}}', "fail", ""),
    "after a broken object": ("contains-json", None, '{a: 1} or {"a": 1}', "pass", ""),
    "after an unclosed one": ("contains-json", None, '{"a": oops\n{"a": 1}', "pass", ""),
    "after an unclosed NaN": ("contains-json", None, '{"a": NaN oops\n{"a": 1}', "pass", ""),
    "after many broken ones": ("contains-json", None, '{"a" ' * 20_000 + "\n{}", "pass", ""),
    "an array on request": ("contains-json", ARRAY, "See [the list]: [1, 2].", "pass", ""),
    "an array in an object": ("contains-json", ARRAY, '{"a": [1]}', "fail", ""),
    "a schema that is a word": ("is-json", "object", "{}", "error", "must be a map"),
}


@pytest.mark.parametrize(("kind", "value", "output", "status", "words"), TEXTS.values(), ids=TEXTS)
def test_text(kind, value, output, status, words):
    assert_outcome(graded(kind, value, output), status, words)


DRAFT_7 = "http://json-schema.org/draft-07/schema#"
TREE = {"$schema": DRAFT_7, "properties": {"id": {"pattern": r"^\d$"}, "next": {"$ref": "#"}}}
CLOSED = {
    "$defs": {"base": {"properties": {"a": {}}}},
    "$ref": "#/$defs/base",
    "anyOf": [{"properties": {"b": {}}}, {"properties": {"c": {"const": 2}}}],
    "unevaluatedProperties": False,
}
SCHEMAS = {
    "a path": ({"items": {"properties": {"n": {"maximum": 3}}}}, [{"n": 4}], "fail", "$[0].n is 4"),
    "a missing key": ({"required": ["id"]}, {}, "fail", "$.id is missing"),
    "an extra key": ({"additionalProperties": False}, {"a b": 1}, "fail", '$["a b"] is not'),
    "a forbidden key": ({"properties": {"a": False}}, {"a": 1}, "fail", "allowed"),
    "nullable": ({"type": "string", "nullable": True}, None, "pass", ""),
    "a draft 7 tuple": ({"items": [{}], "additionalItems": False}, [1, 2], "fail", ""),
    "a Pydantic tuple": ({"prefixItems": [{"type": "string"}]}, [1], "fail", "$[0]"),
    "dependencies": ({"dependencies": {"a": ["b"]}}, {"a": 1}, "fail", ""),
    "beside a $ref": ({"$defs": {"n": {}}, "$ref": "#/$defs/n", "minimum": 2}, 1, "fail", ""),
    "patterns under a $ref": (TREE, {"next": {"id": "٣"}}, "fail", "$.next.id"),
    "patterned keys": ({"patternProperties": {r"^\p{Lu}": {"const": 1}}}, {"É": 2}, "fail", ""),
    "keys of every branch": (CLOSED, {"a": 1, "b": 1}, "pass", ""),
    "a key of no branch": (CLOSED, {"a": 1, "c": 1}, "fail", "$.c is not allowed"),
    "a surrogate pair": ({"pattern": r"^\uD83D\uDE00$"}, "😀", "pass", ""),
    "cents": ({"multipleOf": 0.01}, 19.99, "pass", ""),
    "true is not 1": ({"uniqueItems": True}, [1, True, [1], [True]], "pass", ""),
    "a late repeat": ({"uniqueItems": True}, [{"n": n % 9999} for n in range(10_000)], "fail", ""),
    "a time with a space": ({"format": "date-time"}, "2026-03-14 09:30:00+0100", "pass", ""),
    "a time with no zone": ({"format": "date-time"}, "2026-03-14T09:30:00", "fail", ""),
    "mail with no domain": ({"format": "email"}, "jo@mail", "fail", ""),
    "a relative URI": ({"format": "uri"}, "/help", "fail", ""),
    "a key named like a keyword": ({"properties": {"format": {}, "x": {}}}, {}, "pass", ""),
    "a mistyped keyword": ({"items": {"requird": []}}, [], "error", "“required”"),
    "an unknown format": ({"format": "phone"}, "1", "error", "phone"),
    "an unknown draft": ({"$schema": "http://example.invalid/s"}, 1, "error", "$schema"),
    "a bad pattern": ({"pattern": "a{1000000}"}, 1, "error", "pattern"),
    "a dangling $ref": ({"items": {"$ref": "#/$defs/gone"}}, 1, "error", "gone"),
    "a $ref to itself": ({"$ref": "#"}, 1, "error", "itself"),
}


@pytest.mark.parametrize("grader", [graded, graded_untrusted])
@pytest.mark.parametrize(("schema", "value", "status", "words"), SCHEMAS.values(), ids=SCHEMAS)
def test_schema(grader, schema, value, status, words):
    assert_outcome(grader("is-json", schema, json.dumps(value)), status, words)


def test_a_reference_opens_no_file(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    schema = json.dumps({"$ref": (tmp_path / "any.json").as_uri()})
    assert_outcome(graded("is-json", schema, "1"), "error", "not read")


@pytest.mark.parametrize("grader", [graded, graded_untrusted])
def test_doubled_references_stop_at_the_limit(grader, monkeypatch):
    monkeypatch.setattr(schema_validation, "MAX_SECONDS", 0.1)
    levels = {f"n{n}": {"allOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/n0", "$defs": {**levels, "n40": {}}}
    assert_outcome(grader("not-is-json", schema, "1"), "error", "limit")
    assert_outcome(grader("is-json", {"pattern": "a"}, '"a"'), "pass")


def test_a_runaway_pattern_in_a_schema_stops_at_the_limit():
    output = json.dumps({"a" * 80 + "!": 1})
    schema = {"unevaluatedProperties": False, "patternProperties": {"^(a|aa)+$": {}}}
    assert_outcome(graded("is-json", schema, output), "error", "limit")


MODELS = """
from pydantic import BaseModel, field_validator

class Intent(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    def known(cls, name):
        if name != "refund":
            raise ValueError("unknown intent")
        return name
"""
INTENTS = {
    "valid": ("is-json", '{"name": "refund"}', "pass", "Intent"),
    "a validator refuses": ("is-json", '{"name": "dance"}', "fail", "unknown intent"),
    "amid prose": ("contains-json", '{"a": 1} or {"name": "refund"}', "pass", ""),
}


@pytest.mark.parametrize(("kind", "output", "status", "words"), INTENTS.values(), ids=INTENTS)
def test_pydantic_class(tmp_path, kind, output, status, words):
    (tmp_path / "models.py").write_text(MODELS)
    test = {"assert": [{"type": kind, "value": "file://models.py:Intent"}]}
    assert_outcome(grade(test, {"output": output}, folder=tmp_path).components[0], status, words)


def test_an_untrusted_config_opens_no_class():
    assert_outcome(graded_untrusted("is-json", "file://models.py:Intent", "{}"), "error", "file")


NOT_JSON = {
    "prose first": ("Sure! {}", "it starts with “Sure! {}”"),
    "prose after": ("{} Enjoy!", "more text follows the JSON at line 1, column 4"),
    "single quotes": ("{'a': 1}", "a name in double quotes is missing"),
    "a raw line break": ('["a\nb"]', "a quoted text holds a raw line break"),
    "a lost comma": ("[1 2]", "a comma is missing"),
}


@pytest.mark.parametrize(("output", "words"), NOT_JSON.values(), ids=NOT_JSON)
def test_what_is_wrong_with_json_is_said_in_plain_words(output, words):
    assert words in grade({"assert": [{"type": "is-json"}]}, {"output": output}).reason
