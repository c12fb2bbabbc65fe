"""The stored rubrics, datasets and prompts that a config may name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from evalsite.accounts.models import Project
from evalsite.accounts.projects import slug_for
from evalsite.configs.library import Library, NotStored
from evalsite.configs.plan import StoredRubric
from evalsite.suites.rubrics import version_named


def library_of(project: Project | str | None) -> Library:
    """With None, of the project that the config names."""

    def project_id(named_by_config: str) -> int:
        if isinstance(project, Project):
            return project.pk
        name = project or named_by_config
        if found := Project.objects.filter(slug=slug_for(name)).first():
            return found.pk
        raise NotStored(
            f"The project “{name}” has nothing stored on this machine. "
            "To use your team's server, set EVALSITE_URL and EVALSITE_TOKEN."
        )

    def rubric(reference: str, named_by_config: str) -> StoredRubric:
        version = version_named(project_id(named_by_config), reference)
        return StoredRubric(version.rubric.name, version.number, version.content)

    def dataset(reference: str, named_by_config: str) -> tuple[str, int, Iterable[dict[str, Any]]]:
        from evalsite.datasets.lookup import tests_of

        return tests_of(project_id(named_by_config), reference)

    def prompt(reference: str, named_by_config: str) -> tuple[str, str]:
        from evalsite.datasets.prompts import prompt_named

        version = prompt_named(project_id(named_by_config), reference)
        return version.prompt.name, version.text

    return Library(rubric, dataset, prompt)
