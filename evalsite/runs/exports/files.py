"""The formats that a run can be written in, by the ending of the file's name."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from evalsite.runs.exports.encoding import in_chunks
from evalsite.runs.exports.excerpts import Excerpt
from evalsite.runs.filters import Filter
from evalsite.runs.models import Run

_UTF8 = "; charset=utf-8"
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Format(NamedTuple):
    writer: str  # Imported when it is used, so that `eval` starts quickly.
    content_type: str


FORMATS = {
    "json": Format("promptfoo:as_json", "application/json"),
    "jsonl": Format("promptfoo:as_json_lines", "application/jsonl"),
    "csv": Format("sheets:as_csv", f"text/csv{_UTF8}"),
    "xlsx": Format("sheets:as_xlsx", _WORKBOOK),
    "xml": Format("reports:as_junit", "application/xml"),
    "md": Format("reports:as_markdown", f"text/markdown{_UTF8}"),
    "html": Format("reports:as_html", f"text/html{_UTF8}"),
    "yaml": Format("yaml_results:as_yaml", "application/yaml"),
    "yml": Format("yaml_results:as_yaml", "application/yaml"),
    "txt": Format("yaml_results:as_yaml", f"text/plain{_UTF8}"),
}


class UnknownFormat(ValueError):
    pass


def stream(run: Run, ending: str, wanted: Filter | None = None) -> Iterator[bytes]:
    write = resolve_name(f"{__package__}.{FORMATS[ending].writer}")
    return in_chunks(write(Excerpt(run, wanted)))


def check_path(path: Path) -> None:
    """Called before a run starts, so that a slip costs nothing."""
    if _ending(path) not in FORMATS:
        raise UnknownFormat(f"{path}: results can be written as .{', .'.join(FORMATS)}.")
    if path.is_dir():
        raise UnknownFormat(f"{path} is a folder. Name a file.")


def write_file(run: Run, path: Path, wanted: Filter | None = None) -> None:
    check_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        try:
            file.writelines(stream(run, _ending(path), wanted))
            file.flush()
        except BaseException:
            path.unlink()  # Part of a table would pass for the whole.
            raise


def _ending(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")
