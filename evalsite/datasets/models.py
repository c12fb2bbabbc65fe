"""Tables of tests, and prompts. A version never changes once a config has used it."""

from __future__ import annotations

from django.conf import settings
from django.db import models
from django.db.models import Q, QuerySet

from evalsite.accounts.models import Project
from evalsite.fields import AnyTextField, JsonTextField


class Named(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="%(class)ss", db_index=False)
    name = models.CharField(max_length=100)
    slug = models.CharField(max_length=400)  # Finds it however the name is cased or spaced.
    latest_number = models.PositiveIntegerField(default=0)
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["project", "slug"], name="one_%(class)s")]

    def __str__(self) -> str:
        return self.name


class Dataset(Named):
    last_position = models.PositiveIntegerField(default=0)
    former_names = JsonTextField(default=list)  # Configs and gates that use them go on working.
    archived = models.BooleanField(default=False)  # No list offers it, but a config may name it.

    def get_absolute_url(self) -> str:
        return f"/datasets/{self.pk}/"

    @property
    def latest(self) -> DatasetVersion:
        return self.versions.get(number=self.latest_number)

    @property
    def is_used(self) -> bool:
        return self.versions.filter(frozen=True).exists()


class DatasetVersion(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    columns = JsonTextField()
    test_count = models.PositiveIntegerField(default=0)
    frozen = models.BooleanField(default=False)  # The next edit starts a new version.
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["dataset", "number"], name="one_dataset_version")
        ]

    def __str__(self) -> str:
        return f"{self.dataset.name}@{self.number}"

    @property
    def entries(self) -> QuerySet[Entry]:
        alive = Q(since__lte=self.number) & (Q(until=None) | Q(until__gt=self.number))
        return Entry.objects.filter(alive, dataset_id=self.dataset_id).order_by("position")


class Entry(models.Model):
    """A test as it stood over a span of versions, so that a version stores only its changes."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+", db_index=False)
    position = models.PositiveIntegerField()  # Stays with the test through its edits.
    since = models.PositiveIntegerField()
    until = models.PositiveIntegerField(null=True)  # The first version that lacks it.
    cells = JsonTextField()  # By column. Text, or any JSON value if it came from JSON.
    extras = JsonTextField(null=True)  # A JSON test's other keys, such as `assert`.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["dataset", "position", "since"], name="one_entry")
        ]


class Prompt(Named):
    def get_absolute_url(self) -> str:
        return f"/prompts/{self.pk}/"


class PromptVersion(models.Model):
    prompt = models.ForeignKey(Prompt, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)
    text = AnyTextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["prompt", "number"], name="one_prompt_version")
        ]

    def __str__(self) -> str:
        return f"{self.prompt.name}@{self.number}"
