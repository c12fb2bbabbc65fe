"""The one reader of results files: promptfoo's JSON and JSONL, and our own CSV and XLSX."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from evalsite.configs.findings import refusal
from evalsite.configs.plan import Place
from evalsite.configs.tables import read_table
from evalsite.runs.imports import own_sheets, shapes
from evalsite.runs.imports.jsonstream import MAX_RECORD_SIZE, JsonStream
from evalsite.runs.imports.sources import JSON_ENDINGS, Source

Trail = tuple[str, ...]
_RESULTS, _TESTS, _SECTIONS = ("results", "results"), ("config", "tests"), ("evalsite", "sections")
_OPENED = {(), ("results",), ("config",), ("evalsite",), _SECTIONS}
_KEPT = ("results", "config", "evalsite", "runtimeOptions")
_BAD_HEAD = gettext_noop("This file cannot be read: %(cause)s.")
_BAD_RESULT = gettext_noop("Result %(number)d cannot be read: %(cause)s.")
_BAD_TEST = gettext_noop("Result %(number)d's test cannot be read: %(cause)s.")
_MOST_TESTS_KEPT = 1_000  # In the config's text. The rows hold them all.


def holds_results(source: Source) -> bool:
    """Whether the file has verdicts, and not only outputs."""
    if source.ending not in JSON_ENDINGS:
        return own_sheets.is_own(read_table(source.data, source.name, source.sheet))
    with source.json() as stream:
        if _is_document(source, stream):
            return True
        first, _place = next(stream.records(), (None, None))
    return (
        isinstance(first, dict)
        and "success" in first
        and not {"testIdx", "promptIdx"}.isdisjoint(first)
    )


def _is_document(source: Source, stream: JsonStream) -> bool:
    return source.ending == ".json" and stream.peek() == "{"


class ResultsFile:
    """`head` is whole once `results()` has been read. Both raise ConfigError."""

    def __init__(
        self, source: Source, on_section: Callable[[str, Any], object] = lambda *_: None
    ) -> None:
        self.source, self._on_section = source, on_section
        self.written: dict[str, Any] = defaultdict(dict)  # The head, as the file has it.
        self._kept_size = 0

    @property
    def head(self) -> shapes.Head:
        return shapes.shaped(self.written, shapes.Head, Place(self.source.name), _BAD_HEAD)

    def results(self) -> Iterator[tuple[shapes.Result, Place]]:
        count = 0
        with closing(self._records()) as records:
            for count, (record, place) in enumerate(records, 1):
                result = shapes.shaped(record, shapes.Result, place, _BAD_RESULT, count)
                for test in (result.test_case, result.evalsite and result.evalsite.planned):
                    if test:
                        shapes.shaped(test, shapes.WrittenTest, place, _BAD_TEST, count)
                yield result, place
        if not count:
            raise self.source.refusal(
                _(
                    "This file holds no results. promptfoo writes them under `results.results`, "
                    "with `eval -o FILE.json` or `export eval`."
                )
            )

    def _records(self) -> Any:
        source = self.source
        if source.ending not in JSON_ENDINGS:
            yield from own_sheets.results_in(source)
            return
        with source.json() as stream:
            if _is_document(source, stream):
                yield from self._within(stream, ())
                stream.end()
            else:
                yield from stream.records(shapes.Result)

    def _within(self, stream: JsonStream, trail: Trail) -> Iterator[tuple[Any, Place]]:
        for key in stream.keys():  # noqa: SIM118 - no map
            inner, start = (*trail, key), stream.peek()
            if start == "{" and inner in _OPENED:
                yield from self._within(stream, inner)
            elif start == "[" and inner == _RESULTS:
                self._check_version(stream.place)
                yield from stream.items(shapes.Result)
            elif start == "[" and trail == _SECTIONS:
                for record, _place in stream.items():
                    self._on_section(key, record)
            elif start == "[" and (inner == _TESTS or inner[0] not in _KEPT):
                self._skim(stream, inner)
            else:
                position = stream.position
                self._keep(inner, stream.value(), stream.position - position)

    def _check_version(self, place: Place) -> None:
        if (version := str(self.written["results"].get("version", 3))[:20]) != "3":
            raise refusal(
                place,
                _(
                    "These results are in version %(version)s of promptfoo's format. Only "
                    "version 3 can be read: run the eval again with a current promptfoo."
                )
                % {"version": version},
            )

    def _skim(self, stream: JsonStream, trail: Trail) -> None:
        """A list that may be too long to hold."""
        position, kept = stream.position, list[Any]()
        for item, _place in stream.items():
            if len(kept) <= _MOST_TESTS_KEPT and stream.position - position < MAX_RECORD_SIZE:
                kept.append(item)
        size = stream.position - position
        if len(kept) <= _MOST_TESTS_KEPT and size < MAX_RECORD_SIZE:
            self._keep(trail, kept, size)

    def _keep(self, trail: Trail, value: Any, size: int) -> None:
        if trail[0] not in _KEPT or value is None or trail[:2] == _SECTIONS:
            return
        if not trail[1:] and not isinstance(value, dict):
            problem = _("This is not a results file: `%(key)s` is not a map.")
            raise self.source.refusal(problem % {"key": trail[0]})
        self._kept_size += size
        if self._kept_size > 3 * MAX_RECORD_SIZE:
            problem = _("The config and prompts may come to %(limit)d MB at most.")
            raise self.source.refusal(problem % {"limit": 3 * MAX_RECORD_SIZE // 10**6})
        self.written[trail[0]].update({trail[1]: value} if trail[1:] else value)
