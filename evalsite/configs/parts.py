"""Config files as they are read, and their settings once the flags are laid over them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalsite.configs import files, keys, switches
from evalsite.configs.findings import as_list, refusal
from evalsite.configs.options import Options
from evalsite.configs.placeholders import fill_env, map_texts
from evalsite.configs.plan import Place
from evalsite.configs.reader import Reader, matches
from evalsite.configs.references import resolve_references
from grading import scripts
from grading.jsontext import as_text

DEFAULT_NAME = "promptfooconfig"
_DEFAULT_ENDINGS = ("yaml", "yml", "json", "cjs", "cts", "js", "mjs", "mts", "ts")
# The name in `commandLineOptions`, where it is not the field's own in camel case.
_FLAG_FIELDS = {
    "maxConcurrency": "concurrency",
    "delay": "delay_ms",
    "vars": "tests",
    "var": "vars",
    "output": "output_paths",
    "extension": "extensions",
    "envPath": "env_files",
}
_PATH_FIELDS = ("prompts", "providers", "tests", "assertions", "model_outputs", "extensions")


@dataclass
class Part:
    """One config file."""

    written: dict[str, Any]
    config: dict[str, Any]  # Its known keys that are of the right type.
    source: str
    name: str
    base: Path  # Where its paths start.


def config_paths(named: Sequence[Path]) -> list[Path]:
    found = []
    for each in named or [Path()]:
        if os.path.isdir(each):
            candidates = (Path(each, f"{DEFAULT_NAME}.{ending}") for ending in _DEFAULT_ENDINGS)
            matched = [path for path in candidates if path.is_file()][:1]
        else:
            matched = matches(str(each), Path.cwd())
        if named and not matched:
            raise refusal(Place(), f"There is no config at “{each}”.")
        found += [Path(os.path.abspath(path)) for path in matched]
    return list(dict.fromkeys(found))


def read_part(path: Path, reader: Reader) -> Part:
    name, source = files.shown(path), files.read_text(path)
    if scripts.is_script_file(path.name):
        written = scripts.call_file(str(path), [], reader.environment, default="get_config")
    else:
        written = reader.parse(source, name, as_json=path.suffix.lower() == ".json")
    return part_of(written, source, name, path, reader)


def part_of(written: Any, source: str, name: str, path: Path | None, reader: Reader) -> Part:
    place = Place(name, 1)
    if not isinstance(written, dict):
        raise refusal(place, "A config must be a map, with `prompts`, `providers` and `tests`.")
    reader.configs.append(written)
    written = resolve_references(written, path, place, reader)
    base = path.parent if path else reader.folder
    return Part(written, reader.checked(written, keys.CONFIG, place), source, name, base)


class Parts:
    """Several configs read as one: lists add up, and in maps the later one wins."""

    def __init__(self, parts: list[Part], reader: Reader) -> None:
        self.parts, self.reader = parts, reader

    def each(self, *names: str) -> Iterator[tuple[Any, Place, Path]]:
        """Each value of these keys, where it is written, and where its paths start."""
        for part in self.parts:
            for name in names:
                if name in part.config:
                    place = self.reader.place(part.written, name, Place(part.name))
                    yield part.config[name], place, part.base

    def place(self, name: str) -> Place:
        first = Place(self.parts[0].name if self.parts else "")
        return next((place for _, place, _ in self.each(name)), first)

    def filled(self, value: Any) -> Any:
        filled = map_texts(value, lambda text: fill_env(text, self.reader.environment))
        self.reader.copy_place(value, filled)
        return filled

    def merged(self, name: str, section: keys.Section | None = None) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for value, place, _ in self.each(name):
            with self.reader.at(place):
                value = self.filled(value)
                entries |= self.reader.checked(value, section, place) if section else value
        return entries

    def load_environment(self, dotenv_file: str, env_files: Sequence[str]) -> None:
        variables = self.reader.secrets.variables
        if dotenv_file:
            found = _read_env_file(Path(dotenv_file))
            variables.update((name, found[name]) for name in found if name not in os.environ)
        for path in env_files:
            with self.reader.at(Place()):
                variables.update(_read_env_file(Path(path)))
        for name, value in self.merged("env").items():
            if value is not None and "{{" not in (text := as_text(value)):
                variables[name] = text

    def env_files(self, options: Options) -> list[str]:
        named = [Path(name) for each in options.env_files for name in _comma_separated(each)]
        if not named:
            for flags, _, base in self.each("commandLineOptions"):
                written = as_list(flags.get("envPath"))
                named += [base / name for each in written for name in _comma_separated(each)]
        return [os.path.abspath(path) for path in named]

    def with_flag_defaults(self, options: Options) -> tuple[Options, dict[str, Any]]:
        """The options with the config's defaults under them, and the settings that are left."""
        flags = switches.default_evaluate_options(self.reader)
        flags |= self.merged("evaluateOptions", keys.EVALUATE_OPTIONS)
        flags |= self.merged("commandLineOptions", keys.COMMAND_LINE_OPTIONS)
        for value, _, _ in self.each("writeLatestResults"):
            flags.setdefault("write", value)
        changes: dict[str, Any] = {
            field: self._from_working_folder(value)
            for field in (*_PATH_FIELDS, "grader")
            if (value := getattr(options, field))
        }
        rest = {}
        for name, value in flags.items():
            field = _FLAG_FIELDS.get(name) or re.sub("[A-Z]", r"_\g<0>", name).lower()
            if not hasattr(options, field):
                rest[name] = value
            elif field in ("vars", "tags"):
                changes[field] = {**value, **getattr(options, field)}
            elif getattr(options, field) in (None, (), []):
                changes[field] = value
        return replace(options, **changes), rest

    def _from_working_folder(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._from_working_folder(item) for item in value]
        text = str(value) if isinstance(value, Path) else value
        return self.reader.rebased(text, Path.cwd(), bare=True)


def _comma_separated(value: Any) -> list[str]:
    text = str(value)
    return [text] if os.path.isfile(text) else [part.strip() for part in text.split(",") if part]


def _read_env_file(path: Path) -> dict[str, str]:
    import io

    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(files.read_text(path), None), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}
