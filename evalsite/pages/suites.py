"""A suite, with its runs and its versions."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe

from evalsite.accounts.roles import Ability
from evalsite.pages.diffs import marked
from evalsite.pages.shell import PageRequest, enter_project, number_in
from evalsite.reports.baselines import pinned_id
from evalsite.reports.decisions import standing_decisions
from evalsite.reports.trends import overall_rate, trend_of
from evalsite.runs.grid import start_of
from evalsite.runs.listing import shown_runs
from evalsite.runs.summaries import summaries_of
from evalsite.suites.models import Suite

PAGE_SIZE = 30
_SOURCE_LENGTH = 200_000


def page_of(request: PageRequest, found: QuerySet[Any], key: str) -> tuple[list[Any], int | None]:
    """Highest key first, from `?before=`. Also the `before` of the next page."""
    if before := number_in(request.GET.get("before", "")):
        found = found.filter(**{f"{key}__lt": before})
    page = list(found.order_by(f"-{key}")[: PAGE_SIZE + 1])
    return page[:PAGE_SIZE], getattr(page[-2], key) if page[PAGE_SIZE:] else None


def enter_suite(request: PageRequest, suite_id: int, ability: Ability = Ability.VIEW) -> Suite:
    suite = get_object_or_404(Suite, pk=suite_id)
    enter_project(request, suite.project_id, ability)
    return suite


@require_safe
def suite_runs(request: PageRequest, suite_id: int) -> HttpResponse:
    suite = enter_suite(request, suite_id)
    found = shown_runs().filter(suite=suite).select_related("version", "created_by")
    runs, before = page_of(request, found.defer("warnings", "version__source"), "number")
    summaries = summaries_of(runs, ["status", "broken", "total", "count", "decided"])
    gated = standing_decisions([run.pk for run in runs])
    totals = [summaries[run.pk].overall for run in runs]
    context = {
        "suite": suite,
        "runs": [
            (run, figures, overall_rate(run, figures), gated.get(run.pk))
            for run, figures in zip(runs, totals, strict=True)
        ],
        "pinned_id": pinned_id(suite.pk),
        "trend": trend_of(runs[::-1], summaries),
        "before": before,
    }
    return render(request, "suites/runs.html", context)


@require_safe
def suite_versions(request: PageRequest, suite_id: int) -> HttpResponse:
    suite = enter_suite(request, suite_id)
    found = suite.versions.select_related("author").defer("source")
    versions, before = page_of(request, found, "number")
    context = {"suite": suite, "versions": versions, "before": before}
    return render(request, "suites/versions.html", context)


@require_safe
def suite_version(request: PageRequest, suite_id: int, number: int) -> HttpResponse:
    suite = enter_suite(request, suite_id)
    versions: Any = suite.versions.defer("source").annotate(text=start_of("source", _SOURCE_LENGTH))
    version: Any = get_object_or_404(versions, number=number)
    previous = versions.filter(number=number - 1).first()
    context = {"suite": suite, "version": version, "previous": previous, "text": version.text}
    context["is_cut"] = len(version.text) > _SOURCE_LENGTH
    if previous and "changes" in request.GET:
        context |= {"changes": True, "text": marked(previous.text, version.text)}
    return render(request, "suites/version.html", context)


urlpatterns = [
    path("suites/<int:suite_id>/", suite_runs, name="suite"),
    path("suites/<int:suite_id>/versions/", suite_versions, name="suite-versions"),
    path("suites/<int:suite_id>/versions/<int:number>/", suite_version, name="suite-version"),
]
