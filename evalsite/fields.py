"""Columns that work alike on both databases. Text and JSON hold NUL, lone surrogates and NaN."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import models

# A noncharacter, so real text all but never holds it. It is escaped like the others.
_ESCAPE = "\U0010ffff"
_UNSTORABLE = re.compile(f"[\x00\ud800-\udfff{_ESCAPE}]")
_ESCAPED = re.compile(f"{_ESCAPE}([0-9a-f]{{6}})")
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
_encode_quickly = msgspec.json.Encoder().encode
_decode_quickly = msgspec.json.Decoder().decode


def storable(text: str) -> str:
    if need_no_escape([text]):
        return text
    return _UNSTORABLE.sub(lambda found: f"{_ESCAPE}{ord(found[0]):06x}", text)


def need_no_escape(texts: Iterable[str | None]) -> bool:
    """Many times as quick as a search for `_UNSTORABLE`. It may say no to some that need none."""
    try:
        encoded = b"".join(map(str.encode, filter(None, texts)))
    except UnicodeEncodeError:
        return False
    return 0 not in encoded and _ESCAPE.encode()[0] not in encoded


def holds_escape(text: str) -> bool:
    return _ESCAPE in text


def restored(text: str) -> str:
    if _ESCAPE not in text:
        return text
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


def restored_json(text: str) -> Any:
    text = restored(text)
    try:
        return _decode_quickly(text)
    except (msgspec.DecodeError, UnicodeError):  # NaN, or a lone surrogate.
        return json.loads(text)


def storable_json(value: Any) -> str:
    try:
        text = _encode_quickly(value).decode()
        if "null" not in text and _ESCAPE not in text:  # It writes NaN as null too.
            return text
    except (TypeError, ValueError):  # Something that is no JSON, or a lone surrogate.
        pass
    return storable(_encode_json(value))


class AnyTextField(models.TextField):
    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else storable(value)

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else restored(value)


class JsonTextField(models.Field):
    """JSON as text. PostgreSQL's jsonb would refuse NUL and NaN, and reorder keys."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else storable_json(value)

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else restored_json(value)


class WorkedOutId(models.BigIntegerField):
    def db_type(self, connection: Any) -> str | None:
        # Only under this name does SQLite keep a table in the order of its key, with no index.
        return "integer" if connection.vendor == "sqlite" else super().db_type(connection)
