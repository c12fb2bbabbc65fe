"""The queues in which an editor decides cells, one by one or many at once."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from evalsite.accounts.roles import Ability
from evalsite.pages.cell_panel import cell_context, find_cell
from evalsite.pages.matrix_toolbar import conditions_of
from evalsite.pages.matrix_view import MatrixView
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import (
    PageRequest,
    enter_project_at,
    number_in,
    posted,
    refusals_on,
    status_of,
)
from evalsite.review import disputes, inbox, queues
from evalsite.runs import adjudications, rollups
from evalsite.runs.adjudications import MAX_NOTE_LENGTH, NothingToUndo, StaleVerdict
from evalsite.runs.filters import Filter
from evalsite.runs.models import IDS_A_RUN, Adjudication, Cell, Run

_LISTED = 200


class DecisionForm(forms.Form):
    verdict = forms.ChoiceField(choices=Adjudication.Verdict.choices[:2])
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
    cause = forms.ChoiceField(choices=Adjudication.Cause.choices, required=False)


class OneDecisionForm(DecisionForm):
    revision = forms.IntegerField()


class ManyDecisionsForm(DecisionForm):
    expected = forms.IntegerField()


def _enter(request: PageRequest, run_id: int) -> Run:
    return enter_run(request, run_id, Ability.EDIT if request.method == "POST" else Ability.VIEW)


def _last_batch(request: PageRequest, run: Run) -> Adjudication | None:
    """What this person has just decided, if it still stands."""
    batch = request.GET.get("did", "")
    if not (batch.isascii() and batch.isalnum()):
        return None
    return Adjudication.objects.filter(cell_id__range=run.id_range, batch=batch).first()


@require_safe
def open_disputes(request: PageRequest, slug: str) -> HttpResponse:
    """The runs that have any. With only one, there is nothing to choose."""
    project = enter_project_at(request, slug, Ability.VIEW)
    runs = list(inbox.disputes_by_run(request.user, project.pk)[:_LISTED])
    if len(runs) == 1:
        return redirect("disputes", runs[0]["run"])
    context = {"waiting": {"disputes": runs}, "is_dispute": True}
    return render(request, "review/open_disputes.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def queue_page(request: PageRequest, run_id: int) -> HttpResponse:
    run, form = _enter(request, run_id), OneDecisionForm(posted(request))
    queue, mine = request.GET.get("queue", rollups.DISPUTED), "mine" in request.GET
    if queue not in queues.QUEUES:
        raise BadRequest
    waiting = queues.waiting(run, queue, _LISTED, request.user if mine else None)
    cell_id = number_in(request.GET.get("cell", "")) or next(iter(waiting), None)
    cell, status = find_cell(run, cell_id) if cell_id else None, status_of(form)
    if cell is None and (cell_id or form.is_bound):
        raise Http404
    here = f"{request.path}?{urlencode({'queue': queue} | ({'mine': 1} if mine else {}))}"
    place = waiting.index(cell_id) if cell_id in waiting else -1
    if cell and form.is_valid():
        try:
            batch = queues.decide(run=run, cell_id=cell.pk, actor=request.user, **form.cleaned_data)
        except StaleVerdict as refusal:
            form.add_error(None, str(refusal))
            status = 409
        else:
            still = set(queues.waiting(run, queue, _LISTED, request.user if mine else None))
            following = next((each for each in waiting[place + 1 :] if each in still), "")
            return redirect(f"{here}&did={batch}&cell={following}")
    view, lengths = MatrixView(run, Filter()), queues.lengths(run)
    listed = Cell.objects.filter(pk__in=waiting).values(
        "id", "column_index", "status", "row__description", "row__test_index"
    )
    by_id = {each["id"]: {**each, "column": view.names[each["column_index"]]} for each in listed}
    context: dict[str, Any] = {
        "run": run,
        "form": form,
        "here": here,
        "queue": queue,
        "is_dispute": queue == rollups.DISPUTED,
        "mine": mine,
        "lengths": lengths,
        "listed": [by_id[each] for each in waiting],
        "previous": waiting[place - 1] if place > 0 else None,
        "following": next(iter(waiting[place + 1 :]), None),
        "did": _last_batch(request, run),
        "causes": Adjudication.Cause.choices,
        "panel": cell and cell_context(request, view, cell, in_panel=False),
    }
    return render(request, "review/disputes.html", context, status=status)


@require_http_methods(["GET", "HEAD", "POST"])
def decide_many(request: PageRequest, run_id: int) -> HttpResponse:
    run, form = enter_run(request, run_id, Ability.EDIT), ManyDecisionsForm(posted(request))
    view = MatrixView.parse(run, request.GET)
    if form.is_valid():
        with refusals_on(form):
            try:
                batch, _count = queues.decide_matching(
                    run, view.filter, actor=request.user, **form.cleaned_data
                )
            except StaleVerdict as refusal:
                raise ValidationError(str(refusal)) from refusal
            return redirect(f"{request.path}?{urlencode([*view.pairs(), ('did', batch)])}")
    did = _last_batch(request, run)
    made = Adjudication.objects.filter(cell_id__range=run.id_range, batch=did and did.batch)
    context = {
        "run": run,
        "view": view,
        "conditions": conditions_of(view),
        "form": form,
        "did": did,
        "count": made.count() if did else len(queues.matching(run, view.filter)),
        "most": adjudications.MAX_CELLS_AT_ONCE,
        "causes": Adjudication.Cause.choices,
    }
    return render(request, "review/decide_many.html", context, status=status_of(form))


def _back(request: PageRequest, otherwise: str) -> str:
    back = request.POST.get("back") or request.headers.get("Referer", "")
    return back if url_has_allowed_host_and_scheme(back, request.get_host()) else otherwise


@require_POST
def undo_decisions(request: PageRequest, run_id: int, batch: str) -> HttpResponse:
    run = enter_run(request, run_id, Ability.EDIT)
    try:
        adjudications.undo_batch(run=run, batch=batch, actor=request.user)
    except NothingToUndo as refusal:
        messages.error(request, str(refusal))
    else:
        messages.info(request, _("Undone."))
    return redirect(_back(request, reverse("disputes", args=[run_id])))


@require_POST
def discuss(request: PageRequest, cell_id: int) -> HttpResponse:
    """Flag a cell, comment on its dispute, or assign that."""
    ability = Ability.EDIT if "assignee" in request.POST else Ability.VIEW
    enter_run(request, cell_id // IDS_A_RUN, ability)
    cell, actor = get_object_or_404(Cell.objects.only("pk"), pk=cell_id), request.user
    dispute = queues.dispute_on(cell_id)
    try:
        field = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
        text = field.clean(request.POST.get("assignee") or request.POST.get("text"))
        if "flag" in request.POST:
            disputes.flag(cell_id=cell_id, actor=actor, note=text)
        elif dispute is None:
            raise Http404
        elif "assignee" in request.POST:
            disputes.assign(dispute=dispute, actor=actor, name=text)
        else:
            disputes.comment(dispute=dispute, actor=actor, text=text)
    except ValidationError as refusal:
        messages.error(request, " ".join(refusal.messages))
    return redirect(_back(request, cell.get_absolute_url()))


urlpatterns = [
    path("projects/<str:slug>/disputes/", open_disputes, name="open-disputes"),
    path("runs/<int:run_id>/disputes/", queue_page, name="disputes"),
    path("runs/<int:run_id>/decisions/", decide_many, name="decide-many"),
    path("runs/<int:run_id>/decisions/<slug:batch>/undo/", undo_decisions, name="undo-decisions"),
    path("cells/<int:cell_id>/discuss/", discuss, name="discuss"),
]
