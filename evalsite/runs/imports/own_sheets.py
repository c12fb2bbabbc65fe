"""Reads our own CSV and XLSX exports back. They hold each cell's verdict, but not its checks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from evalsite.configs.findings import refusal
from evalsite.configs.plan import Place
from evalsite.configs.tables import WORKBOOK_ENDINGS, Table, read_table
from evalsite.runs.exports.sheets import FIXED_COLUMNS, METADATA, METRIC, VAR, unguarded
from evalsite.runs.imports.sources import Source
from evalsite.runs.summaries import STATUSES
from grading.phrases import quoted

_NEEDED = {"row", "column", "status", "machine_status", "output"}
# As a spreadsheet may save it again. 1,234 could be a thousand, so it is refused.
_DECIMAL_COMMA = re.compile(r"^(?![1-9]\d{0,2},\d{3}$)(\d+),(\d+)$")
_STAND_IN = {"type": "recorded-verdict", "name": "The verdict in the file"}


def is_own(table: Table) -> bool:
    return {name.lower().replace(" ", "_") for name in table.header} >= _NEEDED


def results_in(source: Source) -> Iterator[tuple[dict[str, Any], Place]]:
    table = read_table(source.data, source.name, source.sheet)
    if not is_own(table):
        raise source.refusal(_("This is not a results file."))
    plain = [name.lower().replace(" ", "_") for name in table.header]
    header = [a if a in FIXED_COLUMNS else b for a, b in zip(plain, table.header, strict=True)]
    for number, cells in table.rows:
        texts = cells if source.ending in WORKBOOK_ENDINGS else map(unguarded, cells)
        line = dict.fromkeys(FIXED_COLUMNS, "") | dict(zip(header, texts, strict=True))
        place = Place(source.name, number)
        yield _result(line, place), place


def _result(line: dict[str, str], place: Place) -> dict[str, Any]:
    status, machine = (_status(line, name, place) for name in ("status", "machine_status"))
    row, column = (_position(line, name, place) for name in ("row", "column"))
    score, kind = _number(line, "score", place), line["error_kind"].strip().lower() or None
    low, high = (0, 1) if score is None else (score, score)
    own = {"status": machine, "score": score, "error_kind": kind}
    verdict = {"pass": machine == "pass", "score": score, "reason": line["reason"]}
    checks = [] if line["reason"].startswith("Unchecked") else [_STAND_IN]
    components: list[dict[str, Any]] = [
        {**verdict, "assertion": it, "evalsite": {**own, "metric": ""}} for it in checks
    ]
    if line["override_by"] or status != machine:
        if status == "error":
            raise refusal(place, _("`status` can override `machine_status` only as pass or fail."))
        author = {"author": line["override_by"] or "Spreadsheet"}
        rating = {"pass": status == "pass", "comment": line["override_note"], "metadata": author}
        components.append({**rating, "assertion": {"type": "human"}})
    metrics = {name: _number(line, METRIC + name, place) for name in _under(METRIC, line)}
    figures = {
        "latencyMs": _number(line, "latency_ms", place),
        "cost": _number(line, "cost", place),
    }
    answer = {"error": line["reason"]} if kind == "provider" else {"output": line["output"]}
    return {
        "testIdx": row,
        "promptIdx": column,
        "success": status == "pass",
        "status": status,
        "prompt": {"label": line["prompt"]},
        "provider": {"id": line["provider"]},
        "response": answer | {name: n for name, n in figures.items() if n is not None},
        "testCase": {
            "description": line["description"],
            "vars": _under(VAR, line),
            "metadata": _under(METADATA, line),
            "assert": checks,
        },
        "gradingResult": {**verdict, "componentResults": components},
        "evalsite": {
            **own,
            "low": low,
            "high": high,
            "test": row,
            "repeat": 0,
            "key": "",
            "metrics": {name: [mean, 1, 0, 0] for name, mean in metrics.items()},
        },
    }


def _under(prefix: str, line: dict[str, str]) -> dict[str, str]:
    named = ((name, text) for name, text in line.items() if name.lower().startswith(prefix))
    return {name[len(prefix) :]: text for name, text in named if text}


def _status(line: dict[str, str], name: str, place: Place) -> str:
    if (status := line[name].strip().lower()) not in STATUSES:
        problem = _("`%(column)s` must be pass, fail or error, not %(value)s.")
        raise refusal(place, problem % {"column": name, "value": quoted(line[name])})
    return status


def _position(line: dict[str, str], name: str, place: Place) -> int:
    number = _number(line, name, place)
    if number is None or number < 1 or number % 1:
        problem = _("`%(column)s` must be a number from 1, not %(value)s.")
        raise refusal(place, problem % {"column": name, "value": quoted(line[name])})
    return int(number) - 1


def _number(line: dict[str, str], name: str, place: Place) -> float | None:
    if not (text := line.get(name, "").strip()):
        return None
    with suppress(ValueError):
        if abs(number := float(_DECIMAL_COMMA.sub(r"\1.\2", text))) < 1e15:
            return number
    problem = _("`%(column)s` must be a number such as 0.5, not %(value)s.")
    raise refusal(place, problem % {"column": name, "value": quoted(text)})
