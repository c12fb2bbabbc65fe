"""How a suite's checks have been doing, and the cells behind each figure."""

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from evalsite.accounts.roles import Ability
from evalsite.calibration.health import health_of
from evalsite.calibration.health_samples import results_behind
from evalsite.calibration.health_timings import TIMED_CELLS
from evalsite.pages.shell import PageRequest, enter_project
from evalsite.suites.models import Suite
from grading.jsontext import as_text

_CELLS_A_PAGE = 50
_FIGURES = {
    "fails": _("Fails"),
    "errored": _("Errors"),
    "alone": _("Sole cause"),
    "overruled": _("Overruled"),
}


def _enter_suite(request: PageRequest, suite_id: int) -> Suite:
    suite = get_object_or_404(Suite, pk=suite_id)
    enter_project(request, suite.project_id, Ability.VIEW)
    return suite


@require_safe
def rule_health(request: PageRequest, suite_id: int) -> HttpResponse:
    suite = _enter_suite(request, suite_id)
    context = {"suite": suite, "health": health_of(suite), "timed": TIMED_CELLS}
    return render(request, "datasets/health.html", context)


@require_safe
def cells_behind(request: PageRequest, suite_id: int, key: str, figure: str) -> HttpResponse:
    suite = _enter_suite(request, suite_id)
    health = health_of(suite)
    tally = next((each for each in health.tallies if each.key == key), None)
    if tally is None or figure not in _FIGURES:
        raise Http404
    page = Paginator(tally.cells[figure], _CELLS_A_PAGE).get_page(request.GET.get("page"))
    status = "error" if figure == "errored" else "fail"
    lines = [
        {
            "run": run,
            "cell": stored.cell,
            "title": stored.test.description
            or ", ".join(as_text(each)[:200] for each in stored.test.vars.values()),
            "reasons": [each.reason for each in found if each.outcome.status == status],
        }
        for run, stored, found in results_behind(key, list(page), health.runs)
    ]
    context = {
        "suite": suite,
        "health": health,
        "tally": tally,
        "figure": figure,
        "figures": [(name, title, len(tally.cells[name])) for name, title in _FIGURES.items()],
        "page": page,
        "lines": lines,
    }
    return render(request, "datasets/health_cells.html", context)


urlpatterns = [
    path("suites/<int:suite_id>/health/", rule_health, name="rule-health"),
    path(
        "suites/<int:suite_id>/health/<slug:key>/<slug:figure>/",
        cells_behind,
        name="rule-health-cells",
    ),
]
