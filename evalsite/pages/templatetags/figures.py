"""Numbers as pages show them: {% load figures %}."""

from typing import Any

from django import template
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from evalsite.money import money
from evalsite.runs.summaries import Figures, run_is_unchecked

register = template.Library()
register.filter(run_is_unchecked)

STATUS_WORDS = {
    "pass": gettext_lazy("Pass"),
    "fail": gettext_lazy("Fail"),
    "error": gettext_lazy("Error"),
    "skipped": gettext_lazy("Skipped"),
}
ERROR_WORDS = {
    "grader": gettext_lazy("Grader error"),
    "check": gettext_lazy("Check error"),
    "evidence": gettext_lazy("Evidence error"),
    "provider": gettext_lazy("Provider error"),
}


@register.filter
def percent(rate: float | None) -> str:
    """Never 0% or 100% unless it is exactly that."""
    if rate is None:
        return "–"
    if 0 < rate < 0.01:
        return "<0.1%" if rate < 0.001 else f"{rate:.1%}"
    if 0.99 < rate < 1:
        return ">99.9%" if rate > 0.999 else f"{rate:.1%}"
    return f"{rate:.0%}"


@register.filter
def score(value: Any) -> str:
    if not isinstance(value, int | float):
        return "–"
    return f"{value:.2f}" if abs(value) < 1000 else f"{value:.4g}"


@register.filter("money")
def price(dollars: float | None) -> str:
    return money(dollars, unknown=_("price unknown"))


@register.filter
def spending(figures: Figures) -> str:
    """The judge's cost is never added to the model's."""
    if figures.cost is None and figures.judge_cost is None:
        return _("prices unknown")
    parts = [price(figures.cost)] if figures.cells else []
    if figures.total("judge_calls"):
        parts.append(_("judge %s") % price(figures.judge_cost))
    return " · ".join(parts)


@register.filter
def unchecked_count(figures: Figures) -> int:
    return figures.counted("decided").get("nobody", 0)


@register.filter
def duration(milliseconds: float) -> str:
    seconds = milliseconds / 1000
    if seconds < 1:
        return _("%d ms") % round(milliseconds)
    if seconds < 120:
        return _("%s s") % f"{seconds:.{1 if seconds < 10 else 0}f}"
    return _("%d min") % round(seconds / 60) if seconds < 7200 else _("%.1f h") % (seconds / 3600)


@register.filter
def status_word(status: str, error_kind: str = "") -> str:
    return str(
        ERROR_WORDS.get(error_kind, STATUS_WORDS[status])
        if status == "error"
        else STATUS_WORDS[status]
    )


@register.filter
def error_count(count: int, kind: str = "") -> str:
    phrases = {
        "": ngettext("%s error", "%s errors", count),
        "grader": ngettext("%s grader error", "%s grader errors", count),
        "check": ngettext("%s check error", "%s check errors", count),
        "evidence": ngettext("%s evidence error", "%s evidence errors", count),
        "provider": ngettext("%s provider error", "%s provider errors", count),
    }
    return phrases[kind] % f"{count:,}"
