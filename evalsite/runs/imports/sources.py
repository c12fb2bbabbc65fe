"""A file to import: on this machine, or uploaded."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from django.utils.translation import gettext as _

from evalsite.configs.files import reading
from evalsite.configs.findings import refusal
from evalsite.configs.plan import ConfigError, Place
from evalsite.runs.drafts import MAX_CELLS, MAX_UNTRUSTED_CELLS
from evalsite.runs.imports.jsonstream import JsonStream, past_limit

JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
MAX_UNPACKED_UPLOAD = 2_000_000_000


@dataclass(frozen=True)
class Source:
    data: bytes | Path  # An upload is bytes, and is read while a web request waits.
    name: str
    sheet: str = ""

    @property
    def is_packed(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def ending(self) -> str:
        return self._unpacked_name.suffix.lower()

    @property
    def stem(self) -> str:
        return self._unpacked_name.stem

    @property
    def _unpacked_name(self) -> PurePath:
        return PurePath(self.name[:-3] if self.is_packed else self.name)

    def check_size(self, cells: int) -> None:
        limit = MAX_UNTRUSTED_CELLS if isinstance(self.data, bytes) else MAX_CELLS
        if cells > limit:
            problem = _("This holds more than %(limit)s cells, which is the limit.")
            raise past_limit(Place(self.name), problem, limit)

    def refusal(self, message: str) -> ConfigError:
        return refusal(Place(self.name), message)

    @contextmanager
    def json(self) -> Iterator[JsonStream]:
        data = self.data
        with (
            reading(self.name),
            io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file,
        ):
            unpacked: Any = gzip.GzipFile(fileobj=file) if self.is_packed else file
            text = io.TextIOWrapper(unpacked, "utf-8-sig")
            try:
                most = MAX_UNPACKED_UPLOAD if isinstance(data, bytes) else None
                stream = JsonStream(text, self.name, most)
                if not stream.peek():
                    raise self.refusal(_("This file is empty."))
                yield stream
            except (gzip.BadGzipFile, zlib.error, EOFError):
                raise self.refusal(_("This is not a gzip file, or it is damaged.")) from None
