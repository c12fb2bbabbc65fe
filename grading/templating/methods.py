"""The JavaScript methods that templates call on texts, lists and numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from grading.templating import filters
from grading.templating import javascript as js
from grading.templating.javascript import printed


def _part(value: Any, start: float = 0, end: float | None = None) -> Any:
    return value[int(start) : None if end is None else int(end)]


def _substring(text: str, start: float = 0, end: float = math.inf) -> str:
    return _part(text, *sorted(min(max(edge, 0), len(text)) for edge in (start, end)))


def _split(text: str, separator: str, limit: float | None = None) -> list[str]:
    return _part(text.split(separator) if separator else list(text), 0, limit)


def _repeat(text: str, times: float) -> str:
    js.limit_size(len(text) * times)
    return text * int(times)


def _to_fixed(number: float, digits: float = 0) -> str:
    from decimal import ROUND_HALF_UP, Decimal

    return f"{Decimal(number).quantize(Decimal(10) ** -int(digits), ROUND_HALF_UP):f}"


_TEXT_METHODS: dict[str, Callable[..., Any]] = {
    "charAt": lambda text, index=0: _substring(text, index, index + 1),
    "endsWith": str.endswith,
    "includes": lambda text, part: js.is_in(part, text),
    "indexOf": str.find,
    "repeat": _repeat,
    "replace": lambda text, old, new: filters.replace(text, old, new, 1),
    "replaceAll": filters.replace,
    "slice": _part,
    "split": _split,
    "startsWith": str.startswith,
    "substring": _substring,
    "toLowerCase": str.lower,
    "toString": printed,
    "toUpperCase": str.upper,
    "trim": lambda text: text.strip(),
    "trimEnd": lambda text: text.rstrip(),
    "trimStart": lambda text: text.lstrip(),
}
METHODS: dict[type, dict[str, Callable[..., Any]]] = {
    str: _TEXT_METHODS,
    list: {
        "concat": lambda items, more: items + (more if isinstance(more, list) else [more]),
        "includes": lambda items, item: js.is_in(item, items),
        "indexOf": lambda items, item: items.index(item) if js.is_in(item, items) else -1,
        "join": lambda items, separator=",": filters.join(items, separator),
        "slice": _part,
        "toString": printed,
    },
    **dict.fromkeys((int, float), {"toFixed": _to_fixed, "toString": printed}),  # noqa: RUF024
}
