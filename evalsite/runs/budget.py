"""Stops a run at its limit of money or time. Calls under way still finish, and are paid for."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterable

from evalsite.runs.facts import facts_of
from evalsite.runs.models import Run
from evalsite.runs.records import CellRecord, Graded
from evalsite.runs.summaries import summary_of
from grading.errors import Halt


class Budget:
    """What all processes have stored, plus what this one has spent since."""

    def __init__(self, run: Run) -> None:
        self._run, self._limit = run, run.setup.budget
        self._deadline = time.monotonic() + (run.setup.max_time_ms / 1000 or math.inf)
        self._stored = self._unstored = 0.0
        self._unpriced = False
        self._lock = threading.Lock()
        self.note_stored([])

    def check(self) -> None:
        if time.monotonic() > self._deadline:
            raise Halt("The run has used the time that `maxEvalTimeMs` gives it.")
        if self._limit is None:
            return
        if self._unpriced:
            raise Halt(
                "A model's price is unknown, so the budget cannot be kept. Give the provider "
                "`inputCost` and `outputCost` in its config, or remove the budget."
            )
        if (spent := self._stored + self._unstored) >= self._limit:
            raise Halt(
                f"The run has spent ${spent:.4g} of its budget of ${self._limit:g}. To go on: "
                f"evalsite eval --resume {self._run.pk} --budget AMOUNT"
            )

    def add(self, cell: Graded) -> None:
        if self._limit is not None:
            usage = facts_of(cell.result, cell.response, ())["usage"]
            with self._lock:
                self._unstored += usage.get("spent", 0.0)
            unpriced = "total_tokens" in usage and "cost" not in usage
            self._unpriced |= unpriced or {"judge_unpriced", "judge_tokens"} <= usage.keys()

    def note_stored(self, rows: Iterable[Iterable[CellRecord]]) -> None:
        if self._limit is not None:
            moved = sum(each.cell.facts["usage"].get("spent", 0.0) for row in rows for each in row)
            stored = summary_of(self._run, ["total"]).overall.total("spent")
            with self._lock:
                self._stored, self._unstored = stored, max(0.0, self._unstored - moved)
