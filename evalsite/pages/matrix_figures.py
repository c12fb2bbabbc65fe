"""The figures above the matrix and in its headers. Each links to the cells behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalsite.pages.matrix_view import MatrixView
from evalsite.pages.templatetags.figures import duration, error_count, percent, score, spending
from evalsite.reports import wording
from evalsite.reports.breakdowns import breakdown_of
from evalsite.runs.leads import column_rates, lead_of, needs_every_row
from evalsite.runs.summaries import Figures
from evalsite.stats.rates import Estimate

_FIGURES_AT_FIRST = 4
_MOST_FIGURES = 40
_ROWS_READ_INLINE = 3_000
_CELLS_READ_INLINE = 600
_COLUMNS_COMPARED_INLINE = 12  # Every pair of them is tested.


@dataclass(slots=True)
class Link:
    text: str
    url: str
    title: str = ""
    count: int | None = None
    current: bool = False


class Bar(NamedTuple):
    name: str
    value: str
    url: str = ""
    share: str = ""  # From 0 to 1; empty for a figure with no such scale.
    title: str = ""
    n: str = ""


def overview(view: MatrixView) -> dict[str, Any]:
    run, overall = view.run, view.summary.overall
    slow = len(view.shown) > _COLUMNS_COMPARED_INLINE or (
        run.row_count > _ROWS_READ_INLINE and needs_every_row(run, view.summary, view.shown)
    )
    decided = overall.counted("decided")
    phrases = {
        "rules": _("%(count)s settled by rules"),
        "judge": _("%(count)s by the judge")
        if "rules" in decided
        else _("%(count)s settled by the judge"),
        "people": _("%(count)s decided by people"),
        "nobody": _("%(count)s unchecked, with no assertion"),
    }
    figure = '<a class="figure" href="{}">{}</a>'
    settled = [
        SafeString(
            escape(phrase)
            % {"count": format_html(figure, view.only(decided=name), f"{decided[name]:,}")}
        )
        for name, phrase in phrases.items()
        if name in decided
    ]
    took = run.started_at and run.finished_at and run.finished_at - run.started_at
    return {
        "overall": overall,
        "lead": None if slow else lead_sentences(view),
        "lead_url": f"{reverse('run-lead', args=[run.pk])}?{urlencode(view.pairs())}",
        "settled": settled,
        "overridden": "people" in decided,
        "errors": error_links(view, overall),
        "took": duration(took.total_seconds() * 1000) if took else "",
    }


def lead_sentences(view: MatrixView) -> tuple[str, str]:
    """A headline and what backs it."""
    lead = lead_of(view.run, view.summary, view.shown)
    if lead is None:
        return _("No results yet"), _("Columns are compared as their cells are graded.")
    words = {"best": view.names[lead.column], "tests": _tests(lead.tests)}
    if not lead.beaten and not lead.too_close:
        words |= dict(zip(("rate", "low", "high"), map(percent, lead.rate), strict=True))
        return _("%(best)s passes %(rate)s") % words, (
            _("95%% interval %(low)s to %(high)s, over %(tests)s.") % words
        )
    other, comparison = next(iter((lead.beaten or lead.too_close).items()))
    value, low, high = (100 * each for each in comparison.difference)
    digits = int(0 < abs(value) < 2)
    words |= {
        "other": view.names[other],
        "tests": _tests(comparison.tests),
        "points": _points(value, 1).removesuffix(".0"),
        "low": _points(low, digits),
        "high": _points(high, digits),
    }
    interval = _("95%% interval %(low)s to %(high)s, over %(tests)s.") % words
    if not lead.beaten:
        gap = _("%(points)s points apart.") % words if value else _("They are level.")
        return _("%(best)s and %(other)s are too close to call") % words, f"{gap} {interval}"
    if lead.too_close:
        words["rivals"] = _some([view.names[index] for index in lead.too_close])
        interval += " " + _("Against %(rivals)s it is too close to call.") % words
    elif len(lead.beaten) > 1:
        interval += " " + _("It leads every other column too.")
    return _("%(best)s leads %(other)s by %(points)s points") % words, interval


def _points(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


def _tests(count: int) -> str:
    return ngettext("%s test", "%s tests", count) % f"{count:,}"


def _some(names: Sequence[str]) -> str:
    if len(names) > 2:
        return _("%(name)s and %(count)d more") % {"name": names[0], "count": len(names) - 1}
    pair = _("%(first)s and %(second)s") % {"first": names[0], "second": names[-1]}
    return pair if names[1:] else names[0]


def error_links(view: MatrixView, figures: Figures, column: int | None = None) -> list[Link]:
    links = [
        Link(
            error_count(count, kind),
            view.only(status="error", error=kind, column=column),
            _("Counted as neither pass nor fail"),
        )
        for kind, count in figures.counted("error").items()
    ]
    if others := figures.broken_cells - figures.counts["error"]:
        text = ngettext("%s with a broken check", "%s with broken checks", others) % f"{others:,}"
        title = _("Something broke in these cells, and their verdicts did not rest on it")
        links.append(Link(text, view.only(error="nondeciding", column=column), title))
    return links


def headers(view: MatrixView) -> dict[str, Any]:
    summary, baseline = view.summary, view.filter.baseline
    metrics = list(summary.overall.metrics)[:_MOST_FIGURES]
    steps = list(summary.overall.counted("decided_by"))[:_MOST_FIGURES]
    derived = list(dict.fromkeys(name for each in view.columns for name in each.derived_metrics))
    most = None if view.figures else _FIGURES_AT_FIRST
    run = view.run
    rates = column_rates(run, summary, read_rows=run.row_count <= _ROWS_READ_INLINE)
    spans = _metric_spans(view) if metrics else {}
    found = []
    for index in view.shown:
        column, figures = view.columns[index], summary.columns[index]
        derived_bars = [
            Bar(name, score(column.derived_metrics.get(name)), title=_("Derived"))
            for name in derived
        ]
        bars = [
            _metric_bar(view, index, name, spans.get((index, name), "")) for name in metrics[:most]
        ] + derived_bars
        if view.figures:  # Steps go by their types' names, which only a config's author knows.
            bars += [_step_bar(view, index, name) for name in steps]
        latency = figures.mean("latency_ms")
        found.append(
            {
                "index": index,
                "name": view.names[index],
                "aside": "" if column.provider_name in view.names[index] else column.provider_name,
                "rate": percent(figures.pass_rate),
                "interval": _span(rates[index]) if index in rates else "",
                "passes": _("%(passes)s of %(cells)s")
                % {"passes": f"{figures.counts['pass']:,}", "cells": f"{figures.cells:,}"},
                "prompt_url": f"{reverse('prompt', args=[view.run.pk, index])}?{baseline=}",
                "passes_url": view.only(status="pass", column=index),
                "fails_url": view.only(status="fail", column=index),
                "fails": _("%s failed") % f"{figures.counts['fail']:,}",
                "errors": error_links(view, figures, index),
                "is_baseline": index == baseline and view.run.column_count > 1,
                "changes": _changes(view, index) if index != baseline else None,
                "bars": bars[:most],
                "usage": " · ".join(
                    filter(None, ["" if latency is None else duration(latency), spending(figures)])
                ),
            }
        )
    extra = max(0, len(derived) + len(metrics) - _FIGURES_AT_FIRST) + len(steps)
    return {"headers": found, "extra": extra, "figures_url": view.url(figures=not view.figures)}


def _span(rate: Estimate) -> str:
    return _("%(low)s to %(high)s") % {"low": percent(rate.low), "high": percent(rate.high)}


def _changes(view: MatrixView, index: int) -> list[Link]:
    baseline, figures = view.filter.baseline, view.summary.columns
    better, worse = figures[index].beats(baseline), figures[baseline].beats(index)
    return [
        Link(f"{count:,}", view.only(change=change, column=index), title % view.names[baseline])
        for change, count, title in (
            ("better", better, _("Pass here and fail in %s")),
            ("worse", worse, _("Fail here and pass in %s")),
        )
    ]


def _metric_spans(view: MatrixView) -> dict[tuple[int, str], str]:
    """They take a scan of the cells, so a large run shows them only under “Where it fails”."""
    if view.run.cell_count > _CELLS_READ_INLINE or view.run.state in view.run.ACTIVE:
        return {}
    return {
        (index, metric.name): _("95%% interval %s.") % wording.span(spread.mean, share=False) + " "
        for metric in breakdown_of(view.run).metrics
        for index, spread in enumerate(metric.columns)
        if spread.mean
    }


def _metric_bar(view: MatrixView, index: int, name: str, span: str) -> Bar:
    metric = view.summary.columns[index].metrics.get(name)
    if metric is None:
        return Bar(name, "–")
    scaled = metric.mean is not None and -1e-9 <= metric.mean <= 1 + 1e-9
    words = {"graded": f"{metric.graded:,}", "cells": f"{metric.cells:,}"}
    return Bar(
        name,
        score(metric.mean),
        view.only(metric=name, column=index),
        f"{metric.mean:.3f}" if scaled else "",
        span + _("%(graded)s of %(cells)s graded. Opens the cells that missed it.") % words,
        words["graded"] if metric.graded == metric.cells else "{graded}/{cells}".format(**words),
    )


def _step_bar(view: MatrixView, index: int, name: str) -> Bar:
    figures = view.summary.columns[index]
    count = figures.counted("decided_by").get(name, 0)
    share = count / max(1, figures.cells)
    url, title = view.only(decided_by=name, column=index), _("The share of cells decided by this")
    return Bar(_("by %s") % name, percent(share), url, f"{share:.3f}", title, f"{count:,}")
