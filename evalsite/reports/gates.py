"""Holds a run to a policy: pass, fail or inconclusive. It stores nothing."""

from __future__ import annotations

from functools import cache
from itertools import compress
from urllib.parse import urlencode

from evalsite.reports import measures, people, wording
from evalsite.reports.drops import Drops, obstacle_to_pairing
from evalsite.reports.evidence import shortfalls
from evalsite.reports.findings import Demand, found_no_tests, judge, mending
from evalsite.reports.fit import check_metrics, derived_metrics_of
from evalsite.reports.pairing import columns_named
from evalsite.reports.phrases import gettext as _
from evalsite.reports.phrases import joined, ngettext
from evalsite.reports.policies import BUILT_IN, HUMAN, NEWLY_FAILING, QUEUES, Policy
from evalsite.reports.selections import Selections
from evalsite.reports.shapes import (
    PASS_RATE,
    SCORE,
    Figure,
    Finding,
    GateReport,
    GateVerdict,
    PolicyFacts,
    Shortfall,
)
from evalsite.reports.sheets import Sheet, counted, run_facts
from evalsite.runs.derived import derived_of
from evalsite.runs.models import Run
from evalsite.runs.summaries import summary_of


def hold_to(run: Run, policy: Policy, baseline: Run | None, facts: PolicyFacts) -> GateReport:
    """Raises ValidationError if the policy names what the run does not have."""
    gate = _Gate(run, policy, baseline)
    lacks, findings = gate.examine(machine=False)
    verdict, overrides = _verdict(lacks, findings), gate.overrides()
    by_machine = _verdict(*gate.examine(machine=True)) if overrides else verdict
    notes = [_note_on_overrides(overrides, verdict, by_machine)] if overrides else []
    return GateReport(
        verdict,
        _headline(lacks, findings),
        run_facts(run),
        run_facts(baseline) if baseline else None,
        facts,
        lacks,
        findings,
        overrides,
        by_machine != verdict,
        [*notes, *gate.notes()],
    )


def _verdict(lacks: list[Shortfall], findings: list[Finding]) -> GateVerdict:
    verdicts = {finding.verdict for finding in findings}
    if lacks:
        return "inconclusive"
    return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"


def _note_on_overrides(count: int, verdict: GateVerdict, by_machine: GateVerdict) -> str:
    without = {
        "pass": _("The verdict rests on overrides: by the graders alone, it would pass."),
        "fail": _("The verdict rests on overrides: by the graders alone, it would fail."),
        "inconclusive": _(
            "The verdict rests on overrides: by the graders alone, it would be inconclusive."
        ),
        verdict: _("The verdict would be the same with no overrides."),
    }[by_machine]
    return joined([ngettext("%d override counts.", "%d overrides count.", count) % count, without])


def _headline(lacks: list[Shortfall], findings: list[Finding]) -> str:
    if lacks:
        return _("The evidence is not whole. %s") % lacks[0].text
    for verdict, one, several in (
        ("fail", _("Missed “%(first)s”."), _("Missed “%(first)s”, and %(more)d more.")),
        (
            "inconclusive",
            _("Cannot yet tell if it meets “%(first)s”."),
            _("Cannot yet tell if it meets “%(first)s”, and %(more)d more."),
        ),
    ):
        if names := [each.requirement for each in findings if each.verdict == verdict]:
            more = len(set(names)) - 1
            return (several if more else one) % {"first": names[0], "more": more}
    return _("Every requirement is met.")


class _Gate:
    def __init__(self, run: Run, policy: Policy, baseline: Run | None) -> None:
        self.run, self.policy = run, policy
        self.sheet = Sheet(run, fresh=True)  # Only the cells themselves show that all are there.
        self.demands: list[tuple[Demand, int | None]] = []
        everywhere = columns_named(self.sheet.columns, policy.column)
        for each in policy.require:
            own = each.column is not None and columns_named(self.sheet.columns, each.column)
            columns = [None] if each.metric in QUEUES else own or everywhere
            self.demands += [(Demand(each, key), at) for key in each.limits for at in columns]
        self.columns = sorted({at for _each, at in self.demands if at is not None}) or everywhere
        check_metrics(self.sheet, policy)
        self.selections = Selections(self.sheet, strict=True)
        for each in policy.require:
            if each.where:  # A slip in it is an error even when there is no baseline.
                self.selections.chosen(each.where)
        self.obstacle = obstacle_to_pairing(run, baseline, policy)
        self.drops = Drops(self.selections, baseline) if baseline and not self.obstacle else None
        self._most_rounds = 0
        self._estimates = cache(
            lambda exact: people.estimates(run, exact=exact, rounds=policy.rounds)
        )

    def overrides(self) -> int:
        own = sum(map(self.sheet.overrides, self.columns))
        return own + (self.drops.overrides(self.columns) if self.drops else 0)

    def examine(self, *, machine: bool) -> tuple[list[Shortfall], list[Finding]]:
        """`machine` leaves out overrides."""
        lacks = shortfalls(self.sheet, self.policy, self.columns, machine=machine)
        findings = [self._finding(demand, column, machine) for demand, column in self.demands]
        for finding in findings if lacks else ():
            finding.verdict, finding.advice = "inconclusive", ""
        if any(each.kind == "unchecked" for each in lacks):
            columns = summary_of(self.run, ["decided"]).columns
            unchecked = {at for at, figures in enumerate(columns) if figures.is_unchecked}
            for finding in findings:
                if finding.column in unchecked and finding.metric in (PASS_RATE, SCORE):
                    finding.figure, finding.evidence = None, _("Nothing was checked")
        return lacks, findings

    def notes(self) -> list[str]:
        """Call `examine` first."""
        notes: list[str] = []
        if self.drops and self.drops.pairing.graders:
            notes += [_("The graders differ from the baseline's, which can itself move a figure.")]
        if self._most_rounds > self.policy.rounds:
            note = _(
                "There were %(seen)d review rounds, and the policy planned %(planned)d. "
                "Each extra look makes a lucky pass likelier."
            )
            notes.append(note % {"seen": self._most_rounds, "planned": self.policy.rounds})
        return notes

    def _finding(self, demand: Demand, column: int | None, machine: bool) -> Finding:
        metric = demand.requirement.metric
        name = "" if column is None else wording.short(self.sheet.names[column])
        finding = Finding(demand.in_words(), metric, column, name)
        if column is None:
            people.judge_queue(finding, demand, self.run)
        elif metric == HUMAN:
            found = self._estimates(demand.requirement.exact)[column]
            people.judge_human_rate(finding, demand, self.run, found)
            self._most_rounds = max(self._most_rounds, found.finished_rounds if found else 0)
        elif demand.is_change or metric == NEWLY_FAILING:
            if self.drops:
                self.drops.judge(finding, demand, column, machine)
            elif self.obstacle:
                finding.evidence, finding.advice = self.obstacle
        elif metric in derived_metrics_of(self.sheet):
            self._judge_derived(finding, demand, column, machine)
        else:
            self._judge_level(finding, demand, column, machine)
        return finding

    def _judge_derived(self, finding: Finding, demand: Demand, column: int, machine: bool) -> None:
        stored, figures = self.sheet.columns[column], summary_of(self.run).columns[column]
        values = stored.derived_metrics if machine else derived_of(self.run, stored, figures)
        value = values.get(finding.metric)
        gaps = any(each.broken or each.has_gaps for each in self.sheet.outcomes[column])
        if gaps or not isinstance(value, int | float) or not abs(value) < 1e300:
            finding.evidence = _("It could not be worked out from every cell.")
            finding.advice = mending(self.sheet, column) if gaps else _("Check its formula.")
            return
        finding.figure = Figure(value, value, value, len(self.sheet.keys))
        finding.verdict = demand.bound.verdict((value, value))
        finding.evidence = demand.evidence(finding.figure, wording.tests(len(self.sheet.keys)))

    def _judge_level(self, finding: Finding, demand: Demand, column: int, machine: bool) -> None:
        metric, where = finding.metric, demand.requirement.where
        series = self.sheet.series(column, metric, machine=machine)
        if where:
            series = list(compress(series, self.selections.chosen(where)))
        misses = {"metric": metric} if metric not in BUILT_IN else {"status": "fail"}
        finding.path = f"{self.run.get_absolute_url()}?{urlencode({**misses, 'column': column})}"
        if tests := counted(series):
            measure = measures.level(metric, tests)
            judge(finding, demand, measure, mending(self.sheet, column), advise=not machine)
        else:
            found_no_tests(finding)
