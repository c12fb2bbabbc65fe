"""A results file as a recording: its columns, rows, ratings and sections."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from itertools import groupby
from typing import Any

import msgspec
from django.utils.translation import gettext as _
from msgspec.structs import replace

from evalsite.configs.findings import refusal
from evalsite.configs.plan import Column, ProviderSpec, Setup
from evalsite.configs.prompts import inline_prompt
from evalsite.configs.secrets import Secrets
from evalsite.runs.definitions import Test
from evalsite.runs.digests import content_key
from evalsite.runs.exports import sections
from evalsite.runs.exports.additions import FORMAT_VERSION, portable
from evalsite.runs.exports.encoding import json_bytes
from evalsite.runs.imports import overrides, shapes
from evalsite.runs.imports.arrivals import Arrival, past
from evalsite.runs.imports.keys import concealed, without_keys
from evalsite.runs.imports.recordings import RecordedRow, Recording
from evalsite.runs.imports.results_files import ResultsFile
from evalsite.runs.imports.sources import Source
from evalsite.runs.imports.spool import Spool, Spooled
from evalsite.runs.imports.verdicts import graded_from, numbers_in, test_from
from evalsite.runs.models import Run
from evalsite.runs.records import Graded
from grading.jsontext import as_text

_CELLS = "/cells"  # No section can have this name in the spool.
_MOST_SECTIONS = 100
_with_sorted_keys = msgspec.msgpack.Encoder(order="deterministic").encode


def results_recording(source: Source, spool: Spool) -> Recording:
    """Reads the file to its end. Raises ConfigError."""
    return _Results(source, spool).recording()


class _Results:
    def __init__(self, source: Source, spool: Spool) -> None:
        self._source, self._spool = source, spool
        self._examples: dict[int, shapes.Result] = {}  # One for each of the file's columns.
        self._sections: Counter[str] = Counter()
        self._content = 0  # A sum of digests, so that the order of the results does not matter.
        self._ratings: list[overrides.History] = []
        self._file = ResultsFile(source, self._add_to_section)
        self._read()
        self._head = self._file.head
        if (own := self._head.evalsite) and own.format > FORMAT_VERSION:
            raise source.refusal(
                _("A newer evalsite wrote this file. Upgrade this one to import it.")
            )
        self._places = {written: place for place, written in enumerate(sorted(self._examples))}

    def _read(self) -> None:
        for cells, (result, place) in enumerate(self._file.results(), 1):
            self._source.check_size(cells)
            if result.test_case and result.test_case.get("vars") == result.vars:
                result.vars = None  # It is the bulk of many files, so it is held once.
            if not self._spool.add(_CELLS, result.test_idx, result.prompt_idx, result):
                problem = _(
                    "This is a second result for test %(test)d and prompt %(prompt)d (counted "
                    "from 0). A file may hold one run only, and each cell once."
                )
                raise refusal(
                    place, problem % {"test": result.test_idx, "prompt": result.prompt_idx}
                )
            if result.prompt_idx not in self._examples:
                bare = shapes.Result(0, 0, False, provider=result.provider)
                bare.prompt = result.prompt and replace(result.prompt, raw=None)
                self._examples[result.prompt_idx] = bare
            self._content += _digest(result)

    def _add_to_section(self, name: str, record: Any) -> None:
        name = ascii(name[:100])[1:-1].replace("/", "?")
        self._sections[name] += 1
        if len(self._sections) > _MOST_SECTIONS:
            problem = _("A file may have %(limit)d sections at most.")
            raise self._source.refusal(problem % {"limit": _MOST_SECTIONS})
        self._spool.add(name, self._sections[name], 0, record)
        self._content += _digest([name, record])

    def recording(self) -> Recording:
        head, own = self._head, self._head.evalsite
        setup = self._setup()
        config = without_keys(self._file.written["config"])
        text = own.source if own else json.dumps(config, indent=2, ensure_ascii=False)
        # Our ids and outputs can be the same on two machines; the moment of the run is not.
        origin = content_key([str(self._content), own and [head.results.timestamp, own.state]])
        recording = Recording(
            setup,
            own.suite if own else setup.description or self._source.stem,
            text if own else Secrets().blank(text),
            origin,
            self._rows,
            complete=self._complete,
        )
        recording.warnings = [
            f"The file's section “{name}” is unknown to this version, and was left out."
            for name in self._sections.keys() - sections.registered().keys()
        ]
        began = past(head.results.timestamp)
        recording.details = {"created_at": began, "finished_at": began}
        if own:
            recording.warnings += own.warnings
            recording.details |= {
                "started_at": past(own.started_at) if own.started_at else None,
                "finished_at": past(own.finished_at or head.results.timestamp),
                "git_commit": own.git_commit.strip(),
                "git_branch": own.git_branch,
            }
            if own.state != Run.State.DONE:
                message = f"It had not finished when it was exported. {own.message}".strip()
                recording.details |= {"state": Run.State.STOPPED, "message": message}
                setup.filtered = True
        return recording

    def _setup(self) -> Setup:
        own, config = self._head.evalsite, self._head.config
        if own and max(self._places) < len(own.setup.columns):
            setup = portable(own.setup)
            setup.columns = [_without_keys(setup.columns[index]) for index in self._places]
            return setup
        return Setup(
            [self._column(index) for index in self._places],
            description=as_text(config.description or ""),
            tags={name: as_text(value) for name, value in (config.tags or {}).items()},
            derived_metrics=[
                {"name": each.name, "value": each.value}
                for each in config.derived_metrics or ()
                if isinstance(each.value, str)
            ],
        )

    def _column(self, index: int) -> Column:
        example, listed = self._examples[index], self._head.results.prompts[index : index + 1]
        prompt = listed[0] if listed else example.prompt or shapes.Prompt()
        raw = as_text(prompt.raw or prompt.label or "")
        provider = example.provider or shapes.Provider(prompt.provider)
        spec = ProviderSpec(provider.id or "unknown", provider.label or "")
        return _without_keys(Column(inline_prompt(raw, _own_label(prompt.label, raw)), spec))

    def _groups(self) -> Iterator[list[Spooled]]:
        by_test = groupby(self._spool.entries(_CELLS), key=lambda entry: entry.major)
        return (list(entries) for _test, entries in by_test)

    def _rows(self) -> Iterator[RecordedRow]:
        repeat = self._stated_repeat()
        seen: Counter[int] = Counter()
        for entries in self._groups():
            first = entries[0].record(shapes.Result)  # Planning needs no other.
            written, own = first.planned, first.evalsite
            test, columns = test_from(written), [self._places[entry.minor] for entry in entries]
            grade = partial(self._graded, first, entries[1:], test)
            row = RecordedRow(test, columns, grade, as_text(written.get("id") or ""))
            if own:
                row.key, row.repeats = own.key, own.test
            elif (most := test.settings.get("options", {}).get("repeat", repeat)) != 1:
                # promptfoo lists a repeat as one more test, with the same content.
                content = _digest([written, columns])
                turn = seen[content] // most if isinstance(most, int) and most > 0 else 0
                row.repeats = (content, turn)
                seen[content] += 1
            yield row

    def _stated_repeat(self) -> Any:
        """None where the file does not say, as JSONL does not."""
        head = self._head
        options = {**(head.config.evaluate_options or {}), **(head.runtime_options or {})}
        return options.get("repeat", 1 if head.runtime_options else None)

    def _graded(self, first: shapes.Result, others: list[Spooled], test: Test) -> list[Graded]:
        cells = []
        for result in (first, *(entry.record(shapes.Result) for entry in others)):
            graded, rating = graded_from(result, test, self._places[result.prompt_idx])
            cells.append(graded)
            if rating:
                self._ratings.append(overrides.History(_place_name(result), [rating], 0))
        return cells

    def _complete(self, run: Run) -> None:
        self._store_derived_metrics(run)
        if not self._sections and not self._ratings:
            return
        arrival = Arrival(run, partial(_new_id, self._cell_ids(run)))
        if "overrides" not in self._sections:  # Which would hold these too, with their history.
            overrides.import_section(arrival, iter(msgspec.to_builtins(self._ratings)))
        for name, section in sections.registered().items():
            try:
                section.import_section(arrival, self._spool.read(name))
            except (msgspec.ValidationError, UnicodeError) as error:
                problem = _("The section “%(name)s” cannot be read: %(cause)s.")
                raise self._source.refusal(problem % {"name": name, "cause": error}) from None

    def _cell_ids(self, run: Run) -> dict[str, int]:
        return {
            name: run.cell_id(index, self._places[result.prompt_idx])
            for index, entries in enumerate(self._groups())
            for result in (entry.record(shapes.Identity) for entry in entries)
            for name in (result.id or "", _place_name(result))
        }

    def _store_derived_metrics(self, run: Run) -> None:
        head = self._head
        names = [each.name for each in head.config.derived_metrics or ()]
        shown = [(prompt.metrics or {}).get("namedScores") for prompt in head.results.prompts]
        # In our files those follow people's overrides, and a column stores the graders' own.
        for index, scores in enumerate(head.evalsite.derived_metrics if head.evalsite else shown):
            if names and index in self._places and isinstance(scores, dict):
                values = numbers_in({name: scores.get(name) for name in names})
                run.columns.filter(index=self._places[index]).update(derived_metrics=values)


def _digest(content: Any) -> int:
    """The same whatever the order of its keys."""
    try:
        packed = _with_sorted_keys(content)
    except (UnicodeEncodeError, OverflowError):
        packed = json_bytes(msgspec.to_builtins(content, order="sorted"))
    return int.from_bytes(sha256(packed).digest()[:16])


def _own_label(label: str | None, raw: str) -> str:
    """promptfoo's label for a prompt from a file is its path, a colon and its text."""
    return "" if label in (None, raw) else str(label).removesuffix(f": {raw}")


def _without_keys(column: Column) -> Column:
    prompt, provider = column.prompt, column.provider
    named = concealed({"id": provider.id, "label": provider.label, "config": provider.config})
    return Column(
        replace(prompt, config=concealed(prompt.config)),
        ProviderSpec(**named, transform=provider.transform),
    )


def _place_name(result: shapes.Result | shapes.Identity) -> str:
    return f"{result.test_idx}:{result.prompt_idx}"


def _new_id(cell_ids: dict[str, int], written: int | str) -> int:
    if str(written) not in cell_ids:
        raise msgspec.ValidationError(f"It names a cell, {written!a}, that the file does not hold")
    return cell_ids[str(written)]
