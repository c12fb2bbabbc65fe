"""Bytes that are valid in their format, whatever a model wrote."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from evalsite.fields import need_no_escape

_CHUNK_BYTES = 256 * 1024
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_NOT_MARKUP = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|~&!#$@]|:(?=//)|(?<=www)\.")
_encode = msgspec.json.Encoder(enc_hook=str).encode


def json_bytes(value: Any) -> bytes:
    """NaN and Infinity become null, as in JavaScript."""
    try:
        return _encode(value)
    except UnicodeEncodeError:  # A lone surrogate, which only an escape can carry.
        text = json.dumps(msgspec.to_builtins(value, enc_hook=str))
        strict = json.loads(text, parse_constant=lambda _: None)
        return json.dumps(strict, separators=(",", ":")).encode()


def json_items(items: Iterable[Any]) -> Iterator[bytes]:
    """A JSON list, an item to a line."""
    yield b"["
    separator = b"\n"
    for item in items:
        yield separator
        yield json_bytes(item)
        separator = b",\n"
    yield b"\n]"


def for_text(text: str) -> str:
    return text if need_no_escape([text]) else _NOT_TEXT.sub("\ufffd", text)


def for_markup(text: str) -> str:
    """XML has no way to write most control characters, even escaped."""
    return _NOT_MARKUP.sub("\ufffd", text)


def for_markdown(text: str) -> str:
    """Fit for a table's cell. Nothing in it can become a link, a mention or a tag."""
    return for_markup("<br>".join(_MARKDOWN_MARKS.sub(r"\\\g<0>", text).splitlines()))


def in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Fewer, larger writes."""
    chunk = bytearray()
    for piece in pieces:
        chunk += piece
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
