"""Importing a file. The browser, the API and the CLI all come here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.configs.findings import refusal
from evalsite.configs.plan import Place
from evalsite.configs.tables import TABLE_ENDINGS
from evalsite.garbage import seldom_collected
from evalsite.runs.digests import content_key
from evalsite.runs.imports.outputs import CHECKS, Standard, against_reference, outputs_recording
from evalsite.runs.imports.recordings import store_recording
from evalsite.runs.imports.results import results_recording
from evalsite.runs.imports.results_files import holds_results
from evalsite.runs.imports.roles import Role, Roles
from evalsite.runs.imports.sources import JSON_ENDINGS, Source
from evalsite.runs.imports.spool import Spool
from evalsite.runs.models import Run
from grading.phrases import quoted

ENDINGS = (*JSON_ENDINGS, *TABLE_ENDINGS)


@dataclass(frozen=True)
class Choices:
    suite: str = ""  # In place of the file's own.
    # With either of these, the file is read as a table of outputs whatever else it holds.
    roles: Mapping[str, Role] = field(default_factory=dict)
    standard: Standard | None = None


class Imported(NamedTuple):
    run: Run
    is_new: bool
    roles: Roles  # How a table of outputs was read. Empty for results.


def choices_of(columns: Mapping[str, Sequence[str]], check: str | None, suite: str) -> Choices:
    """`columns` has, under a role, the names that were given it. Raises ConfigError."""
    if check and check not in CHECKS:
        raise refusal(Place(), f"The check must be one of: {', '.join(CHECKS)}.")
    roles: Roles = {}
    for role in Role:
        for name in columns.get(role, ()):
            if roles.setdefault(name, role) is not role:
                raise refusal(Place(), f"{quoted(name)} cannot be both {roles[name]} and {role}.")
    return Choices(suite.strip(), roles, against_reference(check) if check else None)


def import_upload(*, project_id: int, actor: User, source: Source, choices: Choices) -> Imported:
    require(actor, project_id, Ability.EDIT)
    return import_source(source, project_id, choices, actor)


def import_source(
    source: Source, project_id: int, choices: Choices, actor: User | None = None
) -> Imported:
    """Raises ConfigError, and then nothing is imported."""
    with closing(Spool()) as spool, seldom_collected():
        if is_results(source) and not (choices.roles or choices.standard):
            recording = results_recording(source, spool)
        else:
            recording = outputs_recording(source, spool, choices.roles, choices.standard)
        if choices.suite and choices.suite != recording.name:
            recording.name = choices.suite
            recording.origin = content_key([recording.origin, choices.suite])
        return Imported(*store_recording(recording, project_id, actor), recording.roles)


def is_results(source: Source) -> bool:
    """Else it is a table of outputs. Raises ConfigError if it is neither."""
    if source.ending not in (JSON_ENDINGS if source.is_packed else ENDINGS):
        raise source.refusal(
            _(
                "Only .json, .jsonl, .csv, .tsv and .xlsx files can be imported, and .json.gz or "
                ".jsonl.gz. Save or export it as one of these."
            )
        )
    return holds_results(source)
