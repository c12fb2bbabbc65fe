"""The editor's left side: a card for each criterion, and the pass rule. Each saves as typed."""

import copy
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import reswap, retarget, trigger_client_event

from evalsite.accounts.roles import Ability, can
from evalsite.calibration.jobs import answer_suggestion
from evalsite.datasets.names import reference_among
from evalsite.pages.rubric_changes import role_of, theirs_against
from evalsite.pages.rubric_shell import REFUSALS, View, enter_rubric, refused
from evalsite.pages.shell import PageRequest
from evalsite.runs.building.evals import variables_of
from evalsite.suites import drafts
from evalsite.suites.contents import Criterion, takes_examples
from evalsite.suites.criterion_fields import number_in
from evalsite.suites.criterion_forms import Part, at, filled_in, form_of
from evalsite.suites.kinds import leading_kinds, other_kinds
from evalsite.suites.models import Rubric

_MOVES = {"up": -1, "down": 1}
_READ_THE_REFERENCE = ("reference", "facts")


class SettingsForm(forms.Form):
    rule = forms.ChoiceField(choices=[("all", "all"), ("score", "score")])
    threshold = forms.FloatField(min_value=0, max_value=1, required=False)
    judge = forms.CharField(max_length=200, required=False)
    guidance = forms.CharField(max_length=20_000, required=False)


def _card(criterion: Criterion) -> dict[str, Any]:
    return {
        "id": criterion["id"],
        "criterion": criterion,
        "form": form_of(criterion),
        "role": role_of(criterion),
        "weight": criterion.get("weight") or 1,
        "seen": drafts.criterion_fingerprint(criterion),
        "takes_examples": takes_examples(criterion),
    }


def _context(rubric: Rubric, **more: Any) -> dict[str, Any]:
    seen = drafts.settings_fingerprint(rubric.draft)
    return {"rubric": rubric, "draft": rubric.draft, "seen": seen, "kinds": leading_kinds(), **more}


def _saved(response: HttpResponse) -> HttpResponse:
    return trigger_client_event(response, "rubric-saved", after="swap")


@require_safe
def editor(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.VIEW)
    if not can(request.user, rubric.project_id, Ability.EDIT):
        return redirect(rubric.latest or reverse("rubric-versions", args=[rubric.pk]))
    criteria = rubric.draft["criteria"]
    judges = request.project.connections.order_by("name").values_list("name", flat=True)
    context = _context(
        rubric,
        view=View(request, rubric),
        cards=[_card(each) for each in criteria],
        other_kinds=other_kinds(),
        judges=dict.fromkeys(filter(None, [*judges, rubric.draft["judge"]])),
        metrics=dict.fromkeys(str(each["metric"]) for each in criteria if each.get("metric")),
    )
    return render(request, "rubrics/editor.html", context)


@require_POST
def save_settings(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    form = SettingsForm(request.POST)
    form.is_valid()
    given, reply = form.cleaned_data, "rubrics/save_state.html"
    by_score = given.get("rule") == "score"
    problem = ""
    if by_score and given.get("threshold") is None:
        problem = _("The score to reach is a number from 0 to 1, such as 0.7.")
    elif form.errors.keys() - {"threshold"}:
        problem = " ".join(str(each) for errors in form.errors.values() for each in errors)
    seen = request.POST.get("overwrite") or request.POST.get("seen", "")
    if problem and request.htmx:
        return render(request, reply, _context(rubric, seen=seen, problem=problem), status=422)
    try:
        if problem:
            raise ValidationError(problem)
        settings = {
            "threshold": given["threshold"] if by_score else None,
            "judge": given["judge"],
            "guidance": given["guidance"].replace("\r\n", "\n"),
        }
        drafts.save_settings(actor=request.user, rubric=rubric, seen=seen, **settings)
    except REFUSALS as refusal:
        if isinstance(refusal, drafts.Overtaken) and request.htmx:
            theirs = theirs_against(rubric.draft | settings, rubric.draft)
            context = _context(rubric, seen=seen, overtaken=refusal, theirs=theirs)
            return render(request, reply, context, status=409)
        return refused(request, rubric, refusal)
    return _saved(render(request, reply, _context(rubric))) if request.htmx else redirect(rubric)


@require_POST
def add_criterion(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    given = request.POST
    try:
        if key := given.get("accept") or given.get("reject"):
            accept = "accept" in given
            added = answer_suggestion(actor=request.user, rubric=rubric, key=key, accept=accept)
        else:
            kind = given.get("kind") or given.get("other", "")
            spec = _new_check(kind)
            if kind in _READ_THE_REFERENCE:
                spec |= {
                    "name": leading_kinds()[kind].title,
                    **_reference_of(View(request, rubric)),
                }
            added = drafts.add_criterion(actor=request.user, rubric=rubric, criterion=spec)
    except REFUSALS as refusal:
        return refused(request, rubric, refusal)
    if not request.htmx:
        return redirect(rubric)
    if added is None:
        return _saved(HttpResponse())
    context = _context(rubric, card=_card(added), is_new=not key)
    return _saved(render(request, "rubrics/card.html", context))


def _new_check(key: str) -> dict[str, Any]:
    if kind := leading_kinds().get(key) or other_kinds().get(key):
        return copy.deepcopy(kind.spec)
    raise ValidationError(_("Choose what to check."))


def _reference_of(view: View) -> dict[str, str]:
    """A check's value, where the tests have a column of right answers."""
    column = reference_among(variables_of(view.run) if view.run else view.dataset_variables)
    return {"value": f"{{{{{column}}}}}"} if column else {}


@require_POST
def save_criterion(request: PageRequest, rubric_id: int, criterion_id: str) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    action, actor = request.POST.get("action", ""), request.user
    seen = request.POST.get("overwrite") or request.POST.get("seen", "")
    try:
        criterion = drafts.criterion_in(rubric.draft, criterion_id)
        if action == "remove":
            drafts.remove_criterion(
                actor=actor, rubric=rubric, criterion_id=criterion_id, seen=seen
            )
        elif action != "theirs":
            changed = _as_posted(criterion, request.POST.dict())
            criterion = drafts.save_criterion(
                actor=actor, rubric=rubric, changed=changed, seen=seen
            )
        if by := _MOVES.get(action):
            drafts.move_criterion(actor=actor, rubric=rubric, criterion_id=criterion_id, by=by)
    except REFUSALS as refusal:
        if not (isinstance(refusal, drafts.Overtaken) and request.htmx):
            return refused(request, rubric, refusal)
        mine = _as_posted(criterion, request.POST.dict() | {"action": ""})
        theirs = theirs_against(rubric.draft | {"criteria": [mine]}, rubric.draft, criterion_id)
        context = _context(rubric, card=criterion_id, seen=seen, overtaken=refusal, theirs=theirs)
        return render(request, "rubrics/save_state.html", context, status=409)
    if not request.htmx:
        return redirect(f"{rubric.get_absolute_url()}#criterion-{criterion_id}")
    context = _context(rubric, card=_card(criterion))
    if action == "remove":
        response = HttpResponse()
    elif action and not by:
        response = render(request, "rubrics/card.html", context)
    else:
        response = _saved(render(request, "rubrics/card_saved.html", context))
        return trigger_client_event(response, "criterion-moved", {"by": by}) if by else response
    return _saved(reswap(retarget(response, f"#criterion-{criterion_id}"), "outerHTML"))


def _as_posted(criterion: Criterion, given: dict[str, str]) -> Criterion:
    changed = filled_in(criterion, given)
    changed["name"] = " ".join(given.get("name", str(criterion["name"])).split())[:200]
    role, weight = given.get("role", role_of(criterion)), number_in(given.get("weight") or "1")
    settings = {
        "metric": given.get("metric", str(criterion.get("metric") or "")).strip()[:200] or None,
        "required": role == "required" or None,
        "weight": 0 if role == "measure" else None if weight == 1 else weight,
    }
    for key, value in settings.items():
        if value is not None:
            changed[key] = value
        elif changed.get(key) not in ((1,) if key == "weight" else (False,)):
            changed.pop(key, None)
    verb, _colon, name = given.get("action", "").partition(":")
    parts: dict[str, Part] = {part.name: part for part in form_of(changed).walk()}
    if verb == "add" and name in parts and parts[name].is_group:
        at(changed, parts[name].path)["assert"].append(_new_check(given.get(f"member:{name}", "")))
    elif verb == "drop" and name and name in parts:
        del at(changed, parts[name].path[:-1])[parts[name].path[-1]]
    return changed


urlpatterns = [
    path("rubrics/<int:rubric_id>/", editor, name="rubric"),
    path("rubrics/<int:rubric_id>/settings/", save_settings, name="rubric-settings"),
    path("rubrics/<int:rubric_id>/criteria/", add_criterion, name="rubric-criteria"),
    path(
        "rubrics/<int:rubric_id>/criteria/<slug:criterion_id>/",
        save_criterion,
        name="rubric-criterion",
    ),
]
