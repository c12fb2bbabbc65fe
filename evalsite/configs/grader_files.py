"""Notes what the graders' files hold, so that a comparison can see an edit inside one."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from evalsite.configs.keys import GRADING_OPTIONS
from evalsite.configs.plan import Setup, TestCase
from grading import scripts
from grading.assertions import Assertion

_REFERENCE = re.compile(r'(?<!\\)"file://(?:[^"\\]|\\.)*"')  # A whole string of JSON.


class NotingGraderFiles:
    """The same tests. Reading them fills in `Setup.grader_files`."""

    def __init__(self, tests: Iterable[TestCase], setup: Setup) -> None:
        self._tests, self._setup = tests, setup

    def __iter__(self) -> Iterator[TestCase]:
        seen, setup = set[str](), self._setup
        for test in self._tests:
            for path in _files_of(test) - seen if setup.trusted else ():
                seen.add(path)
                with suppress(OSError, ValueError):  # Such as a path that is a template.
                    if (file := Path(setup.folder, path)).is_file():
                        text = file.read_bytes().replace(b"\r\n", b"\n")
                        setup.grader_files[path] = blake2b(text, digest_size=8).hexdigest()
            yield test


def _files_of(test: TestCase) -> set[str]:
    found = set[str]().union(*map(_files_of_assertion, test.assertions))
    options, scoring = test.settings.get("options", {}), test.settings.get("assertScoringFunction")
    if options or scoring:
        found |= files_in([scoring, *map(options.get, GRADING_OPTIONS)])
    return found


@lru_cache(maxsize=4096)
def _files_of_assertion(assertion: Assertion) -> set[str]:
    return set() if assertion.untrusted else files_in(assertion.spec)


def files_in(value: Any) -> set[str]:
    found = _REFERENCE.findall(json.dumps(value, default=str))
    references = (json.loads(each).strip().removeprefix("file://") for each in found)
    return {
        scripts.split_reference(each)[0] if scripts.is_script_file(each) else each
        for each in references
    }
