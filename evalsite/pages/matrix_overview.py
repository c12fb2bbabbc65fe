"""The figures above the matrix. Each links to the cells behind it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalsite.pages.matrix_view import Link, MatrixView
from evalsite.pages.templatetags.figures import duration, error_count, percent
from evalsite.runs.leads import lead_of, needs_every_row
from evalsite.runs.summaries import Figures

ROWS_READ_INLINE = 3_000
_COLUMNS_COMPARED_INLINE = 12  # Every pair of them is tested.


def overview(view: MatrixView) -> dict[str, Any]:
    run, overall = view.run, view.summary.overall
    slow = len(view.shown) > _COLUMNS_COMPARED_INLINE or (
        run.row_count > ROWS_READ_INLINE and needs_every_row(run, view.summary, view.shown)
    )
    decided = overall.counted("decided")
    phrases = {
        "rules": _("%(count)s settled by rules"),
        "judge": _("%(count)s by the judge")
        if "rules" in decided
        else _("%(count)s settled by the judge"),
        "people": _("%(count)s decided by people"),
        "nobody": _("%(count)s unchecked"),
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
    if view.summary.overall.is_unchecked:
        return _("Nothing was checked"), _("There is no pass rate until these outputs are graded.")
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
