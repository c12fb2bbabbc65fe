"""What a config says of the whole run, apart from its columns and tests."""

from __future__ import annotations

import os
from typing import Any

from evalsite.configs import keys, switches
from evalsite.configs.derived import compile_formula
from evalsite.configs.findings import as_list, refusal
from evalsite.configs.options import Options
from evalsite.configs.parts import Parts
from evalsite.configs.plan import Place, Setup
from evalsite.configs.reader import Reader, names_file
from evalsite.configs.suite import FLAGS
from grading.jsontext import as_text

MAX_UNTRUSTED_CONCURRENCY = 256
_UNSUPPORTED_FLAGS = ("generateSuggestions", "watch", "retryErrors")


def apply_settings(setup: Setup, parts: Parts, options: Options, flags: dict[str, Any]) -> None:
    reader = parts.reader
    given = {
        "repeat": options.repeat,
        "maxConcurrency": options.concurrency,
        "delay": options.delay_ms,
    }
    running = reader.checked(given, keys.EVALUATE_OPTIONS, FLAGS)
    setup.repeat, setup.delay_ms = running.get("repeat", 1), running.get("delay", 0)
    # A delay is there to spare a rate limit, which calls side by side would defeat.
    setup.concurrency = 1 if setup.delay_ms else running.get("maxConcurrency", setup.concurrency)
    if not setup.trusted and setup.concurrency > MAX_UNTRUSTED_CONCURRENCY:
        limit = f"`maxConcurrency` can be at most {MAX_UNTRUSTED_CONCURRENCY} here."
        reader.fault(parts.place("evaluateOptions"), limit)
    setup.cache = options.cache is not False
    setup.timeout_ms, setup.max_time_ms = flags.pop("timeoutMs", 0), flags.pop("maxEvalTimeMs", 0)
    descriptions = (parts.filled(as_text(value)) for value, _, _ in parts.each("description"))
    setup.description = options.description or ", ".join(descriptions).strip()
    tags = {**parts.merged("tags"), **options.tags}
    setup.tags = {name: as_text(value) for name, value in tags.items()}
    for value, _, _ in parts.each("tracing"):
        setup.tracing = setup.tracing | reader.secrets.conceal(value, "tracing")
    written = (path for value, _, _ in parts.each("outputPath") for path in as_list(value))
    paths = as_list(options.output_paths) or [parts.filled(as_text(path)) for path in written]
    setup.output_paths = [os.path.abspath(str(path).removeprefix("file://")) for path in paths]
    for name, value in parts.merged("evalsite", keys.EVALSITE).items():
        setattr(setup, name, value)
    for value, place, _ in parts.each("evalsite"):
        if isinstance(review := value.get("review"), dict):
            with reader.at(place := reader.place(value, "review", place)):
                setup.review = reader.checked(parts.filled(review), keys.REVIEW, place)
                if {"size", "rate"} <= setup.review.keys():
                    reader.fault(place, "`review` takes a `size` or a `rate`, and not both.")
    setup.flag_files = {
        name: value
        for name in ("providers", "tests", "grader", "assertions")
        if (value := getattr(options, name))
        and reader.blank(as_text(value)) == as_text(value)
        and all(isinstance(item, str) for item in as_list(value))
    }


def read_scripts(setup: Setup, parts: Parts, options: Options) -> None:
    reader = parts.reader
    setup.filters, setup.extensions = {}, []
    for value, place, base in parts.each("nunjucksFilters"):
        for name, reference in value.items():
            with reader.at(reader.place(value, name, place)):
                setup.filters[name] = reader.script(reader.rebased(str(reference), base, bare=True))
    reader.use_filters(setup.filters)
    for value, place, base in (
        *parts.each("extensions"),
        (options.extensions, FLAGS, reader.folder),
    ):
        for reference, at in reader.entries(value, place):
            with reader.at(at):
                script = reader.script(reader.rebased(str(reference), base, bare=True))
                setup.extensions += [] if script in setup.extensions else [script]


def read_derived_metrics(value: Any, place: Place, reader: Reader) -> list[dict[str, Any]]:
    metrics = []
    for item, at in reader.entries(value, place):
        with reader.at(at):
            metric = reader.checked(item, keys.DERIVED_METRIC, at)
            if len(metric) < 2:
                raise refusal(at, "A derived metric needs a `name`, and a formula in `value`.")
            if names_file(metric["value"]):
                metric["value"] = reader.script(metric["value"])
            else:
                compile_formula(str(metric["value"]))
            metrics.append(metric)
    return metrics


def refuse_unsupported(parts: Parts, options: Options, flags: dict[str, Any]) -> None:
    reader = parts.reader
    has_tests = options.tests or any(value for value, _, _ in parts.each("tests", "scenarios"))
    for _, place, _ in parts.each("redteam"):
        problem = "`redteam` is not supported: no attacks are generated."
        if has_tests:
            reader.warn(place, f"{problem} Only the config's own tests run.")
        else:
            reader.fault(place, f"{problem} Write the attacks as `tests`.")
    for name in _UNSUPPORTED_FLAGS:
        if flags.get(name):
            reader.fault(parts.place("commandLineOptions"), f"`{name}` is not supported.")
    for name in flags.keys() & {"filterFailing", "filterFailingOnly", "filterErrorsOnly"}:
        problem = f"`{name}` has no effect in a config. Give it as a flag of the command."
        reader.warn(parts.place("commandLineOptions"), problem)
    switches.warn_of_those_not_obeyed(reader, parts.place("env"))
    if flags.get("share") or any(value for value, _, _ in parts.each("sharing")):
        reader.warn(parts.place("sharing"), "Sharing is not supported: nothing is uploaded.")
