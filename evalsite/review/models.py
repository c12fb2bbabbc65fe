"""A sample and its items go with their run. Labels, disputes and comments outlive it."""

from __future__ import annotations

from array import array
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalsite.fields import AnyTextField, JsonTextField
from evalsite.runs.facts import holds
from evalsite.runs.models import IDS_A_RUN, Cell, Numerous, Run, loose_key
from evalsite.suites.models import Suite


class Sample(models.Model):
    """Whoever adds items or hands them out locks this first. A label locks only its item."""

    class Kind(models.TextChoices):
        ESTIMATE = "estimate", _("Sample")
        PRACTICE = "practice", _("Practice round")
        PAIRS = "pairs", _("Blind A/B")

    run = models.ForeignKey(Run, models.CASCADE, related_name="samples")
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.ESTIMATE)
    seed = models.BigIntegerField()
    raters = models.PositiveSmallIntegerField(default=1)
    second_share = models.FloatField(default=0)  # Of its items, which get one rater more.
    compared = JsonTextField(default=list)  # The indexes of columns A and B.
    rounds = models.PositiveIntegerField(default=0)
    closed = models.BooleanField(default=False)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(default=timezone.now)

    def get_absolute_url(self) -> str:
        return f"/samples/{self.pk}/"

    @property
    def id_range(self) -> tuple[int, int]:
        """Of its items and picks."""
        return self.pk * IDS_A_RUN, (self.pk + 1) * IDS_A_RUN - 1

    def id_for(self, cell_id: int) -> int:
        """Of the cell's item or pick. Worked out, so that none is stored twice."""
        return self.pk * IDS_A_RUN + cell_id % IDS_A_RUN


class Stratum(models.Model):
    """Cells of one column that the graders treated alike, frozen and shuffled at the draw."""

    class Kind(models.IntegerChoices):
        RULE_PASS = 0, _("Passed by rules")
        RULE_FAIL = 1, _("Failed by rules")
        JUDGE_PASS = 2, _("Passed by the judge")
        JUDGE_FAIL = 3, _("Failed by the judge")
        UNCERTAIN = 4, _("Uncertain")
        ASIDE = 5, _("Not asked")  # Already decided, failed unseen, or without an output.

    sample = models.ForeignKey(Sample, models.CASCADE, related_name="strata")
    column_index = models.PositiveIntegerField()
    kind = models.PositiveSmallIntegerField(choices=Kind)
    size = models.PositiveIntegerField()
    drawn = models.PositiveIntegerField(default=0)
    shuffle = models.BinaryField()

    @property
    def cell_ids(self) -> array[int]:
        return array("q", bytes(self.shuffle))


class Item(Numerous):
    """One question to reviewers. Cells that would look the same to them share it."""

    id = models.BigIntegerField(primary_key=True)
    sample = models.ForeignKey(Sample, models.CASCADE, related_name="items", db_index=False)
    token = models.CharField(max_length=32, unique=True)  # Random: an id would give the column.
    round = models.PositiveIntegerField()
    rank = models.FloatField()  # Its place in the round.
    cell = loose_key(Cell)
    right_cell = loose_key(Cell, null=True)  # In an A/B, where `cell` is on the left.
    shows_prompt = models.BooleanField(default=False)
    sight = models.CharField(max_length=32)
    standard = models.CharField(max_length=32)
    missing = models.IntegerField()  # How many more labels it wants.

    class Meta:
        indexes = [
            models.Index(fields=["sample", "sight"]),
            models.Index(
                fields=["sample", "round", "rank"], condition=Q(missing__gt=0), name="open_items"
            ),
        ]

    def labelled(self, sample: Sample, **opinion: Any) -> Label:
        """The label carries all that it needs to outlive the run."""
        return self.labels.create(
            suite_id=sample.run.suite_id,
            kind=sample.kind,
            run_number=sample.run.number,
            cell_id=self.cell_id,
            sight=self.sight,
            standard=self.standard,
            **opinion,
        )


class Pick(Numerous):
    """A cell that the shuffle has reached."""

    id = models.BigIntegerField(primary_key=True)
    stratum = models.ForeignKey(Stratum, models.CASCADE, related_name="picks")
    item = models.ForeignKey(Item, models.CASCADE, related_name="picks")
    cell = models.ForeignKey(Cell, models.DO_NOTHING, db_constraint=False, related_name="+")
    round = models.PositiveIntegerField()
    machine_status = models.CharField(max_length=5)  # At the draw.


class Lease(models.Model):
    item = models.ForeignKey(Item, models.CASCADE, related_name="leases", db_index=False)
    rater = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint("item", "rater", name="one_lease_a_rater")]


# For labels: nobody is still to judge their item, so showing them unblinds no one.
ANSWERED = Q(item__missing__lte=0) | Q(item__sample__closed=True)


class LabelQuerySet(models.QuerySet["Label"]):
    def standing(self) -> LabelQuerySet:
        return self.filter(withdrawn_at=None)


class Label(models.Model):
    """One person's blind opinion. It changes no verdict, and an undo only withdraws it."""

    class Verdict(models.TextChoices):
        PASS = "pass", _("Pass")
        FAIL = "fail", _("Fail")
        UNSURE = "unsure", _("Cannot tell")
        LEFT = "left", _("Left")
        RIGHT = "right", _("Right")
        TIE = "tie", _("Tie")

    suite = models.ForeignKey(Suite, models.PROTECT, related_name="labels", db_index=False)
    item = models.ForeignKey(Item, models.SET_NULL, null=True, related_name="labels")
    kind = models.CharField(max_length=8, choices=Sample.Kind)
    run_number = models.PositiveIntegerField()
    cell_id = models.BigIntegerField()  # The one that was shown.
    sight = models.CharField(max_length=32)
    standard = models.CharField(max_length=32)
    rater = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="labels")
    verdict = models.CharField(max_length=6, choices=Verdict)
    marks = JsonTextField(default=dict)  # Pass or fail, by a criterion's `demand_key`.
    note = AnyTextField(default="")
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    withdrawn_at = models.DateTimeField(null=True)

    objects = LabelQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["suite", "sight"])]
        constraints = [
            models.UniqueConstraint(
                "item", "rater", condition=Q(withdrawn_at=None), name="one_label_a_rater"
            )
        ]


_OPEN = holds("disputed", "cell__facts")


class DisputeQuerySet(models.QuerySet["Dispute"]):
    def open(self) -> DisputeQuerySet:
        return self.filter(_OPEN, withdrawn=False)

    def decided(self) -> DisputeQuerySet:
        return self.filter(~_OPEN, cell__adjudication__isnull=False, withdrawn=False)


class Dispute(models.Model):
    """Any new override of its cell decides it, and undoing that opens it again."""

    suite = models.ForeignKey(Suite, models.PROTECT, related_name="disputes")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="disputes")
    run_number = models.PositiveIntegerField()
    cell = models.OneToOneField(Cell, models.DO_NOTHING, db_constraint=False, related_name="+")
    flagged = models.BooleanField(default=False)
    withdrawn = models.BooleanField(default=False)  # The label that raised it was undone.
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    opened_at = models.DateTimeField(default=timezone.now)

    objects = DisputeQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return f"/runs/{self.run_id}/disputes/?cell={self.cell_id}"


class Remark(models.Model):
    class Kind(models.TextChoices):
        FLAG = "flag", _("Flagged")
        COMMENT = "comment", _("Commented")
        ASSIGNMENT = "assignment", _("Assigned")

    dispute = models.ForeignKey(Dispute, models.PROTECT, related_name="remarks")
    kind = models.CharField(max_length=10, choices=Kind)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = AnyTextField()
    created_at = models.DateTimeField(default=timezone.now)
