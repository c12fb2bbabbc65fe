"""All that a reviewer is shown. It reads no verdict, score or column, so it cannot leak one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evalsite.review import wording
from evalsite.review.models import Item
from evalsite.runs.definitions import Definitions, Test, used_by
from evalsite.runs.explain import filled
from evalsite.runs.models import Cell
from evalsite.runs.recount import is_unseen
from evalsite.runs.standards import demand_key, rubric_of
from grading.assertions import Assertion


@dataclass(frozen=True)
class Criterion:
    key: str
    title: str
    expected: str  # Empty where the title says it all.
    group: str  # What holds it, unless that simply wants all of its members.


@dataclass(frozen=True)
class Question:
    item: str
    vars: dict[str, Any]
    output: str
    right_output: str | None
    instructions: str | None
    criteria: list[Criterion]
    guidance: list[str]


def questions_for(run_id: int, items: Sequence[Item]) -> list[Question]:
    cell_ids = [at for item in items for at in (item.cell_id, item.right_cell_id) if at]
    texts = Cell.objects.select_related("row").only("row", "changes", "prompt", "output")
    cells = texts.in_bulk(cell_ids)
    tests = Definitions(run_id).tests_of([cells[item.cell_id].row for item in items])
    questions = []
    for item, planned in zip(items, tests, strict=True):
        cell = cells[item.cell_id]
        test = used_by(cell, planned)
        rubrics = [rubric_of(each) for top in test.assertions for each in top.walk()]
        questions.append(
            Question(
                item.token,
                test.vars,
                cell.output or "",
                cells[item.right_cell_id].output if item.right_cell_id else None,
                cell.prompt if item.shows_prompt else None,
                criteria_of(test),
                [str(rubric["guidance"]) for rubric in rubrics if rubric.get("guidance")],
            )
        )
    return questions


def criteria_of(test: Test) -> list[Criterion]:
    found = {}
    for assertion, group in _visible(test.assertions, ""):
        value, key = filled(assertion.spec.get("value"), test.vars), demand_key(assertion)
        demand, detail = wording.demand_of(assertion, value)
        if name := assertion.spec.get("name") or assertion.spec.get("description"):
            said = [] if assertion.type in wording.PROGRAMS else [demand, detail]
            demand, detail = str(name), "\n".join(filter(None, said))
        found[key] = Criterion(key, demand, "" if detail == demand else detail, group)
    return list(found.values())


def _visible(assertions: Sequence[Assertion], group: str) -> Iterator[tuple[Assertion, str]]:
    for assertion in assertions:
        if not assertion.weight or is_unseen(assertion):
            continue
        if assertion.members:
            lenient = assertion.type == "fallback" or assertion.at_least is not None
            yield from _visible(
                assertion.members, wording.group_of(assertion) if lenient else group
            )
        else:
            yield assertion, group
