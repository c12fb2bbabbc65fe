"""Tests that pass whatever the output is, because of a weight or a threshold of 0."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from django.db.models import Q

from evalsite.reports.scans import Graders
from evalsite.runs.models import Definition, Run
from grading.assertions import Assertion, compile_json, optional_number
from grading.errors import BadAssertion

_KEYS = ("weight", "threshold")
_ZERO = re.compile(r'"(?:weight|threshold)": "?(?:-|0(?!\.0*[1-9]))')


def graders_that_cannot_fail(run: Run, graders: Iterable[Graders]) -> set[Graders]:
    definitions = Definition.objects.filter(run=run)
    named = Q.create([("text__contains", f'"{key}":') for key in _KEYS], Q.OR)
    texts = definitions.filter(named).values_list("digest", "text")
    if not any(_ZERO.search(text) for _digest, text in texts.iterator()):
        return {each for each in graders if each[1] == "[]"}
    known = dict(definitions.values_list("digest", "text"))
    return {
        (settings, listed)
        for settings, listed in graders
        if not _test_can_fail(known[settings], [known[each] for each in json.loads(listed)])
    }


def _test_can_fail(settings_text: str, assertion_texts: list[str]) -> bool:
    settings, assertions = json.loads(settings_text), list(map(compile_json, assertion_texts))
    with suppress(BadAssertion):
        if not (assertions and settings.get("assertScoringFunction")):
            return _group_can_fail(assertions, optional_number(settings, "threshold"))
    return True


def _group_can_fail(members: Sequence[Assertion], threshold: float | None) -> bool:
    counted = [each for each in members if each.weight]
    if threshold is None:
        return any(map(_can_fail, counted))
    if threshold > 0:  # Their scores decide.
        return bool(counted)
    return any(_can_fail(each) for each in counted if each.required or each.kind == "comparison")


def _can_fail(assertion: Assertion) -> bool:
    if assertion.fault or assertion.negated or assertion.at_least:
        return True
    if assertion.type == "fallback":
        return all(map(_can_fail, assertion.members))
    if assertion.declaration is None:
        return _group_can_fail(assertion.members, assertion.threshold)
    is_a_floor = "at least {threshold}" in assertion.declaration.must
    return not (is_a_floor and assertion.arguments.get("threshold") == 0)
