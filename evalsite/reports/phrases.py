"""Sentences that can be stored, and worded later in each reader's language.

`gettext` and `ngettext` here stand in for Django's. What they give also keeps its recipe: the
English message, and the values that were put into it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec
from django.utils import translation

Recipe = dict[str, Any]


class Phrase(str):
    """Only `%` and `joined` keep the recipe. Any other operation gives plain text."""

    recipe: Recipe

    def __mod__(self, values: Any) -> Phrase:
        if isinstance(values, dict):
            return _phrase(self.recipe | {"values": {k: recipe_of(v) for k, v in values.items()}})
        return _phrase(self.recipe | {"value": recipe_of(values)})


def gettext(message: str) -> Phrase:
    return _phrase({"message": message})


def ngettext(singular: str, plural: str, count: int) -> Phrase:
    return _phrase({"message": singular, "plural": plural, "count": count})


def joined(parts: Iterable[str], separator: str = " ") -> Phrase:
    return _phrase({"parts": [recipe_of(x) for x in parts if x], "separator": recipe_of(separator)})


def recipe_of(value: Any) -> Any:
    """Names and numbers are their own recipes."""
    return value.recipe if isinstance(value, Phrase) else value


def worded(recipe: Any) -> Any:
    """In the active language."""
    if not isinstance(recipe, dict):
        return recipe
    if "parts" in recipe:
        return worded(recipe["separator"]).join(map(worded, recipe["parts"]))
    if "plural" in recipe:
        text = translation.ngettext(recipe["message"], recipe["plural"], recipe["count"])
    else:
        text = translation.gettext(recipe["message"])
    if "values" in recipe:
        return text % {name: worded(value) for name, value in recipe["values"].items()}
    return text % worded(recipe["value"]) if "value" in recipe else text


def in_english(value: object) -> tuple[Any, dict[str, Recipe]]:
    """The value as plain data, and the recipe of each phrase in it, by its English."""
    recipes = {}

    def plain(phrase: Phrase) -> str:
        recipes[text := worded(phrase.recipe)] = phrase.recipe
        return text

    with translation.override(None):
        return msgspec.to_builtins(value, enc_hook=plain), recipes


def _phrase(recipe: Recipe) -> Phrase:
    phrase = Phrase(worded(recipe))
    phrase.recipe = recipe
    return phrase
