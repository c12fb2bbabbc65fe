"""Puts a version of a rubric into a test's assertions. It touches no database."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from evalsite.configs.library import PLACEMENT_KEYS
from evalsite.runs.definitions import Test
from grading.assertions import Assertion, compile_assertion

PASS_RULES = ("threshold", "assertScoringFunction")


def with_rubric(test: Test, rubric: Assertion, *, alone: bool = False) -> Test:
    """It takes the place of its other versions, or else is added. `alone` drops all the rest.

    `rubric` is `compile_assertion(as_assertion(version))`.
    """
    if alone:  # The test's own pass rule would overrule the rubric's.
        settings = {key: value for key, value in test.settings.items() if key not in PASS_RULES}
        return replace(test, assertions=[rubric], settings=settings)
    return replace(test, assertions=_among(test.assertions, rubric))


def _among(assertions: Sequence[Assertion], rubric: Assertion) -> list[Assertion]:
    swapped = [_swapped(top, rubric) for top in assertions]
    if not any(swapped):
        return [*assertions, rubric]
    return [new or old for old, new in zip(assertions, swapped, strict=True)]


def rubric_name(spec: Mapping[str, Any]) -> str | None:
    stamp = (spec.get("config") or {}).get("rubric") if spec.get("type") == "assert-set" else None
    return stamp.get("name") if isinstance(stamp, Mapping) else None


@lru_cache(maxsize=4096)
def _swapped(assertion: Assertion, rubric: Assertion) -> Assertion | None:
    spec = assertion.spec
    if rubric_name(spec) == rubric_name(rubric.spec):
        placement = {key: spec[key] for key in PLACEMENT_KEYS if key in spec}
        return compile_assertion({**rubric.spec, **placement})
    members = [_swapped(member, rubric) for member in assertion.members]
    if not any(members):
        return None
    pairs = zip(assertion.members, members, strict=True)
    return compile_assertion({**spec, "assert": [(new or old).spec for old, new in pairs]})
