"""Holds a file's records on disk, and gives them back in order."""

from __future__ import annotations

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

_pack = msgspec.msgpack.Encoder().encode


class Spooled(NamedTuple):
    major: int
    minor: int
    packed: bytes
    is_pickle: bool

    def record(self, shape: Any = Any) -> Any:
        if self.is_pickle:
            return pickle.loads(self.packed)
        return msgspec.msgpack.decode(self.packed, type=shape)


class Spool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # A private file, gone once it is closed.
        self._database.executescript(
            "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF;"
            "CREATE TABLE records (list TEXT, major INTEGER, minor INTEGER, packed BLOB,"
            " is_pickle INTEGER, UNIQUE (list, major, minor))"
        )

    def close(self) -> None:
        self._database.close()

    def add(self, name: str, major: int, minor: int, record: Any) -> bool:
        """False if that place in the list is taken."""
        try:
            packed = _pack(record), False
        except (UnicodeEncodeError, OverflowError):  # A lone surrogate, or a long integer.
            packed = pickle.dumps(record), True
        statement = "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)"
        return bool(self._database.execute(statement, (name, major, minor, *packed)).rowcount)

    def entries(self, name: str) -> Iterator[Spooled]:
        statement = (
            "SELECT major, minor, packed, is_pickle FROM records WHERE list = ? ORDER BY 1, 2"
        )
        return map(Spooled._make, self._database.execute(statement, [name]))

    def read(self, name: str) -> Iterator[Any]:
        return (entry.record() for entry in self.entries(name))
