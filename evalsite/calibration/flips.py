"""“Test this judge”: the same outputs several times over, with no cache."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from evalsite.calibration.outputs import rows_to_preview, verdicts_of_people
from evalsite.calibration.prices import Price, price_of
from evalsite.calibration.trials import Case, Trial, rubric_component
from evalsite.suites.contents import Content, compiled, sound_part, title_of

OUTPUTS, TIMES = 30, 5


def judged_part(content: Content) -> Content:
    criteria = sound_part(content)["criteria"]
    judged = [each for each in criteria if any(it.asks_a_model for it in compiled(each).walk())]
    return content | {"criteria": judged}


def flip_cases(trial: Trial, content: Content) -> list[Case]:
    """`trial` must put the rubric alone in each test, so that no other judge is asked."""
    assert trial.run
    rows = rows_to_preview(trial.run, list(verdicts_of_people(trial.run)))
    cases = (case for row in trial.cases(judged_part(content), rows[: 2 * OUTPUTS]) for case in row)
    answered = [it for it in cases if it.stored and it.stored.cell.error_kind != "provider"]
    return answered[:OUTPUTS]


def flip_price(trial: Trial, content: Content) -> Price:
    questions = [(case, case.model_checks) for case in flip_cases(trial, content)]
    return price_of(trial.models, questions * TIMES)


def verdicts_of(case: Case, name: str) -> list[tuple[str, str, str]]:
    """One fresh grading: the output, and each criterion's id and status."""
    return [
        (case.subject, each.assertion.spec["id"], each.outcome.status.value)
        for each in rubric_component(case.grade({}).result, name).components
    ]


def tally(verdicts: Iterable[tuple[str, str, str]], content: Content) -> list[dict[str, Any]]:
    """An error is no verdict, so it is counted apart and shows neither a flip nor steadiness."""
    said: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for subject, criterion_id, status in verdicts:
        said[criterion_id][subject][status] += 1
    return [
        {
            "criterion": criterion["id"],
            "name": title_of(criterion),
            "outputs": sum(it["pass"] + it["fail"] > 1 for it in outputs.values()),
            "flipped": [int(cell) for cell, it in outputs.items() if it["pass"] and it["fail"]],
            "errors": sum(each["error"] for each in outputs.values()),
        }
        for criterion in content["criteria"]
        if (outputs := said.get(criterion["id"]))
    ]
