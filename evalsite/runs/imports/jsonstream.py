"""Reads JSON a value at a time, so that memory follows the largest record and not the file.

The streaming parsers that exist refuse NaN and long integers, or mangle lone surrogates.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import msgspec
from django.utils.translation import gettext as _

from evalsite.configs.files import refuse_code_fence
from evalsite.configs.findings import refusal
from evalsite.configs.plan import ConfigError, Place
from grading.errors import CheckError
from grading.jsontext import MAX_NESTING, limit_nesting

MAX_RECORD_SIZE = 32_000_000
MAX_VALUES = 2_000_000  # Records in an upload, and maps and lists in one of them.
_READ_SIZE = 1 << 15  # Larger pieces are slower: each is fresh memory from the system.
_MOST_WRONG_GUESSES = 20
_MARGIN = 32  # What fails or ends this near the buffer's end may only be cut short.
_SPACE = re.compile(r"[ \t\r\n]*")
_decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode


def past_limit(place: Place, message: str, limit: int) -> ConfigError:
    return refusal(place, message % {"limit": f"{limit:,}"})


class JsonStream:
    """Every method raises ConfigError for what is not JSON."""

    def __init__(self, text: TextIO, name: str, most_size: int | None = None) -> None:
        self._text, self._name, self._most_size = text, name, most_size
        self._buffer, self._at, self._ended = "", 0, False
        self._line, self._dropped, self._values, self._wrong_guesses = 1, 0, 0, 0

    @property
    def place(self) -> Place:
        return Place(self._name, self._line)

    @property
    def position(self) -> int:
        return self._dropped + self._at

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._advance(_SPACE.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or self._ended:
                return self._buffer[self._at : self._at + 1]
            self._read_more()

    def value(self, shape: Any = Any) -> Any:
        """It comes in that shape where this saves time, and otherwise as plain JSON."""
        self._values += 1
        if self._most_size and self._values > MAX_VALUES:
            raise past_limit(
                Place(self._name), _("An upload may hold %(limit)s records at most."), MAX_VALUES
            )
        self.peek()
        if len(self._buffer) - self._at < _READ_SIZE // 2 and not self._ended:
            self._read_more()  # Sooner than parse half a value for nothing.
        while (found := self._laid_out_map(shape) or self._whole_value()) is None:
            self._read_more()
        value, end = found
        if isinstance(value, dict | list) and self._may_be_too_deep(end):
            try:
                limit_nesting(value)
            except CheckError:
                raise self._too_deep() from None
        self._advance(end)
        return value

    def keys(self) -> Iterator[str]:
        """Of the object that comes next. The caller reads each one's value."""
        for _member in self._members("{", "}"):
            if self.peek() != '"':
                raise self._invalid("Expecting a name in double quotes")
            key = self.value()
            self._take(":")
            yield key

    def items(self, shape: Any = Any) -> Iterator[tuple[Any, Place]]:
        """Of the list that comes next."""
        return (self._placed(shape) for _member in self._members("[", "]"))

    def records(self, shape: Any = Any) -> Iterator[tuple[Any, Place]]:
        """The whole file: one list, or one value after another."""
        if self.peek() == "[":
            yield from self.items(shape)
            self.end()
        while self.peek():
            yield self._placed(shape)

    def end(self) -> None:
        if self.peek():
            raise refusal(
                self.place,
                _(
                    "More follows the end of the JSON. "
                    "If each line is a record, name the file .jsonl."
                ),
            )

    def _placed(self, shape: Any) -> tuple[Any, Place]:
        self.peek()
        place = self.place
        return self.value(shape), place

    def _members(self, opener: str, closer: str) -> Iterator[None]:
        self._take(opener)
        if self.peek() != closer:
            yield
            while self.peek() != closer:
                self._take(",")
                yield
        self._take(closer)

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._invalid(f"Expecting “{mark}”")
        self._advance(self._at + 1)

    def _laid_out_map(self, shape: Any) -> tuple[Any, int] | None:
        """Thrice as quick, where lines show the map's end. If the guess parses, it was right."""
        buffer, at = self._buffer, self._at
        if self._wrong_guesses > _MOST_WRONG_GUESSES or not buffer.startswith("{", at):
            return None
        if buffer.startswith("{\n", at):
            closer = buffer[max(buffer.rfind("\n", 0, at), 0) : at] + "}"
            end = buffer.find(closer, at) + len(closer)
        else:
            end = buffer.rfind("}", at, buffer.find("\n", at) + 1) + 1
        try:
            shape = Any if self._may_be_too_deep(end) else shape
            value = msgspec.json.decode(buffer[at:end], type=shape)
        except (ValueError, RecursionError):
            self._wrong_guesses += 1
            return None
        self._wrong_guesses = 0
        return value, end

    def _may_be_too_deep(self, end: int) -> bool:
        count = self._buffer.count
        return count("[", self._at, end) + count("{", self._at, end) > MAX_NESTING

    def _whole_value(self) -> tuple[Any, int] | None:
        safe = len(self._buffer) - _MARGIN
        try:
            value, end = _decode(self._buffer, self._at)
        except json.JSONDecodeError as error:
            unterminated = error.msg.startswith("Unterminated")
            if not self._ended and (unterminated or error.pos > safe):
                return None
            self._advance(len(self._buffer) if unterminated else error.pos)
            raise self._invalid(error.msg.removesuffix(" at")) from None
        except RecursionError:
            raise self._too_deep() from None
        except ValueError:
            raise refusal(self.place, _("A number here has too many digits.")) from None
        return (value, end) if self._ended or end <= safe else None

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> None:
        rest = self._buffer[self._at :]
        if len(rest) >= MAX_RECORD_SIZE:
            raise past_limit(
                self.place, _("One record may be %(limit)s MB at most."), MAX_RECORD_SIZE // 10**6
            )
        may_be_many = self._most_size and len(rest) > MAX_VALUES
        if may_be_many and rest.count("{") + rest.count("[") > MAX_VALUES:
            raise past_limit(
                self.place, _("One record may hold %(limit)s maps and lists at most."), MAX_VALUES
            )
        if self._most_size and self.position > self._most_size:
            limit = _("An upload may unpack to %(limit)s MB at most.")
            raise past_limit(Place(self._name), limit, self._most_size // 10**6)
        more = self._text.read(max(_READ_SIZE, len(rest)))
        self._buffer, self._dropped, self._at = rest + more, self.position, 0
        self._ended = not more

    def _invalid(self, problem: str) -> ConfigError:
        if not self.peek():
            return refusal(self.place, _("The JSON stops before its end. Was the file cut short?"))
        near = self._buffer[self._at : self._at + 20].splitlines()[0]
        refuse_code_fence(near, self.place)
        message = _("This is not valid JSON: %(problem)s, at %(text)r.")
        return refusal(self.place, message % {"problem": problem, "text": near})

    def _too_deep(self) -> ConfigError:
        return past_limit(
            self.place, _("Maps and lists may nest %(limit)s deep at most."), MAX_NESTING
        )
