"""What our files add to promptfoo's format, under keys named `evalsite`.

Exports write these and imports read them, so each is declared once, with its bounds.
"""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from evalsite.configs.plan import Column, Place, Setup
from grading.errors import ErrorKind
from grading.judges import JudgeCall

FORMAT_VERSION = 1

Number = Annotated[float, Meta(ge=-1e15, le=1e15)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Verdict = Literal["pass", "fail", "error"]


class RunAdditions(Struct, omit_defaults=True):
    format: int
    suite: str
    source: str
    setup: Setup
    state: str
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    git_commit: Annotated[str, Meta(max_length=64, pattern=r"^\w*$")] = ""
    git_branch: str = ""
    warnings: list[str] = []
    derived_metrics: list[dict[str, Any]] = []  # Each column's, by the graders alone.


class CellAdditions(Struct, omit_defaults=True):
    """The graders' own verdict, and the row's place among tests and repeats."""

    status: Verdict
    score: Number | None
    low: Number
    high: Number
    test: Count
    repeat: Count
    key: str
    metrics: dict[str, tuple[Number, Number, Count, Count]] = {}
    error_kind: ErrorKind | None = None
    judged: bool = False
    raw_output: Any = None  # The provider's, where a transform changed it.
    planned: dict[str, Any] | None = None  # The row's test, where the cell's differs.
    rules_ms: Annotated[float, Meta(ge=0, le=1e9)] = 0


class ResultAdditions(Struct, omit_defaults=True):
    """What promptfoo's pass, score and reason leave out of one assertion's result."""

    status: Literal["pass", "fail", "error", "skipped"]
    score: Number | None
    metric: str
    error_kind: ErrorKind | None = None
    named_scores: dict[str, Number] | None = None
    decided_by: str = ""
    details: dict[str, Any] | None = None
    calls: list[JudgeCall] = []
    bounds: tuple[Number, Number] | None = None


def portable(setup: Setup) -> Setup:
    """Without trust, and without any way to a file on the machine that ran it."""
    return Setup(
        [Column(each.prompt, replace(each.provider, place=Place())) for each in setup.columns],
        description=setup.description,
        repeat=setup.repeat,
        derived_metrics=setup.derived_metrics,
        tags=setup.tags,
        filtered=setup.filtered,
        funnel=setup.funnel,
        review=setup.review,
        rubrics=setup.rubrics,
        datasets=setup.datasets,
        grader_files=setup.grader_files,
    )
