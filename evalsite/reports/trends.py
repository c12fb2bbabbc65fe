"""A suite's pass rate from run to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from evalsite.reports.shapes import Figure
from evalsite.runs.models import Run
from evalsite.runs.summaries import Figures, Summary
from evalsite.stats.rates import pass_rate


class TrendPoint(Struct):
    run: int
    number: int
    pass_rate: Figure
    config_changed: bool  # Since the point before.


def overall_rate(run: Run, figures: Figures) -> Figure | None:
    """From the rollups. A test counts once, however many columns and repeats it has."""
    if figures.pass_rate is None:
        return None
    tests = max(1, round(run.test_count * figures.cells / run.cell_count))
    counts = figures.counts
    return Figure.of(*pass_rate(counts["pass"], counts["error"], figures.cells, tests), tests)


def trend_of(runs: Sequence[Run], summaries: Mapping[int, Summary]) -> list[TrendPoint]:
    """`runs` is oldest first. A part of a suite says little about it, so only whole runs count."""
    points: list[TrendPoint] = []
    version = None
    for run in runs:
        whole = run.state == Run.State.DONE and not run.filtered
        if whole and (rate := overall_rate(run, summaries[run.pk].overall)):
            points.append(
                TrendPoint(run.pk, run.number, rate, version not in (None, run.version_id))
            )
            version = run.version_id
    return points
