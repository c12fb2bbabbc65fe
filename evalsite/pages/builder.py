"""A whole eval with no config to see."""

from __future__ import annotations

from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods

from evalsite.accounts.models import Project
from evalsite.accounts.roles import Ability
from evalsite.configs.library import NotStored
from evalsite.datasets import editing, lookup, upkeep
from evalsite.datasets.models import Dataset, DatasetVersion, Prompt
from evalsite.datasets.names import (
    name_like,
    reference_among,
    variables_among,
)
from evalsite.pages.datasets import name_from, uploaded
from evalsite.pages.eval_forms import (
    EvalForm,
    PromptForm,
    connection_choices,
    offer,
    typed_prompt,
    with_column_names,
)
from evalsite.pages.regrades import rubric_choices
from evalsite.pages.rubric_shell import whole_number
from evalsite.pages.shell import PageRequest, enter_project_at, refusals_on
from evalsite.providers.connections import PREFIX
from evalsite.runs.building import evals, sources
from evalsite.runs.building.evals import Choices
from evalsite.runs.building.sources import Upload
from evalsite.runs.digests import content_key
from evalsite.runs.listing import shown_runs
from evalsite.runs.models import Run
from evalsite.suites.rubrics import version_named

_SAVED_PROMPTS_OFFERED = 50


def _first_choices(request: PageRequest, project: Project, run: Run | None) -> dict[str, Any]:
    """A blank form, or the choices behind a run."""
    chosen: dict[str, Any] = {
        "dataset": request.GET.get("dataset", ""),
        "prompts": [{"name": _("Prompt %s") % letter} for letter in "AB"],
        "connections": list(dict(connection_choices(project)))[:1],
    }
    wanted = request.GET.getlist("rubric") or None
    if run:
        columns, wanted = run.setup.columns, list(run.setup.rubrics)
        prompts = {it.prompt.name: it.prompt.raw for it in columns if not it.prompt.function}
        chosen |= {
            "name": name_like(run.suite.name),
            "dataset": str(next(iter(lookup.ids_of(project.pk, run.setup.datasets)), "")),
            "prompts": [{"name": name_like(name), "text": text} for name, text in prompts.items()]
            or chosen["prompts"],
            "connections": [column.provider.id.removeprefix(PREFIX) for column in columns],
        }
    rubrics = dict(rubric_choices(project.pk))
    fitting = (each for each in rubrics if wanted is None or each.rpartition("@")[0] in wanted)
    return chosen | {"rubric": next(fitting, "")}


def _typed_choices(request: PageRequest, project: Project) -> dict[str, Any]:
    """What was sent, after any step that is not the pricing or the start."""
    sent = request.POST
    prompts = [
        {"name": name, "text": typed_prompt(sent, number)}
        for number, name in enumerate(sent.getlist("prompt_name"), 1)
        if str(number) != sent.get("remove")
    ]
    written = [each for each in prompts if each["text"].strip()]
    if "add" in sent:
        taken = {each["name"] for each in prompts}
        names = (_("Prompt %s") % chr(ord("A") + number) for number in count())
        prompts.append({"name": next(name for name in names if name not in taken), "text": ""})
    elif "price" in sent:  # A box left empty was not wanted.
        prompts = written or prompts[:1]
    elif saved := whole_number(sent.get("saved")):
        prompt = get_object_or_404(Prompt, project=project, pk=saved)
        text = prompt.versions.get(number=prompt.latest_number).text
        prompts = [*written, {"name": prompt.name, "text": text}]
    chosen = {name: sent.get(name, "") for name in ("name", "dataset", "rubric")}
    return chosen | {
        "connections": sent.getlist("connections"),
        "prompts": prompts[: evals.MAX_PROMPTS],
    }


def _new_dataset(request: PageRequest, run: Run | None) -> Dataset | None:
    """From the file that was sent, or from the run's tests if they were asked for."""
    if file := request.FILES.get("file"):
        upload, stem = uploaded(request, file), name_from(file)
    elif run and "copy" in request.POST:
        upload = Upload([], sources.tests_of_run(run), [])
        stem = name_like(run.suite.name) or str(_("Tests"))
    else:
        return None
    return editing.create_dataset(
        project_id=request.project.pk,
        actor=request.user,
        name=upkeep.unused_name(request.project.pk, stem),
        columns=upload.columns,
        tests=upload.tests,
    )


def _datasets_to_offer(project: Project, wanted: str) -> dict[str, DatasetVersion]:
    return {
        str(each.dataset_id): each
        for each in lookup.latest_versions(project.pk)
        if not each.dataset.archived or str(each.dataset_id) == wanted
    }


@require_http_methods(["GET", "HEAD", "POST"])
def build(request: PageRequest, slug: str) -> HttpResponse:
    project, sent = enter_project_at(request, slug, Ability.EDIT), request.POST
    run_id = whole_number(sent.get("run") or request.GET.get("run"))
    run = get_object_or_404(shown_runs(), project=project, pk=run_id) if run_id else None
    chosen = _typed_choices(request, project) if sent else _first_choices(request, project, run)
    context: dict[str, Any] = {}
    try:
        if dataset := _new_dataset(request, run):
            chosen["dataset"] = str(dataset.pk)
    except ValidationError as error:
        context["upload_errors"] = error.messages
    is_asked = ("price" in sent or "start" in sent) and not context
    versions = _datasets_to_offer(project, chosen["dataset"])
    # No dataset is guessed for a run's prompts, which it would not fit.
    version = versions.get(chosen["dataset"]) or (
        None if run else next(iter(versions.values()), None)
    )
    datasets: list[tuple[str, Any]] = [(key, each.dataset.name) for key, each in versions.items()]
    if version:
        chosen["dataset"] = str(version.dataset_id)
        if is_asked and not chosen["name"].strip():
            chosen["name"] = version.dataset.name
    elif datasets:
        datasets.insert(0, ("", _("Choose…")))
    form = EvalForm(chosen if is_asked else None, initial=chosen)
    variables = variables_among(version.columns) if version else []
    for each in chosen["prompts"]:
        each["text"] = with_column_names(each.get("text", ""), variables)
    prompts = [PromptForm(each if is_asked else None, initial=each) for each in chosen["prompts"]]
    no_rubric = (
        _("None: match the reference")
        if reference_among(variables)
        else _("None: only show the outputs")
    )
    offer(form, "dataset", datasets)
    offer(form, "connections", connection_choices(project))
    offer(form, "rubric", [*rubric_choices(project.pk), ("", no_rubric)])
    if is_asked and version and _are_sound(prompts, variables) and form.is_valid():
        with refusals_on(form):
            outcome = _price_or_start(request, project, _choices(form, version, prompts))
            if isinstance(outcome, Run):
                return redirect(outcome)
            context |= outcome
    saved = Prompt.objects.filter(project=project).order_by("-changed_at")
    context |= {
        "form": form,
        "source": run,
        "prompts": prompts,
        "version": version,
        "variables": variables,
        "saved_prompts": saved[:_SAVED_PROMPTS_OFFERED],
        "may_add": len(prompts) < evals.MAX_PROMPTS,
        "has_faults": bool(form.errors or any(each.errors for each in prompts)),
    }
    status = 422 if context["has_faults"] or "upload_errors" in context else 200
    return render(request, "datasets/build.html", context, status=status)


def _are_sound(prompts: list[PromptForm], variables: list[str]) -> bool:
    for prompt in prompts:
        if prompt.is_valid():
            with refusals_on(prompt):
                evals.checked_prompt(prompt.written(), variables)
    return not any(prompt.errors for prompt in prompts)


def _choices(form: EvalForm, version: DatasetVersion, prompts: list[PromptForm]) -> Choices:
    chosen = form.cleaned_data
    try:
        rubric = chosen["rubric"] and version_named(version.dataset.project_id, chosen["rubric"])
    except NotStored as error:
        raise ValidationError({"rubric": str(error)}) from None
    written = [prompt.written() for prompt in prompts]
    return Choices(chosen["name"], version, written, chosen["connections"], rubric or None)


def _price_or_start(request: PageRequest, project: Project, choices: Choices) -> Any:
    """It starts only if this is what the person was shown the cost of."""
    quote = content_key(evals.config_of(choices))
    if "start" in request.POST and request.POST.get("quote") == quote:
        return evals.start_eval(project=project, actor=request.user, choices=choices)
    cells, expected = evals.cost_of(project=project, actor=request.user, choices=choices)
    return {"cells": cells, "expected": expected, "quote": quote}


urlpatterns = [path("projects/<str:slug>/evals/new/", build, name="build-eval")]
