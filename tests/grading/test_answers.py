"""Model-labelled cases. Each row is an expected value and outputs that give that status."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grading import grade
from tests.grading.answer_tables import cases, outcome

NORMALIZED_PASSES = [
    ("Paris", "`Paris`", "_Paris_", "'Paris'.", "«Paris»", "« Paris »", "# Paris", "- Paris"),
    ("Paris", "The answer is Paris.", "Final answer: **Paris**", "\ufeffPa\xadris\u200e", "Paris…"),
    (
        "Paris",
        "<think>Lyon?</think>\nParis",
        "\\boxed{\\text{Paris}}",
        "```\nParis\n```",
        "¡Paris!",
    ),
    ("café", "CAFE\u0301"),
    ("it's", "It’s", "'it's'"),
    ("台湾", "臺灣。", "台 湾", "《台灣》", "答案是台湾"),
    ("你好,世界", "你好，世界！"),
    ("カタカナ", "ｶﾀｶﾅ"),
    ("istanbul", "İSTANBUL"),
    ("مرحبا", "مَرْحَبًا"),
    ("-5", "−5", "－５", "负五"),
    (1000, "1,000", "一千", "١٠٠٠", 1000),
    ("H2O", "H₂O"),
    ("12个", "十二个"),
    (True, "True."),
    ("?", "？"),
]
NORMALIZED_FAILS = [
    ("5", "-5", ".5", "5%", "$5", '5"', "5+", "- 5", ">5", "> 5", "(5)"),
    ("35", "3.5", "3 5", "3,5", "3-5", "3⁵", "三五"),
    ("234", "2*3*4"),
    ("11/2", "1½"),
    ("C", "C#", "C*", ""),
    ("año", "ano"),
    ("therapist", "the rapist"),
    ("init", "__init__"),
    ("NET", ".NET"),
    ("1起", "一起"),
    ("3.1", "3.10"),
    ("?", "!", ""),
]
SAYS_PASSES = [
    ("hello", "说hello吧", "HELLO, world", "ｈｅｌｌｏ", "hel\u200blo", "_hello_", "(hello)"),
    ("full refund", "a **full**\nrefund"),
    ("退款", "我們會為您退款。"),
    ("환불", "환불을 해 드립니다"),
    ("C++", "I use C++."),
    (100, "It is $100.", "共100个", "pages 90-100"),
    (["cat", "dog"], "a dog"),
]
SAYS_FAILS = [
    ("hello", "helloworld", "othello", "hello2", ""),
    ("кот", "который"),
    ("कम", "कमी"),
    ("C", "C++ and C#"),
    ("can", "I can't"),
    (100, "1000", "100.5", "2,100", "-100", "0.100", "100万"),
]
INTENT_PASSES = [
    (
        "refund",
        "We refunded you.",
        "已為您退款",
        "返金いたします",
        "Le reembolsaremos.",
        "سيتم الاسترداد",
    ),
    ("polite", "Please wait.", "请稍等", "ありがとうございます", "¡Gracias!", "شكراً لك"),
    ("apology", "Our apologies.", "很抱歉", "申し訳ございません", "Disculpe.", "نعتذر عن التأخير"),
]
INTENT_FAILS = [
    ("refund", "No refund.", "It is non-refundable.", "不能退款", "返金はできません", ""),
    ("polite", "I am displeased.", "你的申请没通过"),
    ("apology", "I am not sorry."),
]
SET_PASSES = [
    (
        ["red", "blue"],
        '["Blue", "red"]',
        "blue and red",
        "Blue; red.",
        "blue\nred",
        "red, blue, red",
    ),
    (
        ["red", "blue"],
        "The colours are:\n* **Blue**\n* Red\n\nHope that helps!",
        "Colours: red, blue",
    ),
    (["red", "blue"], '```json\n["red", "blue"]\n```', "['red', 'blue']", "1) red\r\n2) blue"),
    (["a", "b", "c"], "a, b, and c", "a, b and c", "{c, b, a}", "1. a 2. b 3. c"),
    (["Trinidad and Tobago", "Peru"], "Peru, Trinidad and Tobago", "Peru and Trinidad and Tobago"),
    (["Paris, France", "Rome"], "- Rome\n- Paris, France", "Rome\nParis, France"),
    (["苹果", "香蕉", "梨"], "梨，蘋果和香蕉。", "1、梨\n2、苹果\n3、香蕉"),
    ([1, 2.5, -3], "[-3, 2.5, 1]", "2.5\n-3\n1", "1,2.5,-3", [1, -3, 2.5]),
    ([1000, 20], "1,000, 20"),
    ("red, blue", "blue, red"),
]
SET_FAILS = [
    (["red", "blue"], "", "[]", "red or blue", "red, not blue", "red blue", "dark red, blue"),
    (["red", "blue"], "- red\n- blue\n- green", '[["red", "blue"]]', "Wrong ones: green, red"),
    ([1, 2], "-1, 2", "1.2", "12"),
]
JSON_PASSES = [
    ({"a": None}, 'Here:\n```json\n{"a": null}\n```\nDone.', {"a": None}, '```{"a":null}```'),
    ({"a": "```x```"}, '{"a": "```x```"}', '```json\n{"a": "```x```"}\n```'),
    ([1, 2], "[1.0, 2]"),
]
JSON_FAILS = [({"a": None}, "{}", "", "{'a': None}", '{"a": null,}', '{"a": null} {"a": 1}')]
SQL_PASSES = [
    (
        "SELECT id FROM t WHERE a = 1 AND b > 2 ORDER BY id",
        "select ID from T where (2 < b) and (1 = a) order by id asc; -- done",
        "SELECT x.id FROM t AS x WHERE x.a = 1 AND x.b > 2 ORDER BY x.id",
        "Try:\n```sql\nSELECT `id` FROM t WHERE a = 1 AND b > 2 ORDER BY id\n```",
    ),
    ("SELECT a.x FROM a JOIN b ON a.i = b.i", "SELECT p.x FROM a p INNER JOIN b q ON q.i = p.i"),
    ("SELECT 1 FROM t WHERE a <> 1 OR b IN (1, 2)", "SELECT 1 FROM t WHERE b IN (2, 1) OR a != 1"),
    ("UPDATE t SET a = 1 WHERE b = 2", "update t set a=1 where b=2"),
]
SQL_FAILS = [
    ("SELECT a, b FROM t", "SELECT b, a FROM t", "SELECT DISTINCT a, b FROM t", "hello world", ""),
    ("SELECT a, b FROM t", "SELECT a, b FROM t LIMIT 1", "SELECT a b FROM t", "Show me the money"),
    ("SELECT a, b FROM t", "SELECT a, b FROM", "SELECT 'a, b FROM t"),
    ("SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a DESC"),
    ("SELECT (a + b) * 2 FROM t", "SELECT a + b * 2 FROM t"),
    ("SELECT a FROM t WHERE b = '1'", "SELECT a FROM t WHERE b = 1"),
    ("SELECT a FROM t WHERE b = 'x  y'", "SELECT a FROM t WHERE b = 'x y'"),
    ("SELECT 1 FROM a JOIN b ON a.i = b.i", "SELECT 1 FROM a LEFT JOIN b ON a.i = b.i"),
    ("SELECT p.x FROM t p JOIN t q ON p.i = q.j", "SELECT q.x FROM t p JOIN t q ON p.i = q.j"),
    ("UPDATE t SET a = b", "UPDATE t SET b = a"),
]
PYTHON_PASSES = [
    ("def f():\n  return 16", 'def f():\n\t"""Doc."""\n\treturn 0x10', "  def f(): return 16"),
    ("a = 1\nb = 2", "`a = 1; b = 2`", "Use:\n```py\na=1\nb=2\n```\n```bash\npython a.py\n```"),
]
PYTHON_FAILS = [
    ("a = 1", "a = True", "a = 1.0", "b = 1", "a == 1", "", "a = (", "a = 1\nprint(a)", "a = 1\0"),
    ("a = 1", "a = " + "-" * 9000 + "1"),
    ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
]
TABLES = {
    "normalized-equals": (NORMALIZED_PASSES, NORMALIZED_FAILS),
    "says": (SAYS_PASSES, SAYS_FAILS),
    "intent": (INTENT_PASSES, INTENT_FAILS),
    "set-equals": (SET_PASSES, SET_FAILS),
    "json-equals": (JSON_PASSES, JSON_FAILS),
    "sql-equals": (SQL_PASSES, SQL_FAILS),
    "python-equals": (PYTHON_PASSES, PYTHON_FAILS),
}


@cases(
    *(
        [
            ((kind, value), *outputs)
            for kind, both in TABLES.items()
            for value, *outputs in both[side]
        ]
        for side in (0, 1)
    )
)
def test_status(value, output, status):
    result = outcome(*value, output)
    assert result.status == status, result.reason


LADDER = {
    "exact": ("Paris", "Paris", {}, "pass", 1, "exact"),
    "normalised": ("Paris", "paris.", {}, "pass", 0.95, "normalised"),
    "contained": ("Paris", "It is Paris.", {}, "pass", 0.85, "contained"),
    "near is not enough": ("Paris", "Pariss", {}, "fail", 0.7, "within two edits"),
    "near, if allowed": ("Paris", "Parris", {"threshold": 0.7}, "pass", 0.7, "within two edits"),
    "denied": ("Paris", "It is not Paris.", {}, "fail", 0, "no match"),
    "inside a number": (100, "1000", {}, "fail", 0, "no match"),
    "near a number": (100, "200", {}, "fail", 0, "no match"),
    "near a numbered name": ("Henry VII", "Henry VIII", {}, "fail", 0, "no match"),
    "inside a Chinese number": ("一百", "一百二十", {}, "fail", 0, "no match"),
    "another short word": ("no", "ok", {}, "fail", 0, "no match"),
    "all keywords": (["red", "blue"], "Blue, then red.", {}, "pass", 0.6, "all keywords"),
    "one keyword short": (["red", "blue"], "It is red.", {}, "fail", 0, "no match"),
    "one of the list": (["Mumbai", "Bombay"], "bombay", {}, "pass", 0.95, "normalised"),
    "any of": (["a1", "b2"], "So b2.", {"config": {"any_of": True}}, "pass", 0.85, "contained"),
}


@pytest.mark.parametrize("case", LADDER.values(), ids=LADDER)
def test_match_ladder(case):
    value, output, keys, *expected = case
    result = outcome("match-ladder", value, output, **keys)
    assert [result.status, result.score, result.decided_by] == expected


AUTO = {
    "a map": ({"a": 1}, '{"a": 1.0}', "pass", "json-equals"),
    "JSON text": ("[1, 2, 3]", "[3, 2, 1]", "fail", "json-equals"),
    "SQL": ("SELECT a FROM t", "select a from t;", "pass", "sql-equals"),
    "prose that starts like SQL": ("Select a seat from the map.", "x", "fail", "normalized-equals"),
    "a number": ("1,234,567", "It is 1234567.", "pass", "numeric"),
    "a code": ("007", "7", "fail", "normalized-equals"),
    "a date": ("2024-01-05", "2024-01-05.", "pass", "normalized-equals"),
    "a URL": ("https://example.com/A", "https://example.com/a", "fail", "equals"),
    "items in text": ("red, green, blue", "blue, red, green", "pass", "set-equals"),
    "items in a list": (["a", "b", "c"], "c, b, a", "pass", "set-equals"),
    "two accepted answers": (["Mumbai", "Bombay"], "Bombay", "pass", "normalized-equals"),
    "a sentence": (
        "Yes, of course, we ship to Norway.",
        "Yes of course, we ship to Norway",
        "pass",
        "fuzzy",
    ),
}


@pytest.mark.parametrize(("value", "output", "status", "name"), AUTO.values(), ids=AUTO)
def test_auto_match(value, output, status, name):
    result = outcome("auto-match", value, output)
    assert (result.status, result.decided_by) == (status, name)


def test_auto_match_says_in_plain_words_how_it_compared():
    reason = outcome("auto-match", "1,250", "It is 1205.").reason
    assert reason.endswith("does not match “1,250”. The two were compared as numbers.")


REASONS = {
    "most keywords": ("keywords", list("wxyz"), "w x y", "pass", 0.75, "lacks “z”"),
    "too few keywords": ("keywords", "x, y, z", "x y", "fail", 2 / 3, "2 of the 3"),
    "one banned keyword": ("not-keywords", list("wxyz"), "W", "fail", 0.75, "has “w”"),
    "no banned keyword": ("not-keywords", list("wxyz"), "a", "pass", 1, "none"),
    "a hidden phrase": ("not-says", "as an AI", "As an Ａ\u200bI", "fail", 0, "says “as an AI”"),
    "the JSON path": ("json-equals", {"a": {"b": 1}}, '{"a": {"b": 2}}', "fail", 0, "a.b"),
    "the clause": ("sql-equals", "SELECT a FROM t", "SELECT a FROM u", "fail", 0, "“FROM u”"),
    "the line": ("python-equals", "a = 1\nb = 2", "a=1\nb=3", "fail", 0, "“b = 3”"),
    "the items": ("set-equals", ["a", "b"], "a, c", "fail", 0, "lacks “b”, and adds “c”"),
    "the values": ("math-equals", "26", "6 * 6", "fail", 0, "36, not 26"),
    "one character each": ("char-count", 3, "👨‍👩‍👧e\u0301🇳🇴", "pass", 1, "3 characters"),
}


@pytest.mark.parametrize("case", REASONS.values(), ids=REASONS)
def test_score_and_reason(case):
    kind, value, output, status, score, words = case
    result = outcome(kind, value, output)
    assert (result.status, result.score) == (status, pytest.approx(score))
    assert words in result.reason


MISTYPED = [
    ("normalized-equals", []),
    ("says", "\u200b"),
    ("keywords", ["a", ""]),
    ("choice", "Paris"),
    ("json-equals", "{a: 1}"),
    ("sql-equals", "SELEC a FROM t"),
    ("python-equals", "def f(:"),
    ("math-equals", "2 +"),
    ("math-equals", "1/0"),
    ("set-equals", ""),
    ("intent", "refnd"),
    ("char-count", {"min": 5, "max": 2}),
    ("char-count", {"maximum": 2}),
]


@pytest.mark.parametrize(("kind", "value"), MISTYPED, ids=str)
def test_a_mistyped_value_is_an_error_even_when_negated(kind, value):
    result = outcome(f"not-{kind}", value, "anything")
    assert result.status == "error"
    assert "broke" not in result.reason


def test_synonyms_add_to_an_intent_or_make_one():
    config = {"synonyms": {"refund": {"de": ["*erstatt*"]}, "greeting": ["hei"]}}
    for intent, output in (
        ("refund", "Rückerstattung"),
        ("refund", "refund"),
        ("greeting", "Hei!"),
    ):
        assert outcome("intent", intent, output, config=config).status == "pass"


@pytest.mark.parametrize(
    ("usage", "status"),
    [({"completion": 9}, "pass"), ({"completion": 11}, "fail"), ({"total": 5}, "error")],
)
def test_token_count_reads_the_providers_usage(usage, status):
    test = {"assert": [{"type": "token-count", "value": {"max": 10}}]}
    assert grade(test, {"output": "Hi", "tokenUsage": usage}).status == status


def test_a_list_variable_means_any_of_them():
    assertion = {"type": "normalized-equals", "value": "{{reference}}"}
    test = {"vars": {"reference": ["Mumbai", "Bombay"]}, "assert": [assertion]}
    assert grade(test, {"output": "Bombay."}).status == "pass"


PIECES = [*"0123456789 .,-+*/^=(){}[]|$%!\\\n\0\ud800ABxei万十点分之负²½İſ", "answer is ", " or "]
PIECES += ["\\boxed{", "\\frac", "sqrt", "one", "million", "km", "```", "SELECT ", " FROM "]
VALUES = {"choice": "B", "intent": "polite", "sql-equals": "SELECT 1"}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_output_breaks_a_check(output):
    for kind in (*TABLES, "numeric", "choice", "math-equals", "match-ladder", "fuzzy"):
        result = outcome(kind, VALUES.get(kind, "1"), output)
        assert result.status != "error", (kind, result.reason)
