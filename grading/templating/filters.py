"""Nunjucks' filters and tests."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from grading.jsontext import compact_json, parse_json
from grading.templating import javascript as js
from grading.templating.javascript import UNDEFINED, is_truthy, member, printed

_HTML = str.maketrans(
    {"&": "&amp;", '"': "&quot;", "'": "&#39;", "<": "&lt;", ">": "&gt;", "`": "&#96;"}
    | {"\\": "&#92;"}
)


@dataclass(frozen=True)
class Regex:
    """A literal such as `r/\\s+/g`."""

    source: str
    flags: str

    def replace(self, text: str, new: str) -> str:
        from grading.patterns import MAX_SECONDS, compile_pattern

        modes = "".join(f"(?{flag})" for flag in "im" if flag in self.flags)

        def expand(match: Any) -> str:
            groups = {"$": "$", "&": match[0]}
            groups |= {str(n): each or "" for n, each in enumerate(match.groups(), start=1)}
            return re.sub(r"\$([$&\d])", lambda m: groups.get(m[1], m[0]), new)

        compiled = compile_pattern(modes + self.source).compiled
        return compiled.sub(expand, text, count=int("g" not in self.flags), timeout=MAX_SECONDS)


def _text(value: Any) -> str:
    return "" if value is False else printed(value)


def _items(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [{"key": key, "value": each} for key, each in value.items()]
    return [] if js.is_nothing(value) else list(value)


def _at(item: Any, path: Any) -> Any:
    for key in printed(path).split(".") if is_truthy(path) else ():
        item = member(item, key)
    return item


def _spaces(width: float) -> str:
    js.limit_size(width)
    return " " * int(width)


def _batch(value: Any, size: float, fill: Any = None) -> list[list[Any]]:
    items, size = _items(value), int(size)
    js.limit_size(size)
    items += [fill] * (-len(items) % size if is_truthy(fill) else 0)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _capitalize(value: Any) -> str:
    text = _text(value).lower()
    return text[:1].upper() + text[1:]


def _center(value: Any, width: float = 80) -> str:
    spare = max(width - js.length(_text(value)), 0)
    return _spaces(math.ceil(spare / 2 - spare % 2)) + _text(value) + _spaces(math.ceil(spare / 2))


def _default(value: Any, other: Any = UNDEFINED, if_false: Any = False) -> Any:
    missing = not is_truthy(value) if is_truthy(if_false) else value is UNDEFINED
    return other if missing else value


def _dictsort(value: Any, case_sensitive: bool = False, by: str = "key") -> list[Any]:
    pairs = [list(pair) for pair in value.items()]
    return _sort(pairs, False, case_sensitive, str(("key", "value").index(by)))


def _dump(value: Any, indent: Any = 0) -> Any:
    if value is UNDEFINED:
        return value
    text = compact_json(js.as_json(value))
    if not indent:
        return text
    indent = indent[:10] if isinstance(indent, str) else min(int(indent), 10)
    return json.dumps(json.loads(text), indent=indent, ensure_ascii=False)


def _float(value: Any, default: Any = UNDEFINED) -> Any:
    number = js.leading_number(value)
    return default if number is None else number


def _int(value: Any, default: Any = UNDEFINED) -> Any:
    digits = re.match(r"\s*[+-]?[0-9]+", printed(value))
    return int(digits[0]) if digits else default


def _groupby(value: Any, attribute: str) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for item in _items(value):
        groups.setdefault(js.add("", _at(item, attribute)), []).append(item)
    return groups


def _indent(value: Any, width: float = 4, first: bool = False) -> str:
    margin, text = _spaces(width or 4), _text(value)
    return text and margin * first + js.joined(text.split("\n"), "\n" + margin)


def join(value: Any, separator: Any = "", attribute: Any = None) -> str:
    if not isinstance(value, list | tuple):
        raise TypeError("it needs a list")
    return js.joined((_at(item, attribute) for item in value), printed(separator))


def _length(value: Any) -> Any:
    return UNDEFINED if js.is_number(value) else js.length(value) if is_truthy(value) else 0


def replace(value: Any, old: Any, new: Any, most: float = -1) -> Any:
    if not isinstance(value, str) and not js.is_number(value):
        return value
    text, new = printed(value), printed(new)
    if isinstance(old, Regex):
        return old.replace(text, new)
    js.limit_size(text.count(printed(old)) * len(new))
    return text.replace(printed(old), new, int(most))


def _round(value: Any, precision: float = 0, method: str = "") -> float:
    scale = 10.0**precision
    scaled = js.as_number(value) * scale
    if not math.isfinite(scaled):
        return scaled
    up = method == "ceil" or (method != "floor" and scaled % 1 >= 0.5)
    return (math.ceil(scaled) if up else math.floor(scaled)) / scale


def _select(wanted: bool) -> Callable[..., list[Any]]:
    return lambda value, test="truthy", *arguments: [
        item for item in _items(value) if TESTS[test](item, *arguments) is wanted
    ]


def _slice(value: Any, count: float) -> list[list[Any]]:
    js.limit_size(count * 100)
    items = _items(value)
    size, longer = divmod(len(items), int(count))
    ends = [n * size + min(n, longer) for n in range(int(count) + 1)]
    return [items[ends[n] : ends[n + 1]] for n in range(int(count))]


def _sort(
    value: Any, reverse: bool = False, case_sensitive: bool = False, attribute: Any = None
) -> list[Any]:
    def key(item: Any) -> Any:
        item = _at(item, attribute)
        return item.lower() if isinstance(item, str) and not case_sensitive else item

    return sorted(_items(value), key=key, reverse=bool(reverse))


def _striptags(value: Any, keep_lines: bool = False) -> str:
    text = re.sub(r"(?is)</?[a-z][^<>]*>|<!--(?:(?!<!--).)*?-->", "", _text(value)).strip()
    if not keep_lines:
        return " ".join(text.split())
    lines = (re.sub(" +", " ", line).strip(" ") for line in re.split(r"\r?\n", text))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def _sum(value: Any, attribute: Any = None, start: Any = 0) -> Any:
    total: Any = 0
    for item in _items(value):
        total = js.add(total, _at(item, attribute))
    return js.add(start, total)


def _truncate(value: Any, length: float = 255, cut_words: bool = False, end: str = "...") -> str:
    text, length = _text(value), int(length or 255)
    if len(text) <= length:
        return text
    space = -1 if cut_words else text.rfind(" ", 0, length + 1)
    return text[: length if space < 0 else space] + end


def _urlencode(value: Any) -> str:
    if isinstance(value, Mapping | list):
        pairs = value.items() if isinstance(value, Mapping) else value
        return "&".join(f"{_urlencode(printed(k))}={_urlencode(printed(v))}" for k, v in pairs)
    return quote(printed(value), safe="!*'()")


FILTERS: dict[str, Callable[..., Any]] = {
    "abs": lambda value: abs(js.as_number(value)),
    "batch": _batch,
    "capitalize": _capitalize,
    "center": _center,
    "d": _default,
    "default": _default,
    "dictsort": _dictsort,
    "dump": _dump,
    **dict.fromkeys(("e", "escape", "forceescape"), lambda value: printed(value).translate(_HTML)),
    "first": lambda value: member(value, 0),
    "float": _float,
    "groupby": _groupby,
    "indent": _indent,
    "int": _int,
    "join": join,
    "last": lambda value: value[-1] if value else UNDEFINED,
    "length": _length,
    "list": _items,
    "load": lambda value: parse_json(printed(value)),
    "lower": lambda value: _text(value).lower(),
    "nl2br": lambda value: re.sub(r"\r?\n", "<br />\n", printed(value)),
    "reject": _select(False),
    "rejectattr": lambda value, key: [x for x in _items(value) if not is_truthy(member(x, key))],
    "replace": replace,
    "reverse": lambda value: value[::-1] if isinstance(value, str) else _items(value)[::-1],
    "round": _round,
    "safe": printed,
    "select": _select(True),
    "selectattr": lambda value, key: [x for x in _items(value) if is_truthy(member(x, key))],
    "slice": _slice,
    "sort": _sort,
    "string": printed,
    "striptags": _striptags,
    "sum": _sum,
    "title": lambda value: " ".join(map(_capitalize, _text(value).split(" "))),
    "trim": lambda value: printed(value).strip(),
    "truncate": _truncate,
    "upper": lambda value: _text(value).upper(),
    "urlencode": _urlencode,
    "wordcount": lambda value: len(re.findall(r"\w+", _text(value), re.ASCII)) or None,
}


def _ordered(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda left, right: holds(*js.comparable(left, right))


TESTS: dict[str, Callable[..., bool]] = {
    "defined": lambda value: value is not UNDEFINED,
    "undefined": lambda value: value is UNDEFINED,
    "none": lambda value: value is None,
    "null": lambda value: value is None,
    "truthy": is_truthy,
    "falsy": lambda value: not is_truthy(value),
    "number": js.is_number,
    "string": lambda value: isinstance(value, str),
    "mapping": lambda value: isinstance(value, Mapping),
    "iterable": lambda value: isinstance(value, str | list | tuple),
    "lower": lambda value: value.lower() == value,
    "upper": lambda value: value.upper() == value,
    "odd": lambda value: math.fmod(js.as_number(value), 2) == 1,
    "even": lambda value: js.as_number(value) % 2 == 0,
    "divisibleby": lambda value, divisor: js.as_number(value) % js.as_number(divisor) == 0,
    **dict.fromkeys(("eq", "equalto", "sameas"), js.strictly_equal),
    "ne": lambda left, right: not js.strictly_equal(left, right),
    **dict.fromkeys(("gt", "greaterthan"), _ordered(lambda left, right: left > right)),
    **dict.fromkeys(("lt", "lessthan"), _ordered(lambda left, right: left < right)),
    "ge": _ordered(lambda left, right: left >= right),
    "le": _ordered(lambda left, right: left <= right),
}
