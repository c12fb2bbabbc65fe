"""The requirements that set a run against its baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from itertools import compress, zip_longest
from urllib.parse import urlencode

from evalsite.reports import measures, wording
from evalsite.reports.baselines import pinned_id
from evalsite.reports.findings import Demand, found_no_tests, judge, mending
from evalsite.reports.pairing import Pairing, paired_columns
from evalsite.reports.phrases import gettext as _
from evalsite.reports.policies import NEWLY_FAILING, PINNED, Policy
from evalsite.reports.scans import NOTHING, UNKNOWN
from evalsite.reports.selections import Selections
from evalsite.reports.shapes import PASS_RATE, Finding
from evalsite.reports.sheets import Sheet
from evalsite.runs.models import Run
from evalsite.stats.rates import Tally

Pairs = Counter[tuple[Tally, Tally]]  # Tests, by the run's tally and the baseline's.


def obstacle_to_pairing(run: Run, baseline: Run | None, policy: Policy) -> tuple[str, str] | None:
    """Why there is nothing to measure a change from, and what would mend that."""
    if baseline == run:
        advice = _("Name an earlier run as the baseline, or use the pinned one.")
        return _("The baseline is this run itself, which is no evidence of a change."), advice
    if baseline:
        unfinished = _("The baseline has not finished."), _("Finish it, or use another.")
        return None if baseline.state == Run.State.DONE else unfinished
    if policy.baseline != PINNED:
        missing = _("The project has no run with the id %s.") % policy.baseline
        return missing, _("Name another baseline.")
    if pinned_id(run.suite_id) == run.pk:
        advice = _("Later runs are held to this one. To gate it, name another as `baseline`.")
        return _("This run is the pinned baseline, and it replaced no other."), advice
    return _("No run is pinned as the baseline."), _("Pin the run that is live now.")


class Drops:
    def __init__(self, selections: Selections, baseline: Run) -> None:
        old, new = Sheet(baseline), selections.sheet
        self.pairing = Pairing(old, new)
        self._old_columns = paired_columns(old.columns, new.columns)
        self._selections, self._old_selections = selections, Selections(old, strict=False)

    def overrides(self, columns: Container[int]) -> int:
        """In the baseline's columns that pair with these."""
        olds = [was for now, was in self._old_columns.items() if now in columns]
        return sum(map(self.pairing.old.overrides, olds))

    def judge(self, finding: Finding, demand: Demand, column: int, machine: bool) -> None:
        pairing, was = self.pairing, self._old_columns.get(column)
        if was is None:
            finding.evidence = _("No column of the baseline pairs with this one.")
            finding.advice = _("Give the column the same label in both runs, or gate another.")
            return
        query = urlencode({"baseline": pairing.old.run.pk, "pair": f"{was}-{column}"})
        finding.path = f"{pairing.new.run.get_absolute_url()}compare/?{query}"
        metric = PASS_RATE if finding.metric == NEWLY_FAILING else finding.metric
        new, old = pairing.series(was, column, metric, machine=machine)
        pairs = self._pairs(demand, new, old)
        both = sum(n for (now, before), n in pairs.items() if now.cells and before.cells)
        if not pairs:
            found_no_tests(finding)
        elif 2 * both < pairs.total():
            words = {"both": f"{both:,}", "tests": wording.tests(pairs.total())}
            finding.evidence = _("Only %(both)s of %(tests)s pair with the baseline's.") % words
            finding.advice = _("Use a baseline that ran the same tests, with the same metrics.")
        else:
            same_tests = _("Use a baseline with the same tests.")
            mend = mending(pairing.new, column) if both == pairs.total() else same_tests
            judge(finding, demand, _change(demand, pairs), mend, advise=not machine)
            self._allow_for_edits(finding, demand, new, old)

    def _allow_for_edits(
        self, finding: Finding, demand: Demand, new: list[Tally], old: list[Tally]
    ) -> None:
        """A looser grader or an easier test hides a drop, so a pass must hold whatever it gave."""
        graders, edited = self.pairing.graders, self.pairing.edited
        if finding.verdict != "pass" or not (graders or edited):
            return
        unlike = range(len(old)) if graders.judges else graders.tests | edited
        doubted = [UNKNOWN if at in unlike and now.cells else now for at, now in enumerate(new)]
        measure = _change(demand, self._pairs(demand, doubted, old))
        if demand.bound.verdict(measure.limits(demand.requirement.exact)) == "pass":
            return
        finding.verdict = "inconclusive"
        if graders:
            finding.advice = _(
                "The two runs were graded differently, which could hide a drop. Re-grade the "
                "baseline with this run's graders, and use that as the baseline."
            )
        else:
            finding.advice = _(
                "Some tests have other vars than in the baseline, which could hide a drop. Run "
                "what is live on these tests, and use that as the baseline."
            )

    def _pairs(self, demand: Demand, new: list[Tally], old: list[Tally]) -> Pairs:
        both = zip(new, old, strict=True)
        if where := demand.requirement.where:
            # Chosen in either run, or taking a test's tag away would hide its drop.
            olds = [*self._old_selections.chosen(where), False]
            before = map(olds.__getitem__, self.pairing.old_tests)
            kept = map(any, zip_longest(self._selections.chosen(where), before))
        pairs = Counter(compress(both, kept) if where else both)
        del pairs[NOTHING, NOTHING]
        return pairs


def _change(demand: Demand, pairs: Pairs) -> measures.Measure:
    """A test that one run lacks could have gone any way there, so removing it hides nothing."""
    filled = Pairs()
    for (now, was), tests in pairs.items():
        filled[now if now.cells else UNKNOWN, was if was.cells else UNKNOWN] += tests
    return measures.change(demand.requirement.metric, filled)
