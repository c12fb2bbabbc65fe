"""Figures in words. A value never reads as equal to a limit that it is not equal to."""

from __future__ import annotations

from evalsite.reports.phrases import gettext as _
from evalsite.reports.phrases import ngettext
from evalsite.reports.shapes import Figure


def amount(
    value: float | None, *, share: bool, change: bool = False, near: float | None = None
) -> str:
    """A share is a percentage, and its change is in points, without that word."""
    if value is None:
        return "–"
    scale, digits = (100, 1) if share else (1, 2)
    marks = [0.0, 1.0] if near is None else [0.0, 1.0, near]
    while digits < 7 and any(
        abs(value - mark) > 1e-9 and round(value * scale, digits) == round(mark * scale, digits)
        for mark in marks
    ):
        digits += 1
    sign = "+" if change and value > 1e-9 else ""
    text = f"{sign}{value * scale:z,.{digits}f}".replace("-", "−")
    return text.removesuffix(".0") + ("" if change else "%") if share else text


def limit(value: float, *, share: bool, change: bool = False) -> str:
    if not share:
        return f"{value:.10g}"
    number = f"{value * 100:.10g}"
    return points(number) if change else f"{number}%"


def points(number: str) -> str:
    return (_("%s point") if number.lstrip("+−") == "1" else _("%s points")) % number


def span(figure: Figure, *, share: bool, change: bool = False, near: float | None = None) -> str:
    if figure.low is None or figure.high is None:
        return _("unbounded")
    low, high = (
        amount(each, share=share, change=change, near=near) for each in (figure.low, figure.high)
    )
    return _("%(low)s to %(high)s") % {"low": low, "high": high}


def tests(count: int) -> str:
    return ngettext("%s test", "%s tests", count) % f"{count:,}"


def cells(count: int) -> str:
    return ngettext("%s cell", "%s cells", count) % f"{count:,}"


def short(name: str, length: int = 60) -> str:
    name = " ".join(name[: length * 4].split())
    return name if len(name) <= length else name[: length - 1] + "…"
