"""Comparisons, charts and the gate's verdict: {% load reports %}."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils.translation import gettext_lazy as _

from evalsite.pages import charts
from evalsite.pages.diffs import marked
from evalsite.reports import wording
from evalsite.reports.baselines import pinned_id
from evalsite.reports.changed_tests import ChangedTest
from evalsite.reports.decisions import standing_decisions
from evalsite.reports.findings import metric_title
from evalsite.reports.models import Decision
from evalsite.reports.shapes import PASS_RATE, SCORE, Figure, MetricChange
from evalsite.reports.trends import TrendPoint
from evalsite.runs.models import Run

register = template.Library()
register.filter("metric_title", metric_title)
register.filter("tests", wording.tests)

_BADGES = {
    "pass": ("pass", _("Pass")),
    "fail": ("fail", _("Fail")),
    "inconclusive": ("error", _("Inconclusive")),
    "better": ("pass", _("Better")),
    "worse": ("fail", _("Worse")),
    "mixed": ("error", _("Mixed")),
    "too_close": ("", _("Too close to call")),
    "unknown": ("", _("Cannot tell")),
}


@register.filter
def tone(verdict: str) -> str:
    return _BADGES[verdict][0]


@register.filter
def verdict_word(verdict: str) -> str:
    return str(_BADGES[verdict][1])


@register.inclusion_tag("reports/figure.html")
def figure(found: Figure | None, metric: str = PASS_RATE, change: bool = False) -> dict[str, Any]:
    if found is None:
        return {}
    share = metric == PASS_RATE
    value = wording.amount(found.value, share=share, change=change)
    return {
        "value": wording.points(value) if share and change else value,
        "span": wording.span(found, share=share, change=change),
        "n": f"{found.tests:,}",
    }


register.inclusion_tag("reports/by_machine.html", name="by_machine")(figure)


@register.filter
def interval(found: Figure) -> str:
    return wording.span(found, share=True)


@register.inclusion_tag("reports/change_bar.html")
def change_bar(metric: MetricChange, among: Sequence[MetricChange]) -> dict[str, Any]:
    others = [each.change for each in among if each.change]
    bar = metric.change and charts.change_bar(metric.change, others)
    return {"bar": bar, "tone": tone(metric.verdict)}


@register.inclusion_tag("reports/trend.html")
def trend_chart(points: Sequence[TrendPoint], small: bool = False) -> dict[str, Any]:
    return {**charts.trend(points), "small": small}


@register.filter
def bars(bins: Sequence[int]) -> list[tuple[int, int, int]]:
    """Each bar's left edge, its height out of 28, and its count. A lone cell still shows."""
    most = max(bins) or 1
    return [
        (9 * at, count and max(2, round(28 * count / most)), count) for at, count in enumerate(bins)
    ]


@register.filter
def changed_output(test: ChangedTest) -> str:
    old, new = (side and side.output for side in (test.baseline, test.candidate))
    return marked(old, new, brief=True) if old and new else new or ""


@register.simple_tag
def decision_on(run: Run) -> Decision | None:
    return standing_decisions([run.pk]).get(run.pk)


@register.simple_tag
def is_baseline(run: Run) -> bool:
    return pinned_id(run.suite_id) == run.pk


@register.filter
def pairs(tags: dict[str, Any]) -> list[tuple[str, Any]]:
    """In a template, `tags.items` would find a tag of that name."""
    return list(tags.items())


@register.filter
def misses(metric: str) -> str:
    """The matrix's filter for the cells that lower it."""
    return "status=fail" if metric in (PASS_RATE, SCORE) else urlencode({"metric": metric})
