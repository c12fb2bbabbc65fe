"""A dataset as a table to edit, a page of tests at a time."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods

from evalsite.datasets import editing
from evalsite.datasets.editing import Conflict, Edit, NewTest
from evalsite.datasets.models import Dataset, DatasetVersion, Entry
from evalsite.pages.datasets import UploadForm, enter_dataset
from evalsite.pages.shell import (
    PageRequest,
)
from grading.jsontext import as_text

_TESTS_A_PAGE = 25
_FIELDS_A_PAGE = 800  # Django refuses a form of 1,000.
_LONGEST_EDITED = 20_000
_LISTED_VERSIONS = 30


@dataclass
class Box:
    name: str  # Of its form field.
    column: str
    text: str
    theirs: str | None = None  # What someone else has saved there meanwhile.

    @property
    def is_long(self) -> bool:
        return len(self.text) > _LONGEST_EDITED


@dataclass
class Line:
    key: str  # The test's position, or "new".
    revision: str = ""
    boxes: list[Box] = field(default_factory=list)
    extras: Any = None


def _line(entry: Entry | None, columns: list[str]) -> Line:
    key, cells = (str(entry.position), entry.cells) if entry else ("new", {})
    boxes = [Box(f"{key}:{name}", name, as_text(cells.get(name, ""))) for name in columns]
    return Line(
        key, editing.revision_of(entry, columns) if entry else "", boxes, entry and entry.extras
    )


def _typed(sent: QueryDict, key: str) -> dict[str, str]:
    start = f"{key}:"
    typed = sent.dict().items()
    return {
        n.removeprefix(start): str(v).replace("\r\n", "\n") for n, v in typed if n.startswith(start)
    }


def _edits(sent: QueryDict) -> list[Edit]:
    edits = []
    for name, revision in sent.dict().items():
        if name.startswith("revision-"):
            key = name.removeprefix("revision-")
            if not key.isdecimal() or len(key) > 9:
                raise BadRequest
            edits.append(
                Edit(int(key), str(revision), _typed(sent, key), key == sent.get("delete"))
            )
    return edits


@transaction.atomic
def _save(request: PageRequest, dataset: Dataset) -> bool:
    """Whether a test was added."""
    actor, new = request.user, _typed(request.POST, "new")
    editing.edit_tests(dataset=dataset, actor=actor, edits=_edits(request.POST))
    tests = [NewTest(new)] if any(text.strip() for text in new.values()) else []
    columns = [name] if (name := request.POST.get("column", "").strip()) else []
    if tests or columns:
        editing.add_tests(dataset=dataset, actor=actor, tests=tests, columns=columns)
    return bool(tests)


def _keep_typed(lines: list[Line], sent: QueryDict) -> None:
    """Only what the person changed: the rest shows as it now is. Saving again overwrites."""
    for line in lines:
        typed, seen = _typed(sent, line.key), sent.get(f"revision-{line.key}", "").split(".")
        for box, was in zip(line.boxes, [*seen, *[""] * len(line.boxes)], strict=False):
            if box.column in typed and editing.fingerprint(typed[box.column]) != was:
                if editing.fingerprint(box.text) != was and line.key != "new":
                    box.theirs = box.text
                box.text = typed[box.column]


def _number(request: PageRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _page(request: PageRequest, version: DatasetVersion) -> dict[str, Any]:
    size = max(1, min(_TESTS_A_PAGE, _FIELDS_A_PAGE // (len(version.columns) + 1) - 1))
    entries, before = version.entries, _number(request, "before")
    if search := request.GET.get("q", "").strip()[:200]:
        entries = entries.filter(cells__icontains=json.dumps(search, ensure_ascii=False)[1:-1])
    if before is None:
        page = list(entries.filter(position__gt=_number(request, "after") or 0)[:size])
    else:
        page = list(entries.filter(position__lt=before).reverse()[:size])[::-1]
    context: dict[str, Any] = {
        "lines": [_line(entry, version.columns) for entry in page],
        "search": search,
    }
    if page and entries.filter(position__lt=page[0].position).exists():
        context["before"] = page[0].position
    if page and entries.filter(position__gt=page[-1].position).exists():
        context["after"] = page[-1].position
    return context


@require_http_methods(["GET", "HEAD", "POST"])
def dataset_page(request: PageRequest, dataset_id: int) -> HttpResponse:
    dataset, problems, status = enter_dataset(request, dataset_id), [], 200
    clashes: dict[int, Entry | None] = {}
    if request.method == "POST":
        try:
            added = _save(request, dataset)
        except Conflict as conflict:
            problems, clashes, status = [str(conflict)], conflict.tests, 409
        except ValidationError as error:
            problems, status = error.messages, 422
        else:
            messages.success(request, _("Saved."))
            last_page = f"{request.path}?before={dataset.last_position + 1}#new"
            return redirect(last_page if added else request.get_full_path())
        dataset.refresh_from_db()
    number = _number(request, "version") or dataset.latest_number
    version = get_object_or_404(dataset.versions, number=number)
    context = _page(request, version)
    new_line = _line(None, version.columns)
    if problems:
        _keep_typed([*context["lines"], new_line], request.POST)
    context |= {
        "dataset": dataset,
        "version": version,
        "versions": dataset.versions.select_related("author").order_by("-number")[
            :_LISTED_VERSIONS
        ],
        "is_latest": number == dataset.latest_number,
        "new_line": new_line,
        "problems": problems,
        "lost": [_typed(request.POST, str(at)) for at, entry in clashes.items() if entry is None],
        "upload_form": UploadForm(),
    }
    return render(request, "datasets/dataset.html", context, status=status)


urlpatterns = [path("datasets/<int:dataset_id>/", dataset_page, name="dataset")]
