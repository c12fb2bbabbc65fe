"""What a rubric's pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import urlencode

from evalsite.accounts.roles import Ability
from evalsite.calibration.outputs import chosen_run
from evalsite.calibration.previews import Preview, preview_for
from evalsite.datasets.lookup import latest_versions
from evalsite.datasets.names import variables_among
from evalsite.pages.shell import PageRequest, enter_project
from evalsite.runs.models import Run
from evalsite.suites.drafts import Overtaken
from evalsite.suites.models import Rubric

REFUSALS = (ValidationError, Overtaken)


def enter_rubric(request: PageRequest, rubric_id: int, ability: Ability) -> Rubric:
    rubric = get_object_or_404(Rubric, pk=rubric_id)
    enter_project(request, rubric.project_id, ability)
    return rubric


def words_of(refusal: Exception) -> str:
    return " ".join(getattr(refusal, "messages", [str(refusal)]))


@contextmanager
def refusals_as_messages(request: PageRequest) -> Iterator[None]:
    try:
        yield
    except REFUSALS as refusal:
        messages.error(request, words_of(refusal))


def refused(request: PageRequest, rubric: Rubric, refusal: Exception) -> HttpResponse:
    """Nothing is swapped, so what was typed stays under the banner."""
    if not request.htmx:
        messages.error(request, words_of(refusal))
        return redirect(rubric)
    return render(request, "rubrics/refusal.html", {"message": words_of(refusal)}, status=400)


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 19 else None


@dataclass
class View:
    """What the editor's URL holds: the run to preview on, the list shown and the open cell."""

    request: PageRequest
    rubric: Rubric

    def _given(self, name: str) -> str:
        return self.request.POST.get(name) or self.request.GET.get(name, "")

    @cached_property
    def run(self) -> Run | None:
        try:
            return chosen_run(self.rubric, whole_number(self._given("run")))
        except ValidationError:
            raise Http404 from None

    @property
    def dataset_variables(self) -> list[str]:
        """Those of the newest dataset, for a rubric that has no run to be tried on."""
        newest = latest_versions(self.rubric.project_id).filter(dataset__archived=False).first()
        return variables_among(newest.columns) if newest else []

    @property
    def keep_own(self) -> bool:
        return bool(self._given("keep"))

    @property
    def show(self) -> str:
        return self._given("show")[:60]

    @property
    def cell_id(self) -> int | None:
        return whole_number(self._given("cell"))

    @property
    def place(self) -> dict[str, Any]:
        held = {"run": self.run and self.run.pk, "keep": int(self.keep_own)}
        return {name: value for name, value in held.items() if value}

    @property
    def place_query(self) -> str:
        return urlencode(self.place)

    @property
    def query(self) -> str:
        held = {"show": self.show, "cell": self.cell_id}
        return urlencode(self.place | {name: value for name, value in held.items() if value})

    @property
    def url(self) -> str:
        return f"{self.rubric.get_absolute_url()}?{self.query}".rstrip("?")

    def preview(self) -> Preview:
        return preview_for(
            actor=self.request.user,
            rubric=self.rubric,
            run=self.run,
            keep_own=self.keep_own,
            cell_id=self.cell_id,
        )
