"""From tests as written to rows: defaults and scenarios merged in, and list vars multiplied out."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalsite.configs import keys
from evalsite.configs.assertion_lists import MAX_ASSERTIONS, AssertionLists
from evalsite.configs.columns import Columns
from evalsite.configs.dataset_vars import misuse
from evalsite.configs.library import FROM_DATASET
from evalsite.configs.placeholders import fill_env
from evalsite.configs.plan import Place, TestCase
from evalsite.configs.providers import read_named_provider
from evalsite.configs.reader import FILE, Reader, is_glob, names_file
from grading.jsontext import as_text

CONVERSATION = "_conversation"
_MERGED_MAPS = ("vars", "metadata", "options")
_SETTINGS = ("options", "threshold", "provider", "providerOutput", "assertScoringFunction")


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Two layers of a test as one. Maps are merged, and assertions add up."""
    test = under | over
    for name in _MERGED_MAPS:
        if name in under and name in over:
            test[name] = under[name] | over[name]
    if "assert" in under and "assert" in over:
        test["assert"] = under["assert"] + over["assert"]
    return test


class RowBuilder:
    def __init__(self, reader: Reader, columns: Columns) -> None:
        self.reader, self.columns = reader, columns
        self.assertion_lists = AssertionLists(reader)
        self.defaults: dict[str, Any] = {}
        self.output_vars: list[str] = []
        self.converses = any(CONVERSATION in prompt.raw for prompt in columns.prompts)
        self._found_files: set[str] = set()

    def layer(self, written: Any, place: Place) -> dict[str, Any]:
        """One test, checked, with its assertions compiled and its keys taken out."""
        reader = self.reader
        if isinstance(written, dict) and FROM_DATASET in written:
            return self._dataset_layer(written, place)
        test = reader.checked(written, keys.TEST, place)
        if "assert" in test:
            test["assert"] = self.assertion_lists.read(
                test["assert"], reader.place(written, "assert", place)
            )
        if "vars" in test:
            test["vars"] = self._vars(test["vars"], place)
        if test.get("options"):
            test["options"] = self._options(test["options"], place)
        if "provider" in test:
            at = reader.place(written, "provider", place)
            test["provider"] = read_named_provider(test["provider"], at, reader)
        if names_file(test.get("assertScoringFunction")):
            with reader.at(reader.place(written, "assertScoringFunction", place)):
                test["assertScoringFunction"] = reader.script(test["assertScoringFunction"])
        return test

    def _dataset_layer(self, written: dict[str, Any], place: Place) -> dict[str, Any]:
        """Its vars are data, so no file is looked for. `FROM_DATASET` lists their names."""
        given = {name: value for name, value in written.items() if name != FROM_DATASET}
        test = self.reader.checked(given, keys.TEST, place)
        if "assert" in test:
            test["assert"] = self.assertion_lists.read_untrusted(test["assert"], place)
        return test | {FROM_DATASET: list(test.get("vars", ()))}

    def _options(self, written: dict[str, Any], place: Place) -> dict[str, Any]:
        reader = self.reader
        options = reader.checked(written, keys.OPTIONS, place)
        for name, value in options.items():
            at = reader.place(written, name, place)
            if name == "provider":
                options[name] = read_named_provider(value, at, reader)
            elif name in keys.SCRIPT_OPTIONS and names_file(value):
                with reader.at(at):
                    options[name] = reader.script(value)
            elif name == "rubricPrompt" and names_file(value) and "{{" not in value:
                with reader.at(at):
                    reader.find(value)
            elif name not in keys.OPTIONS.keys:  # A setting for the provider.
                setting = {name: reader.with_files(value, at, name)}
                options[name] = reader.secrets.conceal(setting, Path(at.file).name)[name]
                if name in ("assert", "threshold", "vars"):
                    reader.warn(at, f"`{name}` has no effect under `options`. Indent it less.")
        return options

    def _vars(self, variables: dict[str, Any], place: Place) -> dict[str, Any]:
        if isinstance(variables.get("assert"), list | dict):
            self.reader.warn(
                self.reader.place(variables, "assert", place),
                "`assert` is indented under `vars`, so it is read as a var and checks nothing. "
                "Line it up with `vars`.",
            )
        for name, value in variables.items():
            if name in self.output_vars:
                continue
            if (type(value) is str and value.startswith(FILE)) or type(value) is list:
                with self.reader.at(self.reader.place(variables, name, place)):
                    if (opened := self._with_globs(value)) != value:
                        variables = variables | {name: opened}
        return variables

    def _with_globs(self, value: Any) -> Any:
        """A glob becomes the list of its files. Any file that is named must exist."""
        if isinstance(value, list):
            opened = [self._with_globs(item) if names_file(item) else item for item in value]
            return [
                item
                for written, each in zip(value, opened, strict=True)
                for item in (
                    each if isinstance(written, str) and isinstance(each, list) else [each]
                )
            ]
        reference = fill_env(value, self.reader.environment)
        if not names_file(value) or value in self._found_files or "{{" in reference:
            return value
        paths = self.reader.find(reference)
        if is_glob(reference):
            return [FILE + self.reader.relative(path) for path in paths]
        self._found_files.add(value)
        return value

    def row(self, test: dict[str, Any], place: Place) -> TestCase:
        """A layer over the defaults. Rows must be built in order."""
        defaults = self.defaults
        if "options" in test and test["options"].get("disableDefaultAsserts"):
            defaults = defaults | {"assert": []}
        test = merged(defaults, test)
        options, assertions = test.get("options") or {}, test.get("assert", [])
        if sum([assertion.size for assertion in assertions]) > MAX_ASSERTIONS:
            self.reader.fault(place, f"A test may have {MAX_ASSERTIONS} assertions at most.")
        settings = {name: test[name] for name in _SETTINGS if name in test}
        if not options:
            settings.pop("options", None)
        outputs = self.output_vars
        if self.converses and not options.get("disableConversationVar"):
            outputs = [*outputs, CONVERSATION]
        if literal := [*outputs, *test.get(FROM_DATASET, ())]:
            settings["outputVars"] = literal
        description = as_text(test.get("description", ""))
        if FROM_DATASET not in test:
            description = fill_env(description, self.reader.environment)
        elif self.reader.trusted and (fault := misuse(test, test[FROM_DATASET])):
            self.reader.fault(place, fault)
        stored = options.get("storeOutputAs")
        if stored and stored not in self.output_vars:
            self.output_vars = [*self.output_vars, stored]
        return TestCase(
            vars=test.get("vars", {}),
            assertions=assertions,
            description=description,
            id=as_text(test.get("id", "")),
            metadata=test.get("metadata", {}),
            settings=settings,
            columns=self.columns.chosen_by(test, place),
            chained=bool(outputs or stored or options.get("runSerially")),
            place=place,
        )


def _list_vars(row: TestCase) -> dict[str, list[Any]]:
    if row.settings.get("options", {}).get("disableVarExpansion"):
        return {}
    return {
        name: value
        for name, value in row.vars.items()
        if type(value) is list and value and isinstance(value[0], str)
    }


def variant_count(row: TestCase) -> int:
    return math.prod(map(len, _list_vars(row).values()))


def variants(row: TestCase) -> Iterable[TestCase]:
    """A row for each combination of the vars that are lists of text."""
    if not (lists := _list_vars(row)):
        return (row,)
    return (
        replace(
            row,
            vars=row.vars | dict(zip(lists, values, strict=True)),
            id=row.id and f"{row.id} #{number + 1}",
        )
        for number, values in enumerate(product(*lists.values()))
    )
