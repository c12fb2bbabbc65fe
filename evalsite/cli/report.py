"""A run's outcome, for a terminal."""

from __future__ import annotations

import shutil
import unicodedata
from collections.abc import Sequence

import click

from evalsite.cli.common import one_line
from evalsite.home import site_url
from evalsite.money import money
from evalsite.runs.derived import derived_of
from evalsite.runs.digests import number_digest
from evalsite.runs.models import Cell, Column, Mark, Row, Run
from evalsite.runs.rollups import ERRORED, FAILED
from evalsite.runs.summaries import Figures, Summary, summary_of
from grading.jsontext import as_text

_MOST_METRICS = 5
_COLOURS = {"pass": "green", "fail": "red", "error": "yellow"}


def print_report(run: Run, *, table: bool = True, link: bool = True, misses: int = 5) -> None:
    summary = summary_of(run)
    if table:
        columns = list(run.columns.defer("prompt"))
        click.secho(f"\n{one_line(run.suite.name, 100)}, run {run.number}\n", bold=True)
        print_table(_column_table(run, columns, summary))
        for status in (FAILED, ERRORED):
            _print_first(run, columns, summary, status, misses)
        click.echo()
    overall = summary.overall
    passed, failed, errors = overall.counts.values()
    line = (
        f"{passed:,} passed, {failed:,} failed, {errors:,} {'error' if errors == 1 else 'errors'}"
    )
    if overall.cells < run.cell_count:
        line += f"; {run.cell_count - overall.cells:,} not graded"
    if unchecked := overall.counted("decided").get("nobody"):
        line += f" ({unchecked:,} unchecked: no assertion counts)"
    click.echo(f"{line}.")
    if link:
        if overall.broken_cells:
            click.echo(f"Errors count as neither pass nor fail. To retry: evalsite retry {run.pk}")
        click.echo(f"{site_url()}{run.get_absolute_url()}  (`evalsite view` serves it)")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        padded = (
            text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)
        )
        click.secho("  ".join(padded).rstrip(), dim=number == 0)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def _column_table(run: Run, columns: Sequence[Column], summary: Summary) -> list[list[str]]:
    metrics = list(summary.overall.metrics)[:_MOST_METRICS]
    derived = list(columns[0].derived_metrics)[:_MOST_METRICS]
    names = [one_line(name, 14) for name in (*metrics, *derived)]
    rows = [["Prompt", "Provider", "Passed", "Errors", *names, "Cost", "Judging", "Latency"]]
    for column, figures in zip(columns, summary.columns, strict=True):
        latency = figures.mean("latency_ms")
        means = [
            figures.metrics[name].mean if name in figures.metrics else None for name in metrics
        ]
        means += map(derived_of(run, column, figures).get, derived)
        rows.append(
            [
                one_line(column.prompt_name, 32),
                one_line(column.provider_name, 28),
                _rate(figures),
                f"{figures.counts['error']:,}",
                *("-" if mean is None else f"{mean:.2f}" for mean in means),
                money(figures.cost),
                money(figures.judge_cost) if figures.total("judge_calls") else "-",
                "-" if latency is None else f"{latency:,.0f} ms",
            ]
        )
    return rows


def _rate(figures: Figures) -> str:
    if figures.pass_rate is None:
        return "nothing checked" if figures.is_unchecked else "-"
    return f"{figures.pass_rate:.1%} ({figures.counts['pass']:,} of {figures.cells:,})"


def _print_first(
    run: Run, columns: Sequence[Column], summary: Summary, status: str, limit: int
) -> None:
    marks = Mark.objects.filter(run=run, digest=number_digest(status)).order_by("row_id")
    rows = Row.objects.in_bulk(list(marks.values_list("row_id", flat=True)[:limit]))
    ids = [run.cell_id(row.index, column.index) for row in rows.values() for column in columns]
    found = Cell.objects.filter(pk__in=ids, status=status).order_by("pk")
    cells = list(found.only("row_id", "column_index", "reason", "error_kind")[:limit])
    if not cells:
        return
    total, width = summary.overall.counts[status], max(80, shutil.get_terminal_size().columns)
    title = "Failures" if status == FAILED else "Errors"
    click.secho(
        f"\n{title}" + (f" (first {len(cells)} of {total:,})" if total > len(cells) else ""),
        bold=True,
    )
    for cell in cells:
        row, column = rows[cell.row_id], columns[cell.column_index]
        name = row.description or ", ".join(map(as_text, row.vars.values())) or f"Test {row.index}"
        sign = "✗" if status == FAILED else f"! {cell.error_kind} error:"
        place = f"{one_line(column.prompt_name, 32)} · {one_line(column.provider_name, 28)}"
        click.echo(f"{click.style(sign, fg=_COLOURS[status])} {one_line(name, 50)}  [{place}]")
        click.echo(f"    {one_line(cell.reason, 3 * width)}")
