"""Nunjucks templates. A variable's value is only ever printed: it is never rendered in turn."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from grading import sandbox
from grading.environment import Environment
from grading.errors import CheckError
from grading.templating import javascript as js
from grading.templating.javascript import UNDEFINED, printed

__all__ = ["LETTERS", "NAME", "is_template", "printed", "render", "render_value", "syntax_fault"]

# For a character class. The range has the vowel signs of Hindi and Thai, which `\w` leaves out.
LETTERS = r"\w\u0300-\u1fff"
NAME = rf"(?:[^\W\d]|\$)[{LETTERS}$]*+(?:-[{LETTERS}$]++)*+"
_PLAIN = re.compile(rf"\{{\{{\s*+({NAME}(?:\.{NAME})*+)\s*+\}}\}}")
_NAMES = re.compile(NAME)
_KEYWORDS = frozenset({"true", "false", "none", "null", "not"})


class _Plain(NamedTuple):
    """A template that holds only `{{ name }}` and `{{ dotted.path }}`."""

    opening: str
    places: tuple[tuple[str, tuple[str, ...], str], ...]  # A name, its keys, the text after.


def is_template(source: str) -> bool:
    return "{{" in source or "{%" in source or "{#" in source


def render(source: str, variables: Mapping[str, Any], environment: Environment) -> str:
    """Raises CheckError; for bad syntax, BadAssertion."""
    if not is_template(source):
        return source
    try:
        plain = _plain(source)
        text = plain and _substitute(plain, variables, environment)
        return _interpret(source, variables, environment) if text is None else text
    except RecursionError:
        raise CheckError("The template, or a value in it, is nested too deeply.") from None


def render_value(source: str, variables: Mapping[str, Any], environment: Environment) -> Any:
    """As `render`, but exactly `{{ name }}` gives that variable as it is: a list stays a list."""
    plain = _plain(source) if source.startswith("{{") else None
    if plain and len(plain.places) == 1 and not plain.places[0][2].strip():
        value = _look_up(*plain.places[0][:2], variables, environment)
        if not js.is_nothing(value) and not isinstance(value, str):
            return value
    return render(source, variables, environment)


def syntax_fault(source: str, environment: Environment) -> str | None:
    """Why this can never render, if so."""
    if not is_template(source) or _plain(source):
        return None
    from grading.templating import interpreter

    filters = list(environment.filters) if environment.trusted else []
    try:
        sandbox.contained(interpreter.check, source, filters, environment=environment)
    except CheckError as error:
        return str(error)
    except RecursionError:
        return "The template is nested too deeply."
    return None


@lru_cache(maxsize=2048)
def _plain(source: str) -> _Plain | None:
    pieces = _PLAIN.split(source)
    texts, paths = pieces[::2], [piece.split(".") for piece in pieces[1::2]]
    if any(map(is_template, texts)) or any(text.endswith("{") for text in texts[:-1]):
        return None
    if any(path[0] in _KEYWORDS for path in paths):
        return None
    places = zip(paths, texts[1:], strict=True)
    return _Plain(texts[0], tuple((path[0], tuple(path[1:]), text) for path, text in places))


def _substitute(
    plain: _Plain, variables: Mapping[str, Any], environment: Environment
) -> str | None:
    """None if a hyphen turns out to be a minus."""
    pieces = [plain.opening]
    size = 0
    for name, keys, text in plain.places:
        value = variables.get(name)
        if keys or type(value) is not str:
            value = _look_up(name, keys, variables, environment)
            if value is UNDEFINED and _subtracts(name, keys, variables):
                return None
            value = printed(value)
        size += len(value)
        if size > js.MAX_CHARACTERS:
            js.limit_size(size)
        pieces += value, text
    return "".join(pieces)


def _look_up(
    name: str, keys: tuple[str, ...], variables: Mapping[str, Any], environment: Environment
) -> Any:
    value = variables.get(name, UNDEFINED)
    if value is UNDEFINED and keys and name == "env":
        value, keys = js.environment_variable(keys[0], environment), keys[1:]
    for key in keys:
        value = js.member(value, key)
    return value


def _subtracts(name: str, keys: tuple[str, ...], variables: Mapping[str, Any]) -> bool:
    before, hyphen, _ = ".".join((name, *keys)).partition("-")
    value: Any = variables
    for key in before.split(".") if hyphen else ():
        value = js.member(value, key)
    return not isinstance(value, Mapping) and js.as_number(value) == js.as_number(value)


def _interpret(source: str, variables: Mapping[str, Any], environment: Environment) -> str:
    from grading.templating import interpreter

    names = _names_in(source)
    used = {name: value for name, value in variables.items() if name in names}
    maps = [used, *(value for value in used.values() if isinstance(value, Mapping))]
    hyphenated = [name for name in names if "-" in name and any(name in each for each in maps)]
    if environment.trusted:
        return interpreter.render(source, used, hyphenated, environment)
    return sandbox.isolated(interpreter.render, source, used, hyphenated)


@lru_cache(maxsize=1024)
def _names_in(source: str) -> frozenset[str]:
    names = set(_NAMES.findall(source))
    return frozenset(names.union(*(name.split("-") for name in names)))
