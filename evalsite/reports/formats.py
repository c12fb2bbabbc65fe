"""A decision or a comparison as text, JSON, JUnit or Markdown. None needs the database."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec
from django.utils.translation import gettext as _

from evalsite.reports import wording
from evalsite.reports.shapes import (
    PASS_RATE,
    ColumnPair,
    DecisionReport,
    Figure,
    Finding,
    MetricChange,
    RunComparison,
)
from evalsite.runs.exports.encoding import for_markdown, for_markup

_ICONS = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️"}
_MOST_ROWS = 100  # A pull request's comment has a limit.


def as_json(report: object) -> str:
    return json.dumps(msgspec.to_builtins(report), indent=2)


def _title(report: DecisionReport) -> str:
    return f"{wording.short(report.run.suite)}, run {report.run.number}"


def _name(finding: Finding, report: DecisionReport) -> str:
    several = len({each.column for each in report.requirements} - {None}) > 1
    named = finding.column_name and (several or "column" in str(report.policy.rules))
    return f"{finding.requirement} ({finding.column_name})" if named else finding.requirement


def footnotes(report: DecisionReport) -> list[str]:
    policy = report.policy
    if policy.version and policy.fixed_before_run:
        fixed = _("Version %d of the suite's policy was fixed before the run began.")
    elif policy.version:
        fixed = _("Version %d of the suite's policy was written after the run began.")
    elif policy.fixed_before_run:
        fixed = _("The policy was fixed before the run began.")
    else:
        fixed = _(
            "The policy came from a file, with no record that it was fixed before the run began."
        )
    baseline = [_("The baseline is run %d.") % report.baseline.number] if report.baseline else []
    return [*report.notes, *baseline, fixed % policy.version if policy.version else fixed]


def _waiver(report: DecisionReport) -> list[str]:
    waiver = report.waiver
    return [f"Waived by {waiver.by}: {wording.short(waiver.reason, 2000)}"] if waiver else []


def ranked(report: DecisionReport) -> list[Finding]:
    order = ("fail", "inconclusive", "pass")
    return sorted(report.requirements, key=lambda each: order.index(each.verdict))


def gate_text(report: DecisionReport) -> str:
    lines = [f"{report.verdict.upper()}: {_title(report)}", report.headline, *_waiver(report), ""]
    for lack in report.shortfalls:
        lines += [f"{'evidence':<14}{lack.text}", f"{'':<14}To settle it: {lack.advice}"]
    for finding in ranked(report):
        verdict = "not judged" if report.shortfalls else finding.verdict
        lines += [f"{verdict:<14}{_name(finding, report)}", f"{'':<14}{finding.evidence}"]
        if finding.advice:
            lines.append(f"{'':<14}To settle it: {finding.advice}")
    return "\n".join([*lines, "", *footnotes(report), report.url])


def gate_markdown(report: DecisionReport) -> str:
    def row(*cells: str) -> str:
        return f"| {' | '.join(map(for_markdown, cells))} |"

    heading = (
        f"### {_ICONS[report.verdict]} {report.verdict.title()}: {for_markdown(_title(report))}"
    )
    rows = [
        row("⚠️ Evidence", "Whole evidence", each.text, each.advice) for each in report.shortfalls
    ]
    for each in ranked(report):
        verdict = (
            "Not judged" if report.shortfalls else f"{_ICONS[each.verdict]} {each.verdict.title()}"
        )
        rows.append(row(verdict, _name(each, report), each.evidence, each.advice))
    head = [row("Verdict", "Requirement", "Evidence", "To settle it"), "|---|---|---|---|"]
    more = [f"And {len(rows) - _MOST_ROWS} more."] if rows[_MOST_ROWS:] else []
    paragraphs = [
        heading,
        *map(for_markdown, [report.headline, *_waiver(report)]),
        "\n".join(head + rows[:_MOST_ROWS]),
        for_markdown(" ".join(more + footnotes(report))),
        f"[The full report](<{report.url}>)",
    ]
    return "\n\n".join(paragraphs)


def gate_junit(report: DecisionReport) -> str:
    """Inconclusive is an error and not a skip, which CI would show as green."""
    cases = [("Evidence is whole", "pass", "")] if not report.shortfalls else []
    cases += [
        (each.text, "inconclusive", f"{each.text} {each.advice}") for each in report.shortfalls
    ]
    cases += [
        (_name(each, report), each.verdict, f"{each.evidence} {each.advice}".strip())
        for each in report.requirements
    ]
    verdicts = [verdict for _, verdict, _ in cases]
    totals = {
        "name": f"Gate: {_title(report)}",
        "tests": str(len(cases)),
        "failures": str(verdicts.count("fail")),
        "errors": str(verdicts.count("inconclusive")),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    for name, verdict, text in cases:
        case = SubElement(suite, "testcase", classname="evalsite.gate", name=name)
        if verdict != "pass":
            SubElement(
                case, "failure" if verdict == "fail" else "error", message=text, type=verdict
            )
        SubElement(case, "system-out").text = text
    SubElement(suite, "system-out").text = "\n".join([*_waiver(report), *footnotes(report)])
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + for_markup(tostring(root, "unicode"))


GATE_FORMATS: dict[str, Callable[[DecisionReport], str]] = {
    "text": gate_text,
    "json": as_json,
    "junit": gate_junit,
    "markdown": gate_markdown,
}


def _figure(figure: Figure | None, metric: MetricChange, *, change: bool = False) -> str:
    if figure is None:
        return "–"
    style = {"share": metric.name == PASS_RATE, "change": change}
    value = wording.amount(figure.value, near=None, **style)
    return f"{value} ({wording.span(figure, near=None, **style)}), n {figure.tests:,}"


def _pair_lines(pair: ColumnPair, comparison: RunComparison) -> Iterator[str]:
    if len(comparison.columns) > 1:
        yield f"{pair.headline}."
    yield pair.detail
    runs = (
        f"run {run.number} (id {run.id})" for run in (comparison.baseline, comparison.candidate)
    )
    if comparison.baseline.id == comparison.candidate.id:
        runs = (wording.short(name, 30) for name in (pair.baseline_name, pair.candidate_name))
    table = [["", *runs, "change", ""]]
    for metric in (pair.pass_rate, *pair.metrics):
        sides = (_figure(side, metric) for side in (metric.baseline, metric.candidate))
        change = _figure(metric.change, metric, change=True)
        table.append(
            [wording.short(metric.name, 30), *sides, change, metric.verdict.replace("_", " ")]
        )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
    counts = [f"{count:,} {kind.replace('_', ' ')}" for kind, count in pair.counts.items() if count]
    yield f"  Tests: {', '.join(counts) or 'none changed'}."
    yield ""


def comparison_text(comparison: RunComparison) -> str:
    lines = [f"{comparison.headline}.", *comparison.warnings, ""]
    lines += [line for pair in comparison.columns for line in _pair_lines(pair, comparison)]
    for run, names in (
        (comparison.baseline, comparison.unpaired_baseline_columns),
        (comparison.candidate, comparison.unpaired_candidate_columns),
    ):
        if names and comparison.baseline.id != comparison.candidate.id:
            lines.append(
                f"Not compared, in run {run.number}: {', '.join(map(wording.short, names))}."
            )
    if comparison.changes:
        lines += ["What changed:", *(f"  {change.text}" for change in comparison.changes)]
    if comparison.graders_differ:
        lines.append(
            "The graders differ, so the change may be theirs. To grade both alike: "
            f"evalsite regrade {comparison.baseline.id} -c CONFIG"
        )
    return "\n".join(lines).rstrip()
