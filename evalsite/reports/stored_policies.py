"""Each suite's own policy, in versions that keep their author and reason."""

from __future__ import annotations

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.reports.gates import hold_to
from evalsite.reports.models import PolicyVersion
from evalsite.reports.policies import Policy
from evalsite.reports.shapes import PolicyFacts
from evalsite.runs.models import Run
from evalsite.suites.models import Suite

MAX_REASON_LENGTH = 2_000


def current_policy(suite_id: int) -> PolicyVersion | None:
    return PolicyVersion.objects.filter(suite_id=suite_id).order_by("-number").first()


def policy_of(version: PolicyVersion) -> Policy:
    return msgspec.convert(version.policy, Policy)


def checked_reason(reason: str) -> str:
    if not 0 < len(reason.strip()) <= MAX_REASON_LENGTH:
        raise ValidationError(
            {"reason": _("Give a reason, in %d characters at most.") % MAX_REASON_LENGTH}
        )
    return reason.strip()


def save_policy(*, suite: Suite, actor: User, policy: Policy, reason: str) -> PolicyVersion:
    """It is tried on the latest finished run, so that a misspelt name shows now."""
    require(actor, suite.project_id, Ability.MANAGE)
    reason = checked_reason(reason)
    whole = suite.runs.filter(state=Run.State.DONE, filtered=False)
    if latest := whole.order_by("-number").first():
        hold_to(latest, policy, None, PolicyFacts({}, None, False))
    with transaction.atomic():
        lock_suite(suite.pk)
        current = current_policy(suite.pk)
        if current and current.digest == policy.digest:
            return current
        return suite.policies.create(
            number=current.number + 1 if current else 1,
            digest=policy.digest,
            policy=policy.rules,
            reason=reason,
            actor=actor,
        )


def lock_suite(suite_id: int) -> None:
    Suite.objects.select_for_update(no_key=True).get(pk=suite_id)


def policy_for(run: Run, given: Policy | None) -> Policy:
    if given:
        return given
    if stored := current_policy(run.suite_id):
        return policy_of(stored)
    raise ValidationError(
        _("This suite has no stored policy. Give a policy file, or have an admin write one.")
    )
