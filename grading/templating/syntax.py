"""Nunjucks source as a Jinja2 syntax tree. What the two spell differently is respelled first."""

import re
from collections.abc import Iterator
from functools import lru_cache

import jinja2
from jinja2 import nodes

from grading.errors import BadAssertion
from grading.phrases import quoted
from grading.templating import NAME

# Names that the respelling introduces.
STRICT, REGEX, VARIABLE = "__strict", "__regex", "__variable"

_OPENING = re.compile(r"\{([{%#])(-?)")
_RAW = re.compile(r"\{%-?\s*(raw|verbatim)\s*(-?)%\}")
_TOKEN = re.compile(
    rf"""(?P<end>-?[}}%]\}})
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | r/(?P<regex>(?:[^/\\\n]|\\.)++)/(?P<flags>[gimy]*)
    | (?P<name>{NAME})
    | [=!]== | \d+ | .""",
    re.VERBOSE | re.DOTALL,
)
_RESPELLED = {
    "===": f"== {STRICT} ==",
    "!==": f"== {STRICT} !=",
    "~": '+ "" +',
    "null": "none",
    "elseif": "elif",
}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_parser = jinja2.Environment(keep_trailing_newline=True)


@lru_cache(maxsize=1024)
def parse(source: str, hyphenated: frozenset[str]) -> nodes.Template:
    """`hyphenated` lists the names, such as `user-id`, that are variables and not subtractions."""
    try:
        return _parser.parse("".join(_respelled(source, hyphenated)))
    except jinja2.TemplateSyntaxError as error:
        raise fault(source, error.lineno, (error.message or "").replace("Jinja", "It")) from None
    except (ValueError, SyntaxError):  # From Python, to which Jinja2 hands a number's text.
        raise fault(source, 1, "a number in it is too long, or has digits other than 0-9") from None


def fault(source: str, line: int, problem: str) -> BadAssertion:
    lines = source.split("\n")
    place = f"Line {line} of the template, " if len(lines) > 1 else "The template "
    text = quoted(lines[min(line, len(lines)) - 1].strip())
    return BadAssertion(
        f"{place}{text}{',' * (len(lines) > 1)} is not valid: {problem.rstrip('.')}."
    )


def _respelled(source: str, hyphenated: frozenset[str]) -> Iterator[str]:
    position, trim = 0, False
    while opening := _OPENING.search(source, position):
        start = opening.start()
        yield _text(source[position:start], trim, bool(opening[2]))
        if raw := _RAW.match(source, start):
            closing = re.compile(rf"\{{%(-?)\s*end{raw[1]}\s*(-?)%\}}").search(source, raw.end())
            if not closing:
                raise _unclosed(source, start, raw[0])
            yield _text(source[raw.end() : closing.start()], bool(raw[2]), bool(closing[1]))
            position = closing.end()
        elif opening[1] == "#":
            if not (position := source.find("#}", opening.end()) + 2) > start + 1:
                raise _unclosed(source, start, "{#")
            yield source[start:position]
        else:
            tag, position = _tag(source, opening, hyphenated)
            yield tag
        trim = source[position - 3] == "-"
    yield _text(source[position:], trim, False)


def _tag(source: str, opening: re.Match[str], hyphenated: frozenset[str]) -> tuple[str, int]:
    pieces, depth, position = [f"{{{opening[1]} "], 0, opening.end()
    while token := _TOKEN.match(source, position):
        text = token[0]
        if token["end"] and not (depth and text == "}}"):
            return f"{''.join(pieces)} {text[-2:]}", token.end()
        text = "}" if token["end"] else text
        position += len(text)
        depth += (text == "{") - (text == "}")
        if token["string"]:
            text = _literal(re.sub(r"(?s)\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text[1:-1]))
        elif token["regex"]:
            text = f"{REGEX}({_literal(token['regex'])}, {_literal(token['flags'])})"
        elif text in hyphenated or text in ("True", "False", "None") or "$" in text:
            dotted = pieces[-1] == "." and pieces.pop()
            text = f"[{_literal(text)}]" if dotted else f"{VARIABLE}({_literal(text)})"
        elif pieces[-1] != ".":
            text = _RESPELLED.get(text, text)
        pieces.append(text)
    raise _unclosed(source, opening.start(), opening[0])


def _unclosed(source: str, start: int, opening: str) -> BadAssertion:
    return fault(source, source.count("\n", 0, start) + 1, f"`{opening}` is never closed")


def _literal(text: str) -> str:
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def _text(text: str, trim_start: bool, trim_end: bool) -> str:
    """Text goes in as a string, since Jinja2 would change its line endings."""
    lines = "\n" * text.count("\n")
    text = text.lstrip() if trim_start else text
    text = text.rstrip() if trim_end else text
    return f"{{{{ {_literal(text)}{lines} }}}}" if text or lines else ""
