"""Which names a template uses, and filling in only those that come from the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from grading import templating
from grading.environment import Environment

EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\}\}).){1,2000})\}\}", re.DOTALL)
_TAG = re.compile(r"\{%((?:(?!\{%|%\}).){1,2000})%\}", re.DOTALL)
_NAME = rf"\w[{templating.LETTERS}]*+"
# Strings, attributes, filters, tests, keyword arguments and numbers come first, to be passed over.
_WORD = re.compile(
    rf"""'[^']*'|"[^"]*"|(?:[.|]|\bis(?:\s+not)?\s)\s*{_NAME}|\b{_NAME}\s*=(?!=)"""
    rf"|(?=\d){_NAME}|({_NAME})"
)
_BINDING = re.compile(
    rf"[-+]?\s*(?:for\s([{templating.LETTERS}\s,]+?)\sin\s|set\s+({_NAME})|macro\s([^)]+))"
)
_RESERVED = frozenset(
    {"and", "or", "not", "in", "if", "else", "elif", "endif", "for", "endfor", "set", "endset"}
    | {"true", "false", "none", "null", "True", "False", "None", "raw", "endraw", "loop", "range"}
    | {"macro", "endmacro", "filter", "endfilter", "elseif", "verbatim", "endverbatim"}
)
_BARE_VARIABLE = re.compile(r"""\s*env(?:\.(\w+)|\[['"]([^'"]+)['"]\])\s*""")


def names_in(template: str) -> list[str]:
    """The outside names that a template reads, once for each use."""
    tags = _TAG.findall(template)
    bound = {
        name
        for tag in tags
        if (binding := _BINDING.match(tag))
        for name in re.findall(_NAME, " ".join(binding.groups("")))
    }
    words = (
        word for code in (*EXPRESSION.findall(template), *tags) for word in _WORD.findall(code)
    )
    return [word for word in words if word and word not in _RESERVED and word not in bound]


@lru_cache(maxsize=1024)
def names_for(variable: str) -> frozenset[str]:
    """What `names_in` finds where this var is used. To it, `user-id` is a subtraction."""
    return frozenset(names_in(f"{{{{{variable}}}}}"))


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy of JSON data with each string value changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return value


def uses_env(text: str) -> bool:
    return "env" in text and "env" in names_in(text)


def unset_variables(text: str, environment: Environment) -> list[str]:
    """The environment variables that the text needs, with no fallback, and that are not set."""
    bare = (_BARE_VARIABLE.fullmatch(code) for code in EXPRESSION.findall(text))
    names = (found[1] or found[2] for found in bare if found)
    return [name for name in names if name not in environment.variables and name not in os.environ]


def fill_env(text: str, environment: Environment) -> str:
    """Render each `{{ … }}` that reads `env` alone. One whose variable is unset stays."""
    if "{{" not in text or "env" not in text or not environment.trusted:
        return text

    def filled(found: re.Match[str]) -> str:
        if set(names_in(found[0])) != {"env"} or unset_variables(found[0], environment):
            return found[0]
        return templating.render(found[0], {"env": os.environ | environment.variables}, environment)

    return EXPRESSION.sub(filled, text)
