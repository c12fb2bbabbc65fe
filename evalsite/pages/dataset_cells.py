"""A cell, kept as a test with a corrected reference."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods

from evalsite.accounts.roles import Ability
from evalsite.datasets import editing, lookup, upkeep
from evalsite.datasets.names import (
    MAX_NAME_LENGTH,
    REFERENCE,
    column_name,
    name_like,
)
from evalsite.pages.eval_forms import offer
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, posted, refusals_on, status_of
from evalsite.runs.building import sources
from evalsite.runs.models import IDS_A_RUN, Cell


class KeepForm(forms.Form):
    dataset = forms.ChoiceField(label=_("Dataset"), required=False)
    name = forms.CharField(
        label=_("The new dataset's name"), max_length=MAX_NAME_LENGTH, required=False
    )
    reference = forms.CharField(
        label=_("Reference"),
        help_text=_("The right answer. Correct it here."),
        required=False,
        widget=forms.Textarea({"rows": 7, "dir": "auto"}),
    )


@require_http_methods(["GET", "HEAD", "POST"])
def keep_cell(request: PageRequest, cell_id: int) -> HttpResponse:
    run = enter_run(request, cell_id // IDS_A_RUN, Ability.EDIT)
    cell = get_object_or_404(Cell, pk=cell_id)
    inputs, reference = sources.inputs_of(cell)
    versions = lookup.latest_versions(run.project_id).filter(dataset__archived=False)
    datasets = {str(each.dataset_id): each.dataset for each in versions}
    columns = set(map(column_name, inputs))
    fitting = [each.dataset_id for each in versions if columns <= set(each.columns)]
    used = [pk for pk in lookup.ids_of(run.project_id, run.setup.datasets) if str(pk) in datasets]
    initial = {
        "dataset": next(iter([*used, *fitting]), ""),
        "name": upkeep.unused_name(run.project_id, name_like(run.suite.name) or str(_("Tests"))),
        "reference": reference or (cell.output or "").replace("\0", ""),
    }
    form = KeepForm(posted(request), initial=initial)
    offer(form, "dataset", [*datasets.items(), ("", _("A new dataset"))])
    if form.is_valid():
        chosen, actor = form.cleaned_data, request.user
        with refusals_on(form), transaction.atomic():
            dataset = datasets.get(chosen["dataset"]) or editing.create_dataset(
                project_id=run.project_id,
                actor=actor,
                name=chosen["name"],
                columns=[*inputs, REFERENCE],
            )
            sources.add_cell(cell=cell, dataset=dataset, actor=actor, reference=chosen["reference"])
            messages.success(request, _("The test is in “%s”.") % dataset.name)
            return redirect(f"{run.get_absolute_url()}?cell={cell_id}")
    context = {"run": run, "cell": cell, "cell_id": cell_id, "inputs": inputs, "form": form}
    return render(request, "datasets/keep.html", context, status=status_of(form))


urlpatterns = [path("cells/<int:cell_id>/keep/", keep_cell, name="keep-cell")]
