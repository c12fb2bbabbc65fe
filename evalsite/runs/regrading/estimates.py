"""What a re-grade would ask of models, going by a sample of its cells. No check is run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from evalsite.configs.rendering import setup_environment
from evalsite.configs.secrets import Secrets
from evalsite.providers.models import Models
from evalsite.runs.definitions import Test
from evalsite.runs.digests import same_json
from evalsite.runs.estimates import INSTRUCTIONS, OUTPUT_TOKENS, VERDICT_TOKENS, Estimate
from evalsite.runs.reading import StoredCell, read_rows
from evalsite.runs.regrading.drafts import RegradeDraft
from evalsite.runs.regrading.reuse import known_outcomes
from evalsite.runs.regrading.work import judge_namer
from grading.aggregation import SKIPPED, aggregate
from grading.assertions import Assertion, optional_number
from grading.environment import Environment
from grading.jsontext import as_text
from grading.results import Component, Outcome

_UNKNOWN = Outcome(SKIPPED, None, "")


@dataclass
class Forecast(Estimate):
    """Judge calls are a ceiling where a rule has changed too, since it may settle the cell."""

    sampled: bool = False
    judges: list[tuple[Assertion, dict[str, Any]]] = field(default_factory=list)  # With settings.


def forecast(draft: RegradeDraft, *, trusted: bool) -> Forecast:
    """`trusted` is whether the work would be done from the command line."""
    setup, source = draft.plan.setup, draft.source
    secrets = draft.plan.secrets if trusted else Secrets()
    environment = setup_environment(setup, secrets) if trusted else Environment()
    judge_costs: list[float | None] = []
    costs: list[float | None] = []
    judges = {}
    with Models(setup, secrets, environment, draft.connections) as models:
        name_judge = judge_namer(source, setup, trusted, models)

        def ask(leaves: list[Assertion], test: Test, text: str) -> None:
            for leaf in leaves:
                named = leaf.judges(test.options)
                judges[leaf.type, repr(named)] = leaf, test.settings
                question = INSTRUCTIONS + as_text(leaf.spec.get("value", "")) + text
                for judge in named:
                    judge_costs.append(models.estimate_cost(judge, question, VERDICT_TOKENS))

        for row in read_rows(source, sorted(draft.sample)):
            test = draft.sample[row.row.index]
            compared = [each for each in test.assertions if each.type == "select-best"]
            changed = set(compared if draft.adds_columns else ())
            for stored in row.cells.values():
                if stored.cell.error_kind != "provider":
                    known = _known(stored, row.test, test, name_judge)
                    asked = judges_to_ask(test, known, funnel=setup.funnel)
                    changed.update(each for each in asked if each in compared)
                    text = stored.cell.output or ""
                    ask([each for each in asked if each not in compared], test, text)
            outputs = "".join(stored.cell.output or "" for stored in row.cells.values())
            ask(list(changed), test, outputs)
            for column in setup.columns[source.column_count :]:
                text = column.prompt.raw + as_text(list(test.vars.values()))
                costs.append(models.estimate_cost(column.provider, text, OUTPUT_TOKENS))
                asked = [each for each in judges_to_ask(test, {}) if each not in compared]
                ask(asked, test, " " * 4 * OUTPUT_TOKENS)
    scale = draft.row_count / len(draft.sample)
    return Forecast(
        round(len(costs) * scale),
        _total(costs, scale),
        round(len(judge_costs) * scale),
        _total(judge_costs, scale),
        scale > 1,
        list(judges.values()),
    )


def _known(stored: StoredCell, was: Test, test: Test, name_judge: Any) -> dict[int, Outcome]:
    if same_json(test.vars, was.vars):
        test = Test(
            test.description, stored.test.vars, test.metadata, test.settings, test.assertions
        )
    return known_outcomes(stored.test, stored.results, test, name_judge)


def _total(costs: list[float | None], scale: float) -> float | None:
    return None if None in costs else sum(filter(None, costs)) * scale


def judges_to_ask(
    test: Test, known: dict[int, Outcome], *, funnel: bool = False
) -> list[Assertion]:
    """The judged checks that `grade_cell` may call on, however the unknown rules turn out."""
    pending: list[tuple[Assertion, bool]] = []

    def build(assertion: Assertion, position: int, counts: bool) -> Component:
        counts = counts and assertion.weight > 0
        if assertion.declaration:
            outcome = known.get(position, _UNKNOWN)
            if assertion.asks_a_model and outcome is _UNKNOWN:
                pending.append((assertion, counts and assertion.kind == "judge"))
            score = outcome.score
            return Component(assertion, outcome, "", score or 0, 1 if score is None else score)
        members, position = [], position + 1
        for member in assertion.members:
            members.append(build(member, position, counts))
            position += member.size
            if assertion.type == "fallback" and members[-1].outcome.status == "pass":
                score = assertion.step_scores[len(members) - 1]
                return Component(
                    assertion, Outcome(members[-1].outcome.status, score, ""), "", 0, 1
                )
        if assertion.type == "fallback":
            open_steps = [each for each in members if each.outcome is _UNKNOWN]
            return Component(assertion, (open_steps or members)[-1].outcome, "", 0, 1)
        outcome, low, high = aggregate(members, assertion.threshold, assertion.at_least)
        return Component(assertion, outcome, "", low, high, members)

    components, position = [], 0
    for top in test.assertions:
        components.append(build(top, position, True))
        position += top.size
    if pending and funnel and not test.settings.get("assertScoringFunction"):
        verdict = aggregate(components, optional_number(test.settings, "threshold"))[0]
        if verdict.status is not SKIPPED:
            return [assertion for assertion, may_skip in pending if not may_skip]
    return [assertion for assertion, _ in pending]
