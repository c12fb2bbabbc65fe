"""A config, from files or from text, to a plan."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalsite.configs import files, settings
from evalsite.configs.columns import Columns
from evalsite.configs.findings import as_list, refusal
from evalsite.configs.grader_files import NotingGraderFiles
from evalsite.configs.hooks import listeners
from evalsite.configs.library import Borrowings, Library
from evalsite.configs.options import Options
from evalsite.configs.parts import DEFAULT_NAME, Parts, config_paths, part_of, read_part
from evalsite.configs.plan import ConfigError, Place, Plan, Prompt, ProviderSpec, Setup
from evalsite.configs.prompts import inline_prompt, read_prompts, with_distinct_keys
from evalsite.configs.providers import provider_spec, read_providers
from evalsite.configs.reader import Reader
from evalsite.configs.secrets import Secrets
from evalsite.configs.selection import Selection
from evalsite.configs.stored_source import stored_source
from evalsite.configs.suite import FLAGS, Rows, Suite
from evalsite.configs.untrusted import refuse_outside_reach
from grading.jsontext import as_text

MAX_TEXT_SIZE = 20_000_000
_NO_OPTIONS = Options()


def load_files(paths: Sequence[Path], options: Options = _NO_OPTIONS) -> Plan:
    """The user's own configs, read as one. Raises ConfigError, and so does `Plan.tests`."""
    found = config_paths(paths)
    if not found and not (options.providers or options.model_outputs):
        problem = f"There is no {DEFAULT_NAME}.yaml here. Name a config with -c, or make one"
        raise refusal(Place(), f"{problem} with `evalsite init`.")
    setup = Setup([], trusted=True, config_files=[str(path) for path in found])
    setup.folder = str(found[0].parent if found else Path.cwd())
    setup.dotenv_file = os.path.abspath(".env") if os.path.isfile(".env") else ""
    return _plan(_read_parts(setup, options, Reader(Path(setup.folder))), setup, options)


def load_text(text: str, name: str = "config", library: Library | None = None) -> Plan:
    """A config from the browser or the API, which reaches nothing outside itself."""
    if len(text) > MAX_TEXT_SIZE:
        raise refusal(Place(name), f"A config may be {MAX_TEXT_SIZE // 1_000_000} MB at most.")
    reader, text = Reader(None), text.removeprefix("\ufeff")
    written = None
    if text.lstrip().startswith("{"):
        with suppress(ConfigError):  # YAML may start with a brace too.
            written = reader.parse(text, name, as_json=True)
    part = part_of(written or reader.parse(text, name, as_json=False), text, name, None, reader)
    before = len(reader.faults)
    refuse_outside_reach(part.written, Place(name), reader)
    if len(reader.faults) > before:
        reader.raise_faults()
    return _plan(Parts([part], reader), Setup([]), Options(library=library))


def load_secrets(setup: Setup) -> Secrets:
    """A run's secrets, read again from its files. What is gone is an error only once it is used."""
    if not setup.trusted:
        return Secrets()
    reader = Reader(Path(setup.folder))
    reader.runs_scripts = False
    options = Options(env_files=setup.env_files, dry=True, **setup.flag_files)
    fresh = Setup([], trusted=True, folder=setup.folder, config_files=setup.config_files)
    fresh.dotenv_file = setup.dotenv_file

    def read_tests() -> None:
        with suppress(ConfigError):
            deque(plan.tests, maxlen=0)

    with suppress(ConfigError):
        plan = _plan(_read_parts(fresh, options, reader), fresh, options)
        reader.secrets.read_more = read_tests
    return reader.secrets


def _read_parts(setup: Setup, options: Options, reader: Reader) -> Parts:
    parts = Parts([], reader)
    # Once before, for a config that is a script; once after, for what the configs themselves set.
    parts.load_environment(setup.dotenv_file, parts.env_files(options))
    for path in map(Path, setup.config_files):
        with reader.at(Place(files.shown(path))):
            parts.parts.append(read_part(path, reader))
    if len(parts.parts) < len(setup.config_files):
        reader.raise_faults()
    setup.env_files = parts.env_files(options)
    parts.load_environment("", setup.env_files)
    return parts


def _plan(parts: Parts, setup: Setup, options: Options) -> Plan:
    reader = parts.reader
    plan = None
    with reader.at(Place()):
        plan = _build(parts, setup, options)
    if plan and reader.faults and reader.runs_scripts:
        deque(plan.tests, maxlen=0)  # So that one report holds the faults in the tests as well.
    if plan is None:
        reader.raise_faults()
    assert plan
    return plan


def _build(parts: Parts, setup: Setup, options: Options) -> Plan:
    reader = parts.reader
    reader.borrowings = Borrowings(options.library, setup)
    options, flags = parts.with_flag_defaults(options)
    settings.apply_settings(setup, parts, options, flags)
    settings.read_scripts(setup, parts, options)
    providers = _providers(parts, options)
    suite = Suite(parts, options, _prompts(parts, options))
    settings.refuse_unsupported(parts, options, flags)
    setup.derived_metrics = [
        metric
        for value, place, _ in parts.each("derivedMetrics")
        for metric in settings.read_derived_metrics(value, place, reader)
    ]
    if not options.dry and listeners("beforeAll", setup.extensions):
        with reader.at(parts.place("extensions")):
            suite.run_before_all(setup, [{"id": it.id, "label": it.label} for it, _ in providers])
        setup.derived_metrics = settings.read_derived_metrics(
            setup.derived_metrics, Place(), reader
        )
    columns, selection = Columns(suite.prompts, providers, options, reader), Selection(options)
    setup.columns, setup.filtered = columns.kept, columns.filtered or selection.active
    rows = NotingGraderFiles(Rows(suite, columns, selection, setup.repeat), setup)
    name, rubrics = _name(setup, parts), reader.borrowings.rubrics
    return Plan(
        setup, name, stored_source(parts), rows, reader.secrets, reader.warnings, flags, rubrics
    )


def _providers(parts: Parts, options: Options) -> list[tuple[ProviderSpec, list[Any]]]:
    reader = parts.reader
    if options.model_outputs:
        return [(provider_spec("echo"), [])]
    before = len(reader.faults)
    providers: list[tuple[ProviderSpec, list[Any]]] = []
    for value, place, base in parts.each("providers", "targets"):
        earlier = [(it.id, it.label, it.config, it.transform) for it, _ in providers]
        read = read_providers(reader.rebased(value, base, bare=True), place, reader)
        providers += [
            (it, wanted)
            for it, wanted in read
            if (it.id, it.label, it.config, it.transform) not in earlier
        ]
    if options.providers:
        # A flag that names one of the config's providers keeps that provider's settings.
        providers = [
            provider
            for name in as_list(options.providers)
            for provider in [each for each in providers if name in (each[0].label, each[0].id)]
            or read_providers(name, FLAGS, reader)
        ]
    if not providers and len(reader.faults) == before:
        problem = "There are no providers. Add `providers`, such as `[openai:chat:gpt-4.1-mini]`."
        reader.fault(parts.place("providers"), problem)
    return providers


def _prompts(parts: Parts, options: Options) -> list[Prompt]:
    reader = parts.reader
    if options.model_outputs:
        return [inline_prompt("{{output}}")]
    if options.prompts:
        return with_distinct_keys(read_prompts(options.prompts, FLAGS, reader))
    prompts: list[Prompt] = []
    for value, place, base in parts.each("prompts"):
        read = read_prompts(reader.rebased(value, base, bare=True), place, reader)
        prompts += [prompt for prompt in read if prompt not in prompts]
    named = any(value for value, _, _ in parts.each("prompts"))
    return with_distinct_keys(prompts) if named else [inline_prompt("{{prompt}}")]


def _name(setup: Setup, parts: Parts) -> str:
    described = ", ".join(parts.filled(as_text(value)) for value, _, _ in parts.each("description"))
    if name := " ".join((described or setup.description).split()):
        return name
    if not setup.trusted:
        return parts.parts[0].name
    return "/".join(
        [Path(setup.folder).name, *(Path(path).name for path in setup.config_files[:1])]
    )
