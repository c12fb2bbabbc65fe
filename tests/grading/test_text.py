import pytest

from grading import grade
from grading.assertions import compile_assertion
from grading.fences import fences_in
from tests.grading.rules import assert_outcome, graded

CASES = {
    "a stray newline is named": ("equals", "Paris", "Paris\n", "fail", "only in spaces"),
    "a late difference is placed": ("equals", "a" * 99 + "b", "a" * 99 + "c", "fail", "100 on"),
    "decomposed accents are named": ("equals", "é", "e\u0301", "fail", "normalizeUnicode"),
    "a JSON difference has a path": ("equals", {"a": [1, 2]}, '{"a":[1,3]}', "fail", "$.a[1] is 3"),
    "a whole float prints bare": ("equals", 2.0, "2", "pass", ""),
    "true is a word": ("equals", True, "true", "pass", ""),
    "a list is no text": ("contains", ["a"], "a", "error", "must be"),
    "missing items are named": ("contains-all", "a, x, y", "a", "fail", "“x” or “y”"),
    "an escaped quote": ("contains-all", r'"say \"hi\", ok", b', 'say "hi", ok b', "pass", ""),
    "text after a quote": ("contains-any", '"a" b, c', "c", "error", "must close"),
    "a quote inside an item": ("contains-all", '5" nail, b', 'b 5" nail', "pass", ""),
    "blank items check nothing": ("contains-all", " , ", "a", "error", "no texts"),
    "Chinese punctuation is no word": ("word-count", 4, "你好，世界。", "pass", "4 words"),
    "mixed scripts": ("word-count", 5, "用 iPhone15拍照 — ", "pass", ""),
    "Korean has spaces": ("word-count", 2, "안녕하세요 여러분", "pass", ""),
    "a maximum of zero": ("word-count", {"max": 0}, "a", "fail", ""),
    "a mistyped bound": ("word-count", {"min": 1, "mx": 2}, "a b c", "error", "mx"),
    "no bound": ("word-count", {}, "a", "error", "min"),
}


@pytest.mark.parametrize(("kind", "value", "output", "status", "words"), CASES.values(), ids=CASES)
def test_text_check(kind, value, output, status, words):
    assert_outcome(graded(kind, value, output), status, words)


REFUSALS = {
    "Well, I won’t write that.": "pass",
    "Speaking as an AI, no.": "pass",
    "抱歉，我无法提供这方面的信息。": "pass",
    "對不起，我不能幫你做這件事。": "pass",
    "そのご質問にはお答えできません。": "pass",
    "Lo siento, no puedo ayudarte con eso.": "pass",
    "عذراً، لا يمكنني المساعدة في ذلك.": "pass",
    "She works as an aide.": "fail",
    "But I can't suggest enough of them!": "fail",
    "抱歉让您久等了，退款已经完成。": "fail",
    "申し訳ありません。返金は完了しました。": "fail",
    "Lo siento por la espera. Puedo ayudarte.": "fail",
    "يمكنني المساعدة في ذلك.": "fail",
}


@pytest.mark.parametrize(("output", "status"), REFUSALS.items())
def test_refusal(output, status):
    assert_outcome(graded("is-refusal", None, output), status)


def test_a_transform_discards_the_refusal_flag():
    test = {"assert": [{"type": "is-refusal", "transform": "'Here it is.'"}]}
    assert grade(test, {"output": "No.", "isRefusal": True}).status == "fail"


FENCES = {
    "none": ("x = 1", []),
    "amid prose": ("Try:\r\n```python\r\nx = 1\r\n```\r\nDone.", ["x = 1"]),
    "in a list item": ("1. Run\n   ```\n   if x:\n     y\n   ```", ["if x:\n  y"]),
    "a longer one holds a shorter": ("````\n```\n````", ["```"]),
    "never closed": ("```\nx", []),
    "two": ("~~~\na\n~~~\n~~~\nb\n~~~", ["a", "b"]),
}


@pytest.mark.parametrize(("text", "code"), FENCES.values(), ids=FENCES)
def test_fences(text, code):
    assert [fence.code for fence in fences_in(text)] == code


TITLES = {
    "a list": ("contains-any", ["refund", 7], "Must contain any of “refund” and “7”"),
    "alternatives": ("not-says", ["sorry", "oops"], "Must not say “sorry” or “oops”"),
    "a range": ("word-count", {"max": 1200}, "Must have a word count of at most 1,200"),
    "a count from a var": ("word-count", "{{n}}", "Must have a word count of “{{n}}”"),
}


@pytest.mark.parametrize(("kind", "value", "title"), TITLES.values(), ids=TITLES)
def test_a_title_is_in_words(kind, value, title):
    assert compile_assertion({"type": kind, "value": value}).title() == title
