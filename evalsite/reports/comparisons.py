"""Two runs, or two columns: is the candidate better than the baseline, worse, or too close?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from django.utils.translation import get_language
from django.utils.translation import gettext as _
from msgspec import Struct

from evalsite.reports import conclusions
from evalsite.reports.baselines import metrics_to_lower
from evalsite.reports.config_changes import config_changes
from evalsite.reports.memos import remembered
from evalsite.reports.pairing import NO_TEST, Pairing, columns_named, paired_columns
from evalsite.reports.shapes import (
    PASS_RATE,
    SCORE,
    ColumnPair,
    Figure,
    MetricChange,
    RunComparison,
    Usage,
)
from evalsite.reports.sheets import Sheet, run_facts
from evalsite.runs.models import Run
from evalsite.runs.summaries import Figures, Summary, summary_of
from evalsite.stats import means
from evalsite.stats.paired import compare
from evalsite.stats.rates import Tally, repeated_pass_rate

KINDS = ("newly_failing", "newly_passing", "errored", "flaky", "added", "removed")
Pairs = Counter[tuple[Tally, Tally]]  # Tests, by the candidate's tally and the baseline's.
Rows = tuple[list[int], list[int]]  # Each test's first row in the baseline and in the candidate.


class Compared(Struct):
    comparison: RunComparison
    rows: list[dict[str, Rows]]  # For each pair of columns, by kind.


def compare_runs(
    baseline: Run,
    candidate: Run,
    *,
    baseline_column: str | int | None = None,
    candidate_column: str | int | None = None,
    lower_is_better: list[str] | None = None,
) -> Compared:
    """The caller checks that both may be seen. Raises ValidationError for an unknown column."""
    lower = sorted({*(lower_is_better or ()), *metrics_to_lower(candidate.suite_id)})

    def work_out() -> Compared:
        old = Sheet(baseline)
        pairing = Pairing(old, old if candidate == baseline else Sheet(candidate))
        return _compared(pairing, _chosen(pairing, baseline_column, candidate_column), lower)

    question = ["comparison", baseline_column, candidate_column, lower, get_language()]
    compared = remembered(candidate, baseline, question, Compared, work_out)
    # A run's tags can change without its results.
    compared.comparison.baseline = run_facts(baseline)
    compared.comparison.candidate = run_facts(candidate)
    return compared


def _chosen(
    pairing: Pairing, old_name: str | int | None, new_name: str | int | None
) -> list[tuple[int, int]]:
    """One named column is set against each of the other side's."""
    old, new = pairing.old.columns, pairing.new.columns
    olds, news = columns_named(old, old_name), columns_named(new, new_name)
    if (old_name is not None and len(olds) == 1) or (new_name is not None and len(news) == 1):
        pairs = [(was, now) for was in olds for now in news]
        return [pair for pair in pairs if old is not new or pair[0] != pair[1]] or pairs
    found = paired_columns([old[at] for at in olds], [new[at] for at in news])
    return [(was, now) for now, was in found.items()]


def _compared(pairing: Pairing, chosen: list[tuple[int, int]], lower: Container[str]) -> Compared:
    old, new = pairing.old, pairing.new
    before, after = (
        summary_of(old.run, ["status", "total", "count", "decided"]),
        summary_of(new.run),
    )
    sides = {old.run.pk: before.overall, new.run.pk: after.overall}
    names = list(dict.fromkeys([SCORE, *sorted({*old.metrics, *new.metrics} - {PASS_RATE})]))
    columns, rows = [], []
    for was, now in chosen:
        verdicts = pairing.series(was, now)
        tallies = Counter(zip(*verdicts, strict=True))
        rows.append(_rows_by_kind(pairing, verdicts, tallies))
        metrics = [_metric_change(pairing, was, now, name, name in lower) for name in names]
        rate = _rate_change(tallies)
        # Tests that cannot fail have no pass rate or score to compare.
        if before.overall.is_unchecked or after.overall.is_unchecked:
            rate, metrics[0] = (_checked_side(each, before, after) for each in (rate, metrics[0]))
        columns.append(
            ColumnPair(
                was,
                old.names[was],
                now,
                new.names[now],
                rate,
                [each for each in metrics if each.baseline or each.candidate],
                {kind: len(rows[-1][kind][0]) for kind in KINDS},
                _usage(before.columns[was]),
                _usage(after.columns[now]),
            )
        )
    olds, news = {was for was, _now in chosen}, {now for _was, now in chosen}
    comparison = RunComparison(
        "unknown",
        "",
        run_facts(old.run),
        run_facts(new.run),
        columns,
        [name for at, name in enumerate(old.names) if at not in olds],
        [name for at, name in enumerate(new.names) if at not in news],
        config_changes(pairing, chosen),
        bool(pairing.graders),
        sorted(pk for pk, figures in sides.items() if figures.total("judge_skipped")),
        sorted(pk for pk, figures in sides.items() if figures.is_unchecked),
        [text for run in dict.fromkeys([old.run, new.run]) if (text := _partial(run))],
    )
    conclusions.conclude(comparison)
    return Compared(comparison, rows)


def _checked_side(change: MetricChange, before: Summary, after: Summary) -> MetricChange:
    return MetricChange(
        change.name,
        None if before.overall.is_unchecked else change.baseline,
        None if after.overall.is_unchecked else change.candidate,
    )


def _partial(run: Run) -> str:
    if run.state != Run.State.DONE:
        return _("Run %d has not finished. Its missing cells count as errors.") % run.number
    return _("Run %d covers only part of its suite.") % run.number if run.filtered else ""


def _usage(figures: Figures) -> Usage:
    return Usage(figures.mean("latency_ms"), figures.mean("cost"))


def _sides(pairs: Pairs) -> tuple[Counter[Tally], Counter[Tally], Pairs]:
    """The baseline's tests, the candidate's, and those that both have."""
    old, new, both = Counter[Tally](), Counter[Tally](), Pairs()
    for (now, was), tests in pairs.items():
        if was.cells:
            old[was] += tests
        if now.cells:
            new[now] += tests
        if was.cells and now.cells:
            both[now, was] = tests
    return old, new, both


def rate_figure(tests: Counter[Tally]) -> Figure | None:
    return Figure.of(*repeated_pass_rate(tests), tests.total()) if tests else None


def mean_figure(tests: Counter[Tally], scale: means.Scale) -> Figure | None:
    mean = means.mean_of(tests, scale)
    return mean and Figure.of(*mean, tests.total())


def _ungraded(pairs: Pairs) -> int:
    return sum(tests for (now, was), tests in pairs.items() if now.errors or was.errors)


def _sign(value: float) -> int:
    return (value > 0) - (value < 0)


def _rate_change(pairs: Pairs) -> MetricChange:
    old, new, both = _sides(pairs)
    change = MetricChange(PASS_RATE, rate_figure(old), rate_figure(new), ungraded=_ungraded(both))
    if both:
        paired = compare(both)
        change.change, change.p = Figure.of(*paired.difference, paired.tests), paired.p
        direction = _sign(paired.better - paired.worse)
        change.direction = direction if direction == _sign(paired.difference.value) else 0
    return change


def _metric_change(pairing: Pairing, was: int, now: int, name: str, lower: bool) -> MetricChange:
    old, new = pairing.old.scores(was, name), pairing.new.scores(now, name)
    before, after = means.condensed(old), means.condensed(new)
    scale = means.Scale(min(before[1].least, after[1].least), max(before[1].most, after[1].most))
    spans = means.condensed_changes(*pairing.aligned(new, old), scale)
    change = MetricChange(name, mean_figure(*before), mean_figure(*after), lower_is_better=lower)
    change.ungraded = round(sum(n for low, high, n in spans if low != high))
    if (mean := means.known_mean(spans)) is not None:
        tests = round(sum(n for _low, _high, n in spans))
        change.change = Figure.of(mean, *means.change_limits(spans, scale), tests)
        change.p, change.direction = means.change_p(spans, scale), _sign(mean)
    return change


def _kinds(now: Tally, was: Tally) -> list[str]:
    both = now.cells and was.cells
    found = {
        "newly_failing": both and now.best_share < was.share,
        "newly_passing": both and now.share > was.best_share,
        "errored": both and now.errors + was.errors,
        "flaky": now.is_flaky or was.is_flaky,
        "added": now.cells and not was.cells,
        "removed": was.cells and not now.cells,
    }
    return [kind for kind, holds in found.items() if holds]


def _rows_by_kind(
    pairing: Pairing, verdicts: tuple[list[Tally], list[Tally]], tallies: Pairs
) -> dict[str, Rows]:
    kinds = {pair: _kinds(*pair) for pair in tallies}
    rows: dict[str, Rows] = {kind: ([], []) for kind in KINDS}
    old, new = pairing.old.first_rows, pairing.new.first_rows
    for at, pair in enumerate(zip(*verdicts, strict=True)):
        for kind in kinds[pair]:
            rows[kind][0].append(old[pairing.old_tests[at]] if pair[1].cells else NO_TEST)
            rows[kind][1].append(new[at] if pair[0].cells else NO_TEST)
    return rows
