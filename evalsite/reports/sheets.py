"""A run's verdicts and scores in memory, a test to a line. Read from the cells, not the rollups."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

from evalsite.reports.leniency import graders_that_cannot_fail
from evalsite.reports.scans import (
    NOTHING,
    OWN_SCORE,
    UNKNOWN,
    Graders,
    Outcome,
    fresh_scan,
    kept_scan,
)
from evalsite.reports.shapes import PASS_RATE, SCORE, RunFacts
from evalsite.runs.listing import columns_of
from evalsite.runs.models import Column, Run
from evalsite.stats.means import Score, tally_of
from evalsite.stats.rates import Tally

_VERDICTS = {"pass": Tally(1, 0, 1), "fail": Tally(0, 0, 1), "error": UNKNOWN, "": NOTHING}


def run_facts(run: Run) -> RunFacts:
    return RunFacts(
        run.pk,
        run.number,
        run.suite.name,
        run.version.number,
        run.state,
        run.test_count,
        run.git_commit,
        run.git_branch,
        run.tags,
    )


def column_names(columns: list[Column]) -> list[str]:
    """For each column, the least that tells it from the others."""
    prompts = [column.prompt_name for column in columns]
    providers = [column.provider_name for column in columns]
    for names in (prompts, providers):
        if len(set(names)) == len(names):
            return names
    return [" · ".join(pair) for pair in zip(prompts, providers, strict=True)]


class Sheet:
    def __init__(self, run: Run, *, fresh: bool = False) -> None:
        scan = fresh_scan(run) if fresh else kept_scan(run)
        self.run, self.columns = run, columns_of(run)
        self.names = column_names(self.columns)
        self.keys = scan.keys  # With `graders` and `first_rows`, it has an entry for each test.
        self.graders = list(map(scan.graders.__getitem__, scan.test_graders))
        self._tests = scan.row_tests or range(run.row_count)  # Each row's test.
        outcomes = list(map(scan.outcomes.__getitem__, scan.way_outcomes))
        self._cells = [list(map(outcomes.__getitem__, ways)) for ways in scan.cell_ways]
        self.outcomes = [Counter(column) for column in self._cells]
        self.missing_cells, self.stray_cells = scan.missing_cells, scan.stray_cells
        self._scan, self._scores_by_way = scan, lru_cache(maxsize=64)(self._read_scores)

    @cached_property
    def first_rows(self) -> Sequence[int]:
        if not self.repeats:
            return self._tests
        firsts: dict[int, int] = {}
        for row, test in enumerate(self._tests):
            firsts.setdefault(test, row)
        return list(firsts.values())

    @cached_property
    def metrics(self) -> list[str]:
        """The named ones."""
        return sorted(self._scan.scores.keys() - {OWN_SCORE})

    @property
    def repeats(self) -> bool:
        return self.run.row_count > self.run.test_count

    def overrides(self, column: int) -> int:
        return sum(n for each, n in self.outcomes[column].items() if each.overridden)

    @cached_property
    def _cannot_fail(self) -> set[Graders]:
        return graders_that_cannot_fail(self.run, set(self.graders))

    def unchecked(self, column: int, *, machine: bool) -> int:
        """A person's verdict checks a cell. An error does not hide that nothing would have."""
        lenient = self._cannot_fail
        if not (lenient or any(each.unchecked for each in self.outcomes[column])):
            return 0
        return sum(
            each.unchecked or self.graders[test] in lenient
            for each, test in zip(self._cells[column], self._tests, strict=True)
            if each.status and (machine or not each.overridden)
        )

    def series(self, column: int, metric: str = PASS_RATE, *, machine: bool = False) -> list[Tally]:
        """A tally for each test; NOTHING where it has no cell there, or no such metric."""
        if metric == PASS_RATE:
            tallies = {
                each: _VERDICTS[each.machine_status if machine else each.status]
                for each in self.outcomes[column]
            }
            return self._by_test(list(map(tallies.__getitem__, self._cells[column])))
        scores = self.cell_scores(column, metric, machine=machine)
        tallies_by_score = {score: tally_of(score) for score in set(scores)}
        return self._by_test(list(map(tallies_by_score.__getitem__, scores)))

    def scores(self, column: int, metric: str, *, machine: bool = False) -> Sequence[Score]:
        """The same as `series`, and much quicker where few scores are equal."""
        find = self.series if self.repeats else self.cell_scores
        return find(column, metric, machine=machine)

    def cell_scores(self, column: int, metric: str, *, machine: bool = False) -> list[Score]:
        """A metric's score in each row."""
        name = OWN_SCORE if metric == SCORE and SCORE not in self.metrics else metric
        by_way = self._scores_by_way(name, machine)
        rows = list(map(by_way.__getitem__, self._scan.cell_ways[column]))
        lacking = {
            each for each in self.outcomes[column] if each.broken and name not in each.metrics
        }
        if lacking:
            without = self._assertions_without(name)
            for at, each in enumerate(self._cells[column]):
                if each in lacking and self.graders[self._tests[at]][1] not in without:
                    rows[at] = UNKNOWN
        return rows

    def _read_scores(self, name: str, machine: bool) -> list[Score]:
        found: list[Score] = [NOTHING] * len(self._scan.way_outcomes)
        for way, score in zip(*self._scan.scores.get(name, ([], [])), strict=True):
            found[way] = UNKNOWN if score is None else score
        for way, scores in self._scan.machine_scores if machine else ():
            theirs = scores.get(name, NOTHING)
            found[way] = UNKNOWN if theirs is None else theirs
        return found

    @cached_property
    def _outcomes_by_assertions(self) -> set[tuple[str, Outcome]]:
        assertions = [self.graders[test][1] for test in self._tests]
        return {pair for column in self._cells for pair in zip(assertions, column, strict=True)}

    def _assertions_without(self, name: str) -> set[str]:
        """The lists of assertions that are seen to give no such score when nothing breaks."""
        seen = self._outcomes_by_assertions
        whole = {digests for digests, each in seen if each.status and not each.broken}
        return whole - {digests for digests, each in seen if name in each.metrics}

    def _by_test(self, rows: list[Tally]) -> list[Tally]:
        if not self.repeats:
            return rows
        repeats: list[list[Tally]] = [[] for _key in self.keys]
        for test, tally in zip(self._tests, rows, strict=True):
            repeats[test].append(tally)
        tests = list(map(tuple, repeats))
        sums = {each: Tally(*map(sum, zip(*each, strict=True))) for each in set(tests)}
        return [sums[each] for each in tests]


def counted(series: list[Tally]) -> Counter[Tally]:
    tests = Counter(series)
    del tests[NOTHING]
    return tests
