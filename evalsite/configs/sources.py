"""Tests as they are written, streamed from wherever a config keeps them."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from evalsite.configs import files, keys
from evalsite.configs.findings import as_list, refusal
from evalsite.configs.library import DATASET
from evalsite.configs.plan import ConfigError, Place
from evalsite.configs.reader import FILE, Reader, split_reference
from evalsite.configs.references import resolve_references
from evalsite.configs.table_tests import tests_from_table
from evalsite.configs.tables import read_table
from grading import scripts
from grading.jsontext import as_text
from grading.phrases import quoted
from grading.yamltext import MAX_DEPTH

Written = tuple[dict[str, Any], Place]

NO_TESTS = "gives no tests."
# A record with none of these is a row of a data set, and its fields are vars.
_TEST_KEYS = keys.TEST.keys.keys() - {"id", "description", "metadata", "options"}
_TEST_KEYS |= {"var", "variables", "asserts", "assertion", "assertions"}  # Slips, to be named.


class TestSources:
    def __init__(self, reader: Reader, base: Path, wanted: Collection[str] = ()) -> None:
        """Paths start from `base`. `wanted` are the vars that the templates use."""
        self.reader, self.base, self.wanted = reader, base, wanted

    def tests(self, value: Any, place: Place, within: tuple[Path, ...] = ()) -> Iterator[Written]:
        """`within` are the files that led here."""
        for item, at in self.reader.entries(value, place):
            with self.reader.at(at):
                if isinstance(item, str) and item.startswith(DATASET):
                    yield from ((test, at) for test in self.reader.borrowings.tests(item))
                elif isinstance(item, str):
                    yield from self._from_files(item, None, at, within)
                elif (
                    isinstance(item, dict) and "path" in item and item.keys() <= {"path", "config"}
                ):
                    entry = self.reader.checked(item, keys.GENERATOR, at)
                    if "path" in entry:
                        yield from self._from_files(entry["path"], entry.get("config"), at, within)
                else:
                    yield self._test(item, at, within), at

    def scenarios(self, value: Any, place: Place, depth: int = 0) -> Iterator[list[Written]]:
        """For each entry of each scenario's `config`, and each of its tests: the two."""
        reader = self.reader
        for item, at in reader.entries(value, place):
            with reader.at(at):
                if isinstance(item, str) and depth < files.MAX_FILE_DEPTH:
                    for path in reader.find(item, self.base):
                        yield from self.scenarios(
                            reader.data(path), Place(files.shown(path)), depth + 1
                        )
                    continue
                scenario = reader.checked(item, keys.SCENARIO, at)
                tests = list(self.tests(scenario.get("tests") or [{}], at))
                for shared in self.tests(scenario.get("config") or [{}], at):
                    yield from ([shared, test] for test in tests)

    def _from_files(
        self, reference: str, config: Any, place: Place, within: tuple[Path, ...]
    ) -> Iterator[Written]:
        reader = self.reader
        reference = reader.filled(reference)
        suffix = split_reference(reference)[1]
        for path in reader.find(reference, self.base, *(each.parent for each in within)):
            if path in within or len(within) >= files.MAX_FILE_DEPTH:
                raise refusal(place, f"“{files.shown(path)}” leads back to itself.")
            faults, empty = len(reader.faults), True
            with reader.at(place):
                for written in self._from_file(path, suffix, config, (*within, path)):
                    empty = False
                    yield written
            if empty and reader.runs_scripts and len(reader.faults) == faults:
                reader.warn(place, f"“{files.shown(path)}” {NO_TESTS}")

    def _from_file(
        self, path: Path, suffix: str, config: Any, within: tuple[Path, ...]
    ) -> Iterator[Written]:
        reader, name, ending = self.reader, files.shown(path), path.suffix.lower()
        if scripts.is_script_file(path.name):
            if reader.runs_scripts:
                yield from self.tests(self._generate(path, suffix, config), Place(name), within)
        elif ending in (".jsonl", ".ndjson"):
            for line, place in files.json_lines(path):
                if line == "[":
                    raise refusal(place, "This is one JSON list, not a test a line. Name it .json.")
                try:
                    record = files.parse_json(line, place)
                    if '"$ref"' in line or line.count("[") + line.count("{") > MAX_DEPTH:
                        record = resolve_references(record, path, place, reader)
                    yield self._test(record, place, within), place
                except ConfigError as error:
                    reader.record(error, place)
        elif ending in files.DATA_ENDINGS:
            data = reader.data(path)
            if isinstance(data, dict) and isinstance(data.get("tests"), list):
                for key in [key for key in data if key != "tests" and key in keys.CONFIG.keys]:
                    problem = (
                        f"Only `tests` is read from a file of tests, so `{key}` has no effect."
                    )
                    reader.warn(reader.place(data, key, Place(name)), problem)
                data = data["tests"]
            yield from self.tests(data, reader.place(data, None, Place(name)), within)
        else:
            table = read_table(path, name, suffix[1:] or None)
            for test, place in tests_from_table(table, self.wanted, reader):
                yield reader.rebased(test, self.base), place

    def _generate(self, path: Path, function: str, config: Any) -> list[Any]:
        reader = self.reader
        arguments = [] if config is None else [reader.with_files(config, Place())]
        reference = FILE + reader.relative(path) + function
        tests = scripts.call_file(
            reference, arguments, reader.environment, default="generate_tests"
        )
        if not isinstance(tests, list):
            raise refusal(Place(), f"{reference} must return a list of tests, not {quoted(tests)}.")
        return tests

    def _test(self, item: Any, place: Place, within: tuple[Path, ...]) -> dict[str, Any]:
        if not isinstance(item, dict):
            raise refusal(place, f"A test must be a map or a file's name, not {quoted(item)}.")
        if "vars" not in item and item.keys().isdisjoint(_TEST_KEYS):
            if "input" in item and "ideal" in item:
                return _evals_sample(item)
            plain = item.keys() - keys.TEST.keys.keys()
            if within and plain and not isinstance(item.get("options"), dict):
                # A record's lists are data, such as the choices of a question.
                return {"vars": item, "options": {"disableVarExpansion": True}}
        if isinstance(item.get("vars"), str | list):
            item["vars"] = self._vars_from_files(item["vars"], place, within)
        return self.reader.rebased(item, self.base)

    def _vars_from_files(self, value: Any, place: Place, within: tuple[Path, ...]) -> Any:
        variables: dict[str, Any] = {}
        for item in as_list(value):
            if not isinstance(item, str):
                raise refusal(place, "`vars` must be a map. Remove the dash before each name.")
            for path in self.reader.find(item, *(each.parent for each in within[-1:]), self.base):
                loaded = self.reader.data(path)
                if not isinstance(loaded, dict):
                    raise refusal(place, f"“{files.shown(path)}” must hold a map of vars.")
                variables |= loaded
        return variables


def _evals_sample(sample: dict[str, Any]) -> dict[str, Any]:
    """OpenAI Evals' format. As in its basic match, the output must start with an ideal answer."""
    given, ideals = sample["input"], [as_text(ideal) for ideal in as_list(sample["ideal"])]
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    checks: list[dict[str, Any]] = [{"type": "starts-with", "value": ideal} for ideal in ideals]
    if len(checks) > 1:
        any_one = {"type": "fallback", "assert": checks, "config": {"scores": [1] * len(checks)}}
        checks = [any_one]
    return {
        "vars": {"prompt": text, **sample, "input": text},
        "assert": checks,
        "options": {"disableVarExpansion": True},
    }
