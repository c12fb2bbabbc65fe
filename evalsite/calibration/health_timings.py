"""How long rules take. A run does not store that, so they are run again on a few of its outputs."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from datetime import datetime
from functools import lru_cache

from evalsite.calibration.health_samples import Criteria, drawn_rows
from evalsite.runs.models import Run
from evalsite.runs.reading import StoredCell, read_rows
from grading.assertions import Assertion
from grading.environment import Environment
from grading.results import Component
from grading.runner import Runner
from grading.subject import Subject

TIMED_CELLS = 20
_MOST_SECONDS = 1
_RUN_CODE = ("javascript", "python", "ruby", "webhook")


def rule_times(run: Run) -> dict[str, float]:
    """By a criterion's key, its median in milliseconds."""
    return _times(run, run.finished_at)


@lru_cache(maxsize=32)
def _times(run: Run, finished_at: datetime | None) -> dict[str, float]:
    criteria, times = Criteria(run), defaultdict(list)
    rows = read_rows(run, sorted(drawn_rows(run, TIMED_CELLS)))
    cells = [each for row in rows for each in row.cells.values() if each.cell.output is not None]
    deadline = time.monotonic() + _MOST_SECONDS
    for stored in cells[:TIMED_CELLS]:
        for criterion, component in criteria.among(stored.components):
            is_safe = all(_can_rerun(each, run) for each in component.assertion.walk())
            in_time = time.monotonic() < deadline
            if is_safe and in_time and (taken := _timed(component, stored)) is not None:
                times[criterion.key].append(taken)
    return {key: statistics.median(each) for key, each in times.items()}


def _timed(component: Component, stored: StoredCell) -> float | None:
    """None unless it comes to the stored verdict, since otherwise it did other work."""
    cell, test, status = stored.cell, stored.test, component.outcome.status
    if status not in ("pass", "fail"):
        return None
    prompt, response = cell.prompt or "", cell.whole_response
    subject = Subject(
        cell.output_value, test.vars, prompt, response, test.as_written(), Environment()
    )
    started = time.perf_counter()
    again = Runner({}).run(component.assertion, subject, 0)
    taken = (time.perf_counter() - started) * 1000
    return taken if again.outcome.status is status else None


def _can_rerun(assertion: Assertion, run: Run) -> bool:
    """Here everything is sandboxed, so code that was not would take another time, if it ran."""
    runs_code = assertion.type in _RUN_CODE or assertion.transform
    was_sandboxed = assertion.untrusted or not run.trusted
    return assertion.kind not in ("judge", "comparison") and (was_sandboxed or not runs_code)
