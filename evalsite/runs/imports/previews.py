"""How a file would be read, from its first rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice

from evalsite.runs.imports.files import is_results
from evalsite.runs.imports.outputs import read_outputs
from evalsite.runs.imports.results_files import ResultsFile
from evalsite.runs.imports.roles import Roles, guessed_roles
from evalsite.runs.imports.sources import Source
from grading.jsontext import as_text

_ROWS, _LENGTH = 3, 300


@dataclass
class Preview:
    is_results: bool
    roles: Roles = field(default_factory=dict)
    samples: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def preview_of(source: Source) -> Preview:
    """Raises ConfigError."""
    if is_results(source):
        next(ResultsFile(source).results())  # Any map in a .json file gets this far.
        return Preview(True)
    table = read_outputs(source)
    first = list(islice(table.records, _ROWS))
    samples = {
        name: [as_text(record.get(name, ""))[:_LENGTH] for record in first] for name in table.header
    }
    return Preview(False, guessed_roles(table.header), samples, list(map(str, table.notes)))
