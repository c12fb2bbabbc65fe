"""A run's page: the matrix, and the parts of it that load or change later."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from evalsite.pages.cell_panel import cell_context, find_cell
from evalsite.pages.matrix_headers import headers
from evalsite.pages.matrix_overview import lead_sentences, overview
from evalsite.pages.matrix_rows import page_of_rows, shown_rows
from evalsite.pages.matrix_toolbar import queue_link, row_count_text, tabs, toolbar
from evalsite.pages.matrix_view import MatrixView
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, number_in

_MOST_ROWS_REFRESHED = 50


def figures_context(view: MatrixView) -> dict[str, Any]:
    """All that moves when a cell's verdict does."""
    return {
        "view": view,
        "run": view.run,
        "active": view.run.state in view.run.ACTIVE and not view.run.interrupted,
        "tabs": tabs(view),
        "row_count": row_count_text(view),
        "queue_link": queue_link(view),
        **overview(view),
        **headers(view),
    }


@require_safe
@vary_on_headers("HX-Target")
def matrix(request: PageRequest, run_id: int) -> HttpResponse:
    view = MatrixView.parse(enter_run(request, run_id), request.GET)
    page = page_of_rows(view)
    if request.htmx.target == "more":
        return render(request, "runs/rows.html", {"view": view, **page})
    context = {**figures_context(view), **toolbar(view), **page}
    if wanted := number_in(request.GET.get("cell", "")):
        cell = find_cell(view.run, wanted)
        context["panel"] = cell and cell_context(request, view, cell, in_panel=True)
    return render(request, "runs/matrix.html", context)


@require_safe
def live(request: PageRequest, run_id: int) -> HttpResponse:
    """The figures, and either the rows asked for or the first page afresh."""
    view = MatrixView.parse(enter_run(request, run_id), request.GET)
    if "afresh" in request.GET:
        context = {**figures_context(view), **page_of_rows(view), "afresh": True}
    else:
        asked = request.GET.getlist("row")[:_MOST_ROWS_REFRESHED]
        indexes = {index for index in map(number_in, asked) if index is not None}
        rows = shown_rows(view, [index for index in indexes if index < view.run.row_count])
        context = {**figures_context(view), "rows": rows}
    return render(request, "runs/live.html", context)


@require_safe
def lead(request: PageRequest, run_id: int) -> HttpResponse:
    """Apart from the page where it has to read every row."""
    view = MatrixView.parse(enter_run(request, run_id), request.GET)
    return render(request, "runs/overview.html#lead", {"lead": lead_sentences(view)})


urlpatterns = [
    path("runs/<int:run_id>/", matrix, name="run"),
    path("runs/<int:run_id>/live/", live, name="run-live"),
    path("runs/<int:run_id>/lead/", lead, name="run-lead"),
]
