"""What asking the judges would cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evalsite.calibration.trials import Case
from evalsite.configs.library import takes
from evalsite.providers.models import Models
from evalsite.runs.estimates import INSTRUCTIONS, VERDICT_TOKENS
from evalsite.runs.regrading.reuse import Leaf
from grading.jsontext import as_text


@dataclass
class Price:
    calls: int = 0
    cost: float | None = 0.0  # None when a model's price is unknown.
    obstacle: str = ""  # Why a judge cannot be asked.

    def add(self, calls: int, cost: float | None, times: float) -> None:
        self.calls += round(calls * times)
        self.cost = None if cost is None or self.cost is None else self.cost + cost * times


def price_of(models: Models, questions: Sequence[tuple[Case, Sequence[Leaf]]]) -> Price:
    """Outputs are priced at their mean length, since looking a price up is slow."""
    alike: dict[str, list[tuple[Case, Leaf]]] = defaultdict(list)
    for case, leaves in questions:
        for leaf in leaves:
            alike[leaf.identity].append((case, leaf))
    price = Price()
    for asked in alike.values():
        test, check = asked[0][0].test, asked[0][1].assertion
        length = sum(len(case.text) for case, _ in asked) // len(asked) + len(INSTRUCTIONS)
        text = as_text([check.spec.get("value"), check.spec.get("config")]) + " " * length
        for judge in check.judges(test.options):
            price.add(1, models.estimate_cost(judge, text, VERDICT_TOKENS), times=len(asked))
            if takes(check.spec, "rubric_prompt"):
                price.obstacle = price.obstacle or models.fault(judge) or ""
    return price
