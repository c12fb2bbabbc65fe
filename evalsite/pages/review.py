"""The reviewer's pages. Nothing here may show a verdict, a score, a column or a cell's id."""

from collections import Counter
from contextlib import suppress
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from evalsite.accounts.roles import Ability
from evalsite.pages.shell import PageRequest, enter_project, enter_project_at
from evalsite.review import exercises, labelling, sampling
from evalsite.review.evidence import standing_labels
from evalsite.review.models import Label, Sample
from evalsite.review.questions import Question
from evalsite.runs.adjudications import MAX_NOTE_LENGTH

_IN_HAND = 4  # The item on the screen, and those loaded behind it.
_MARK = "mark-"


class LabelForm(forms.Form):
    item = forms.CharField(max_length=100)
    verdict = forms.CharField(max_length=10)
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
    seconds = forms.FloatField(min_value=0, required=False)


def enter_sample(request: PageRequest, sample_id: int, ability: Ability) -> Sample:
    sample = sampling.find_sample(sample_id)
    enter_project(request, sample.run.project_id, ability)
    return sample


@require_safe
def queue(request: PageRequest, slug: str) -> HttpResponse:
    enter_project_at(request, slug, None)
    return render(request, "review/queue.html")


@never_cache
@require_http_methods(["GET", "POST"])
def review(request: PageRequest, sample_id: int) -> HttpResponse:
    """The page's script sends the same forms, and takes the cards that follow as JSON."""
    sample, actor = enter_sample(request, sample_id, Ability.LABEL), request.user
    scripted = request.headers.get("Accept") == "application/json"
    if "leave" in request.POST:
        with suppress(ValidationError, OverflowError):
            leased_by = forms.DateTimeField().clean(request.POST["leave"])
            labelling.release(sample=sample, actor=actor, leased_by=leased_by)
        return HttpResponse(status=204)
    undone, refusal = None, ""
    try:
        if "undo" in request.POST:
            undone = labelling.undo(sample=sample, actor=actor, item=request.POST["undo"])
        elif request.method == "POST":
            _label(request, sample)
    except ValidationError as error:
        refusal = " ".join(error.messages)
    except labelling.AlreadyLabelled as error:
        refusal = str(error)
    if request.method == "POST" and not (scripted or refusal or undone):
        return redirect("review", sample_id)
    context = {"sample": sample, "refusal": refusal, **_in_hand(request, sample, undone)}
    status = 422 if refusal else 200
    if not scripted:
        # A rising count of disputes would tell an editor that the graders disagreed.
        return render(request, "review/review.html", context | {"is_blind": True}, status=status)
    context["already_sent"] = request.POST.getlist("has")
    html = render_to_string("review/cards.html", context, request)
    return JsonResponse({"html": html, "refusal": refusal}, status=status)


def _label(request: PageRequest, sample: Sample) -> None:
    form = LabelForm(request.POST)
    if not form.is_valid():
        raise ValidationError([str(error) for errors in form.errors.values() for error in errors])
    sent = request.POST.dict()
    marks = {k.removeprefix(_MARK): str(v) for k, v in sent.items() if k.startswith(_MARK) and v}
    labelling.label(sample=sample, actor=request.user, marks=marks, **form.cleaned_data)


def _in_hand(
    request: PageRequest, sample: Sample, undone: tuple[Label, Question] | None
) -> dict[str, Any]:
    questions = labelling.next_questions(sample=sample, actor=request.user, count=_IN_HAND)
    cards: list[tuple[Label | None, Question]] = [undone] if undone else []
    cards += [(None, each) for each in questions if not undone or each.item != undone[1].item]
    progress = labelling.progress(sample, request.user)
    context: dict[str, Any] = {"cards": cards, "progress": progress, "now": timezone.now()}
    if not cards:
        mine = standing_labels(sample).filter(rater=request.user)
        tally = Counter(mine.values_list("verdict", flat=True))
        context["tally"] = [
            (verdict, Label.Verdict(verdict).label, tally[verdict])
            for verdict in labelling.verdicts_of(sample)
        ]
        context["shared"] = labelling.agreement_with_others(sample, request.user)
        if sample.kind == Sample.Kind.PRACTICE and not progress.left:
            context["answers"] = exercises.practice_answers(sample, request.user)
    return context


urlpatterns = [
    path("projects/<str:slug>/review/", queue, name="review-queue"),
    path("review/<int:sample_id>/", review, name="review"),
]
