"""The figures in the matrix's headers. Each links to the cells behind it."""

from __future__ import annotations

from typing import Any, NamedTuple

from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.pages.matrix_overview import ROWS_READ_INLINE, error_links
from evalsite.pages.matrix_view import Link, MatrixView
from evalsite.pages.templatetags.figures import duration, percent, score, spending
from evalsite.reports import wording
from evalsite.reports.breakdowns import breakdown_of
from evalsite.runs.derived import derived_of
from evalsite.runs.leads import column_rates
from evalsite.stats.rates import Estimate

_FIGURES_AT_FIRST = 4
_MOST_FIGURES = 40
_CELLS_READ_INLINE = 600


class Bar(NamedTuple):
    name: str
    value: str
    url: str = ""
    share: str = ""  # From 0 to 1; empty for a figure with no such scale.
    title: str = ""
    n: str = ""


def headers(view: MatrixView) -> dict[str, Any]:
    summary, baseline = view.summary, view.filter.baseline
    metrics = list(summary.overall.metrics)[:_MOST_FIGURES]
    steps = list(summary.overall.counted("decided_by"))[:_MOST_FIGURES]
    derived = list(dict.fromkeys(name for each in view.columns for name in each.derived_metrics))
    most = None if view.figures else _FIGURES_AT_FIRST
    run = view.run
    rates = column_rates(run, summary, read_rows=run.row_count <= ROWS_READ_INLINE)
    spans = _metric_spans(view) if metrics else {}
    found = []
    for index in view.shown:
        column, figures = view.columns[index], summary.columns[index]
        values = derived_of(run, column, figures)
        derived_bars = [Bar(name, score(values.get(name)), title=_("Derived")) for name in derived]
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
                "figures": figures,
                "unchecked_url": view.only(decided="nobody", column=index),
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
