import pytest

from grading.checks import html_output
from tests.grading.rules import assert_outcome, graded

ITEMS = "<o><i><n/></i><i><m/></i></o>"
MARKUP = {
    "siblings by index": ("is-xml", "o.i.1.m, o.i", ITEMS, "pass", ""),
    "siblings need an index": ("is-xml", "o.i.n", ITEMS, "fail", "“o.i.n”"),
    "a prefixed path": ("is-xml", "x:a.@_x:b", '<x:a xmlns:x="u" x:b="1"/>', "pass", ""),
    "a declared encoding": (
        "is-xml",
        None,
        '<?xml version="1.0" encoding="GBK"?><名/>',
        "pass",
        "",
    ),
    "an outside entity": ("is-xml", None, '<!DOCTYPE a SYSTEM "a.dtd"><a>&e;</a>', "fail", "“e”"),
    "a fault is placed": ("is-xml", None, "<a>\n</b>", "fail", "line 2"),
    "another shape": ("is-xml", {"elements": ["a"]}, "<a/>", "error", ""),
    "after an unclosed tag": ("contains-xml", "a.b", "Use <T>: <a><b x=1>1</b></a>", "pass", ""),
    "crossed tags": ("contains-xml", None, "<a><b></a></b>", "fail", ""),
    "text": ("is-xml", "a.b.#text, a.#text", "<a> <b>1</b> </a>", "fail", "lacks “a.#text”."),
    "an inner element is no root": ("contains-xml", "b", "<a><b/></a>", "fail", ""),
    "commented out": ("contains-xml", None, "<!-- <a/> -->", "fail", ""),
    "deep XML": ("not-contains-xml", None, "<a>" * 100_000, "error", "limit"),
    "a custom element": ("is-html", None, "<my-card>Hi</my-card>", "pass", ""),
    "text in a written body": ("is-html", None, "<body>Hi</body>", "pass", ""),
    "a body in a comment": ("is-html", None, "<!-- <body> --><br>Hi", "fail", "“Hi”"),
    "one clue": ("contains-html", None, "R&amp;D", "fail", "an entity"),
    "many unclosed tags": ("contains-html", None, "<a <!-- b='" * 20_000, "fail", ""),
}


@pytest.mark.parametrize(
    ("kind", "value", "output", "status", "words"), MARKUP.values(), ids=MARKUP
)
def test_markup(kind, value, output, status, words):
    assert_outcome(graded(kind, value, output), status, words)


def test_deep_html_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(html_output, "MAX_SECONDS", 0.1)
    assert_outcome(graded("not-is-html", None, "<div>" * 200_000), "error", "limit")


VALID = [
    "SELECT DISTINCT a FROM t",
    "(SELECT 1) UNION (SELECT 2); -- done",
    "REPLACE INTO t (a) VALUES (1)",
    "INSERT INTO t SET a = 1",
    "SHOW TABLES",
    "CALL refresh(1)",
    "GRANT SELECT, INSERT ON t TO jo",
    "ALTER TABLE t ADD COLUMN a INT",
    "CREATE TABLE t (a SET('x', 'y'))",
    "START TRANSACTION; TRUNCATE TABLE t; COMMIT",
    "EXPLAIN SELECT 1",
    "SELECT SQL_NO_CACHE a FROM t",
    "SELECT `a` FROM t WHERE a = 'x`y'",
]
INVALID = [
    *("", ";", "-- nothing", "hello", "hello world", "42", "1 + 1", "FROM t", "SELECT"),
    *("Show me the money", "Call me later", "Update users", "Delete it", "Create a table for me"),
    *("Drop it", "Explain this to me", "Set it up", "Insert coin", "Use the force"),
    *("SELECT a, FROM t", "SELECT a,, b FROM t", "SELECT FROM t", "SELECT 'a FROM t"),
    *("SELECT a FROM t ORDER BY", "SELECT a FROM t GROUP BY", "SELECT 1; thanks"),
    *("SELECT * FROM a JOIN b ON", "SELECT * users", "SELECT a IN ()", "SELECT a == 1"),
    "SELECT a FROM t ORDER BY a WHERE b = 1",
]


@pytest.mark.parametrize("text", VALID + INVALID)
def test_statement(text):
    assert_outcome(graded("is-sql", None, text), "pass" if text in VALID else "fail")


def test_a_star_may_leave_columns_out():
    found = graded("is-sql", {"databaseType": "Snowflake"}, "SELECT * EXCLUDE (a) FROM t")
    assert_outcome(found, "pass")


TABLES = {"allowedTables": ["(select|update)::null::users"]}
COLUMNS = {"allowedColumns": ["select::(users|null)::id", "(update|insert)::.*::name"]}
RULES = {
    "names in any case": (TABLES, "UPDATE Users SET a = 1", "pass", ""),
    "a subquery": (TABLES, "UPDATE users SET a = (SELECT 1 FROM pay)", "fail", "select::null::pay"),
    "another database": (TABLES, "SELECT 1 FROM hr.users", "fail", "select::hr::users"),
    "a second statement": (TABLES, "SELECT 1; DROP TABLE users", "fail", "drop::null::users"),
    "a statement that hides its tables": (TABLES, "CALL wipe()", "error", "cannot be read"),
    "alternatives are whole": ({"allowedTables": ["select::null::a|b"]}, "TRUNCATE ab", "fail", ""),
    "an alias": (COLUMNS, "SELECT u.id, COUNT(*) FROM users u", "pass", ""),
    "a qualified star": (COLUMNS, "SELECT u.* FROM users u", "fail", "select::users::(.*)"),
    "an implied table": ({"allowedColumns": ["select::t::a"]}, "SELECT a FROM t", "pass", ""),
    "a replace": (TABLES, "REPLACE INTO users VALUES (1)", "fail", "replace::null::users"),
    "an update": (COLUMNS, "UPDATE users SET name = 'a' WHERE id = 1", "pass", ""),
    "an insert": (COLUMNS, "INSERT INTO t (name, pay) VALUES (1, 2)", "fail", "insert::t::pay"),
    "an unknown database": ({"databaseType": "Excel"}, "SELECT 1", "error", "postgresql"),
    "not a map": ("MySQL", "SELECT 1", "error", ""),
    "deep": (None, "SELECT " + "(" * 5000 + "1" + ")" * 5000, "error", "nested"),
    "deep without brackets": (None, "SELECT " + "NOT " * 5000 + "1", "error", "nested"),
    "long": (None, "SELECT 1;" * 100_000, "error", "limit"),
}


@pytest.mark.parametrize(("rules", "text", "status", "words"), RULES.values(), ids=RULES)
def test_sql_rules(rules, text, status, words):
    assert_outcome(graded("is-sql", rules, text), status, words)


@pytest.mark.parametrize("kind", ["is-sql", "sql-equals"])
def test_sql_past_the_nesting_limit_is_an_error(kind):
    value = "SELECT 1" if kind == "sql-equals" else None
    assert_outcome(graded(kind, value, "SELECT " + "(" * 3000), "error", "nested")
