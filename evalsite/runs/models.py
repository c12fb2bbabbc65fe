"""Ids of rows, cells and results are worked out, not drawn from a sequence.

So a cell can be stored only once, the bulk writer needs nothing back, and each run is one range
of each primary key: no other index is needed to page through it or to delete it.
"""

from __future__ import annotations

import json
from datetime import timedelta
from functools import cache, cached_property
from typing import Any

import msgspec
from django.conf import settings
from django.db import models
from django.db.models.base import ModelState
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalsite.accounts.models import Project
from evalsite.configs.plan import Setup
from evalsite.fields import AnyTextField, JsonTextField, WorkedOutId
from evalsite.suites.models import Suite, SuiteVersion

IDS_A_RUN = 10_000_000
RESULTS_A_CELL = 1_000
WHOLE_RUN = -1  # The column of a rollup that counts rows.


def lease_time() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def loose_key(to: type[models.Model] | str, **options: Any) -> Any:
    """A foreign key on a large table, where the id's range already does an index's job."""
    return models.ForeignKey(
        to, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+", **options
    )


class Run(models.Model):
    class State(models.TextChoices):
        STORING = "storing", _("Storing")
        QUEUED = "queued", _("Waiting for a worker")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        CANCELLED = "cancelled", _("Cancelled")
        STOPPED = "stopped", _("Stopped")  # By a bad key or a spent budget; `message` says which.

    ACTIVE = (State.QUEUED, State.RUNNING)

    project = models.ForeignKey(Project, models.PROTECT, related_name="runs")
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="runs", db_index=False)
    version = models.ForeignKey(SuiteVersion, models.PROTECT, related_name="runs")
    number = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.STORING, db_index=True)
    message = AnyTextField(default="")
    # Its config came from the command line; `work_trusted` is whether the work in hand did too.
    trusted = models.BooleanField()
    work_trusted = models.BooleanField()
    local = models.BooleanField()  # `evalsite eval` does the work, and no worker takes any.
    attempt = models.PositiveIntegerField(default=0)  # Each retry or resume ends the one before.
    lanes = models.PositiveSmallIntegerField(default=1)  # How many processes may work at once.
    calls_out = models.BooleanField(default=True)  # Its cells wait on models or scripts.
    filtered = models.BooleanField(default=False)
    column_count = models.PositiveIntegerField()
    test_count = models.PositiveIntegerField()
    row_count = models.PositiveIntegerField()
    cell_count = models.PositiveIntegerField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(default=timezone.now)  # When a process last worked on it.
    finished_at = models.DateTimeField(null=True)
    followed_up = models.BooleanField(default=False)  # What follows its end has been done.
    # The run whose outputs a re-grade took.
    regraded_from = models.ForeignKey("self", models.SET_NULL, null=True, related_name="regrades")
    # What an imported or pushed run was made from, so that sending it twice makes one run.
    origin = models.CharField(max_length=64, null=True)  # noqa: DJ001 - nulls never collide
    git_commit = models.CharField(max_length=64, default="")
    git_branch = AnyTextField(default="")
    tags = JsonTextField(default=dict)
    warnings = JsonTextField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["suite", "number"], name="one_run_a_number"),
            models.UniqueConstraint(fields=["project", "origin"], name="one_run_an_origin"),
        ]

    def get_absolute_url(self) -> str:
        return f"/runs/{self.pk}/"

    @property
    def first_id(self) -> int:
        """Of its rows, and of its cells."""
        return self.id * IDS_A_RUN

    @property
    def id_range(self) -> tuple[int, int]:
        return self.first_id, self.first_id + IDS_A_RUN - 1

    def cell_id(self, row_index: int, column_index: int) -> int:
        return self.first_id + row_index * self.column_count + column_index

    @property
    def interrupted(self) -> bool:
        """It should be under way, and nobody holds it."""
        unclaimed = self.state == self.State.QUEUED and not self.local
        under_way = self.state in (*self.ACTIVE, self.State.STORING) and not unclaimed
        return under_way and self.seen_at < timezone.now() - lease_time()

    @cached_property
    def may_inherit(self) -> bool:
        return Adjudication.objects.filter(suite_id=self.suite_id).exists()

    @cached_property
    def setup(self) -> Setup:
        return msgspec.convert(self.stored_setup.setup, Setup)


class StoredSetup(models.Model):
    """Apart from the run, because prompts can be large and most pages do not need them."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="stored_setup")
    setup = JsonTextField()
    shared_definitions = JsonTextField()  # Digests of the assertions that many tests use.
    chain = JsonTextField(default=list)  # Indexes of the rows that must run in order.
    lineage = JsonTextField(null=True)  # Where its outputs come from, if from another run.


class Column(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="columns")
    index = models.PositiveIntegerField()
    key = AnyTextField()  # Pairs it across runs.
    prompt_name = AnyTextField()
    provider_name = AnyTextField()
    derived_metrics = JsonTextField(default=dict)
    prompt = AnyTextField()

    class Meta:
        ordering = ["index"]


class Definition(models.Model):
    """A distinct top-level assertion, or set of test settings, stored once for a run."""

    pk = models.CompositePrimaryKey("run_id", "digest")
    run = loose_key(Run)
    digest = models.BigIntegerField()
    text = AnyTextField()  # JSON


class Numerous(models.Model):
    """Made by the million. Given every field in order, it skips Django's signals and setters."""

    class Meta:
        abstract = True

    def __init__(self, *values: Any, **named: Any) -> None:
        names = _attribute_names(self._meta)
        if len(values) == len(names) and models.DEFERRED not in values:
            self.__dict__.update(zip(names, values, strict=True), _state=ModelState())
        else:
            super().__init__(*values, **named)


@cache
def _attribute_names(options: Any) -> list[str]:
    return [field.attname for field in options.concrete_fields]


class Row(Numerous):
    """A test and repeat as planned. Immutable."""

    id = WorkedOutId(primary_key=True)
    run = loose_key(Run)
    test_index = models.PositiveIntegerField()  # Its repeats share this, and `key`.
    repeat = models.PositiveIntegerField()
    key = AnyTextField()  # Pairs it across runs.
    settings_digest = models.BigIntegerField()
    assertion_digests = JsonTextField()
    columns = JsonTextField(null=True)  # Where it runs; null is everywhere.
    description = AnyTextField()
    metadata = JsonTextField()
    vars = JsonTextField()

    @property
    def index(self) -> int:
        return self.id % IDS_A_RUN


class RowStatus(models.Model):
    """A graded row's verdicts, a letter to a column: p, f, e, or - where it has no cell.

    It is narrow so that it scans quickly. Whoever changes a row's cells locks this first.
    """

    row = models.OneToOneField(
        Row, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="status"
    )
    effective = models.TextField()
    machine = models.TextField()


class Adjudication(models.Model):
    """A person's final verdict, or its withdrawal. Append-only, and it outlives the run."""

    class Verdict(models.TextChoices):
        PASS = "pass", _("Pass")
        FAIL = "fail", _("Fail")
        UNDO = "undo", _("Undo")

    class Cause(models.TextChoices):
        GRADER = "grader_wrong", _("Grader wrong")
        LABEL = "label_wrong", _("Label wrong")
        RUBRIC = "rubric_unclear", _("Rubric unclear")

    suite = models.ForeignKey(Suite, models.PROTECT, related_name="adjudications", db_index=False)
    cell_id = models.BigIntegerField(db_index=True)
    run_number = models.PositiveIntegerField()
    sight = models.CharField(max_length=32)  # The input and output that were judged.
    standard = models.CharField(max_length=32)  # What they were held to.
    verdict = models.CharField(max_length=4, choices=Verdict)
    note = AnyTextField()
    cause = models.CharField(max_length=14, choices=Cause, default="")
    # The title of the one check that they ruled on, if `verdict` only follows from that.
    criterion = AnyTextField(default="")
    overrules = JsonTextField(default=dict)  # Pass or fail, by a check's `demand_key`.
    batch = models.CharField(max_length=32, default="")  # Shared by what was decided at once.
    replaces = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["suite", "sight"])]

    @property
    def is_their_own(self) -> bool:
        """Whether the verdict holds without the graders' word on the cell's other checks."""
        return not self.criterion or (self.verdict == "fail" and "fail" in self.overrules.values())


class Cell(Numerous):
    """Large fields come last, so that SQLite reads the others without passing over them."""

    class Layer(models.IntegerChoices):
        RULES = 1
        JUDGE = 2

    id = WorkedOutId(primary_key=True)
    run = loose_key(Run)
    row = loose_key(Row)
    column_index = models.PositiveIntegerField()
    status = models.CharField(max_length=5)  # The adjudication's if there is one.
    machine_status = models.CharField(max_length=5)
    error_kind = models.CharField(max_length=8)
    layer = models.PositiveSmallIntegerField(choices=Layer)  # Which gave the machine's verdict.
    score = models.FloatField(null=True)
    low = models.FloatField()
    high = models.FloatField()
    revision = models.PositiveIntegerField(default=0)
    adjudication = loose_key(Adjudication, null=True)
    reason = AnyTextField()
    facts = JsonTextField()  # A `facts.Facts`.
    output = AnyTextField(null=True)  # After transforms. Null when the model gave none.
    response = JsonTextField()  # The provider's, less an output that `output` repeats.
    changes = JsonTextField(null=True)  # What hooks, files and transforms made of the row's fields.
    prompt = AnyTextField(null=True)  # Null when it could not be rendered.

    def get_absolute_url(self) -> str:
        return f"/cells/{self.pk}/"

    @property
    def row_index(self) -> int:
        return self.row_id % IDS_A_RUN

    @property
    def result_ids(self) -> tuple[int, int]:
        return self.pk * RESULTS_A_CELL, (self.pk + 1) * RESULTS_A_CELL - 1

    @property
    def output_value(self) -> Any:
        return json.loads(self.output) if self.facts.get("json_output") else self.output

    @property
    def whole_response(self) -> dict[str, Any]:
        return self.response if self.output is None else {"output": self.output, **self.response}


class AssertionResult(models.Model):
    """Its id is the cell's, times RESULTS_A_CELL, plus its position among the assertions."""

    id = WorkedOutId(primary_key=True)
    definition_digest = models.BigIntegerField()  # Of the top-level assertion that holds it.
    status = models.CharField(max_length=7)  # As found, even at weight 0.
    score = models.FloatField(null=True)
    metric = AnyTextField()
    reason = AnyTextField()
    extra = JsonTextField(null=True)  # The rest of a `grading.results.Outcome`, and its bounds.


class Rollup(models.Model):
    pk = models.CompositePrimaryKey("run_id", "column_index", "kind", "name")
    run = loose_key(Run)
    column_index = models.IntegerField()
    kind = models.CharField(max_length=20)
    name = AnyTextField()
    value = models.FloatField()


class Mark(models.Model):
    """Says that a row matches a filter, so that any filter is a walk along one index."""

    pk = models.CompositePrimaryKey("run_id", "digest", "row_id")
    run = loose_key(Run)
    digest = models.BigIntegerField()  # Of the mark's name.
    row = loose_key(Row)


class Sieve(models.Model):
    """A part of the Bloom filter of the text in a block of rows. See `sieves`."""

    pk = models.CompositePrimaryKey("run_id", "attempt", "part", "block")
    run = loose_key(Run)
    attempt = models.PositiveIntegerField()
    part = models.SmallIntegerField()
    block = models.PositiveIntegerField()
    bits = models.TextField()


class Batch(models.Model):
    """Whole rows that are still to do. It is deleted once they are stored."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="batches", db_index=False)
    rows = JsonTextField()  # Indexes
    chained = models.BooleanField(default=False)
    mends = models.BooleanField(default=False)  # It fills in the errors of rows already stored.
    holder = models.CharField(max_length=32, default="")
    token = models.PositiveIntegerField(default=0)  # Rises with each claim, to fence off the last.
    lease_until = models.DateTimeField(null=True)
    crashes = models.PositiveSmallIntegerField(default=0)
    trying = models.BigIntegerField(null=True)  # The cell in hand, once they go one at a time.
    given_up = JsonTextField(default=list)  # Cells that crash the process.

    class Meta:
        indexes = [models.Index(fields=["run", "holder", "id"])]


class CachedReply(models.Model):
    pk = models.CompositePrimaryKey("project_id", "only_run", "key")
    project = loose_key(Project)
    only_run = models.BigIntegerField()  # 0 when any run may use it.
    key = models.CharField(max_length=128)
    stored_at = models.FloatField()  # Seconds since the epoch.
    response = JsonTextField()
