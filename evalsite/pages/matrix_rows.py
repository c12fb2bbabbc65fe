"""The matrix's rows, worked out here so that the template for a cell has little to do."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from evalsite.pages.diffs import marked
from evalsite.pages.matrix_view import MatrixView
from evalsite.pages.templatetags.figures import score, status_word
from evalsite.pages.templatetags.texts import clamp
from evalsite.runs.grid import Glimpse, Line, lines_of
from evalsite.runs.leads import tally_of

_CELLS_A_PAGE = 72
_FEWEST_LINES, _MOST_LINES = 4, 24
_SHORT_OUTPUT, _LONG_OUTPUT = 400, 4_000
_MOST_VARS, _VAR_LENGTH = 4, 160
# The score is in the cell already, and its few lines are better spent on the cause that follows.
_ARITHMETIC = re.compile(r"^The score is [\w .]+, under the threshold of [\d.]+\. (?=\S)")


@dataclass(slots=True)
class ShownCell:
    id: str
    tone: str
    word: str
    aside: str
    output: str
    badges: list[tuple[str, str]]  # (tone, text)
    why_tone: str = ""
    why_name: str = ""
    why: str = ""
    why_more: str = ""


def page_of_rows(view: MatrixView) -> dict[str, Any]:
    run = view.run
    size = max(_FEWEST_LINES, min(_MOST_LINES, _CELLS_A_PAGE // len(view.shown)))
    repeats = run.row_count // max(1, run.test_count)
    # Without a filter every repeat matches, so a page of tests takes that many more rows.
    step = view.walk.step(view.start, size if view.filter.narrows else size * min(repeats, 5))
    more = step.resume_at is not None
    return {
        "rows": shown_rows(view, step.rows, start=view.start),
        "more_url": view.url(**{"from": step.resume_at}) if more else "",
        "searched": step.resume_at if view.filter.narrows else None,
    }


def shown_rows(
    view: MatrixView, indexes: Sequence[int], *, start: int = 0, prefer: int | None = None
) -> list[dict[str, Any]]:
    length = _LONG_OUTPUT if view.long else _SHORT_OUTPUT
    columns = {*view.shown, view.filter.baseline} if view.diff else view.shown
    lines = lines_of(
        view.run, view.walk, indexes, columns, output_length=length, start=start, prefer=prefer
    )
    return [
        {
            "index": str(line.index),
            "title": line.description or _("Test %d") % (line.test_index + 1),
            "vars": [
                (name, clamp(text, _VAR_LENGTH))
                for name, text in list(line.vars.items())[:_MOST_VARS]
            ],
            "unsettled": any(not letters or "e" in letters for letters in line.letters.values()),
            "cells": [_cell(view, line, column, length) for column in view.shown],
        }
        for line in lines
    ]


def _cell(view: MatrixView, line: Line, column: int, length: int) -> ShownCell | dict[str, str]:
    glimpse = line.cells.get(column)
    if glimpse is None:
        if line.columns is not None and column not in line.columns:
            return {"absent": _("Not run in this column")}
        return {"absent": _("Waiting…") if view.run.state in view.run.ACTIVE else _("Not graded")}
    output = clamp(glimpse.output or "", length)
    baseline = line.cells.get(view.filter.baseline) if view.diff else None
    if baseline and baseline is not glimpse and None not in (baseline.output, glimpse.output):
        output = marked(clamp(baseline.output or "", length), output, brief=True)
    word = status_word(glimpse.status, glimpse.error_kind)
    cell = ShownCell(str(glimpse.id), glimpse.status, word, _score(glimpse), output, [])
    if glimpse.status != "error" and "broken" in glimpse.facts:
        cell.badges += [("error", status_word("error", kind)) for kind in glimpse.facts["broken"]]
    if override := line.overrides.get(column):
        inherited = override.cell_id != glimpse.id
        origin = _("Inherited from run %d") % override.run_number
        cell.badges.insert(0, ("human", origin if inherited else _("Overridden")))
        cell.why_tone = "human"
        machine = status_word(glimpse.machine_status).lower()
        cell.aside = _("grader: %s") % ", ".join(filter(None, [machine, cell.aside]))
        cell.why = (
            f"“{clamp(override.note, 200)}” {override.actor}"
            if override.note
            else str(override.actor)
        )
    else:
        _give_reason(cell, glimpse)
    if "disputed" in glimpse.facts:
        cell.badges.append(("human", _("Disputed")))
    if "recheck" in glimpse.facts:
        cell.badges.append(("human", _("Recheck")))
    if "doubt" in glimpse.facts and not override and glimpse.status != "error":
        cell.badges.append(("", _("Needs a look")))
    if len(line.letters) > 1:
        tally = tally_of([letters[column] for letters in line.letters.values() if letters])
        cell.badges.insert(0, ("", _("%(passes)d of %(cells)d pass") % tally._asdict()))
    return cell


def _score(glimpse: Glimpse) -> str:
    """The graders' own, whatever checks a person has overruled."""
    if graded := glimpse.facts.get("graded"):
        glimpse = glimpse._replace(
            **dict(zip(("score", "low", "high"), graded["scores"], strict=True))
        )
    scoreless = glimpse.score in (0, 1) and "misses" not in glimpse.facts
    if (scoreless and "unchecked" in glimpse.facts) or glimpse.error_kind == "provider":
        return ""
    if glimpse.machine_status == "error" and glimpse.low != glimpse.high:
        return _("%(low)s to %(high)s") % {"low": score(glimpse.low), "high": score(glimpse.high)}
    return "" if glimpse.score is None else score(glimpse.score)


def _give_reason(cell: ShownCell, glimpse: Glimpse) -> None:
    misses = glimpse.facts.get("misses", [])
    if glimpse.status != "pass":
        cell.why_tone, cell.why = glimpse.status, clamp(_ARITHMETIC.sub("", glimpse.reason), 300)
        cell.why_name = misses[0][1] if misses else ""
        cell.why_more = _("%d more") % (len(misses) - 1) if misses[1:] else ""
    elif "unchecked" in glimpse.facts:
        cell.tone, cell.word = "", _("Unchecked")
    elif failed := [metric for status, metric in misses if status == "fail"]:
        names = ", ".join(dict.fromkeys(filter(None, failed)))
        cell.why = _("Forgiven: %s") % (names or _("%d failed") % len(failed))
