"""A requirement's verdict in words: what it demands, the evidence, and what would settle it."""

from __future__ import annotations

from dataclasses import dataclass

from evalsite.reports import wording
from evalsite.reports.measures import Bound, Measure
from evalsite.reports.phrases import gettext as _
from evalsite.reports.phrases import joined
from evalsite.reports.policies import (
    HUMAN,
    NEWLY_FAILING,
    PINNED,
    QUEUES,
    SHARES,
    Policy,
    Requirement,
)
from evalsite.reports.selections import values_of
from evalsite.reports.shapes import PASS_RATE, Figure, Finding
from evalsite.reports.sheets import Sheet

_MOST_VALUES = 6


def metric_title(metric: str) -> str:
    return {
        PASS_RATE: _("Pass rate"),
        HUMAN: _("Pass rate by people"),
        NEWLY_FAILING: _("Newly failing tests"),
        "open_disputes": _("Open disputes"),
        "needs_a_look": _("Cells that need a look"),
        "score": _("Score"),
    }.get(metric) or wording.short(metric)


@dataclass
class Demand:
    """One of a requirement's limits."""

    requirement: Requirement
    key: str

    @property
    def is_change(self) -> bool:
        return self.key in ("max_drop", "max_rise")

    @property
    def is_share(self) -> bool:
        return self.requirement.metric in SHARES

    @property
    def bound(self) -> Bound:
        value = self.requirement.limits[self.key]
        return Bound(-value if self.key == "max_drop" else value, self.key in ("min", "max_drop"))

    def in_words(self) -> str:
        requirement, value = self.requirement, self.requirement.limits[self.key]
        text = {
            "min": _("%(metric)s: at least %(limit)s"),
            "max": _("%(metric)s: at most %(limit)s"),
            "max_drop": _("%(metric)s: a drop of at most %(limit)s"),
            "max_rise": _("%(metric)s: a rise of at most %(limit)s"),
        }[self.key] % {
            "metric": metric_title(requirement.metric),
            "limit": wording.limit(value, share=self.is_share, change=self.is_change),
        }
        conditions = [
            _("%(key)s is %(values)s") % {"key": wording.short(key), "values": _some(values)}
            for key, values in requirement.where.items()
        ]
        words = {"requirement": text, "conditions": joined(conditions, _(" and "))}
        return _("%(requirement)s, where %(conditions)s") % words if conditions else text

    def evidence(self, figure: Figure, over: str) -> str:
        style = {"share": self.is_share, "change": self.is_change}
        value = wording.amount(figure.value, near=self.bound.value, **style)
        if self.is_change and self.is_share:
            value = wording.points(value)
        if self.is_change:
            value = _("A change of %s") % value
        span = wording.span(figure, near=self.bound.value, **style)
        words = {"value": value, "over": over, "span": span}
        if figure.value is None:
            return _("None of %s has a score.") % over
        if not self.requirement.exact:
            return _("%(value)s over %(over)s; 95%% interval %(span)s.") % words
        if figure.low == figure.high is not None:
            count = figure.value * figure.tests
            if self.is_share and not self.is_change and abs(count - round(count)) < 1e-6:
                return _("%(count)s of %(over)s, which is %(value)s.") % {
                    **words,
                    "count": f"{round(count):,}",
                }
            return _("%(value)s over exactly these %(over)s.") % words
        return _("%(value)s over exactly these %(over)s; could be %(span)s.") % words


def _some(values: object) -> str:
    listed = [wording.short(each) for each in values_of(values)]
    return joined([*listed[:_MOST_VALUES], "…" if listed[_MOST_VALUES:] else ""], _(" or "))


def policy_in_words(policy: Policy) -> list[str]:
    lines = []
    for each in policy.require:
        column = policy.column if each.column is None else each.column
        asides = [] if column is None or each.metric in QUEUES else [str(column)]
        asides += [_("exact")] if each.exact else []
        aside = f" ({', '.join(asides)})" if asides else ""
        lines += [f"{Demand(each, key).in_words()}{aside}" for key in each.limits]
    lines.append(
        _("At least %(tests)s, and at most %(errors)s errors")
        % {
            "tests": wording.tests(policy.min_tests),
            "errors": wording.limit(policy.max_error_rate, share=True),
        }
    )
    if pins := policy.dataset + policy.rubric:
        lines.append(_("Run with %s") % ", ".join(pins))
    if policy.baseline != PINNED:
        lines.append(_("The baseline is the run with the id %s") % policy.baseline)
    if policy.rounds > 1:
        lines.append(_("%d rounds of review are planned") % policy.rounds)
    return lines


def judge(finding: Finding, demand: Demand, measure: Measure, mend: str, *, advise: bool) -> None:
    exact, bound = demand.requirement.exact, demand.bound
    finding.figure, finding.verdict = measure.figure(exact), bound.verdict(measure.limits(exact))
    finding.evidence = demand.evidence(finding.figure, wording.tests(measure.size))
    if measure.unknown:
        aside = _("This allows for any result in %s that gave none.")
        finding.evidence = joined([finding.evidence, aside % wording.tests(measure.unknown)])
    if finding.verdict != "inconclusive" or not advise:
        return
    if bound.verdict(measure.limits(exact=True)) == "inconclusive":
        finding.advice = _("The tests with no result could tip it either way. %s") % mend
        return
    if projected := measure.tests_to_decide(bound):
        more, outcome = projected
        finding.advice = {
            "pass": _("About %s more tests like these would pass it, if the figure holds."),
            "fail": _("It leans towards failing. About %s more tests like these would show it."),
        }[outcome] % f"{more:,}"
    else:
        finding.advice = _(
            "The figure sits on the limit, so no number of tests would settle it. If these tests "
            "are a fixed set and not a sample, make the requirement exact."
        )
    if measure.unknown:
        finding.advice = joined([finding.advice, mend])


def found_no_tests(finding: Finding) -> None:
    finding.evidence = _("No test in this column is covered by it.")
    finding.advice = _("Check the requirement's metric and `where` against the tests.")


def mending(sheet: Sheet, column: int) -> str:
    """What would give a result to the tests that have none."""
    outcomes = sheet.outcomes[column]
    if any(each.broken for each in outcomes):
        return _("Retry the errors.")
    if any(each.has_gaps for each in outcomes):
        return _("Grade the judges that were skipped.")
    return _("Retry the baseline's errors, or grade its skipped judges.")
