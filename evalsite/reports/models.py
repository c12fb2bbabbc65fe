from __future__ import annotations

from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.accounts.models import Project, User
from evalsite.accounts.roles import Ability, can
from evalsite.fields import AnyTextField, JsonTextField
from evalsite.reports.phrases import worded
from evalsite.runs.models import Run
from evalsite.suites.models import Suite


class Record(models.Model):
    """Written once, and never changed. No actor means the command line, or the site itself."""

    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        options["force_insert"] = True
        super().save(**options)


class Pin(Record):
    """A suite's latest pin is its baseline. One with no run says that it has none."""

    suite = models.ForeignKey(Suite, models.CASCADE, related_name="pins")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="pins")

    @classmethod
    def obstacle_to_deleting(cls, run: Run, actor: User) -> str:
        latest = cls.objects.filter(suite_id=run.suite_id).order_by("-pk").first()
        pinned = latest is not None and latest.run_id == run.pk
        return gettext("This run is the suite's baseline. Unpin it first.") if pinned else ""


class LowerIsBetter(models.Model):
    suite = models.ForeignKey(Suite, models.CASCADE, related_name="lower_is_better")
    metric = AnyTextField()


class PolicyVersion(Record):
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="policies")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=32)
    policy = JsonTextField()
    reason = AnyTextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["suite", "number"], name="one_policy_a_number")
        ]


class Decision(Record):
    """What the gate answered. `report` holds its inputs, so it outlives the run."""

    class Verdict(models.TextChoices):
        PASS = "pass", _("Pass")
        FAIL = "fail", _("Fail")
        INCONCLUSIVE = "inconclusive", _("Inconclusive")

    suite = models.ForeignKey(Suite, models.PROTECT, related_name="decisions")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="decisions")
    run_number = models.PositiveIntegerField()
    baseline = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="gated_against")
    verdict = models.CharField(max_length=12, choices=Verdict)
    policy_digest = models.CharField(max_length=32)
    policy_version = models.ForeignKey(PolicyVersion, models.PROTECT, null=True)
    headline_recipe = JsonTextField()
    report = JsonTextField()  # In English.
    recipes = JsonTextField()  # To word the report's sentences in another language. See `phrases`.

    def get_absolute_url(self) -> str:
        return f"/decisions/{self.pk}/"

    @property
    def headline(self) -> str:
        return worded(self.headline_recipe)

    @property
    def gist(self) -> tuple[object, ...]:
        """The same for two records that differ only in their figures or advice."""
        inputs = self.run_number, self.baseline_id, self.policy_digest, self.policy_version_id
        return *inputs, self.verdict, self.headline_recipe

    @classmethod
    def obstacle_to_deleting(cls, run: Run, actor: User) -> str:
        gated = cls.objects.filter(models.Q(run=run) | models.Q(baseline=run)).exists()
        if gated and not can(actor, run.project_id, Ability.MANAGE):
            return gettext("A gate's decision rests on this run, so only an admin can delete it.")
        return ""


class Waiver(Record):
    decision = models.OneToOneField(Decision, models.PROTECT, related_name="waiver")
    reason = AnyTextField()


class Memo(models.Model):
    """Figures that take a scan of the cells, kept for as long as `stamp` holds."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    other_run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    key = models.CharField(max_length=32)
    stamp = models.CharField(max_length=32)
    value = JsonTextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_memo_a_key")]


class Webhook(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="webhook")
    host = models.TextField()  # For showing. The rest of a Slack address is a secret.
    sealed_url = models.TextField()
    sealed_secret = models.TextField()


class Delivery(models.Model):
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries", db_index=False)
    key = models.CharField(max_length=80)  # Of what it announces, which is announced once.
    event = models.CharField(max_length=20)
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)
    problem_recipe = JsonTextField(default=str)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["webhook", "key"], name="announced_once")]

    @property
    def problem(self) -> str:
        return worded(self.problem_recipe)
