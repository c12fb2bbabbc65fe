"""Notes what the graders' files hold, so that a comparison can see an edit inside one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from evalsite.configs.hooks import listeners
from evalsite.configs.keys import GRADING_OPTIONS
from evalsite.configs.plan import Setup, TestCase
from evalsite.configs.providers import JUDGE_ROLES
from evalsite.configs.reader import split_reference
from grading import scripts
from grading.assertions import Assertion

HOOK = "hook:"  # Before the path of a file whose hook has a say in every test.
_PROGRAM = re.compile("^(?:exec|python|ruby):")


class NotingGraderFiles:
    """The same tests. Reading them fills in `Setup.grader_files`."""

    def __init__(self, tests: Iterable[TestCase], setup: Setup) -> None:
        self._tests, self._setup = tests, setup

    def __iter__(self) -> Iterator[TestCase]:
        seen, setup = set[str](), self._setup

        def note(paths: set[str]) -> None:
            seen.update(paths)
            setup.grader_files |= {it: digest for it in paths if (digest := _digest(setup, it))}

        note(_hook_files(setup))
        for test in self._tests:
            if setup.trusted and (paths := _files_of(test) - seen):
                note(paths)
            yield test


def _hook_files(setup: Setup) -> set[str]:
    """What `beforeAll` does shows in the stored tests, and `afterAll` comes too late to grade."""
    hooks = (*listeners("beforeEach", setup.extensions), *listeners("afterEach", setup.extensions))
    return {HOOK + split_reference(each)[0] for each in hooks}


def _files_of(test: TestCase) -> set[str]:
    found = set[str]().union(*map(_files_of_assertion, test.assertions))
    options, scoring = test.settings.get("options", {}), test.settings.get("assertScoringFunction")
    if options or scoring:
        found |= files_in([scoring, {name: options.get(name) for name in GRADING_OPTIONS}])
    return found


@lru_cache(maxsize=4096)
def _files_of_assertion(assertion: Assertion) -> set[str]:
    return set() if assertion.untrusted else files_in(assertion.spec)


def files_in(value: Any, *, is_judge: bool = False) -> set[str]:
    """Each `file://`, and what a judge's id may name, as `python:judge.py` does."""
    found = set[str]()
    if isinstance(value, dict):
        for key, each in value.items():
            inside = key in ("provider", "judges") or (is_judge and key in ("id", *JUDGE_ROLES))
            found |= files_in(each, is_judge=inside)
    elif isinstance(value, list):
        found.update(*(files_in(each, is_judge=is_judge) for each in value))
    elif isinstance(value, str) and (is_judge or value.startswith("file://")):
        named = _PROGRAM.sub("", value).strip()
        words = named.split() if value.startswith("exec:") else [named.removeprefix("file://")]
        found.update(
            scripts.split_reference(each)[0] if scripts.is_script_file(each) else each
            for each in words
        )
    return found


def edited_files(old: Setup, new: Setup) -> list[str]:
    """A hook that only one has counts too, since no test names it."""
    before, after = old.grader_files, new.grader_files
    edited = [path for path in before.keys() & after.keys() if before[path] != after[path]]
    return sorted(edited + [it for it in before.keys() ^ after.keys() if it.startswith(HOOK)])


def note_edits(setup: Setup) -> None:
    """Before a run goes on. Graded by two versions of a file, it is like no run that had one."""
    for path, noted in setup.grader_files.items():
        if (digest := _digest(setup, path)) and not noted.endswith(digest):
            setup.grader_files[path] = f"{noted}+{digest}"


def _digest(setup: Setup, path: str) -> str | None:
    with suppress(OSError, ValueError):  # Such as a path that is a template.
        if (file := Path(setup.folder, path.removeprefix(HOOK))).is_file():
            return blake2b(file.read_bytes().replace(b"\r\n", b"\n"), digest_size=8).hexdigest()
    return None
