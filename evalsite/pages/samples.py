"""Drawing a sample, and reading what its labels show."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from evalsite.accounts.roles import Ability
from evalsite.configs.keys import MOST_RATERS
from evalsite.pages.matrix_view import MatrixView
from evalsite.pages.review import enter_sample
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, posted, refusals_on, status_of
from evalsite.review import exercises, labelling, queues, sampling
from evalsite.review.estimates import column_estimates
from evalsite.review.findings import GRADED, GRADERS, JUDGED, Findings
from evalsite.review.forecasts import forecast
from evalsite.review.funnel import funnel_of
from evalsite.review.models import Sample
from evalsite.review.plans import FLOOR, MOST_PICKS, Plan, plan_from
from evalsite.runs.filters import Filter
from evalsite.runs.grid import start_of
from evalsite.runs.models import Cell, Run

_SECOND_OPINIONS = 20  # Percent, where there is someone to give them.
_MOST_LISTED = 200


class DrawForm(forms.Form):
    kind = forms.ChoiceField(choices=Sample.Kind.choices, widget=forms.HiddenInput)
    amount = forms.FloatField(
        label=_("From each column"), min_value=0.01, max_value=MOST_PICKS, required=False
    )
    unit = forms.ChoiceField(
        label=_("Counted in"), choices=[("cells", _("cells")), ("percent", "%")], required=False
    )
    raters = forms.IntegerField(
        label=_("People on each"), min_value=1, max_value=MOST_RATERS, required=False
    )
    second = forms.FloatField(
        label=_("Second opinions, %"), min_value=0, max_value=100, required=False
    )
    seed = forms.IntegerField(
        label=_("Seed"),
        min_value=0,
        max_value=10**15,
        required=False,
        widget=forms.NumberInput({"placeholder": _("At random")}),
    )
    a = forms.IntegerField(required=False)
    b = forms.IntegerField(required=False)

    def plan(self) -> Plan:
        sent = self.cleaned_data
        given = {"seed": sent["seed"], "raters": sent["raters"]}
        if sent["amount"] and sent["unit"] == "percent":
            given["rate"] = min(1, sent["amount"] / 100)
        elif sent["amount"]:
            given["size"] = max(1, round(sent["amount"]))
        return plan_from(given | {"second_share": (sent["second"] or 0) / 100})


def _view(run: Run) -> MatrixView:
    return MatrixView(run, Filter())


@require_http_methods(["GET", "HEAD", "POST"])
def run_review(request: PageRequest, run_id: int) -> HttpResponse:
    run = enter_run(request, run_id, Ability.EDIT if request.method == "POST" else Ability.VIEW)
    second = _SECOND_OPINIONS if labelling.people_who_label(run.project_id) > 1 else 0
    usual = {"kind": Sample.Kind.ESTIMATE, "amount": FLOOR, "raters": 1, "second": second}
    form = DrawForm(posted(request), initial=usual)
    if form.is_valid():
        with refusals_on(form):
            kind, *columns = (form.cleaned_data[name] for name in ("kind", "a", "b"))
            return redirect(exercises.draw_any(kind, run, request.user, form.plan(), columns))
    samples = [Findings(each) for each in run.samples.select_related("created_by").order_by("-pk")]
    context = {
        "run": run,
        "form": form,
        "names": _view(run).names,
        "funnel": funnel_of(run),
        "samples": samples,
        "has_estimate": any(each.sample.kind == Sample.Kind.ESTIMATE for each in samples),
        "lengths": queues.lengths(run),
        "forecast": forecast(run, Plan(second_share=second / 100)),
    }
    return render(request, "review/run.html", context, status=status_of(form))


@require_safe
def forecast_line(request: PageRequest, run_id: int) -> HttpResponse:
    run, form, found = enter_run(request, run_id), DrawForm(request.GET), None
    if form.is_valid():
        with suppress(ValidationError):
            found = forecast(run, form.plan())
    return render(request, "review/forecast.html", {"forecast": found})


@require_safe
def corrected_rates(request: PageRequest, run_id: int) -> HttpResponse:
    """For the matrix's headers, which do not wait for it."""
    view = MatrixView.parse(enter_run(request, run_id), request.GET)
    estimates = column_estimates(view.run)
    shown = [(index, estimates[index]) for index in view.shown if estimates[index]]
    return render(request, "review/corrected.html", {"columns": shown})


def _column(request: PageRequest, run: Run) -> int | None:
    return MatrixView.parse(run, request.GET).filter.column


@require_safe
def sample_page(request: PageRequest, sample_id: int) -> HttpResponse:
    sample = enter_sample(request, sample_id, Ability.VIEW)
    run, found, view = sample.run, Findings(sample), _view(sample.run)
    context: dict[str, Any] = {
        "run": run,
        "sample": sample,
        "found": found,
        "lengths": queues.lengths(run),
        "progress": labelling.progress(sample, request.user),
    }
    if sample.kind == Sample.Kind.PRACTICE:
        with suppress(PermissionDenied):
            context["answers"] = exercises.practice_answers(sample, request.user)
    elif sample.kind == Sample.Kind.PAIRS:
        context["preference"] = exercises.preference(sample)
        context["a"], context["b"] = (view.names[index] for index in sample.compared)
    else:
        column = _column(request, run)
        judge, graders = found.confusion(JUDGED, column), found.confusion(GRADED, column)
        tables = [("judge", _("The judge against people"), judge)]
        if graders and not (judge and judge.labels == graders.labels):
            tables.append(("graders", _("All graders against people"), graders))
        context |= {
            "column": column,
            "names": view.names,
            "columns": list(zip(view.names, view.summary.columns, found.estimates, strict=True)),
            "tables": [table for table in tables if table[-1]],
            "criteria": found.criteria(column),
        }
    return render(request, "review/sample.html", context)


@require_safe
def sample_cells(request: PageRequest, sample_id: int) -> HttpResponse:
    """Those behind one square of a confusion matrix, or behind a column's count."""
    sample, query = enter_sample(request, sample_id, Ability.VIEW), request.GET
    graded, people = query.get("graded"), query.get("people")
    if not {graded, people} <= {None, "pass", "fail"}:
        raise BadRequest
    kinds, column = GRADERS.get(query.get("by", ""), GRADED), _column(request, sample.run)
    answers = {
        answer.cell_id: answer
        for answer in Findings(sample).answers(kinds, column)
        if graded in (None, answer.machine_status) and people in (None, answer.verdict)
    }
    texts = {"start": start_of("output", 300), "why": start_of("reason", 300)}
    cells = Cell.objects.filter(pk__in=sorted(answers)[:_MOST_LISTED]).order_by("pk")
    names = _view(sample.run).names
    listed = [
        (cell, names[cell["column_index"]], answers[cell["id"]])
        for cell in cells.values("id", "column_index", "row__description", **texts)
    ]
    context = {"run": sample.run, "sample": sample, "listed": listed, "total": len(answers)}
    return render(request, "review/sample_cells.html", context)


@require_POST
def change_sample(request: PageRequest, sample_id: int) -> HttpResponse:
    sample, actor = enter_sample(request, sample_id, Ability.EDIT), request.user
    try:
        if "closed" in request.POST:
            sampling.set_closed(sample=sample, actor=actor, closed=request.POST["closed"] == "1")
        else:
            size = forms.IntegerField(min_value=1, max_value=MOST_PICKS).clean(
                request.POST.get("size")
            )
            sampling.top_up(sample=sample, actor=actor, plan=plan_from({"size": size}))
    except ValidationError as refusal:
        messages.error(request, " ".join(refusal.messages))
    return redirect(sample)


urlpatterns = [
    path("runs/<int:run_id>/review/", run_review, name="run-review"),
    path("runs/<int:run_id>/review/forecast/", forecast_line, name="sample-forecast"),
    path("runs/<int:run_id>/review/rates/", corrected_rates, name="corrected-rates"),
    path("samples/<int:sample_id>/", sample_page, name="sample"),
    path("samples/<int:sample_id>/cells/", sample_cells, name="sample-cells"),
    path("samples/<int:sample_id>/change/", change_sample, name="change-sample"),
]
