"""Finding a published rubric, and the assertion that it stands for."""

from __future__ import annotations

from typing import Any

from django.utils.text import slugify

from evalsite.configs.library import NotStored, rubric_assertion, unknown_name, version_number
from evalsite.suites.models import Rubric, RubricVersion


def as_assertion(version: RubricVersion) -> dict[str, Any]:
    return rubric_assertion(version.rubric.name, version.number, version.content)


def slug_of(name: str) -> str:
    return slugify(name, allow_unicode=True)


def version_named(project_id: int, reference: str) -> RubricVersion:
    """By `name`, which is the latest, or `name@3`. Raises NotStored."""
    name = reference.partition("@")[0].strip()
    rubrics = Rubric.objects.filter(project_id=project_id).defer("draft")
    rubric = rubrics.filter(slug=slug_of(name)).first()
    if rubric is None:
        raise unknown_name("rubric", name, rubrics.values_list("name", flat=True)[:200])
    if not rubric.latest_number:
        raise NotStored(f"The rubric “{rubric.name}” has not been published yet.")
    number = version_number("rubric", rubric.name, reference, rubric.latest_number)
    return rubric.versions.get(number=number)
