"""Markdown code fences in a model's output."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE_LINE = re.compile(r"^([ \t]*+)(`{3,}+|~{3,}+)([^`\n]*+)$", re.MULTILINE)


class Fence(NamedTuple):
    label: str  # In lower case; empty if there is none.
    code: str


def fences_in(text: str) -> Iterator[Fence]:
    """Each closed backtick or tilde fence, in order, without the indent of its opening line."""
    opening = None
    for line in _FENCE_LINE.finditer(text):
        if opening is None:
            opening = line
        elif line[2].startswith(opening[2]) and not line[3].strip():
            lines = text[opening.end() + 1 : line.start()].split("\n")
            code = "\n".join(each.removeprefix(opening[1]) for each in lines)
            yield Fence("".join(opening[3].lower().split()[:1]), code.rstrip("\r\n"))
            opening = None
