"""What a comparison and a gate's report hold. These are the JSON of the CLI and the API."""

from __future__ import annotations

from math import isfinite
from typing import Any, Literal

from msgspec import Struct

PASS_RATE, SCORE = "pass_rate", "score"
GateVerdict = Literal["pass", "fail", "inconclusive"]
ChangeVerdict = Literal["better", "worse", "too_close", "mixed", "unknown"]


class RunFacts(Struct):
    id: int
    number: int
    suite: str
    version: int
    state: str
    tests: int
    git_commit: str
    git_branch: str
    tags: dict[str, Any]


class Figure(Struct):
    """With its 95% interval. A limit is null when a missing score could be anything."""

    value: float | None
    low: float | None
    high: float | None
    tests: int

    @classmethod
    def of(cls, value: float | None, low: float, high: float, tests: int) -> Figure:
        return cls(value, low if isfinite(low) else None, high if isfinite(high) else None, tests)


class MetricChange(Struct):
    name: str
    baseline: Figure | None
    candidate: Figure | None
    change: Figure | None = None  # Candidate less baseline, over the tests that both have.
    ungraded: int = 0  # Such tests with an error or a skipped judge on either side.
    lower_is_better: bool = False
    direction: int = 0
    p: float = 1.0
    adjusted_p: float = 1.0
    verdict: ChangeVerdict = "unknown"


class Usage(Struct):
    latency_ms: float | None
    cost: float | None  # A cell's mean, in dollars.


class ColumnPair(Struct):
    baseline_column: int
    baseline_name: str
    candidate_column: int
    candidate_name: str
    pass_rate: MetricChange
    metrics: list[MetricChange]
    counts: dict[str, int]
    baseline_usage: Usage
    candidate_usage: Usage
    verdict: ChangeVerdict = "unknown"
    headline: str = ""
    detail: str = ""


class ConfigChange(Struct):
    kind: Literal["prompt", "model", "data", "rubric", "judge"]
    text: str
    old: str = ""
    new: str = ""


class RunComparison(Struct):
    verdict: ChangeVerdict
    headline: str
    baseline: RunFacts
    candidate: RunFacts
    columns: list[ColumnPair]
    unpaired_baseline_columns: list[str]
    unpaired_candidate_columns: list[str]
    changes: list[ConfigChange]
    graders_differ: bool
    skipped_judges: list[int]  # The ids of the runs that have some.
    unchecked: list[int]  # The ids of the runs in which nothing was checked.
    warnings: list[str]


class Shortfall(Struct):
    """A way in which the evidence is not whole."""

    kind: str
    text: str
    advice: str


class Finding(Struct):
    """One requirement, in one column."""

    requirement: str
    metric: str
    column: int | None
    column_name: str
    verdict: GateVerdict = "inconclusive"
    figure: Figure | None = None
    evidence: str = ""
    advice: str = ""  # What would settle it.
    path: str = ""  # Of the page with the cells behind it.


class PolicyFacts(Struct):
    rules: dict[str, Any]
    version: int | None  # Null for a file that is not the suite's stored policy.
    fixed_before_run: bool


class GateReport(Struct):
    verdict: GateVerdict
    headline: str
    run: RunFacts
    baseline: RunFacts | None
    policy: PolicyFacts
    shortfalls: list[Shortfall]
    requirements: list[Finding]
    overrides: int
    rests_on_overrides: bool
    notes: list[str]


class WaiverFacts(Struct):
    by: str
    reason: str


class DecisionReport(GateReport):
    id: int
    url: str
    decided_at: str
    waiver: WaiverFacts | None
