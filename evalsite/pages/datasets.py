"""A project's datasets: making, filling, downloading and putting them away."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from evalsite.accounts.roles import Ability
from evalsite.datasets import editing, upkeep
from evalsite.datasets.lookup import latest_versions
from evalsite.datasets.models import Dataset, Prompt
from evalsite.datasets.names import MAX_NAME_LENGTH, REFERENCE, name_like
from evalsite.pages.shell import (
    PageRequest,
    enter_project,
    enter_project_at,
    posted,
    refusals_on,
    status_of,
)
from evalsite.runs.building.downloads import download
from evalsite.runs.building.sources import ENDINGS, Upload, read_upload


def tests_file_field(label: Any, *, required: bool = False) -> forms.FileField:
    return forms.FileField(
        label=label,
        help_text=_("A spreadsheet with a row for each test, and a column for each input."),
        widget=forms.FileInput({"accept": ",".join(ENDINGS)}),
        required=required,
    )


def uploaded(request: PageRequest, file: Any) -> Upload:
    upload = read_upload(file.read(), file.name)
    for note in upload.notes[:5]:
        messages.info(request, note)
    return upload


def name_from(file: Any) -> str:
    return name_like(PurePath(file.name).stem) or str(_("Tests"))


class NewDatasetForm(forms.Form):
    name = forms.CharField(
        label=_("Name"),
        max_length=MAX_NAME_LENGTH,
        required=False,
        widget=forms.TextInput({"placeholder": _("Named after the file")}),
    )
    file = tests_file_field(_("File"))


@require_http_methods(["GET", "HEAD", "POST"])
def datasets(request: PageRequest, slug: str) -> HttpResponse:
    project = enter_project_at(
        request, slug, Ability.EDIT if request.method == "POST" else Ability.VIEW
    )
    form = NewDatasetForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            file, name = form.cleaned_data["file"], form.cleaned_data["name"]
            if not (file or name):
                raise ValidationError(_("Choose a file, or give a name to start an empty table."))
            upload = uploaded(request, file) if file else Upload(["question", REFERENCE], [], [])
            return redirect(
                editing.create_dataset(
                    project_id=project.pk,
                    actor=request.user,
                    name=name or upkeep.unused_name(project.pk, name_from(file)),
                    columns=upload.columns,
                    tests=upload.tests,
                )
            )
    versions = latest_versions(project.pk)
    context = {
        "form": form,
        "versions": [each for each in versions if not each.dataset.archived],
        "archived": [each.dataset for each in versions if each.dataset.archived],
        "prompts": Prompt.objects.filter(project=project).order_by("-changed_at")[:200],
    }
    return render(request, "datasets/datasets.html", context, status=status_of(form))


def enter_dataset(request: PageRequest, dataset_id: int) -> Dataset:
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    enter_project(
        request, dataset.project_id, Ability.EDIT if request.method == "POST" else Ability.VIEW
    )
    return dataset


class UploadForm(forms.Form):
    file = tests_file_field(_("File"), required=True)


@require_POST
def upload_tests(request: PageRequest, dataset_id: int) -> HttpResponse:
    dataset, form = enter_dataset(request, dataset_id), UploadForm(request.POST, request.FILES)
    if form.is_valid():
        with refusals_on(form):
            upload = uploaded(request, form.cleaned_data["file"])
            save = editing.replace_tests if "replace" in request.POST else editing.add_tests
            save(dataset=dataset, actor=request.user, columns=upload.columns, tests=upload.tests)
            count = len(upload.tests)
            done = ngettext("%s test was read.", "%s tests were read.", count)
            messages.success(request, done % f"{count:,}")
    for errors in form.errors.values():
        messages.error(request, " ".join(map(str, errors)))
    return redirect(dataset)


@require_POST
def change_or_delete(request: PageRequest, dataset_id: int) -> HttpResponse:
    dataset, sent = enter_dataset(request, dataset_id), request.POST
    try:
        if "delete" in sent:
            upkeep.delete_dataset(dataset=dataset, actor=request.user)
            messages.success(request, _("“%s” is deleted.") % dataset.name)
            return redirect("datasets", request.project.slug)
        archived = {"yes": True, "no": False}.get(sent.get("archived", ""))
        upkeep.change_dataset(
            dataset=dataset, actor=request.user, name=sent.get("name"), archived=archived
        )
    except ValidationError as refusal:
        messages.error(request, " ".join(refusal.messages))
    return redirect(dataset)


@require_safe
def dataset_file(
    request: PageRequest, dataset_id: int, number: int, ending: str
) -> StreamingHttpResponse:
    version = get_object_or_404(enter_dataset(request, dataset_id).versions, number=number)
    return download(version=version, actor=request.user, ending=ending)


urlpatterns = [
    path("projects/<str:slug>/datasets/", datasets, name="datasets"),
    path("datasets/<int:dataset_id>/upload/", upload_tests, name="upload-tests"),
    path("datasets/<int:dataset_id>/change/", change_or_delete, name="change-dataset"),
    path(
        "datasets/<int:dataset_id>/versions/<int:number>.<slug:ending>",
        dataset_file,
        name="dataset-file",
    ),
]
