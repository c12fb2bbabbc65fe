"""All of a config's tests, as one stream of rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from evalsite.configs import files, switches
from evalsite.configs.columns import Columns
from evalsite.configs.findings import as_list, refusal, suggestion
from evalsite.configs.hooks import run_hooks
from evalsite.configs.library import FROM_DATASET
from evalsite.configs.options import Options
from evalsite.configs.parts import Parts
from evalsite.configs.placeholders import EXPRESSION, map_texts, names_in
from evalsite.configs.plan import Place, Prompt, Setup, TestCase
from evalsite.configs.prompts import inline_prompt
from evalsite.configs.references import resolve_references
from evalsite.configs.rows import CONVERSATION, RowBuilder, merged, variant_count, variants
from evalsite.configs.selection import Selection
from evalsite.configs.sources import NO_TESTS, TestSources, Written

MAX_CELLS = 5_000_000
MAX_SEARCHED = 200_000  # Once there is a fault, how many tests are searched for more.
FLAGS = Place("the command line")


class Suite:
    def __init__(self, parts: Parts, options: Options, prompts: list[Prompt]) -> None:
        self.parts, self.options, self.reader = parts, options, parts.reader
        self.prompts = prompts
        self.wanted = {
            name for prompt in prompts if not prompt.function for name in names_in(prompt.raw)
        }
        self.defaults: list[Written] = []
        for value, place, base in parts.each("defaultTest"):
            self.defaults += TestSources(self.reader, base).tests(value, place)
        map_texts([test for test, _ in self.defaults], lambda it: self.wanted.update(names_in(it)))
        self.tests: Iterable[Written] | None = None  # Set once a hook has had its say.
        self.scenarios = list(parts.each("scenarios"))

    def written_tests(self) -> Iterator[Written]:
        reader, options = self.reader, self.options
        if self.tests is not None:
            yield from self.tests
        elif options.model_outputs:
            with reader.at(FLAGS):
                yield from self._recorded_outputs(str(options.model_outputs))
        elif options.tests:
            yield from TestSources(reader, reader.folder, self.wanted).tests(options.tests, FLAGS)
        else:
            for value, place, base in self.parts.each("tests"):
                yield from TestSources(reader, base, self.wanted).tests(value, place)

    def _recorded_outputs(self, reference: str) -> Iterator[Written]:
        path = self.reader.find(reference)[0]
        for item, place in self.reader.entries(
            self.reader.raw_data(path), Place(files.shown(path))
        ):
            record = item if isinstance(item, dict) and "output" in item else {"output": item}
            tags = (
                {"tags": ", ".join(map(str, as_list(record["tags"])))} if "tags" in record else {}
            )
            variables = {"output": record["output"], **tags}
            options = {"disableVarExpansion": True}
            yield {"vars": variables, "providerOutput": record["output"], "options": options}, place

    def run_before_all(self, setup: Setup, providers: list[dict[str, str]]) -> None:
        """The hooks may change the tests, the defaults, the scenarios and the prompts."""
        tests = list(self.written_tests())
        self.reader.raise_faults()
        default: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
        for test, _ in self.defaults:
            present = {name: value for name, value in test.items() if value is not None}
            default = merged(default, present | {"assert": as_list(present.get("assert"))})
        before = {
            "description": setup.description,
            "providers": providers,
            "prompts": [{"raw": prompt.raw, "label": prompt.label} for prompt in self.prompts],
            "tests": [test for test, _ in tests],
            "defaultTest": default,
            "scenarios": [item for value, _, _ in self.scenarios for item in as_list(value)],
            "derivedMetrics": setup.derived_metrics,
        }
        place = self.parts.place("extensions")
        after = run_hooks("beforeAll", {"suite": before}, setup, self.reader.environment)["suite"]
        returned = as_list(after["tests"])
        own = [test for test in returned if not (isinstance(test, dict) and FROM_DATASET in test)]
        after["tests"] = own  # A `$ref` in a dataset is data.
        resolve_references(after, None, place, self.reader)
        resolved = iter(after["tests"])
        after["tests"] = [
            test if isinstance(test, dict) and FROM_DATASET in test else next(resolved)
            for test in returned
        ]
        sources = TestSources(self.reader, self.reader.folder)
        places = chain((at for _, at in tests), repeat(place))
        changed = zip(as_list(after["tests"]), places, strict=False)
        self.tests = [written for test, at in changed for written in sources.tests(test, at)]
        if after["defaultTest"] != default:
            self.defaults = list(sources.tests(after["defaultTest"], place))
        if after["scenarios"] != before["scenarios"]:
            self.scenarios = [(after["scenarios"], place, self.reader.folder)]
        if after["prompts"] != before["prompts"]:
            self.prompts = [self._hooked_prompt(each, place) for each in as_list(after["prompts"])]
        setup.derived_metrics = as_list(after["derivedMetrics"])

    def _hooked_prompt(self, entry: Any, place: Place) -> Prompt:
        if not isinstance(entry, dict) or not isinstance(entry.get("raw"), str):
            raise refusal(
                place, "Each prompt that a beforeAll hook returns needs its text in `raw`."
            )
        for prompt in self.prompts:
            if prompt.label == entry.get("label"):
                prompt.raw = entry["raw"]
                return prompt
        added = inline_prompt(entry["raw"], str(entry.get("label") or ""))
        added.untrusted = any(each.untrusted for each in self.prompts)  # It may be made from one.
        return added

    def default_layer(self, builder: RowBuilder) -> dict[str, Any]:
        options = self.options
        layer: dict[str, Any] = {"options": switches.default_test_options(self.reader)}
        for test, place in self.defaults:
            layer = merged(layer, builder.layer(test, place))
        layer.pop("id", None)
        layer.pop("description", None)
        if layer.get("provider"):  # It answers every test, and judges if no other judge is named.
            layer = merged({"options": {"provider": layer["provider"]}}, layer)
        settings = {
            "provider": options.grader,
            "prefix": options.prompt_prefix,
            "suffix": options.prompt_suffix,
        }
        flags: dict[str, Any] = {"vars": dict(options.vars), "options": settings}
        if options.assertions:
            flags["assert"] = "file://" + str(options.assertions).removeprefix("file://")
        return merged(layer, builder.layer(flags, FLAGS))


class Rows:
    """`Plan.tests`. Each pass reads the test files again."""

    def __init__(self, suite: Suite, columns: Columns, selection: Selection, repeat: int) -> None:
        self.suite, self.reader, self.selection = suite, suite.reader, selection
        self.columns, self.repeat = columns, repeat
        self.builder = RowBuilder(self.reader, columns)
        self.builder.defaults = suite.default_layer(self.builder)

    def __iter__(self) -> Iterator[TestCase]:
        reader, selection = self.reader, self.selection
        self.builder.output_vars = ["output"] if self.suite.options.model_outputs else []
        cells, runs, checked, seen = 0, False, False, set[str]()
        with reader.at(self.suite.parts.place("tests")):
            for number, row in enumerate(selection.chosen(self._built())):
                row.number, options = number, row.settings.get("options", {})
                width = len(self.columns.kept if row.columns is None else row.columns)
                cells += variant_count(row) * max(width, 1) * options.get("repeat", self.repeat)
                if cells > MAX_CELLS:
                    raise refusal(row.place, f"A run may have {MAX_CELLS:,} cells at most.")
                if reader.faults and number > MAX_SEARCHED:
                    break
                if width and not reader.faults:
                    runs, checked = True, checked or bool(row.assertions)
                    seen.update(self.suite.wanted if "transformVars" in options else row.vars)
                    yield from filter(selection.options.keep, variants(row))
        if not (runs or reader.faults or selection.may_be_empty):
            self._refuse_empty()
        reader.raise_faults()
        if runs and not any(self.suite.parts.each("extensions")):
            self._warn_of_unset_vars(seen | {"env", CONVERSATION, *self.builder.output_vars})
        for name in () if checked else seen:
            if name.strip("_ ").lower().startswith("expected"):
                problem = f"`{name}` is a var, and nothing checks it. In a table, name it"
                reader.warn(self.suite.parts.place("tests"), f"{problem} `__expected`.")

    def _refuse_empty(self) -> None:
        filtered = self.selection.active or self.columns.filtered
        cause = "No test is left after the filters." if filtered else "There are no tests."
        empty_files = [it.message for it in self.reader.warnings if it.message.endswith(NO_TESTS)]
        self.reader.fault(self.suite.parts.place("tests"), " ".join([cause, *empty_files]))

    def _built(self) -> Iterator[TestCase]:
        builder, suite = self.builder, self.suite
        for test, place in suite.written_tests():
            yield builder.row(builder.layer(test, place), place)
        conversation, previous, shared_layer = 0, None, {}
        for value, place, base in suite.scenarios:
            sources = TestSources(self.reader, base, suite.wanted)
            for shared, (test, at) in sources.scenarios(value, place):
                if shared is not previous:
                    conversation, previous = conversation + 1, shared
                    shared_layer = builder.layer(*shared)
                    if builder.converses:
                        own = {"metadata": {"conversationId": f"scenario {conversation}"}}
                        shared_layer = merged(own, shared_layer)
                layer = merged(shared_layer, builder.layer(test, at))
                if "id" in layer:
                    layer["id"] = f"{layer['id']} in scenario {conversation}"
                yield builder.row(layer, at)
        named = (value for value, _, _ in suite.parts.each("tests", "scenarios"))
        if not (any(named) or suite.tests or suite.options.tests or suite.options.model_outputs):
            yield builder.row({}, suite.parts.place("defaultTest"))

    def _warn_of_unset_vars(self, known: set[str]) -> None:
        for prompt in self.columns.prompts:
            for code in () if prompt.function else EXPRESSION.findall(prompt.raw):
                if (name := code.strip()) in self.suite.wanted and name not in known:
                    problem = f"No test sets `{name}`, so it is empty in the prompt."
                    hint = suggestion(name, sorted(known)[:200])
                    self.reader.warn(self.suite.parts.place("prompts"), f"{problem} {hint}".strip())
