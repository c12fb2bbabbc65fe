"""What is counted of one criterion."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from grading.assertions import Assertion

FIGURES = ("fails", "errored", "alone", "overruled")
_FIRST_CELLS = 100


@dataclass
class Tally:
    key: str
    title: str
    is_family: bool
    assertions: set[Assertion] = field(default_factory=set)  # As the latest run has it.
    since: datetime | None = None
    checked: int = 0  # Results that were not skipped.
    skipped: int = 0
    # The ids behind each figure. "alone" failed for this and nothing else; "overruled" is of all
    # the overridden cells, and not only the sample.
    cells: dict[str, list[int]] = field(default_factory=lambda: {each: [] for each in FIGURES})
    has_failed: bool = False  # In or out of the sample.
    passed_in: int = 0  # A bit for each sampled cell.
    failed_in: int = 0
    calls: int = 0
    judge_ms: float = 0
    rule_ms: float | None = None  # None if it cannot be run again safely.
    cost: float = 0
    unpriced: bool = False
    settled_first: int = 0
    sent_to_judge: int = 0
    settleable: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # Calls a run.
    saving: float = 0

    @property
    def fails(self) -> int:
        return len(self.cells["fails"])

    @property
    def errored(self) -> int:
        return len(self.cells["errored"])

    @property
    def alone(self) -> int:
        return len(self.cells["alone"])

    @property
    def overruled(self) -> int:
        return len(self.cells["overruled"])

    @property
    def first_cells(self) -> dict[str, list[int]]:
        return {figure: ids[:_FIRST_CELLS] for figure, ids in self.cells.items()}

    @property
    def fail_rate(self) -> float | None:
        return self.fails / self.checked if self.checked else None

    @property
    def milliseconds(self) -> float | None:
        return self.judge_ms / self.checked if self.calls else self.rule_ms

    @property
    def cost_per_thousand(self) -> float | None:
        return None if self.unpriced else 1000 * self.cost / (self.checked + self.skipped)
