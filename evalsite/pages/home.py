"""The first page: how each suite of the project is doing."""

from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from evalsite.accounts.roles import Ability, can
from evalsite.pages.shell import PageRequest, current_project
from evalsite.pages.suites import page_of
from evalsite.reports.decisions import standing_decisions
from evalsite.reports.trends import overall_rate, trend_of
from evalsite.runs.listing import recent_runs, shown_runs
from evalsite.runs.summaries import summaries_of


@require_safe
def home(request: PageRequest) -> HttpResponse:
    project = current_project(request)
    if project is None:
        return render(request, "home/home.html")
    if not can(request.user, project.pk, Ability.VIEW):
        return render(request, "review/queue.html")
    newest = shown_runs().filter(suite=OuterRef("pk")).order_by("-number").values("pk")[:1]
    found = project.suites.annotate(last_run=Subquery(newest)).filter(last_run__isnull=False)
    suites, before = page_of(request, found, "last_run")
    recent = recent_runs([suite.pk for suite in suites])
    shown = [run for runs in recent.values() for run in runs]
    summaries = summaries_of(shown, ["status", "decided"])
    gated = standing_decisions([run.pk for run in shown])
    listed = []
    for suite in suites:
        if runs := recent[suite.pk]:
            done = [run for run in runs if run.state == run.State.DONE]
            rated = (done or runs)[-1]  # A run under way has no rate to speak of yet.
            figures, trend = summaries[rated.pk].overall, trend_of(runs, summaries)
            rate, decision = overall_rate(rated, figures), gated.get(rated.pk)
            listed.append((suite, runs[-1], rated, figures, rate, trend, decision))
    return render(request, "home/home.html", {"suites": listed, "before": before})


urlpatterns = [path("", home, name="home")]
