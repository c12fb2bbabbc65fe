"""A config's text as it is stored with its run: without its keys."""

from __future__ import annotations

from typing import Any

from evalsite.configs import keys
from evalsite.configs.findings import refusal
from evalsite.configs.parts import Parts
from evalsite.configs.reader import Reader

MAX_TEXT_KEYS = 200  # Blanking each takes a pass over the text.


def stored_source(parts: Parts) -> str:
    for part in parts.parts:
        _notice_keys(part.written, parts.reader)
    if not parts.reader.trusted and len(parts.reader.secrets.literals) > MAX_TEXT_KEYS:
        raise refusal(parts.place("providers"), "Remove the keys: connections hold their own.")
    if len(parts.parts) == 1:
        source = parts.parts[0].source
    else:
        source = "---\n".join(f"# {part.name}\n{part.source.rstrip()}\n" for part in parts.parts)
    return parts.reader.secrets.blank_source(source)


def _notice_keys(value: Any, reader: Reader) -> None:
    """Let the secrets know of keys in parts of a config that are read late or never."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, list):
                pending += item
                continue
            for name, inner in item.items():
                spare = item is value and name not in keys.CONFIG.keys
                if spare or name in ("provider", "providers", "targets", "grader", "judges", "env"):
                    reader.secrets.conceal({name: inner}, "source")
                elif name == "options" and isinstance(inner, dict):
                    reader.secrets.conceal(inner, "source")
                elif name not in ("vars", "value", "metadata", "providerOutput"):
                    pending.append(inner)
