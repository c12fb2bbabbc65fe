"""The record of what the gate answered."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import cast

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max, QuerySet
from django.db.models.functions import Coalesce

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.home import site_url
from evalsite.reports import announcements, people
from evalsite.reports.baselines import pinned_for, require_unless_local
from evalsite.reports.gates import hold_to
from evalsite.reports.memos import remembered, stamp_of
from evalsite.reports.models import Decision, PolicyVersion, Waiver
from evalsite.reports.phrases import gettext as _
from evalsite.reports.phrases import in_english, worded
from evalsite.reports.policies import PINNED, Policy
from evalsite.reports.shapes import DecisionReport, GateReport, PolicyFacts, Shortfall
from evalsite.reports.sheets import run_facts
from evalsite.reports.stored_policies import (
    checked_reason,
    current_policy,
    lock_suite,
    policy_for,
    policy_of,
)
from evalsite.runs.listing import shown_runs
from evalsite.runs.models import Run

_RUNS_RECHECKED = 10  # The latest of those that were held to a baseline which has changed.
_TRIES = 3


def is_waiting(run: Run, policy: Policy) -> bool:
    """Whether the run, or a round of review that the policy needs, is still under way."""
    if run.state in Run.ACTIVE:
        return not run.interrupted
    return policy.needs_people and people.is_reviewing(run)


def decide(
    *, run: Run, actor: User | None, policy: Policy | None = None, read_at: datetime | None = None
) -> Decision:
    """With no policy, the suite's. `read_at` is when this process read the policy's file.

    Asking again with nothing changed gives the same record.
    """
    require_unless_local(actor, run.project_id, Ability.EDIT)
    policy = policy_for(run, policy)
    current = current_policy(run.suite_id)
    version = current if current and current.digest == policy.digest else None
    facts = PolicyFacts(
        policy.rules, version.number if version else None, _was_fixed(run, policy, read_at)
    )
    return _record(run, policy, _baseline_for(run, policy), facts, version, actor)


def _baseline_for(run: Run, policy: Policy) -> Run | None:
    if not policy.needs_baseline:
        return None
    if policy.baseline == PINNED:
        return pinned_for(run)
    return shown_runs().filter(project_id=run.project_id, pk=int(policy.baseline)).first()


def _was_fixed(run: Run, policy: Policy, read_at: datetime | None) -> bool:
    """A re-grade's outputs were seen when they were first graded, so that is when it began."""
    first = run
    while first.regraded_from:
        first = first.regraded_from
    if read_at and read_at <= first.created_at:
        return True
    before = {"suite_id": run.suite_id, "created_at__lte": first.created_at}
    in_force = PolicyVersion.objects.filter(**before).order_by("-number").first()
    if in_force and in_force.digest == policy.digest:
        return True
    same = Decision.objects.filter(policy_digest=policy.digest, policy_version=None)
    own = same.filter(run=run).order_by("pk").first()
    return same.filter(**before).exists() or bool(own and own.report["policy"]["fixed_before_run"])


def _record(
    run: Run,
    policy: Policy,
    baseline: Run | None,
    facts: PolicyFacts,
    version: PolicyVersion | None,
    actor: User | None,
    *,
    unasked: bool = False,
) -> Decision:
    """Unasked, there is a new record only if the answer changed, and a fault is its finding."""
    for tries_left in reversed(range(_TRIES)):
        stamp = _stamp(run)
        try:
            report = hold_to(run, policy, baseline, facts)
        except ValidationError as error:
            if not unasked:
                raise
            report = _unusable(run, facts, cast(str, error.message))
        with transaction.atomic():
            lock_suite(run.suite_id)
            # A slow check of older verdicts must not be recorded after a check of newer ones.
            if _stamp(run) == stamp or not tries_left:
                return _stored(run, report, policy.digest, version, actor, unasked)
    raise AssertionError


def _stamp(run: Run) -> list[object]:
    run.refresh_from_db(fields=["state", "attempt"])
    return [stamp_of(run), people.stamp_of_review(run)]


def _stored(
    run: Run,
    report: GateReport,
    digest: str,
    version: PolicyVersion | None,
    actor: User | None,
    unasked: bool,
) -> Decision:
    english, recipes = in_english(report)
    earlier = run.decisions.filter(policy_digest=digest, policy_version=version)
    if last := earlier.order_by("-pk").first():
        was, now = (msgspec.convert(each, GateReport) for each in (last.report, english))
        if was == now or (unasked and _answer(was) == _answer(now)):
            return last
    decision = Decision.objects.create(
        suite_id=run.suite_id,
        run=run,
        run_number=run.number,
        baseline_id=report.baseline.id if report.baseline else None,
        verdict=report.verdict,
        policy_digest=digest,
        policy_version=version,
        headline_recipe=recipes[english["headline"]],
        report=english,
        recipes=recipes,
        actor=actor,
    )
    if not (last and last.gist == decision.gist):
        announcements.announce_decision(decision)
    return decision


def _answer(report: GateReport) -> list[object]:
    """Figures may move. But with no figure, the advice is all that a requirement has to say."""
    findings = [(each.verdict, each.figure is None and each.advice) for each in report.requirements]
    return [
        report.verdict,
        report.rests_on_overrides,
        [each.kind for each in report.shortfalls],
        findings,
    ]


def _unusable(run: Run, facts: PolicyFacts, problem: str) -> GateReport:
    lack = Shortfall("policy", problem, _("Mend the policy, or the suite."))
    headline = _("The policy does not fit this run. %s") % problem
    return GateReport(
        "inconclusive", headline, run_facts(run), None, facts, [lack], [], 0, False, []
    )


def _recheck(run: Run) -> bool:
    """Each policy that the run was held to, against the same baseline as before."""
    latest = run.decisions.values("policy_digest", "policy_version").annotate(last=Max("pk"))
    for last in Decision.objects.filter(pk__in=[each["last"] for each in latest]).order_by("pk"):
        facts = msgspec.convert(last.report["policy"], PolicyFacts)
        policy = msgspec.convert(facts.rules, Policy)
        baseline = last.baseline if last.report["baseline"] else _baseline_for(run, policy)
        _record(run, policy, baseline, facts, last.policy_version, None, unasked=True)
    return True


def recheck_if_changed(run: Run) -> None:
    """With the runs that were held to it as their baseline. Cheap enough to follow every label."""
    later = shown_runs().filter(state=Run.State.DONE, pk__in=run.gated_against.values("run_id"))
    for each in (run, *later.order_by("-pk")[:_RUNS_RECHECKED]):
        if last := each.decisions.order_by("pk").values_list("pk", flat=True).last():
            baselines = Run.objects.filter(pk__in=each.decisions.values("baseline_id"))
            also = [last, people.stamp_of_review(each), *map(stamp_of, baselines.order_by("pk"))]
            remembered(each, each, ["rechecked"], bool, partial(_recheck, each), also)


def gate_finished_run(run: Run) -> None:
    recheck_if_changed(run)
    version = current_policy(run.suite_id)
    if version and not run.filtered and not run.decisions.filter(policy_version=version).exists():
        policy = policy_of(version)
        facts = PolicyFacts(policy.rules, version.number, _was_fixed(run, policy, None))
        _record(run, policy, _baseline_for(run, policy), facts, version, None, unasked=True)


@transaction.atomic
def waive(*, decision: Decision, actor: User, reason: str) -> Waiver:
    """It shows beside the verdict, and changes neither that nor the exit status."""
    require(actor, decision.suite.project_id, Ability.MANAGE)
    reason = checked_reason(reason)
    lock_suite(decision.suite_id)
    if decision.verdict == Decision.Verdict.PASS:
        raise ValidationError(_("A pass needs no waiver."))
    if Waiver.objects.filter(decision=decision).exists():
        raise ValidationError(_("This decision is already waived."))
    waiver = Waiver.objects.create(decision=decision, actor=actor, reason=reason)
    announcements.announce_waiver(waiver)
    return waiver


def listed_decisions() -> QuerySet[Decision]:
    return Decision.objects.select_related("waiver__actor", "policy_version", "actor")


def without_repeats(newest_first: Iterable[Decision]) -> list[Decision]:
    """Of records in a row that say the same, the newest, and any that was waived."""
    return [
        each
        for _gist, alike in groupby(newest_first, key=lambda decision: decision.gist)
        for at, each in enumerate(alike)
        if at == 0 or hasattr(each, "waiver")
    ]


def standing_decisions(run_ids: Iterable[int]) -> dict[int, Decision]:
    """By run. The suite's own policy speaks before any file, which every editor can write."""
    found = (
        listed_decisions()
        .filter(run_id__in=run_ids)
        .defer("report", "recipes", "policy_version__policy")
    )
    ranked = found.order_by(Coalesce("policy_version__number", 0), "pk")
    return {each.run_id: each for each in ranked if each.run_id}


def report_of(decision: Decision) -> DecisionReport:
    waiver = getattr(decision, "waiver", None)
    record = {
        "id": decision.pk,
        "url": site_url() + decision.get_absolute_url(),
        "decided_at": decision.created_at.isoformat(timespec="seconds"),
        "waiver": waiver and {"by": str(waiver.actor), "reason": waiver.reason},
    }
    return msgspec.convert(decision.report | record, DecisionReport)


def translated_report_of(decision: Decision) -> DecisionReport:
    """For a page: its sentences are in the reader's language."""

    def said(english: str) -> str:
        return worded(decision.recipes.get(english, english))

    report = report_of(decision)
    report.headline, report.notes = decision.headline, list(map(said, report.notes))
    for lack in report.shortfalls:
        lack.text, lack.advice = said(lack.text), said(lack.advice)
    for each in report.requirements:
        each.requirement, each.evidence = said(each.requirement), said(each.evidence)
        each.advice = said(each.advice)
    return report
