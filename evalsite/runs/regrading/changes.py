"""What a re-grade changed: the graders' verdicts on the same outputs, before and after."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from evalsite.runs import bulk
from evalsite.runs.exports.encoding import for_markdown
from evalsite.runs.grid import start_of
from evalsite.runs.models import Cell, Row, RowStatus, Run
from evalsite.runs.regrading.lineage import lineage_of, source_of
from evalsite.runs.summaries import run_is_unchecked, summary_of
from grading.jsontext import as_text
from grading.phrases import counted

_TITLES = {"fail": "Newly failing", "pass": "Newly passing", "error": "Newly in error"}
_FIRST_TITLES = {"fail": "Failing", "pass": "Passing", "error": "In error"}
_STATUSES = {status[0]: status for status in _TITLES}
_TEXT_LENGTH = 200


@dataclass
class Change:
    cell_id: int
    source_cell_id: int
    was: str
    test: str = ""
    column: str = ""
    output: str = ""
    reason: str = ""
    old_reason: str = ""


@dataclass
class Changes:
    run: Run
    source: Run
    cells: int = 0
    counts: Counter[str] = field(default_factory=Counter)  # By the new verdict.
    listed: dict[str, list[Change]] = field(default_factory=dict)  # The first of each.
    passed_before: int = 0
    passed: int = 0
    spent: float = 0.0
    first_grading: bool = False  # Nothing was checked in the source.
    unchecked: bool = False  # Nothing is checked now.

    @property
    def titles(self) -> dict[str, str]:
        return _FIRST_TITLES if self.first_grading else _TITLES

    @property
    def headline(self) -> str:
        start = f"On {counted(self.cells, 'stored output')} from run {self.source.number}"
        if self.unchecked:
            return f"{start}, nothing was checked."
        if not (self.counts or self.first_grading):
            return f"{start}, no verdict changes."
        newly = "" if self.first_grading else "newly "
        errors = f", {self.counts['error']:,} {newly}in error" if self.counts["error"] else ""
        passing = self.passed if self.first_grading else self.counts["pass"]
        failing = self.counts["fail"]
        return (
            f"{start}: {passing:,} {newly}pass{'es' * (passing == 1)}, "
            f"{failing:,} {newly}fail{'s' * (failing == 1)}{errors}."
        )


def changes_of(run: Run, limit: int = 20) -> Changes | None:
    """None unless it took the outputs of a run that is still there."""
    lineage = lineage_of(run)
    source = source_of(run, lineage) if lineage else None
    if lineage is None or source is None:
        return None
    changes = Changes(run, source, listed={status: [] for status in _TITLES})
    figures = summary_of(run, ["total", "decided"]).overall
    changes.spent, changes.unchecked = figures.total("spent"), figures.is_unchecked
    changes.first_grading = run_is_unchecked(source)
    limit = 0 if changes.unchecked else limit
    before, first_id, source_first_id = dict(_verdicts(source)), run.first_id, source.first_id
    pairs: Counter[tuple[str, str]] = Counter()
    for row_id, letters in _verdicts(run):
        index = lineage.source_row(row_id - first_id)
        old = before.get(source_first_id + index, "")
        pairs[old, letters] += 1
        for column, (was, now) in enumerate(
            zip(old, letters, strict=False) if old != letters else ()
        ):
            if was != now and len(listed := changes.listed[_STATUSES[now]]) < limit:
                cell_id = run.cell_id(row_id - first_id, column)
                listed.append(Change(cell_id, source.cell_id(index, column), _STATUSES[was]))
    for (old, letters), rows in pairs.items():
        for was, now in zip(old, letters, strict=False):
            changes.cells += rows * (now != "-")
            changes.passed_before += rows * (was == "p")
            changes.passed += rows * (now == "p")
            if was != now:
                changes.counts[_STATUSES[now]] += rows
    _describe(run, [change for listed in changes.listed.values() for change in listed])
    return changes


def _verdicts(run: Run) -> Iterator[tuple[int, str]]:
    first, last = run.id_range
    statuses = RowStatus.objects.filter(pk__gte=first, pk__lte=last).order_by("pk")
    return bulk.stream(statuses.values_list("pk", "machine"))


def _describe(run: Run, listed: list[Change]) -> None:
    ids = [each for change in listed for each in (change.cell_id, change.source_cell_id)]
    found = Cell.objects.filter(pk__in=ids).annotate(start=start_of("output", _TEXT_LENGTH))
    cells = {
        each[0]: each
        for each in found.values_list("pk", "row_id", "column_index", "reason", "start")
    }
    rows = Row.objects.in_bulk([cells[change.cell_id][1] for change in listed])
    columns = list(run.columns.defer("prompt"))
    for change in listed:
        _, row_id, index, reason, output = cells[change.cell_id]
        row, column = rows[row_id], columns[index]
        name = row.description or ", ".join(map(as_text, row.vars.values()))
        change.test = _short(name or f"Test {row.index + 1}")
        change.column = _short(f"{column.prompt_name} · {column.provider_name}")
        change.output, change.reason = _short(output or ""), _short(reason)
        change.old_reason = _short(cells[change.source_cell_id][3])


def _short(text: str) -> str:
    text = " ".join(text[: _TEXT_LENGTH * 2].split())
    return text if len(text) <= _TEXT_LENGTH else text[: _TEXT_LENGTH - 1] + "…"


def as_markdown(changes: Changes) -> str:
    """For a pull request. Nothing that a model wrote can become a link, a mention or a tag."""
    run = changes.run
    lines = [
        f"### {_plain(run.suite.name)}: re-grade of run {changes.source.number}",
        "",
        f"**{changes.headline}**",
    ]
    if changes.first_grading:
        lines += ["", f"Nothing was checked in run {changes.source.number}."]
    elif not changes.unchecked:
        passed = f"{changes.passed:,} of {changes.cells:,} pass"
        lines += ["", f"{passed}; {changes.passed_before:,} did before."]
    lines += [line for warning in run.warnings for line in ("", f"> {_plain(warning)}")]
    for status, listed in changes.listed.items():
        if not listed:
            continue
        total = changes.counts[status]
        shown = f"first {len(listed)} of {total:,}" if total > len(listed) else total
        lines += ["", f"#### {changes.titles[status]} ({shown})", ""]
        lines += ["| Test | Column | Output | Before | Now |", "|---|---|---|---|---|"]
        for each in listed:
            before = "Unchecked" if changes.first_grading else each.old_reason
            texts = (each.test, each.column, each.output, before, each.reason)
            lines.append(f"| {' | '.join(map(_plain, texts))} |")
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    return for_markdown(_short(text))
