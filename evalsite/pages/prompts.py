"""A prompt and how it differs from another: a column's from a column's, or a saved one's last."""

from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from evalsite.accounts.roles import Ability
from evalsite.datasets.models import Prompt
from evalsite.pages.cells import plain_text
from evalsite.pages.diffs import marked
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, enter_project
from evalsite.pages.suites import page_of
from evalsite.pages.templatetags.texts import turns
from evalsite.runs.grid import start_of
from evalsite.runs.models import Run

_LENGTH = 100_000


def _column(run: Run, index: int) -> Any:
    columns = run.columns.defer("prompt").annotate(text=start_of("prompt", _LENGTH))
    return get_object_or_404(columns, index=index)


def as_prose(prompt: str) -> str:
    return "\n\n".join(f"{role}\n{text}" if role else text for role, text in turns(prompt))


@require_safe
@vary_on_headers("HX-Request")
def prompt(request: PageRequest, run_id: int, index: int) -> HttpResponse:
    try:
        other_id, baseline = (
            int(request.GET.get("run", run_id)),
            int(request.GET.get("baseline", 0)),
        )
    except ValueError as error:
        raise BadRequest from error
    other_run = enter_run(request, other_id)
    run = enter_run(request, run_id)
    column, other = _column(run, index), _column(other_run, baseline)
    context = {"run": run, "column": column, "text_length": _LENGTH, "in_panel": bool(request.htmx)}
    if other.pk != column.pk:
        changed = other.text != column.text
        difference = marked(as_prose(other.text), as_prose(column.text)) if changed else ""
        context |= {"other": other, "other_run": other_run, "difference": difference}
    return render(
        request, "runs/prompt.html#prompt" if request.htmx else "runs/prompt.html", context
    )


@require_safe
def prompt_text(request: PageRequest, run_id: int, index: int) -> HttpResponse:
    return plain_text(get_object_or_404(enter_run(request, run_id).columns, index=index).prompt)


@require_safe
def saved_prompt(request: PageRequest, prompt_id: int) -> HttpResponse:
    prompt = get_object_or_404(Prompt, pk=prompt_id)
    enter_project(request, prompt.project_id, Ability.VIEW)
    versions, before = page_of(request, prompt.versions.select_related("author"), "number")
    earlier = [*versions[1:], prompt.versions.filter(number=(before or 1) - 1).first()]
    shown = []
    for version, previous in zip(versions, earlier, strict=False):
        text = as_prose(version.text)
        shown.append((version, marked(as_prose(previous.text), text) if previous else text))
    context = {"prompt": prompt, "versions": shown, "before": before}
    return render(request, "datasets/prompt.html", context)


urlpatterns = [
    path("prompts/<int:prompt_id>/", saved_prompt, name="saved-prompt"),
    path("runs/<int:run_id>/columns/<int:index>/", prompt, name="prompt"),
    path("runs/<int:run_id>/columns/<int:index>/prompt.txt", prompt_text, name="prompt-text"),
]
