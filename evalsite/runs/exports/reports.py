"""Files to read and not to load: JUnit XML for CI, Markdown, and one HTML page."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from typing import Any
from xml.sax import saxutils

from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalsite.runs.exports.encoding import for_markdown, for_markup
from evalsite.runs.exports.excerpts import Excerpt, override_of
from evalsite.runs.models import Run
from evalsite.runs.reading import StoredCell, StoredRow
from evalsite.runs.summaries import Figures
from grading.jsontext import as_text

_LONGEST_NAME = 120
_ROWS_GO_HERE = "<!--rows-->"


def as_junit(excerpt: Excerpt) -> Iterator[bytes]:
    run, figures = excerpt.run, excerpt.summary.overall
    # CI must not take part of a run for the whole, so an unfinished one has an error of its own.
    unfinished = run.state != Run.State.DONE
    totals = _attributes(
        name=run.suite.name,
        tests=figures.cells + unfinished,
        failures=figures.counts["fail"],
        errors=figures.counts["error"] + unfinished,
        time=f"{figures.total('latency_ms') / 1000:.3f}",
    )
    yield _markup(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n')
    yield _markup(f"<testsuite {totals}>\n")
    if unfinished:
        cause = _attributes(message=run.message or "The run did not finish.")
        yield _markup(f'<testcase classname="evalsite" name="run"><error {cause}/></testcase>\n')
    for row, stored in excerpt.cells():
        yield _markup(_test_case(excerpt, row, stored))
    yield b"</testsuite>\n</testsuites>\n"


def _test_case(excerpt: Excerpt, row: StoredRow, stored: StoredCell) -> str:
    cell = stored.cell
    identity = _attributes(
        classname=excerpt.column_names[cell.column_index],
        name=f"{row.row.index + 1}. {_title(row)}",
        time=f"{cell.facts['usage'].get('latency_ms', 0) / 1000:.3f}",
    )
    body = ""
    if cell.status != "pass":
        tag = "failure" if cell.status == "fail" else "error"
        reason = _reason(stored)
        cause = _attributes(message=reason, type=cell.error_kind if tag == "error" else "assertion")
        body = f"<{tag} {cause}>{_xml_text(reason)}</{tag}>"
    if cell.output is not None:
        body += f"<system-out>{_xml_text(cell.output)}</system-out>"
    return f"<testcase {identity}>{body}</testcase>\n"


def _attributes(**values: Any) -> str:
    return " ".join(f"{name}={saxutils.quoteattr(str(value))}" for name, value in values.items())


def _xml_text(text: str) -> str:
    return saxutils.escape(text, {"\r": "&#13;"})


def as_markdown(excerpt: Excerpt) -> Iterator[bytes]:
    run, summary = excerpt.run, excerpt.summary
    title = _("%(suite)s, run %(number)d") % {"suite": run.suite.name, "number": run.number}
    yield _markup(f"# {for_markdown(title)}\n\n")
    yield _markup(f"{for_markdown(_headline(excerpt))}\n\n")
    yield _markdown_head(_("Column"), _("Pass rate"), _("Passed"), _("Failed"), _("Errors"))
    for name, figures in zip(excerpt.column_names, summary.columns, strict=True):
        if figures.cells:
            yield _markdown_row(name, _rate(figures), *figures.counts.values())
    yield b"\n" + _markdown_head(
        _("Row"), _("Test"), _("Column"), _("Verdict"), _("Score"), _("Output"), _("Reason")
    )
    for row, stored in excerpt.cells():
        cell = stored.cell
        place = (row.row.index + 1, _title(row), excerpt.column_names[cell.column_index])
        yield _markdown_row(
            *place, _verdict(stored), _score(stored), cell.output or "", _reason(stored)
        )


def _markdown_head(*names: str) -> bytes:
    return _markdown_row(*names) + b"|---" * len(names) + b"|\n"


def _markdown_row(*values: Any) -> bytes:
    return _markup(f"| {' | '.join(for_markdown(str(value)) for value in values)} |\n")


def as_html(excerpt: Excerpt) -> Iterator[bytes]:
    figures = excerpt.summary.columns
    shown = [index for index, each in enumerate(figures) if each.cells]
    context = {
        "run": excerpt.run,
        "headline": _headline(excerpt),
        "columns": [
            (excerpt.columns[at], _rate(figures[at]), _counts(figures[at])) for at in shown
        ],
        "rows": SafeString(_ROWS_GO_HERE),
    }
    head, foot = render_to_string("transfer/report.html", context).split(_ROWS_GO_HERE)
    words = {"pass": _("Pass"), "fail": _("Fail"), "error": _("Error"), "unchecked": _("Unchecked")}
    yield _markup(head)
    for row in excerpt.rows():
        inputs = "".join(
            f"<dt>{escape(name)}</dt><dd dir=auto>{escape(as_text(value))}</dd>"
            for name, value in row.test.vars.items()
        )
        statuses = " ".join(sorted({f"has-{each.cell.status}" for each in row.cells.values()}))
        title = escape(f"{row.row.index + 1}. {row.test.description}")
        cells = "".join(_html_cell(row.cells.get(index), words) for index in shown)
        yield _markup(f'<tr class="{statuses}"><th scope=row>{title}<dl>{inputs}</dl>{cells}\n')
    yield _markup(foot)


def _html_cell(stored: StoredCell | None, words: dict[str, str]) -> str:
    if stored is None:
        return "<td>"
    cell, verdict = stored.cell, _verdict(stored)
    return (
        f'<td><b class="{verdict}">{words[verdict]}</b> <small>{_score(stored)}</small>'
        f"<p dir=auto>{escape(cell.output or '')}</p><small>{escape(_reason(stored))}</small>"
    )


def _markup(text: str) -> bytes:
    return for_markup(text).encode()


def _title(row: StoredRow) -> str:
    text = row.test.description or ", ".join(map(as_text, row.test.vars.values()))
    text = " ".join(text[: _LONGEST_NAME * 4].split())
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _reason(stored: StoredCell) -> str:
    if override := override_of(stored.cell):
        said = (
            _("%(person)s set this to pass.")
            if override.verdict == "pass"
            else _("%(person)s set this to fail.")
        )
        return f"{said % {'person': override.actor}} {override.note}".strip()
    return stored.cell.reason


def _verdict(stored: StoredCell) -> str:
    cell = stored.cell
    unchecked = cell.status == "pass" and "unchecked" in cell.facts and not cell.adjudication_id
    return "unchecked" if unchecked else cell.status


def _score(stored: StoredCell) -> str:
    score = stored.cell.score
    return "" if score is None or not stored.test.assertions else f"{score:.2f}"


def _rate(figures: Figures) -> str:
    """Never rounded to all or none."""
    if (rate := figures.pass_rate) is None:
        return _("Nothing was checked")
    return f"{min(max(rate, 0.001), 0.999) if 0 < rate < 1 else rate:.1%}"


def _counts(figures: Figures) -> str:
    passed, failed, errors = figures.counts.values()
    return ngettext(
        "%(passed)s passed, %(failed)s failed, %(errors)s error.",
        "%(passed)s passed, %(failed)s failed, %(errors)s errors.",
        errors,
    ) % {"passed": f"{passed:,}", "failed": f"{failed:,}", "errors": f"{errors:,}"}


def _headline(excerpt: Excerpt) -> str:
    run, figures = excerpt.run, excerpt.summary.overall
    sentences = [_counts(figures)]
    if figures.is_unchecked:
        sentences.insert(0, _("Nothing was checked, so there is no pass rate."))
    if excerpt.is_filtered:
        counts = {"chosen": f"{figures.cells:,}", "total": f"{run.cell_count:,}"}
        sentences.append(_("A filter chose %(chosen)s of %(total)s cells.") % counts)
    if run.state != Run.State.DONE:
        sentences.append(_("The run did not finish."))
    return " ".join(sentences)
