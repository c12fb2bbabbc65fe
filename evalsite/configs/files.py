"""Reading one file as text or data. Each failure is a ConfigError that names the cause."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from evalsite.configs.findings import refusal
from evalsite.configs.plan import Place
from grading.yamltext import MAX_DEPTH, Document, Lines, YamlError, load_document

YAML_ENDINGS = (".yaml", ".yml")
DATA_ENDINGS = (*YAML_ENDINGS, ".json")
# Finding the lines of JSON takes a second, slower parse.
MAX_OUTLINED_JSON = 1_000_000
MAX_FILE_DEPTH = 10  # Of files that name other files.


def shown(path: Path) -> str:
    """A path as a message gives it: from the working folder, if it lies below."""
    folder = Path.cwd()
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        advice = "Save it as UTF-8 (in Excel, as “CSV UTF-8”)."
        raise refusal(Place(name), f"This file is not UTF-8 text. {advice}") from error
    except FileNotFoundError as error:
        raise refusal(Place(), f"There is no file “{name}”.") from error
    except OSError as error:
        raise refusal(Place(), f"“{name}” cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    with reading(shown(path)):
        return path.read_bytes().decode("utf-8-sig")


def refuse_code_fence(text: str, place: Place) -> None:
    if text.startswith("```"):
        raise refusal(place, "Remove the lines of ``` that were copied with this text.")


def _json_hint(text: str, position: int) -> str:
    before, after = text[:position].rstrip(), text[position:]
    if not text.strip():
        return " It is empty."
    if after.startswith(("//", "/*", "#")):
        return " JSON has no comments."
    if before.endswith(",") and after.startswith(("]", "}")):
        return " Remove the comma after the last item."
    return ""


def parse_json(text: str, place: Place) -> Any:
    """`place` is where the text starts."""
    # The fast decoder refuses NaN and lone surrogates, which real data sets hold.
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        refuse_code_fence(text, place)
        problem = (
            f"This is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        )
        problem += _json_hint(text, error.pos)
        raise refusal(Place(place.file, place.line + error.lineno - 1), problem) from error
    except RecursionError as error:
        raise refusal(place, f"Maps and lists may nest {MAX_DEPTH} deep at most.") from error
    except ValueError as error:
        raise refusal(place, "A number here has too many digits.") from error


def parse_document(text: str, name: str, *, as_json: bool) -> Document:
    refuse_code_fence(text, Place(name, 1))
    if not as_json:
        try:
            return load_document(text)
        except YamlError as error:
            raise refusal(Place(name, error.line), error.problem) from error
    document = Document(parse_json(text, Place(name, 1)))
    if len(text) <= MAX_OUTLINED_JSON:
        with suppress(YamlError):  # JSON is YAML, but for escaped surrogates.
            outline = load_document(text.replace("\\ud", "\\u0").replace("\\uD", "\\u0"))
            _copy_lines(outline, outline.value, document, document.value)
    return document


def _copy_lines(outline: Document, twin: Any, document: Document, value: Any) -> None:
    if isinstance(value, dict | list) and (lines := outline.lines.get(id(twin))):
        document.lines[id(value)] = Lines(value, lines.start, lines.entries)
        sides = (twin.values(), value.values()) if isinstance(value, dict) else (twin, value)
        for inner_twin, inner in zip(*sides, strict=False):
            _copy_lines(outline, inner_twin, document, inner)


def json_lines(path: Path) -> Iterator[tuple[str, Place]]:
    """Each line that is not blank."""
    name = shown(path)
    with reading(name), path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                yield line.rstrip(), Place(name, number)
