"""How checks are put to a reviewer."""

import pytest

from evalsite.review import wording
from evalsite.review.questions import criteria_of
from evalsite.runs import definitions
from grading import registry
from grading.assertions import compile_assertion

LONG = "word " * 30
CASES = {
    "a limit": ("word-count", {"max": 55}, {}, "Length in words: at most 55", ""),
    "a range": ("char-count", {"min": 0, "max": 9}, {}, "Length in characters: 0 to 9", ""),
    "a list": ("not-contains-any", ["a", "{{b}}"], {}, "Must contain none of these: “a”, “B”", ""),
    "a list of one": ("contains-all", ["a"], {}, "Must contain “a”", ""),
    "a measure": ("rouge-n", "Hi", {"threshold": 0.3}, "Must be worded much like “Hi”", ""),
    "a long value": ("equals", LONG, {}, "Must be exactly the text below", f"“{LONG}”"),
    "a rubric, whole": ("llm-rubric", LONG, {}, LONG, ""),
    "a rubric, negated": ("not-g-eval", "Is rude", {}, "This must not be true: Is rude", ""),
    "a name": ("contains", "5%", {"name": "Rate"}, "Rate", "Must contain “5%”"),
    "a named script": ("python", "True", {"name": "Adds up"}, "Adds up", ""),
    "a script": ("python", "True", {}, "Must meet a rule in code", "True"),
    "the check's own words": ("not-regex", "a+", {}, "Must not match the pattern “a+”", ""),
}


@pytest.mark.parametrize(("kind", "value", "more", "title", "detail"), CASES.values(), ids=CASES)
def test_a_criterion_is_in_plain_words(kind, value, more, title, detail):
    assertion = compile_assertion({"type": kind, "value": value, **more})
    (criterion,) = criteria_of(definitions.Test("", {"b": "B"}, {}, {}, [assertion]))
    assert (criterion.title, criterion.expected) == (title, detail)


def test_every_reworded_check_exists():
    assert [name for name in wording.DEMANDS if registry.find(name) is None] == []
