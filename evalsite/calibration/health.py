"""How often each of a suite's criteria fails, decides, is overruled, and what it costs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from django.db.models import Count, Max
from django.utils import timezone

from evalsite.calibration import health_findings
from evalsite.calibration.health_findings import Finding
from evalsite.calibration.health_samples import Criteria, Seen, cells_in, drawn_rows, marked_rows
from evalsite.calibration.health_tallies import Tally
from evalsite.calibration.health_timings import rule_times
from evalsite.runs.definitions import Definitions
from evalsite.runs.models import Adjudication, Run
from evalsite.runs.reading import read_rows
from evalsite.runs.rollups import FAILED, OVERRIDDEN
from evalsite.runs.summaries import Summary, summaries_of
from evalsite.suites.models import Suite
from grading.aggregation import ERROR, FAIL, PASS, SKIPPED, aggregate
from grading.assertions import optional_number
from grading.results import Component, Outcome, walk

WINDOW_DAYS = 90
SAMPLED_CELLS = 2_000
_FAILING_CELLS = 1_000  # Read as well, so that a rare failure is not taken for none.
_OVERRIDDEN_CELLS = 1_000
_SAMPLED_RUNS = 10
_USUAL_CHECKS = 10
_CHARTED_RUNS = 30
_LAYERS = ("rules", "judge", "people", "nobody")
_PASSED = Outcome(PASS, 1.0, "")


@dataclass
class Share:
    """Who settled a run's cells. `nobody` takes in the errors and the unchecked."""

    run: Run
    counts: dict[str, int]

    @property
    def bands(self) -> list[tuple[str, float, float]]:
        """Each layer with its start and size, in hundredths of the run."""
        total, start, bands = sum(self.counts.values()) or 1, 0.0, []
        for layer, cells in self.counts.items():
            bands.append((layer, round(start, 2), round(100 * cells / total, 2)))
            start += 100 * cells / total
        return bands


@dataclass
class Health:
    shares: list[Share]  # Oldest first.
    runs: list[Run] = field(default_factory=list)  # Those sampled, newest first.
    cells: int = 0
    tallies: list[Tally] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_sample(self) -> bool:
        return self.cells < sum(run.cell_count for run in self.runs)


def health_of(suite: Suite) -> Health:
    done = (
        Run.objects.filter(suite=suite, state=Run.State.DONE).defer("warnings").order_by("-number")
    )
    charted = list(done[:_CHARTED_RUNS])[::-1]
    summaries = summaries_of(charted, ["decided", "status"])
    health = Health([_share(run, summaries[run.pk]) for run in charted])
    since = timezone.now() - timedelta(days=WINDOW_DAYS)
    # A run that was re-graded would count its outputs twice, under checks that are out of date.
    current = done.exclude(regrades__state=Run.State.DONE)
    recent = list(current.filter(created_at__gte=since).values_list("pk", flat=True))
    step = max(1.0, (len(recent) - 1) / (_SAMPLED_RUNS - 1))
    chosen = [recent[round(at * step)] for at in range(min(len(recent), _SAMPLED_RUNS))]
    health.runs = list(done.filter(pk__in=chosen).select_related("stored_setup")) or charted[-1:]
    decisions = Adjudication.objects.filter(suite=suite).aggregate(Max("pk"), Count("pk"))
    stamp = (*decisions.values(), *(run.finished_at for run in health.runs))
    health.cells, health.tallies = _counted(tuple(health.runs), stamp)
    health.findings = health_findings.findings_in(health.tallies)
    return health


@lru_cache(maxsize=8)
def _counted(runs: tuple[Run, ...], stamp: tuple[Any, ...]) -> tuple[int, list[Tally]]:
    """Cells change only by a person's decision, or by a retry, which ends at a new time."""
    counting = _Counting()
    for run in runs:
        counting.add_run(run, len(runs))
    for key, milliseconds in rule_times(runs[0]).items() if runs else ():
        if key in counting.tallies:
            counting.tallies[key].rule_ms = milliseconds
    return counting.cells, sorted(counting.tallies.values(), key=lambda it: -(it.fail_rate or 0))


def _share(run: Run, summary: Summary) -> Share:
    counts = dict.fromkeys(_LAYERS, 0) | summary.overall.counted("decided")
    counts["nobody"] += summary.overall.counts["error"]
    return Share(run, counts)


class _Counting:
    """Runs come newest first. A criterion that the newest whole run lacks has been retired."""

    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = {}
        self.cells = 0
        self._decisions: set[tuple[int, str]] = set()
        self._takes_new = True

    def add_run(self, run: Run, among: int) -> None:
        definitions, criteria = Definitions(run.pk), Criteria(run)
        among *= _heaviness(run)
        drawn = drawn_rows(run, SAMPLED_CELLS // among)
        for seen in cells_in(run, drawn, definitions):
            self._add_cell(seen, criteria, run.created_at, run.row_count / len(drawn))
        self._takes_new &= run.filtered
        failing = set(marked_rows(run, FAILED, _FAILING_CELLS // among)).difference(drawn)
        for seen in cells_in(run, list(failing), definitions):
            for tally, component in self._known(seen, criteria):
                tally.has_failed |= component.outcome.status is FAIL
        for seen in cells_in(run, marked_rows(run, OVERRIDDEN, _OVERRIDDEN_CELLS), definitions):
            self._add_decision(seen, criteria)

    def _known(self, seen: Seen, criteria: Criteria) -> list[tuple[Tally, Component]]:
        found = criteria.among(seen.components)
        return [(self.tallies[each.key], part) for each, part in found if each.key in self.tallies]

    def _add_cell(self, seen: Seen, criteria: Criteria, when: datetime, scale: float) -> None:
        bit = 1 << self.cells
        self.cells += 1
        may_have_one_cause = seen.cell.machine_status == "fail" and not _has_two_causes(seen)
        for criterion, component in criteria.among(seen.components):
            if criterion.key not in self.tallies and self._takes_new:
                self.tallies[criterion.key] = Tally(*criterion)
            if (tally := self.tallies.get(criterion.key)) is None:
                continue
            status = component.outcome.status
            tally.since = when
            if self._takes_new:
                tally.assertions.add(component.assertion)
            if status is SKIPPED:
                tally.skipped += 1
                continue
            tally.checked += 1
            if status is PASS:
                tally.passed_in |= bit
            elif status is ERROR:
                tally.cells["errored"].append(seen.cell.pk)
            else:
                tally.failed_in |= bit
                tally.has_failed = True
                tally.cells["fails"].append(seen.cell.pk)
                if may_have_one_cause and _passes_with(component, seen):
                    tally.cells["alone"].append(seen.cell.pk)
            if component.components or component.outcome.calls:
                _add_work(tally, component, seen, scale if self._takes_new else 0)

    def _add_decision(self, seen: Seen, criteria: Criteria) -> None:
        """A fail is overruled when a person passes the cell. An inherited decision counts once."""
        cell = seen.cell
        if cell.adjudication_id and cell.machine_status == "fail" and cell.status == "pass":
            for tally, component in self._known(seen, criteria):
                decision = (cell.adjudication_id, tally.key)
                if component.status is FAIL and decision not in self._decisions:
                    self._decisions.add(decision)
                    tally.cells["overruled"].append(cell.pk)
                    tally.has_failed = True


def _heaviness(run: Run) -> int:
    """How many usual cells one of its cells is worth, going by its first test."""
    first = next(read_rows(run, [0], with_cells=False)).test
    return max(1, sum(each.size for each in first.assertions) // _USUAL_CHECKS)


def _add_work(tally: Tally, component: Component, seen: Seen, scale: float) -> None:
    """`scale` is how many cells of the latest run this one stands for."""
    for part in walk([component]):
        calls = part.outcome.calls
        cost = sum(call.cost or 0 for call in calls)
        tally.calls += len(calls)
        tally.cost += cost
        tally.unpriced |= any(call.cost is None and call.output is not None for call in calls)
        tally.judge_ms += sum(call.latency_ms or 0 for call in calls)
        is_current = calls and scale and part is component
        if is_current and (kind := health_findings.reference_kind(part.assertion, seen.test.vars)):
            tally.settleable[kind] += len(calls) * scale
            tally.saving += cost * scale
    if component.assertion.type == "fallback":
        tried = [step for step in component.components if step.outcome.status is not SKIPPED]
        tally.settled_first += component.components[0].outcome.status is PASS
        tally.sent_to_judge += any(part.assertion.kind == "judge" for part in walk(tried))


def _has_two_causes(seen: Seen) -> bool:
    fatal = [each for each in seen.components if each.assertion.weight and each.status is FAIL]
    return len(fatal) > 1 and seen.test.settings.get("threshold") is None


def _passes_with(fixed: Component, seen: Seen) -> bool:
    """Whether the cell would pass if this one criterion did. A skipped judge is left out of it."""

    def mended(components: Sequence[Component]) -> list[Component]:
        members = []
        for each in components:
            assertion = each.assertion
            if each is fixed or each.outcome.status is SKIPPED:
                each = Component(assertion, _PASSED, "", 1.0, 1.0)
            elif assertion.type == "assert-set":
                inner = aggregate(mended(each.components), assertion.threshold, assertion.at_least)
                each = Component(assertion, inner[0], "", inner[1], inner[2])
            members.append(each)
        return members

    others = mended(seen.components)
    lost_row = any(c.assertion.kind == "comparison" and c.outcome.status is FAIL for c in others)
    verdict = aggregate(others, optional_number(seen.test.settings, "threshold"))[0]
    return verdict.status is PASS and not lost_row
