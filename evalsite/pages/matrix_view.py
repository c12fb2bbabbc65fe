"""What the matrix's URL holds, and the links that lead from it to other views."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import BadRequest, ValidationError
from django.http import QueryDict

from evalsite.runs.filters import Filter, whole_number
from evalsite.runs.listing import columns_of
from evalsite.runs.models import Column, Run
from evalsite.runs.summaries import Summary, summary_of
from evalsite.runs.walks import Walk

SWITCHES = ("diff", "long", "figures")
_LAYOUT = ("baseline", "hide", *SWITCHES)


@dataclass(slots=True)
class Link:
    text: str
    url: str
    title: str = ""
    count: int | None = None
    current: bool = False


@dataclass
class MatrixView:
    run: Run
    filter: Filter
    diff: bool = False
    long: bool = False  # Outputs are not clamped to a few lines.
    figures: bool = False  # Headers show every figure.
    start: int = 0

    @classmethod
    def parse(cls, run: Run, query: QueryDict) -> MatrixView:
        try:
            if "choosing" in query:  # Checkboxes can only send the columns to show.
                query, shown = query.copy(), query.getlist("show")
                query.setlist(
                    "hide", [n for n in map(str, range(run.column_count)) if n not in shown]
                )
            start = whole_number("from", query.get("from") or "0", run.row_count)
            switches = {name: query.get(name) == "1" for name in SWITCHES}
            return cls(run, Filter.parse(query, run), start=start, **switches)
        except ValidationError as error:
            raise BadRequest(error) from error

    @cached_property
    def summary(self) -> Summary:
        return summary_of(self.run)

    @cached_property
    def walk(self) -> Walk:
        return Walk(self.run, self.filter, self.summary)

    @cached_property
    def columns(self) -> list[Column]:
        return columns_of(self.run)

    @cached_property
    def shown(self) -> list[int]:
        return self.filter.shown_columns(self.run)

    @cached_property
    def names(self) -> list[str]:
        """For each column, the least that tells it from the others."""
        prompts = [column.prompt_name for column in self.columns]
        providers = [column.provider_name for column in self.columns]
        for names in (prompts, providers):
            if len(set(names)) == len(names):
                return names
        return [" · ".join(pair) for pair in zip(prompts, providers, strict=True)]

    @property
    def repeats(self) -> bool:
        return self.run.row_count > self.run.test_count

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        return {**vars(self.filter), **{name: getattr(self, name) for name in SWITCHES}}

    @cached_property
    def _layout(self) -> dict[str, Any]:
        return {name: value for name in _LAYOUT if (value := self._parameters[name])}

    def pairs(self, **changes: Any) -> list[tuple[str, Any]]:
        return _pairs(self._parameters | changes)

    def url(self, **changes: Any) -> str:
        """This view with some parameters changed. None removes one."""
        return self._at(self.pairs(**changes))

    def only(self, **conditions: Any) -> str:
        """The cells behind a number: these conditions and no others, in the same layout."""
        return self._at(_pairs(self._layout | conditions))

    def _at(self, pairs: list[tuple[str, Any]]) -> str:
        query = urlencode(pairs, errors="replace")  # A check's name may hold a lone surrogate.
        return self.run.get_absolute_url() + (f"?{query}" if query else "")


def _pairs(parameters: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        (name, 1 if each is True else each)
        for name, value in parameters.items()
        if value or (name == "column" and value is not None)
        for each in (value if isinstance(value, tuple) else [value])
    ]
