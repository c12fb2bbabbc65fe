"""Criteria from what the project already has: a suite's assertions, or one of its cells."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from evalsite.accounts.connections import connections_of
from evalsite.calibration.outputs import finished_runs, rows_to_preview
from evalsite.configs.library import takes
from evalsite.providers.connections import find_connection
from evalsite.providers.contract import Unusable
from evalsite.runs.definitions import test_used_by
from evalsite.runs.models import Cell
from evalsite.runs.regrading.swaps import rubric_name
from evalsite.suites.contents import MAX_CRITERIA, Content, as_criterion
from evalsite.suites.models import Suite
from grading.assertions import Assertion, optional_number

_TESTS_READ = 200


def content_from_suite(suite: Suite) -> Content:
    """The checks that the tests of its latest run share. A test's own stay with that test."""
    run = finished_runs(suite.project_id).filter(suite=suite).first()
    tests = [row.test for row in rows_to_preview(run, [])[:_TESTS_READ]] if run else []
    shared = [
        assertion
        for assertion in (tests[0].assertions if tests else ())
        if all(any(it.spec == assertion.spec for it in test.assertions) for test in tests)
    ]
    if not shared:
        problem = _("That suite has no finished run whose tests share a check.")
        raise ValidationError({"suite": problem})
    threshold = optional_number(tests[0].settings, "threshold")
    guidance = ""
    if len(shared) == 1 and rubric_name(shared[0].spec):
        guidance = shared[0].spec["config"]["rubric"].get("guidance") or ""
        threshold, shared = shared[0].threshold, list(shared[0].members)
    return {
        "threshold": threshold if threshold is not None and 0 <= threshold <= 1 else None,
        "judge": _judge_of(shared, suite.project_id),
        "guidance": guidance,
        "criteria": [as_criterion(each.spec) for each in shared[:MAX_CRITERIA]],
    }


def _judge_of(assertions: Sequence[Assertion], project_id: int) -> str:
    """The first connection that one of them names. A rubric can reach no other judge."""
    connections = connections_of(project_id)
    for check in (each for top in assertions for each in top.walk()):
        named = check.spec.get("provider") if takes(check.spec, "rubric_prompt") else None
        named = named.get("id") if isinstance(named, dict) else named
        with suppress(Unusable):
            if isinstance(named, str) and (
                it := find_connection(named, connections, trusted=False)
            ):
                return it.name
    return ""


def example_from(cell: Cell, *, passes: bool, note: str = "") -> dict[str, Any]:
    if cell.output is None:
        raise ValidationError(_("This cell has no output to keep as an example."))
    return {
        "output": cell.output,
        "pass": passes,
        "note": note,
        "vars": test_used_by(cell).vars,
        "prompt": cell.prompt or "",
    }
