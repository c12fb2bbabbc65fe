"""A run's figures, read from its rollups. Every page, export, API call and gate uses these."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalsite.runs.models import WHOLE_RUN, Rollup, Run
from evalsite.runs.rollups import BROKEN, GRADED, METRIC, PLANNED, TO_MACHINE, WAITING

STATUSES = ("pass", "fail", "error")


@dataclass(frozen=True)
class MetricSummary:
    """The mean leaves out the cells where any result of this name is an error or was skipped."""

    name: str
    mean: float | None
    graded: int
    errors: int
    skipped: int

    @property
    def cells(self) -> int:
        return self.graded + self.errors + self.skipped


class Figures:
    """Of one column, or of several together."""

    def __init__(self) -> None:
        self.sums: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def counted(self, kind: str) -> dict[str, int]:
        """Kinds: error, broken (by kind of error); decided (rules, judge, people, nobody);
        decided_by (the rung, step or check)."""
        return {name: round(n) for name, n in sorted(self.sums[kind].items()) if round(n)}

    @property
    def waiting(self) -> dict[str, int]:
        """Cells in each of the queues for a person's decision."""
        return self.counted(WAITING)

    def total(self, name: str) -> float:
        """`score`, or a name in `Facts.usage`."""
        return self.sums["total"].get(name, 0.0)

    def count(self, name: str) -> int:
        """How many cells went into `total(name)`; also `cached` and `broken`."""
        return round(self.sums["count"].get(name, 0))

    def mean(self, name: str) -> float | None:
        return self.total(name) / self.count(name) if self.count(name) else None

    @cached_property
    def counts(self) -> dict[str, int]:
        return {status: round(self.sums["status"].get(status, 0)) for status in STATUSES}

    @cached_property
    def machine_counts(self) -> dict[str, int]:
        return {status: round(self.sums["machine"].get(status, 0)) for status in STATUSES}

    @property
    def cells(self) -> int:
        return sum(self.counts.values())

    @property
    def is_unchecked(self) -> bool:
        """Its passes are those of tests that cannot fail. Needs the kind `decided`."""
        decided = self.counted("decided")
        return "nobody" in decided and not decided.keys() & {"rules", "judge"}

    @property
    def pass_rate(self) -> float | None:
        """Errors stay in the denominator. None where nothing was checked."""
        return self.counts["pass"] / self.cells if self.cells and not self.is_unchecked else None

    @property
    def broken_cells(self) -> int:
        return self.count(BROKEN)

    @property
    def cost(self) -> float | None:
        """None when any answered cell's price is unknown."""
        answered = self.cells - self.counted(BROKEN).get("provider", 0)
        return self.total("cost") if self.count("cost") >= answered else None

    @property
    def judge_cost(self) -> float | None:
        return None if round(self.total("judge_unpriced")) else self.total("judge_cost")

    @cached_property
    def metrics(self) -> dict[str, MetricSummary]:
        return self._metrics(METRIC)

    @cached_property
    def machine_metrics(self) -> dict[str, MetricSummary]:
        """As if nobody had overruled a check."""
        return self._metrics(METRIC, TO_MACHINE)

    def _metrics(self, *families: str) -> dict[str, MetricSummary]:
        def summed(part: str, name: str) -> float:
            return sum(self.sums[f"{family}.{part}"].get(name, 0) for family in families)

        counts, found = ("graded", "errors", "skipped"), {}
        kinds = [f"{family}.{part}" for family in families for part in counts]
        for name in sorted({name for kind in kinds for name in self.sums[kind]}):
            graded, errors, skipped = (round(summed(part, name)) for part in counts)
            if graded or errors or skipped:
                mean = summed("scores", name) / graded if graded else None
                found[name] = MetricSummary(name, mean, graded, errors, skipped)
        return found

    @property
    def metric_totals(self) -> dict[str, float]:
        """Each metric's sum of score times weight, which derived metrics are written against."""
        return {name: self.sums["metric.total"].get(name, 0.0) for name in self.metrics}

    @property
    def machine_metric_totals(self) -> dict[str, float]:
        own, added = (self.sums[f"{family}.total"] for family in (METRIC, TO_MACHINE))
        return {name: own.get(name, 0.0) + added.get(name, 0.0) for name in self.machine_metrics}

    @property
    def has_overruled_metrics(self) -> bool:
        return any(abs(each) > 1e-9 for each in self.sums[f"{TO_MACHINE}.total"].values())

    def beats(self, column_index: int) -> int:
        """Rows that pass here and fail there."""
        return round(self.sums["beats"].get(str(column_index), 0))


class Summary:
    def __init__(self, column_count: int) -> None:
        self.columns = [Figures() for _ in range(column_count)]
        self.overall = Figures()
        self.marks: dict[str, int] = {}  # How many rows each filter matches.

    @property
    def graded_rows(self) -> int:
        return self.marks.get(GRADED, 0)

    def marks_under(self, prefix: str) -> dict[str, int]:
        """For `metric:`, `check:`, `error:` or `meta:`, with the prefix taken off."""
        found = sorted(item for item in self.marks.items() if item[0].startswith(prefix))
        return {name.removeprefix(prefix): rows for name, rows in found}


def summaries_of(runs: Sequence[Run], kinds: Iterable[str] | None = None) -> dict[int, Summary]:
    """In one query. `kinds` narrows it where only some figures are wanted."""
    summaries = {run.pk: Summary(run.column_count) for run in runs}
    rollups = Rollup.objects.filter(run_id__in=summaries)
    if kinds is not None:
        rollups = rollups.filter(kind__in=kinds)
    for run_id, column, kind, name, value in rollups.values_list(
        "run_id", "column_index", "kind", "name", "value"
    ):
        summary = summaries[run_id]
        if column != WHOLE_RUN:
            summary.columns[column].sums[kind][name] += value
            summary.overall.sums[kind][name] += value
        elif kind in ("rows", PLANNED) and round(value):
            summary.marks[name] = round(value)
    return summaries


def summary_of(run: Run, kinds: Iterable[str] | None = None) -> Summary:
    return summaries_of([run], kinds)[run.pk]


def run_is_unchecked(run: Run) -> bool:
    return summary_of(run, ["decided"]).overall.is_unchecked
