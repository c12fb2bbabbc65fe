"""Names of datasets and prompts, and of a table's columns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from evalsite.configs.placeholders import names_for

MAX_NAME_LENGTH = 100
REFERENCE = "reference"
_REFERENCE = re.compile(
    r"(reference|expected|ideal|gold|correct|target)(_?(answer|output|reply|response))?"
    r"|ground_?truth",
    re.IGNORECASE,
)


def slug_of(name: str) -> str:
    return "-".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", name).strip().casefold()))


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not name or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        problem = _("Give a name of up to %d characters.") % MAX_NAME_LENGTH
        raise ValidationError({"name": problem})
    if "@" in name or "{" in name:
        raise ValidationError({"name": _("A name cannot hold “@” or “{”.")})
    return name


def name_like(text: str) -> str:
    """One that `checked_name` takes, with room for a number after it. It may be empty."""
    kept = (each if each.isprintable() and each not in "@{}" else " " for each in text)
    return " ".join("".join(kept).split())[: MAX_NAME_LENGTH - 6].strip()


def column_name(title: str) -> str:
    """One that a prompt can use: `Order no.` becomes `order_no`. Special columns keep theirs."""
    title = unicodedata.normalize("NFC", title).strip()
    if title.startswith("__") or _is_variable(title):
        return title
    plain = unicodedata.normalize("NFKC", title).replace("#", " number ").lower()
    gaps = {ord(each): " " for each in set(plain) if not _is_variable(f"_{each}")}
    name = "_".join(plain.translate(gaps).split()).strip("_")
    return name if _is_variable(name) else f"column_{name}".rstrip("_")


def _is_variable(name: str) -> bool:
    """To a template, `env` and `none` are words of its own."""
    return name.isidentifier() and name != "env" and names_for(name) == {name}


def variables_among(columns: Sequence[str]) -> list[str]:
    return [name for name in columns if not name.startswith("__")]


def reference_among(columns: Sequence[str]) -> str | None:
    """The column that holds the right answer, going by its name."""
    named = [name for name in columns if _REFERENCE.fullmatch(name)]
    return next(iter(named or [name for name in columns if name.lower() == "answer"]), None)
