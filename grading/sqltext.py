"""Reads SQL strictly, and names the tables and columns that it uses. Slow to import."""

import logging
import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from grading.errors import CheckError
from grading.phrases import quoted

MAX_CHARACTERS = 200_000
MAX_NESTING = 30
MAX_STEPS = 300_000

# sqlglot logs the text of every statement that it only half understands.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_STATEMENTS = {
    *("select", "union", "intersect", "except", "subquery", "values"),
    *("insert", "update", "delete", "merge", "copy", "loaddata", "multitableinserts"),
    *("create", "alter", "drop", "truncatetable", "comment", "grant", "revoke"),
    *("transaction", "commit", "rollback", "use", "set", "show", "describe", "analyze"),
    *("pragma", "declare", "execute", "attach", "detach", "kill", "refresh", "command"),
}
# sqlglot takes any text after a known verb for a command, “Show me the money” included.
_COMMAND = re.compile(
    r"(?is)(?:(?:create|alter|drop)\s+(?:or\s+replace\s+|definer\s*=\s*\S+\s+)*"
    r"(?:trigger|procedure|function|event|user|role|type|extension|sequence|database|schema"
    r"|domain|policy|materialized\s+view|virtual\s+table)\s+\S"
    r"|alter\s+table\s+\S+\s+(?:add|drop|alter|modify|change|rename|owner|enable|disable)\s+\S"
    r"|(?:call|exec|execute)\s+[\w.]+\s*(?:$|\(.*\)$|@)|(?:grant|revoke)\s.*\s(?:to|from)\s+\S+$"
    r"|rename\s+table\s+\S+\s+to\s+\S|(?:un)?lock\s+tables?\b|optimize\s+table\s+\S"
    r"|(?:show|vacuum)(?:\s+[\w.]+)?$|declare\s+@|do\s+\$|refresh\s+materialized\s+view\s+\S)"
)
_QUOTED = re.compile(r"`[^`]*+`|'[^']*+'|\"[^\"]*+\"|--[^\n]*+")
_REPLACE_INTO = re.compile(r"(?i)(^|;)([ \t]*+)replace(?=\s+into\b)", re.MULTILINE)
_ENDS_A_LIST = {
    *(TokenType.FROM, TokenType.WHERE, TokenType.GROUP_BY, TokenType.ORDER_BY, TokenType.HAVING),
    *(TokenType.LIMIT, TokenType.COMMA, TokenType.R_PAREN, TokenType.SEMICOLON),
}
_STARTS_A_LIST = {TokenType.COMMA, TokenType.SELECT, TokenType.GROUP_BY, TokenType.SET}
_BEFORE_A_NAME = {TokenType.GRANT, TokenType.REVOKE, TokenType.DOT, TokenType.COMMA}
_ALLOW_TRAILING_COMMA = ("bigquery", "snowflake", "duckdb", "clickhouse")
_NESTING = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1, TokenType.CASE: 1, TokenType.END: -1}
_SINGLE_EQUALS = ("mysql", "postgres", "tsql", "oracle")
_CLAUSES = ("where", "group", "having", "order")
_LOST_COMMA = [TokenType.SELECT, TokenType.VAR, TokenType.VAR, TokenType.FROM]
# sqlglot's tokens take these for names. Each is given the kind of a keyword that stands as it does.
_KEYWORDS = {"EXCLUDE": TokenType.EXCEPT} | dict.fromkeys(
    ("SQL_NO_CACHE", "SQL_CALC_FOUND_ROWS", "HIGH_PRIORITY"), TokenType.DISTINCT
)
_VERBS = (exp.Select, exp.Insert, exp.Update, exp.Delete, exp.Merge)

Use = tuple[str, ...]  # The ways in which an allow-list may spell it.


class NotSql(ValueError):
    """The message is a clause that says why."""


def parse_statements(text: str, dialect: str, *, strict: bool = True) -> list[Any]:
    """Raises NotSql, or CheckError at a limit. Only `strict` refuses slips that can be read."""
    if len(text) > MAX_CHARACTERS:
        raise CheckError(
            f"The text is longer than the limit for SQL, {MAX_CHARACTERS:,} characters."
        )
    if strict:
        _refuse_stray_text(text, dialect)
    try:
        return _parse(text, dialect, strict)
    except (ParseError, RecursionError) as error:
        if isinstance(error, RecursionError) or isinstance(error.__cause__, RecursionError):
            raise CheckError("The SQL is nested too deeply to read.") from None
        if not error.errors or not error.errors[0]["highlight"]:
            raise NotSql("it is not a statement") from error
        fault = error.errors[0]
        near = quoted(fault["highlight"], 30)
        raise NotSql(f"it breaks off near {near}, on line {fault['line']}") from error
    except SqlglotError as error:
        raise NotSql("a quote or comment is never closed") from error


def _refuse_stray_text(text: str, dialect: str) -> None:
    if re.search(r"(?<!\S)```", text):
        raise NotSql("it has the backticks of a code fence")
    if text.count("`") % 2 and "`" in _QUOTED.sub("", text):
        raise NotSql("a backtick is never closed")
    if dialect == "mysql" and re.search(r"(?i)\bgenerate_series\s*\(", text):
        raise NotSql("MySQL has no generate_series")


def _parse(text: str, dialect: str, strict: bool) -> list[Any]:
    reader = Dialect.get_or_raise(dialect)
    # REPLACE has INSERT's grammar, and sqlglot reads only the latter.
    text = _REPLACE_INTO.sub(r"\1\2INSERT OR REPLACE", text)
    tokens = reader.tokenize(text)
    if strict:
        _refuse_slips([*tokens, Token(TokenType.SEMICOLON, ";")], dialect)
    parsed = _counting_parser(dialect)(dialect=reader).parse(tokens, text)
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if not statements:
        raise NotSql("it has no statement")
    for statement in statements:
        if not _is_whole(statement):
            raise NotSql("it is not a whole statement")
        if not all(map(_has_clauses_in_order, statement.find_all(exp.Select))):
            raise NotSql("the order must be WHERE, GROUP BY, HAVING, ORDER BY")
    return statements


@cache
def _counting_parser(dialect: str) -> Any:
    """The parser backtracks, and some nested text makes it do so exponentially."""
    base: Any = Dialect.get_or_raise(dialect).parser_class

    class CountingParser(base):  # type: ignore[misc]
        steps = 0

        def _advance(self, times: int = 1) -> None:
            self.steps += 1
            if self.steps > MAX_STEPS:
                raise CheckError(f"The SQL takes over the limit of {MAX_STEPS:,} steps to read.")
            super()._advance(times)

    return CountingParser


def _refuse_slips(tokens: list[Token], dialect: str) -> None:
    """Slips that sqlglot forgives and a database does not."""
    kinds = [_KEYWORDS.get(token.text.upper(), token.token_type) for token in tokens]
    if max(accumulate(_NESTING.get(kind, 0) for kind in kinds)) > MAX_NESTING:
        raise CheckError(f"The SQL is nested deeper than the limit of {MAX_NESTING} levels.")
    if kinds[0] is TokenType.FROM and dialect != "duckdb":
        raise NotSql("it starts with FROM")
    for index, (token, after) in enumerate(pairwise(tokens)):
        kind = token.token_type
        if kind is TokenType.SELECT and kinds[index : index + 4] == _LOST_COMMA:
            raise NotSql(f"a comma seems to be missing after {quoted(after.text, 30)}")
        if _is_stray(kinds, index) or (
            token.text == "==" and kind is TokenType.EQ and dialect in _SINGLE_EQUALS
        ):
            raise NotSql(f"it breaks off near {quoted(token.text, 30)}, on line {token.line}")
        forgiven = kind is TokenType.COMMA and dialect in _ALLOW_TRAILING_COMMA
        is_name = kind is not TokenType.COMMA and kinds[index - 1] in _BEFORE_A_NAME
        if (
            kind in _STARTS_A_LIST
            and after.token_type in _ENDS_A_LIST
            and not (forgiven or is_name)
        ):
            raise NotSql(f"something is missing after {quoted(token.text)}, on line {token.line}")


def _is_stray(kinds: list[TokenType], index: int) -> bool:
    match kinds[index : index + 3]:
        case [TokenType.IN, TokenType.L_PAREN, TokenType.R_PAREN]:
            return True
        case [TokenType.SELECT, TokenType.STAR, TokenType.VAR]:
            return True
        case [TokenType.BETWEEN, TokenType.NUMBER | TokenType.STRING, TokenType.NUMBER]:
            return True
        case [TokenType.ON, after, *_] if after in _ENDS_A_LIST:
            return TokenType.JOIN in kinds[max(index - 6, 0) : index]
    return False


def _has_clauses_in_order(select: Any) -> bool:
    """sqlglot takes clauses in any order, and records them in the order written."""
    written = [name for name, clause in select.args.items() if clause and name in _CLAUSES]
    return written == sorted(written, key=_CLAUSES.index)


def _is_whole(statement: Any) -> bool:
    if isinstance(statement, exp.Command):
        return bool(_COMMAND.match(f"{statement.name} {statement.text('expression').strip()}"))
    if isinstance(statement, exp.Describe) and isinstance(statement.this, exp.Table):
        return not statement.expressions
    if isinstance(statement, exp.Subquery):
        return _is_whole(statement.this)
    if isinstance(statement, exp.Update):
        changes = statement.expressions
        return bool(changes) and all(change.find(exp.EQ) for change in changes)
    if isinstance(statement, exp.Insert):
        return any(statement.args.get(part) for part in ("expression", "default", "source"))
    if isinstance(statement, exp.Delete):
        return bool(statement.this or statement.args.get("where"))
    return statement.key in _STATEMENTS


def _verb(node: Any) -> str:
    statement = node.find_ancestor(*_VERBS) or node.root()
    replaces = statement.args.get("alternative") == "REPLACE"
    return "replace" if replaces else statement.key.removesuffix("table")


def _refuse_opaque(statement: Any) -> None:
    if isinstance(statement, exp.Command):
        raise CheckError(
            f"The tables and columns of this {statement.name} statement cannot be read."
        )


def table_uses(statement: Any) -> Iterator[Use]:
    """Each as `verb::database::table`."""
    _refuse_opaque(statement)
    for table in statement.find_all(exp.Table):
        if table.name:
            yield (f"{_verb(table)}::{table.db or 'null'}::{table.name}",)


def column_uses(statement: Any) -> Iterator[Use]:
    """Each as `verb::table::column`, where `(.*)` stands for every column."""
    _refuse_opaque(statement)
    tables: dict[str, dict[str, None]] = {}
    for table in statement.find_all(exp.Table):
        tables.setdefault(table.alias, {})[table.name] = None
    named = {name for names in tables.values() for name in names}
    implied = ("null", *named) if len(named) == 1 else ("null",)
    for node in statement.walk():
        if isinstance(node, exp.Column):
            verb = "update" if _is_assigned(node) else "select"
            column = "(.*)" if node.is_star else node.name
            if node.table:
                names = tables.get(node.table, [node.table])
                yield from ((f"{verb}::{name}::{column}",) for name in names)
            else:
                yield tuple(f"{verb}::{name}::{column}" for name in implied)
        elif isinstance(node, exp.Star) and isinstance(node.parent, exp.Select):
            yield tuple(f"select::{name}::(.*)" for name in implied)
        elif isinstance(node, exp.Insert | exp.Delete) and node.this:
            target = node.this.find(exp.Table) or node.this
            columns = [each.name for each in node.this.expressions] or ["(.*)"]
            yield from ((f"{_verb(target)}::{target.name}::{each}",) for each in columns)


def _is_assigned(column: Any) -> bool:
    change = column.parent
    is_target = column.arg_key == "this" and change.arg_key == "expressions"
    return is_target and isinstance(change.parent, exp.Update)
