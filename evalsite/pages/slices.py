"""Where a run fails."""

from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from evalsite.pages import charts
from evalsite.pages.compare import OUTPUT_LENGTH, TESTS_A_PAGE, as_bad_request, number_in
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest
from evalsite.reports.breakdowns import Slices, breakdown_of, slices_of
from evalsite.reports.changed_tests import sides_of, titles_of
from evalsite.reports.shapes import SCORE
from evalsite.runs.models import Run
from evalsite.runs.rollups import PLANNED
from evalsite.runs.summaries import Summary, summary_of


@require_safe
def breakdown(request: PageRequest, run_id: int) -> HttpResponse:
    run = enter_run(request, run_id)
    found = breakdown_of(run)
    summary = summary_of(run, ["decided", PLANNED])
    unchecked = summary.overall.is_unchecked
    key = request.GET.get("by") or _usual_key(found.keys, summary)
    context: dict[str, Any] = {
        "run": run,
        "breakdown": found,
        "missed": list(found.missed_assertions.items()),
        "key": key,
        "unchecked": unchecked,
        "metrics": [each for each in found.metrics if not (unchecked and each.name == SCORE)],
        "key_groups": [
            (title, [(each, each.removeprefix(start)) for each in keys])
            for title, start in ((_("Tags"), "metadata."), (_("Inputs"), "vars."))
            if (keys := [each for each in found.keys if each.startswith(start)])
        ],
        "charts": [
            chart
            for name in ("cost", "latency_ms")
            if not unchecked and (chart := charts.trade_off(found.columns, name))
        ],
    }
    if key:
        with as_bad_request():
            slices = slices_of(run, key, found.keys)
        context["slices"] = slices
        context["lines"] = [
            (
                each,
                list(zip(each.pass_rates, each.errors, strict=True)),
                urlencode({"by": key, "slice": at}),
            )
            for at, each in enumerate(slices.slices)
        ]
        if "slice" in request.GET:
            context |= _tests_in_slice(request, run, slices)
            context["column_name"] = found.columns[context["column"]].name
            return render(request, "reports/slice.html", context)
    return render(request, "reports/breakdown.html", context)


def _usual_key(keys: list[str], summary: Summary) -> str:
    """A tag that tests share. Slicing by a ticket's number says nothing."""
    shared = {mark.partition("=")[0] for mark, n in summary.marks_under("meta:").items() if n > 1}
    tags = [each for each in keys if each.startswith("metadata.")]
    return min(tags, key=lambda each: each.removeprefix("metadata.") not in shared, default="")


def _tests_in_slice(request: PageRequest, run: Run, slices: Slices) -> dict[str, Any]:
    at, column, start = (number_in(request, name) for name in ("slice", "column", "from"))
    if at >= len(slices.slices) or column >= run.column_count:
        raise BadRequest
    chosen, end = slices.slices[at], start + TESTS_A_PAGE
    rows = chosen.rows[start:end]
    titles, sides = titles_of(run, rows), sides_of(run, column, rows, "fep", OUTPUT_LENGTH)
    tests = [(titles[row], sides[row]) for row in rows if row in sides]
    following = urlencode({"by": slices.key, "slice": at, "column": column, "from": end})
    return {
        "chosen": chosen,
        "column": column,
        "tests": sorted(tests, key=lambda test: test[1].status == "pass"),
        "next_url": end < chosen.tests and f"?{following}",
    }


urlpatterns = [path("runs/<int:run_id>/breakdown/", breakdown, name="breakdown")]
