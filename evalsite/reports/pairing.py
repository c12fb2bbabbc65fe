"""Which columns and tests of two runs are the same ones. Never by position."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import repeat
from typing import TypeVar

from django.core.exceptions import ValidationError

from evalsite.configs.grader_files import edited_files
from evalsite.fields import restored_json
from evalsite.reports.graders import GraderChanges, grader_changes
from evalsite.reports.phrases import gettext as _
from evalsite.reports.phrases import joined
from evalsite.reports.scans import NOTHING, rows_of
from evalsite.reports.shapes import PASS_RATE
from evalsite.reports.sheets import Sheet, column_names
from evalsite.runs import bulk
from evalsite.runs.models import Column
from evalsite.stats.rates import Tally

T = TypeVar("T")
NO_TEST = -1
# A column whose prompt was edited keeps its provider, and the reverse. Last, one left on each side.
_LIKENESSES: list[Callable[[Column], str]] = [
    lambda column: column.key,
    lambda column: column.provider_name,
    lambda column: column.prompt_name,
    lambda column: "",
]


def no_such(problem: str, wanted: str, known: Sequence[str]) -> ValidationError:
    if close := get_close_matches(wanted, known, 1):
        return ValidationError(joined([problem, _("Did you mean “%s”?") % close[0]]))
    choices = ", ".join(name[:60] for name in known[:20])
    return ValidationError(
        joined([problem, _("The choices are: %s.") % choices]) if known else problem
    )


def columns_named(columns: list[Column], name: str | int | None) -> list[int]:
    """By a prompt's name, a provider's, both, or an index from 0. None names them all."""
    if name is None:
        return [column.index for column in columns]
    found = [each.index for each in columns if str(name) in _names_of(each)]
    if found := found or [each.index for each in columns if str(each.index) == str(name)]:
        return found
    raise no_such(_("The run has no column “%s”.") % name, str(name), column_names(columns))


def _names_of(column: Column) -> tuple[str, ...]:
    prompt, provider = column.prompt_name, column.provider_name
    return column.key, prompt, provider, f"{prompt} · {provider}"


def paired_columns(old: Sequence[Column], new: Sequence[Column]) -> dict[int, int]:
    """The old column's index for each new one that has one."""
    pairs: dict[int, int] = {}
    for likeness in _LIKENESSES:
        alike: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (columns, taken) in enumerate([(old, set(pairs.values())), (new, set(pairs))]):
            for column in columns:
                if column.index not in taken:
                    alike[likeness(column)][side].append(column.index)
        pairs |= {news[0]: olds[0] for olds, news in alike.values() if len(olds) == len(news) == 1}
    return dict(sorted(pairs.items()))


class Pairing:
    """Two runs' tests in one order: the new run's, then those that only the old one has."""

    def __init__(self, old: Sheet, new: Sheet) -> None:
        self.old, self.new = old, new
        places = dict(zip(old.keys, range(len(old.keys)), strict=True))
        self.old_tests = list(map(places.pop, new.keys, repeat(NO_TEST)))
        self.added, self.removed = self.old_tests.count(NO_TEST), len(places)
        self.old_tests += places.values()

    def series(
        self, old_column: int, new_column: int, metric: str = PASS_RATE, *, machine: bool = False
    ) -> tuple[list[Tally], list[Tally]]:
        """The new run's, and the old one's."""
        old = self.old.series(old_column, metric, machine=machine)
        return self.aligned(self.new.series(new_column, metric, machine=machine), old)

    def aligned(
        self, new: Sequence[T], old: Sequence[T]
    ) -> tuple[list[T | Tally], list[T | Tally]]:
        """What each sheet has for its own tests, with NOTHING for those that it lacks."""
        olds: list[T | Tally] = [*old, NOTHING]  # The last is for NO_TEST.
        return [*new, *[NOTHING] * self.removed], list(map(olds.__getitem__, self.old_tests))

    def _common(self) -> list[tuple[int, int]]:
        """Each test that both have: its place in the new run, and in the old."""
        olds = self.old_tests[: len(self.new.keys)]
        return [(at, was) for at, was in enumerate(olds) if was != NO_TEST]

    @cached_property
    def graders(self) -> GraderChanges:
        old, new = self.old.graders, self.new.graders
        files = edited_files(self.old.run.setup, self.new.run.setup)
        all_alike = len({*old, *new}) == 1 and not files
        tests = {at: (old[was], new[at]) for at, was in ([] if all_alike else self._common())}
        return grader_changes(self.old.run, self.new.run, tests, files)

    @cached_property
    def edited(self) -> set[int]:
        """The new run's tests whose vars changed. Only a test with an id keeps its key then."""
        has_ids = max(self.new.keys, default="").startswith("id:")  # Other keys are hex.
        if not has_ids or self.old.run.version_id == self.new.run.version_id:
            return set()
        old, new = _vars_of(self.old), _vars_of(self.new)
        return {at for at, was in self._common() if old[was] != new[at]}


def _vars_of(sheet: Sheet) -> list[int]:
    """For each test, a hash that leaves out the order of its vars."""
    rows = bulk.stream(rows_of(sheet.run).values_list("vars"))
    hashes = [hash(repr(sorted(restored_json(text).items()))) for (text,) in rows]
    return [hashes[row] for row in sheet.first_rows]
