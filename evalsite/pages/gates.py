"""The gate: its decisions, and each suite's policy."""

import json

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_safe

from evalsite.accounts.roles import Ability
from evalsite.pages.policy_forms import PolicyEditor
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, enter_project, posted, refusals_on, status_of
from evalsite.pages.suites import enter_suite, page_of
from evalsite.reports import decisions, stored_policies
from evalsite.reports.findings import policy_in_words
from evalsite.reports.formats import footnotes, ranked
from evalsite.reports.policies import read_policy
from evalsite.reports.sheets import column_names
from evalsite.runs.listing import columns_of, recent_runs
from evalsite.runs.models import Run
from evalsite.runs.summaries import summaries_of

_MOST_LISTED = 20
FORM_METHODS = ["GET", "HEAD", "POST"]


class WaiverForm(forms.Form):
    reason = forms.CharField(
        label=_("Why it ships all the same"), max_length=stored_policies.MAX_REASON_LENGTH
    )


@require_http_methods(FORM_METHODS)
def run_gate(request: PageRequest, run_id: int) -> HttpResponse:
    """Shows the run's standing decision. A POST holds the run to the suite's policy afresh."""
    run = enter_run(request, run_id)
    if request.method == "POST":
        try:
            return redirect(decisions.decide(run=run, actor=request.user))
        except ValidationError as refusal:
            messages.error(request, refusal.messages[0])
    if standing := decisions.standing_decisions([run.pk]).get(run.pk):
        return redirect(standing)
    context = {"run": run, "policy": stored_policies.current_policy(run.suite_id)}
    return render(request, "reports/ungated.html", context)


@require_http_methods(FORM_METHODS)
def decision_page(request: PageRequest, decision_id: int) -> HttpResponse:
    decision = get_object_or_404(
        decisions.listed_decisions().select_related("suite"), pk=decision_id
    )
    ability = Ability.MANAGE if request.method == "POST" else Ability.VIEW
    enter_project(request, decision.suite.project_id, ability)
    form = WaiverForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            decisions.waive(decision=decision, actor=request.user, **form.cleaned_data)
            return redirect(decision)
    report = decisions.translated_report_of(decision)
    same_run = decisions.listed_decisions().filter(
        suite=decision.suite, run_number=decision.run_number
    )
    history = decisions.without_repeats(
        same_run.defer("report", "recipes").order_by("-pk")[:_MOST_LISTED]
    )
    context = {
        "decision": decision,
        "suite": decision.suite,
        "report": report,
        "findings": ranked(report),
        "footnotes": footnotes(report),
        "rules": json.dumps(report.policy.rules, indent=2, ensure_ascii=False),
        "history": history if history[1:] else [],
        "newer": history[0] if history[0] != decision else None,
        "policy": stored_policies.current_policy(decision.suite_id),
        "form": form,
    }
    return render(request, "reports/decision.html", context, status=status_of(form))


@require_safe
def suite_gate(request: PageRequest, suite_id: int) -> HttpResponse:
    suite = enter_suite(request, suite_id)
    listed = decisions.listed_decisions().filter(suite=suite).defer("report", "recipes")
    history, before = page_of(request, listed, "pk")
    versions = suite.policies.select_related("actor").order_by("-number")[:_MOST_LISTED]
    policies = [(each, policy_in_words(stored_policies.policy_of(each))) for each in versions]
    history = decisions.without_repeats(history)
    context = {"suite": suite, "history": history, "before": before, "policies": policies}
    return render(request, "reports/suite_gate.html", context)


@require_http_methods(FORM_METHODS)
def edit_policy(request: PageRequest, suite_id: int) -> HttpResponse:
    suite = enter_suite(request, suite_id, Ability.MANAGE)
    current = stored_policies.current_policy(suite.pk)
    runs = recent_runs([suite.pk])[suite.pk]
    policy = stored_policies.policy_of(current) if current else None
    editor = PolicyEditor(posted(request), policy, _named_metrics(runs))
    if editor.is_valid():
        with refusals_on(editor.form):
            policy, reason = read_policy(editor.rules()), editor.form.cleaned_data["reason"]
            saved = stored_policies.save_policy(
                suite=suite, actor=request.user, policy=policy, reason=reason
            )
            messages.success(
                request,
                _("Version %d of the policy applies to runs that finish from now on.")
                % saved.number,
            )
            return redirect("suite-gate", suite.pk)
    columns = column_names(columns_of(runs[-1])) if runs else []
    context = {"suite": suite, "editor": editor, "columns": columns}
    status = 422 if editor.form.is_bound else 200
    return render(request, "reports/policy.html", context, status=status)


def _named_metrics(runs: list[Run]) -> list[str]:
    """Those of the last few runs, since the very last may have only begun."""
    names = {name for each in summaries_of(runs[-3:]).values() for name in each.overall.metrics}
    derived = runs[-1].setup.derived_metrics if runs else []
    return sorted(names | {each["name"] for each in derived})


urlpatterns = [
    path("runs/<int:run_id>/gate/", run_gate, name="run-gate"),
    path("decisions/<int:decision_id>/", decision_page, name="decision"),
    path("suites/<int:suite_id>/gate/", suite_gate, name="suite-gate"),
    path("suites/<int:suite_id>/gate/policy/", edit_policy, name="edit-policy"),
]
