"""promptfoo's results format, as far as an import reads it. Other keys are passed over."""

from __future__ import annotations

from datetime import datetime
from typing import Any, TypeVar

import msgspec
from django.utils.translation import gettext as _
from msgspec import Struct, field

from evalsite.configs.findings import refusal
from evalsite.configs.plan import Place
from evalsite.runs.exports.additions import (
    CellAdditions,
    Count,
    Number,
    ResultAdditions,
    RunAdditions,
    Verdict,
)

T = TypeVar("T")
Map = dict[str, Any]


class Shape(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Grading(Shape):
    """Of a cell, or of one assertion."""

    passed: bool = field(name="pass", default=False)
    score: Number | None = None
    reason: Any = None
    comment: str | None = None
    assertion: Map | None = None
    component_results: list[Grading | None] | None = None
    named_scores: dict[str, Number | bool | str | None] | None = None
    tokens_used: Map | None = None
    metadata: Map | None = None
    evalsite: ResultAdditions | None = None

    def noted(self, name: str) -> Any:
        return self.metadata.get(name) if self.metadata else None


class Prompt(Shape):
    raw: Any = None
    label: str | None = None
    provider: str | None = None
    metrics: Map | None = None


class Provider(Shape):
    id: str | None = None
    label: str | None = None


class WrittenTest(Shape):
    """The keys of a test whose type the product relies on."""

    description: Any = None
    vars: Map | None = None
    metadata: Map | None = None
    options: Map | None = None
    assertions: list[Map] | None = field(name="assert", default=None)


class Result(Shape):
    test_idx: Count
    prompt_idx: Count
    success: bool
    id: str | None = None
    status: Verdict | None = None
    score: Number | None = None
    error: Any = None
    failure_reason: int | None = None
    named_scores: dict[str, Number | bool | str | None] | None = None
    prompt: Prompt | None = None
    provider: Provider | None = None
    response: Map | None = None
    latency_ms: Number | None = None
    cost: Number | None = None
    vars: Map | None = None
    test_case: Map | None = None
    grading_result: Grading | None = None
    evalsite: CellAdditions | None = None

    @property
    def planned(self) -> Map:
        """The row's test, before hooks and files changed it for this cell."""
        own = self.evalsite and self.evalsite.planned
        return own or {"vars": self.vars, **(self.test_case or {})}


class Identity(Shape):
    """As much of a result as names it."""

    test_idx: Count
    prompt_idx: Count
    id: str | None = None


class Summary(Shape):
    timestamp: datetime | None = None
    prompts: list[Prompt] = []


class DerivedMetric(Shape):
    name: str
    value: Any = None


class Config(Shape):
    description: Any = None
    tags: dict[str, Any] | None = None
    derived_metrics: list[DerivedMetric] | None = None
    evaluate_options: Map | None = None


class Head(Shape):
    """All of a file but its results."""

    results: Summary = field(default_factory=Summary)
    config: Config = field(default_factory=Config)
    runtime_options: Map | None = None
    evalsite: RunAdditions | None = None


def shaped(value: Any, shape: type[T], place: Place, problem: str, number: int = 0) -> T:
    """`problem` is a sentence with places for the `number` and the `cause`."""
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise refusal(place, _(problem) % {"number": number, "cause": error}) from None
