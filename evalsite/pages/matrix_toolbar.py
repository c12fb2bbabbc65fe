"""The matrix's filters, as links."""

from __future__ import annotations

from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalsite.pages.matrix_view import Link, MatrixView
from evalsite.pages.templatetags.figures import ERROR_WORDS
from evalsite.review.queues import QUEUES
from evalsite.runs import rollups
from evalsite.runs.filters import CHOICES

_MOST_CHOICES = 60
_NO_TAB: dict[str, Any] = dict.fromkeys([*CHOICES, "differs", "overridden", "column", "decided_by"])


def tabs(view: MatrixView) -> list[Link]:
    """Each counts tests, but a queue's counts its cells, as the queue itself does."""
    wanted, counts = view.filter, view.summary.marks | view.summary.overall.waiting
    choices: list[tuple[str, str, dict[str, Any]]] = [
        (_("Failed"), rollups.FAILED, {"status": "fail"}),
        (_("Errors"), rollups.ERRORED, {"status": "error"}),
        (_("Columns differ"), rollups.DIFFERS, {"differs": True}),
        (_("Overridden"), rollups.OVERRIDDEN, {"overridden": True}),
    ]
    choices += [
        (str(QUEUES[queue]), queue, {"waiting": queue})
        for queue in CHOICES["waiting"]
        if counts.get(queue) or wanted.waiting == queue
    ]
    links = [
        Link(
            text,
            view.url(**_NO_TAB | change),
            count=None if wanted.hide else counts.get(mark, 0),  # They cover hidden columns too.
            current=all(getattr(wanted, name) == value for name, value in change.items()),
        )
        for text, mark, change in choices
        if mark != rollups.DIFFERS or view.run.column_count > 1
    ]
    plain = not any(getattr(wanted, name) for name in _NO_TAB)
    return [Link(_("All"), view.url(**_NO_TAB), count=view.run.row_count, current=plain), *links]


def toolbar(view: MatrixView) -> dict[str, Any]:
    menus = [
        (_("Missed a metric"), _choices(view, "metric")),
        (_("Missed a check"), _choices(view, "check")),
        (_("Tagged"), _choices(view, "meta")),
    ]
    return {
        "menus": [menu for menu in menus if menu[1]],
        "chips": _chips(view),
        "clear_url": view.only(),
        "search_fields": view.pairs(q=None),
        "column_fields": view.pairs(hide=None, baseline=None),
        "column_choices": [(at, name, at in view.shown) for at, name in enumerate(view.names)],
        "diff_url": view.url(diff=not view.diff),
        "long_url": view.url(long=not view.long),
    }


def conditions_of(view: MatrixView) -> list[str]:
    """Its whole filter, in words."""
    found = [tab.text for tab in tabs(view)[1:] if tab.current]
    found += [chip.text for chip in _chips(view)]
    if view.filter.q:
        found.append(_("Contains “%s”") % view.filter.q)
    return found + [_("Not in %s") % view.names[index] for index in view.filter.hide]


def _choices(view: MatrixView, name: str) -> list[Link]:
    counts, chosen = view.summary.marks_under(f"{name}:"), getattr(view.filter, name)
    commonest = sorted(counts, key=lambda value: -counts[value])[:_MOST_CHOICES]
    links = []
    for value in sorted(commonest):
        current = value in chosen if name == "meta" else value == chosen
        toggled: Any = None if current else value
        if name == "meta":
            toggled = tuple(sorted({*chosen} ^ {value}))
        text = value.replace("=", ": ", 1) if name == "meta" else value
        links.append(Link(text, view.url(**{name: toggled}), count=counts[value], current=current))
    return links


def _chips(view: MatrixView) -> list[Link]:
    """Each condition that the tabs and the search box do not show. Its link removes it."""
    wanted = view.filter
    errors = {"any": _("Any error"), "nondeciding": _("A broken check that did not decide")}
    changes = {"better": _("Better than %s"), "worse": _("Worse than %s")}
    decided = {
        "rules": _("Settled by rules"),
        "judge": _("Settled by the judge"),
        "people": _("Decided by people"),
        "nobody": _("Unchecked"),
    }
    texts = {
        "column": wanted.column is not None and _("In %s") % view.names[wanted.column],
        "status": wanted.status == "pass" and _("Passed"),
        "change": wanted.change and changes[wanted.change] % view.names[wanted.baseline],
        "error": wanted.error and str({**errors, **ERROR_WORDS}[wanted.error]),
        "metric": wanted.metric and _("Missed %s") % wanted.metric,
        "check": wanted.check and _("Missed: %s") % wanted.check,
        "decided": wanted.decided and decided[wanted.decided],
        "decided_by": wanted.decided_by and _("Decided by %s") % wanted.decided_by,
    }
    chips = [Link(text, view.url(**{name: None})) for name, text in texts.items() if text]
    return chips + [
        Link(tag.replace("=", ": ", 1), view.url(meta=tuple(sorted({*wanted.meta} - {tag}))))
        for tag in wanted.meta
    ]


def row_count_text(view: MatrixView) -> str:
    run, matching = view.run, view.walk.total()
    total = run.row_count if view.repeats and view.filter.narrows else run.test_count
    words = {"total": f"{total:,}", "matching": f"{matching or 0:,}"}
    if not view.filter.narrows:
        words["repeats"] = str(run.row_count // max(1, run.test_count))
        plain = ngettext("%(total)s test", "%(total)s tests", total)
        repeated = ngettext(
            "%(total)s test × %(repeats)s repeats", "%(total)s tests × %(repeats)s repeats", total
        )
        return (repeated if view.repeats else plain) % words
    if matching is None:
        tests = ngettext("Matches among %(total)s test", "Matches among %(total)s tests", total)
        return (_("Matches among %(total)s repeats") if view.repeats else tests) % words
    tests = ngettext("%(matching)s of %(total)s test", "%(matching)s of %(total)s tests", total)
    return (_("%(matching)s of %(total)s repeats") if view.repeats else tests) % words


def queue_link(view: MatrixView) -> Link | None:
    queue = view.filter.waiting
    if not queue or not (cells := view.summary.overall.waiting.get(queue)):
        return None
    text = ngettext("Open the queue of %s cell", "Open the queue of %s cells", cells)
    return Link(text % f"{cells:,}", f"{reverse('disputes', args=[view.run.pk])}?queue={queue}")
