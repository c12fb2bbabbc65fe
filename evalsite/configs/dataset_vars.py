"""Whoever edits a dataset must not choose the code that a trusted config runs, or its files."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from evalsite.configs.findings import as_list
from evalsite.configs.placeholders import names_in
from evalsite.configs.reader import names_file
from grading import scripts
from grading.assertions import Assertion


def misuse(test: Mapping[str, Any], dataset_vars: Collection[str]) -> str | None:
    """Why this test cannot run with these vars from a dataset, if so."""
    tainted = set(dataset_vars)
    own = {
        name: value
        for name, value in test.get("vars", {}).items()
        if name not in tainted and "{" in str(value)
    }
    uses = {name: set(names_in(str(value))) for name, value in own.items()}
    while built := {name for name in uses.keys() - tainted if uses[name] & tainted}:
        tainted |= built
    if "transformVars" in test.get("options", {}):  # It may copy them into vars of any name.
        return "`transformVars` cannot be used with a dataset's tests. Add a column to the dataset."
    for name in tainted.intersection(own):
        if any(map(names_file, as_list(own[name]))):
            return f"The var `{name}` takes a file's name from the dataset. Name the file itself."
    for assertion in test.get("assert", ()):
        if used := sorted(_names_in_code(assertion) & tainted):
            return (
                f"`{{{{{used[0]}}}}}` would put a dataset's text into a script or a file's name. "
                f"In a script, read the var `{used[0]}` from `context` instead."
            )
    return None


@lru_cache(maxsize=4096)
def _names_in_code(assertion: Assertion) -> frozenset[str]:
    return frozenset(
        name
        for each in assertion.walk()
        if not each.untrusted
        for item in (*as_list(each.spec.get("value")), each.spec.get("rubricPrompt"))
        if isinstance(item, str) and (each.type in scripts.LANGUAGES.values() or names_file(item))
        for name in names_in(item)
    )
