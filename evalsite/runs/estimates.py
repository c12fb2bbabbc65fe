"""What a draft would cost, roughly. No model is called and no script is run."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from evalsite.configs.rendering import setup_environment
from evalsite.fields import restored_json
from evalsite.providers.models import Models
from evalsite.runs.drafts import Draft
from evalsite.runs.needs import judges_of
from grading.assertions import compile_json
from grading.jsontext import as_text

OUTPUT_TOKENS = 300
VERDICT_TOKENS = 80
INSTRUCTIONS = " " * 1500  # As long as what a judge is told.
# As long as the judge's instructions and a reply, at four characters a token.
_JUDGE_FRAME = INSTRUCTIONS + " " * 4 * OUTPUT_TOKENS


@dataclass
class Estimate:
    """A cost is None when any price in it is unknown."""

    calls: int = 0
    cost: float | None = 0.0
    judged: int = 0
    judge_cost: float | None = 0.0


def estimate(draft: Draft) -> Estimate:
    plan, setup, total = draft.plan, draft.plan.setup, Estimate()
    environment = setup_environment(setup, plan.secrets)
    with Models(setup, plan.secrets, environment, draft.connections) as models:
        for chunk in draft.chunks():
            for row in chunk.rows:
                settings = json.loads(chunk.definitions[row.settings_digest])
                assertions = [compile_json(chunk.definitions[n]) for n in row.assertion_digests]
                judges = list(judges_of(assertions, settings))
                given = as_text(list(restored_json(row.vars).values()))
                for index in range(len(setup.columns)) if row.columns is None else row.columns:
                    column = setup.columns[index]
                    text = column.prompt.raw + given
                    if settings.get("providerOutput") is None:
                        writer = settings.get("provider") or column.provider
                        total.calls += 1
                        total.cost = _plus(
                            total.cost, models.estimate_cost(writer, text, OUTPUT_TOKENS)
                        )
                    for judge in judges:
                        cost = models.estimate_cost(judge, text + _JUDGE_FRAME, VERDICT_TOKENS)
                        total.judged += 1
                        total.judge_cost = _plus(total.judge_cost, cost)
    return total


def _plus(total: float | None, cost: Any) -> float | None:
    return None if total is None or cost is None else total + cost
