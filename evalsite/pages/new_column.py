"""A prompt, edited and run beside a run's other columns."""

from __future__ import annotations

from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from evalsite.accounts.roles import Ability
from evalsite.configs.plan import ConfigError
from evalsite.datasets.names import name_like
from evalsite.pages.eval_forms import (
    ColumnForm,
    connection_choices,
    offer,
    typed_prompt,
    with_column_names,
)
from evalsite.pages.regrades import priced_or_started, refusal_context
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, refusals_on, status_of
from evalsite.providers.connections import PREFIX
from evalsite.runs import control
from evalsite.runs.building import evals
from evalsite.runs.models import Run
from evalsite.runs.regrading import starting


@require_http_methods(["GET", "HEAD", "POST"])
def new_column(request: PageRequest, run_id: int, index: int) -> HttpResponse:
    run = enter_run(request, run_id, Ability.EDIT)
    columns = run.setup.columns
    if index >= len(columns):
        raise Http404
    prompt, taken = columns[index].prompt, {column.prompt.name for column in columns}
    names = (f"{name_like(prompt.name)} {number}" for number in count(2))
    initial = {
        "name": next(name for name in names if name not in taken),
        "text": "" if prompt.function else prompt.raw,
        "connection": columns[index].provider.id.removeprefix(PREFIX),
    }
    variables = evals.variables_of(run)
    text = with_column_names(typed_prompt(request.POST, 1), variables)
    typed = request.POST.dict() | {"text": text}
    form = ColumnForm(typed if request.method == "POST" else None, initial=initial)
    offer(form, "connection", connection_choices(request.project))
    context: dict[str, Any] = {"run": run, "form": form, "columns": columns, "index": index}
    context["variables"] = variables
    if form.is_valid():
        with refusals_on(form):
            try:
                starting.check_untrusted_source(run, request.user)
                connection = form.cleaned_data["connection"]
                draft = evals.draft_with_column(run, index, form.written(), connection)
                outcome = priced_or_started(request, draft)
            except ConfigError as error:
                raise ValidationError(str(error)) from None
            except control.Refused as refusal:
                return render(
                    request, "datasets/column.html", context | refusal_context(refusal), status=409
                )
            if isinstance(outcome, Run):
                evals.keep_prompts(request.project, request.user, [form.written()])
                return redirect(f"{outcome.get_absolute_url()}?baseline={index}")
            context |= outcome
    return render(request, "datasets/column.html", context, status=status_of(form))


urlpatterns = [
    path("runs/<int:run_id>/columns/<int:index>/edit/", new_column, name="new-column"),
]
