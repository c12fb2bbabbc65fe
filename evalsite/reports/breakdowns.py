"""Where a run fails: its metrics with their intervals and spreads, and its results by slice."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import islice

from django.utils.translation import gettext as _
from msgspec import Struct

from evalsite.reports.changed_tests import sides_of, titles_of
from evalsite.reports.comparisons import mean_figure, rate_figure
from evalsite.reports.memos import remembered
from evalsite.reports.pairing import no_such
from evalsite.reports.selections import field_of_tests, values_of
from evalsite.reports.shapes import SCORE, Figure
from evalsite.reports.sheets import Sheet, counted
from evalsite.runs.models import Run
from evalsite.runs.summaries import run_is_unchecked, summary_of
from evalsite.stats.means import condensed
from evalsite.stats.rates import Tally

BINS = 10
_MOST_SLICES = 50
_MOST_KEYS = 100
_MOST_METRICS = 40
_MOST_FLAKY = 50
_VALUE_LENGTH = 200


class Spread(Struct):
    mean: Figure | None
    ungraded: int
    bins: list[int]  # Cells, in equal steps from the metric's least to its most.
    machine_mean: Figure | None  # By the graders alone, if people's overrules moved it.


class MetricProfile(Struct):
    name: str
    least: float
    most: float
    columns: list[Spread]


class ColumnProfile(Struct):
    name: str
    pass_rate: Figure | None
    machine_pass_rate: Figure | None  # By the graders alone, if overrides moved it.
    latency_ms: float | None
    cost: float | None  # A cell's mean.


class FlakyTest(Struct):
    title: str
    column_name: str
    cell: int  # A repeat that failed.
    passes: int
    repeats: int


class Breakdown(Struct):
    columns: list[ColumnProfile]
    metrics: list[MetricProfile]
    missed_assertions: dict[str, int]  # Rows on which each failed or broke, most first.
    keys: list[str]  # What it can be sliced by: `metadata.NAME` or `vars.NAME`.
    flaky_count: int  # Tests whose repeats disagree, counted in each column.
    flaky: list[FlakyTest]  # The first of them.


class Slice(Struct):
    value: str | None  # Null gathers the tests that have no such key.
    tests: int
    pass_rates: list[Figure | None]  # By column.
    errors: list[int]
    rows: list[int]  # Each test's first row.


class Slices(Struct):
    key: str
    values: int
    slices: list[Slice]  # Lowest pass rate first. Of many values, those with most failures.


def breakdown_of(run: Run) -> Breakdown:
    return remembered(run, run, ["breakdown"], Breakdown, lambda: _breakdown(Sheet(run)))


def _breakdown(sheet: Sheet) -> Breakdown:
    summary = summary_of(sheet.run)
    checked = not summary.overall.is_unchecked
    columns = [
        ColumnProfile(
            name,
            rate_figure(counted(sheet.series(at))) if checked else None,
            _machine_rate(sheet, at) if checked else None,
            summary.columns[at].mean("latency_ms"),
            summary.columns[at].mean("cost"),
        )
        for at, name in enumerate(sheet.names)
    ]
    keys: list[str] = []
    for field in ("metadata", "vars"):
        names = Counter(name for test in field_of_tests(sheet, field) for name in test)
        keys += [f"{field}.{name}" for name, _tests in names.most_common(_MOST_KEYS)]
    names_shown = islice(dict.fromkeys([SCORE, *sheet.metrics]), _MOST_METRICS)
    missed = Counter(summary.marks_under("check:")).most_common(_MOST_KEYS)
    metrics = [_profile(sheet, name) for name in names_shown]
    return Breakdown(columns, metrics, dict(missed), keys, *_flaky(sheet))


def _flaky(sheet: Sheet) -> tuple[int, list[FlakyTest]]:
    count, listed = 0, list[FlakyTest]()
    for column, name in enumerate(sheet.names if sheet.repeats else ()):
        tests = zip(sheet.first_rows, sheet.series(column), strict=True)
        rows = [row for row, tally in tests if tally.is_flaky]
        count += len(rows)
        if rows := rows[: _MOST_FLAKY - len(listed)]:
            titles = titles_of(sheet.run, rows)
            for row, side in sides_of(sheet.run, column, rows, "fep", length=1).items():
                listed.append(FlakyTest(titles[row], name, side.cell, side.passes, side.repeats))
    return count, listed


def _machine_rate(sheet: Sheet, column: int) -> Figure | None:
    theirs = sheet.series(column, machine=True)
    return rate_figure(counted(theirs)) if theirs != sheet.series(column) else None


def _profile(sheet: Sheet, name: str) -> MetricProfile:
    columns = [sheet.cell_scores(at, name) for at in range(len(sheet.names))]
    scales = [condensed(cells)[1] for cells in columns]
    least, most = min(each.least for each in scales), max(each.most for each in scales)
    spreads = []
    for at, cells in enumerate(columns):
        bins, ungraded = [0] * BINS, 0
        for score, count in Counter(cells).items():
            if isinstance(score, Tally):
                ungraded += score.errors * count
            else:
                bins[min(BINS - 1, int((score - least) / (most - least) * BINS + 1e-9))] += count
        scores = sheet.scores(at, name)
        theirs = sheet.scores(at, name, machine=True) if sheet.overrides(at) else scores
        by_machine = mean_figure(*condensed(theirs)) if theirs != scores else None
        spreads.append(Spread(mean_figure(*condensed(scores)), ungraded, bins, by_machine))
    return MetricProfile(name, least, most, spreads)


def slices_of(run: Run, key: str, known: list[str]) -> Slices:
    """`known` is the breakdown's keys. Raises ValidationError for any other."""
    if key not in known:
        raise no_such(_("The run cannot be sliced by “%s”.") % key[:100], key[:100], known)
    return remembered(run, run, ["slices", key], Slices, lambda: _slices(Sheet(run), key))


def _slices(sheet: Sheet, key: str) -> Slices:
    field, _dot, name = key.partition(".")
    groups: dict[str | None, list[int]] = defaultdict(list)
    for at, test in enumerate(field_of_tests(sheet, field)):
        values = {value[:_VALUE_LENGTH] for value in values_of(test.get(name))}
        for value in values or [None]:
            groups[value].append(at)
    columns = [sheet.series(at) for at in range(len(sheet.names))]
    fails = list(map(sum, zip(*(map(_fails, column) for column in columns), strict=True)))
    failures = {value: sum(map(fails.__getitem__, tests)) for value, tests in groups.items()}
    worst = sorted(groups, key=lambda value: (-failures[value], -len(groups[value])))[:_MOST_SLICES]
    slices, unchecked = [], run_is_unchecked(sheet.run)
    for value in sorted(worst, key=lambda value: -failures[value] / len(groups[value])):
        tests = sorted(groups[value], key=lambda at: not fails[at])
        tallies = [counted([column[at] for at in tests]) for column in columns]
        errors = [sum(tally.errors * n for tally, n in each.items()) for each in tallies]
        rows = [sheet.first_rows[at] for at in tests]
        rates = [None if unchecked else rate_figure(each) for each in tallies]
        slices.append(Slice(value, len(tests), rates, errors, rows))
    return Slices(key, len(groups), slices)


def _fails(test: Tally) -> float:
    return test.cells - test.passes - test.errors
