"""promptfoo's results format as YAML. PyYAML is given events: `dump` is many times slower."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from evalsite.runs.exports import promptfoo
from evalsite.runs.exports.encoding import for_text, json_bytes
from evalsite.runs.exports.excerpts import Excerpt

_WORD = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)\Z)[a-z][\w-]*", re.I | re.ASCII)
_LONGEST_CACHED = 100
_MAP = yaml.MappingStartEvent(None, None, True, flow_style=False), yaml.MappingEndEvent()
_LIST = yaml.SequenceStartEvent(None, None, True, flow_style=False), yaml.SequenceEndEvent()


def as_yaml(excerpt: Excerpt) -> Iterator[bytes]:
    yield _block({"evalId": str(excerpt.run.pk), **promptfoo.config_part(excerpt.run)})
    yield _block({"results": promptfoo.summary_part(excerpt)})
    yield b"  results:\n" if excerpt.summary.overall.cells else b"  results: []\n"
    for result in promptfoo.results_in(excerpt):
        yield b"  " + _block([result])[:-1].replace(b"\n", b"\n  ") + b"\n"


def _block(value: Any) -> bytes:
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    _add(json.loads(json_bytes(value)), events)
    events += [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    return yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=10**9).encode()


def _add(value: Any, events: list[yaml.Event]) -> None:
    if isinstance(value, dict):
        events.append(_MAP[0])
        for name, item in value.items():
            _add(name, events)
            _add(item, events)
        events.append(_MAP[1])
    elif isinstance(value, list):
        events.append(_LIST[0])
        for item in value:
            _add(item, events)
        events.append(_LIST[1])
    else:
        is_long = isinstance(value, str) and len(value) > _LONGEST_CACHED
        events.append(_scalar(value) if is_long else _cached_scalar(value))


def _scalar(value: str | float | None) -> yaml.ScalarEvent:
    """Only a word goes without quotes, since YAML 1.1 and 1.2 differ on what else is text."""
    if isinstance(value, str):
        style = None if _WORD.fullmatch(value) else '"'
        return yaml.ScalarEvent(None, None, (True, True), for_text(value), style=style)
    text = re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(value))  # YAML 1.1 wants the point.
    return yaml.ScalarEvent(None, None, (True, True), text)


_cached_scalar = lru_cache(maxsize=1024, typed=True)(_scalar)
