"""Grades stored outputs and examples under a draft, just as a re-grade would."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import msgspec

from evalsite.accounts.connections import connections_of
from evalsite.calibration.models import Answer
from evalsite.configs.library import rubric_assertion
from evalsite.configs.plan import Setup
from evalsite.configs.secrets import Secrets
from evalsite.providers.contract import ReplyStore
from evalsite.providers.models import Models
from evalsite.runs.definitions import Test
from evalsite.runs.digests import content_key
from evalsite.runs.examiner import Examiner
from evalsite.runs.models import Run
from evalsite.runs.reading import StoredCell, StoredRow
from evalsite.runs.records import Graded, standing_outcomes
from evalsite.runs.regrading.reuse import Leaf, known_outcomes, pairs_between
from evalsite.runs.regrading.swaps import rubric_name, with_rubric
from evalsite.runs.regrading.work import judge_namer
from evalsite.runs.replies import KEPT_SECONDS
from evalsite.suites.contents import Content, compiled, example_subject, sound_part, without
from evalsite.suites.drafts import example_key
from evalsite.suites.models import Rubric
from grading.assertions import compile_assertion
from grading.engine import grade_cell
from grading.environment import Environment
from grading.errors import ErrorKind
from grading.results import Component, Outcome, Result, Status

WAITING = Outcome(Status.SKIPPED, None, "The judge has not been asked yet.")


@dataclass
class Case:
    """One output under one test."""

    subject: str
    test: Test
    text: str  # About what a judge would read.
    grade: Callable[[dict[int, Outcome]], Graded]
    known: dict[int, Outcome]  # From the run itself.
    model_checks: list[Leaf]
    stored: StoredCell | None = None
    graded: Graded = field(init=False)
    unasked: list[Leaf] = field(default_factory=list)

    @cached_property
    def judged(self) -> list[Leaf]:
        """The checks that take a model, and that the run has no outcome for."""
        return [leaf for leaf in self.model_checks if leaf.position not in self.known]

    @property
    def result(self) -> Result:
        return self.graded.result

    @property
    def status(self) -> str:
        """It is "skipped" while a judge that has not been asked could still tip it."""
        scored_later = self.unasked and self.test.settings.get("assertScoringFunction")
        return "skipped" if scored_later else self.result.status.value


class Trial:
    """It reaches only the project's connections. `settle` calls no model."""

    def __init__(
        self,
        rubric: Rubric,
        run: Run | None,
        *,
        alone: bool,
        replies: ReplyStore | None = None,
        **settings: Any,
    ) -> None:
        self.rubric, self.run, self.alone = rubric, run, alone
        self.setup = msgspec.structs.replace(
            run.setup if run else Setup([]), cache=True, **settings
        )
        # As in a re-grade: uploaded outputs have no config that could ask for the funnel.
        if "funnel" not in settings:
            self.setup.funnel |= all(it.provider.id == "imported" for it in self.setup.columns)
        connections = connections_of(rubric.project_id)
        self.models = Models(self.setup, Secrets(), Environment(), connections, replies)
        self._examiner = Examiner(self.setup, Environment(), self.models)
        self._name_judge = judge_namer(run, self.setup, False, self.models) if run else None
        models = [(it.name, it.provider, it.base_url, it.default_judge) for it in connections]
        self._question = cache(lambda identity: content_key([identity, models]))
        self._answers: dict[str, dict[str, Outcome]] = {}

    def cases(self, content: Content, rows: Sequence[StoredRow]) -> list[list[Case]]:
        """Row by row."""
        rubric = compile_assertion(rubric_assertion(self.rubric.name, 0, sound_part(content)))
        swap = partial(with_rubric, rubric=rubric, alone=self.alone)
        return [[self._case(row, cell, swap) for cell in row.cells.values()] for row in rows]

    def _case(self, row: StoredRow, stored: StoredCell, swap: Callable[..., Any]) -> Case:
        old, cell = stored.test, stored.cell
        test = swap(old)
        known = known_outcomes(old, stored.results, test, self._name_judge)
        leaves = _leaves(old, test)
        known |= _out_of_reach(stored, leaves)
        answer = cell.column_index, cell.prompt, cell.whole_response
        # The output as the test's transform left it, since that may be a file too.
        grade = partial(self._examiner.grade, row.row, test, *answer, output=cell.output_value)
        text = (cell.prompt or "") + (cell.output or "")
        return Case(str(cell.pk), test, text, grade, known, _waiting(leaves), stored)

    def example_cases(self, content: Content, rows: Sequence[StoredRow]) -> dict[str, list[Case]]:
        """By criterion. Unless the rubric names a judge, theirs is that of the run's first test."""
        usual = rows[0].test.options.get("provider") if rows else None
        settings = {"options": {"provider": usual}}
        environment = Environment(judges=self.models.judges())
        cases = defaultdict(list)
        for criterion in sound_part(content)["criteria"]:
            assertions = [compiled(without(criterion, "weight"), content["judge"])]
            for example in criterion.get("examples", ()):
                test = Test("", example.get("vars", {}), {}, settings, assertions)
                grade = partial(_grade_example, example, test, environment)
                text = example.get("prompt", "") + example["output"]
                waiting = _waiting(_leaves(test, test))
                cases[criterion["id"]].append(
                    Case(example_key(example), test, text, grade, {}, waiting)
                )
        return cases

    def settle(self, case: Case) -> None:
        """Grade it by the rules, and by what judges have already said."""
        known = dict(case.known)
        for leaf in case.judged:
            known[leaf.position] = self._answer(leaf, case) or WAITING
        case.graded = case.grade(known)
        if case.judged:
            settled = case.result.status in (Status.PASS, Status.FAIL)
            spared = (
                self.setup.funnel and settled and "assertScoringFunction" not in case.test.settings
            )
            outcomes = [component.outcome for component in case.result.walk()]
            case.unasked = [
                leaf
                for leaf in case.judged
                if outcomes[leaf.position] is known[leaf.position]
                and outcomes[leaf.position].score is None
                and not (spared and leaf.assertion.weight)
            ]

    def settle_row(self, row: StoredRow, cases: Sequence[Case]) -> None:
        for case in cases:
            self.settle(case)
        if cases:
            self._examiner.compare(row.row, [case.graded for case in cases])

    def ask(self, case: Case) -> list[Answer]:
        """Put a settled case's open questions to the judges. It touches no database."""
        settled = (leaf for leaf in case.judged if leaf not in case.unasked)
        known = case.known | {it.position: self._answer(it, case) or WAITING for it in settled}
        outcomes = [component.outcome for component in case.grade(known).result.walk()]
        return [
            Answer(
                rubric_id=self.rubric.pk,
                question=self._question(leaf.identity),
                subject=case.subject,
                run_id=case.stored.cell.run_id if case.stored else None,
                stored_at=time.time(),
                outcome=[outcome.status.value, outcome.score, outcome.reason],
            )
            for leaf in case.unasked
            if (outcome := outcomes[leaf.position]).status is not Status.SKIPPED
        ]

    def _answer(self, leaf: Leaf, case: Case) -> Outcome | None:
        if leaf.identity not in self._answers:
            found = Answer.objects.filter(
                rubric=self.rubric,
                question=self._question(leaf.identity),
                stored_at__gt=time.time() - KEPT_SECONDS,
            )
            self._answers[leaf.identity] = {
                subject: Outcome(
                    Status(status), score, reason, ErrorKind.GRADER if status == "error" else None
                )
                for subject, (status, score, reason) in found.values_list("subject", "outcome")
            }
        return self._answers[leaf.identity].get(case.subject)


def _leaves(old: Test, new: Test) -> list[Leaf]:
    return [leaf for leaf, _ in pairs_between(old, new)]


def _waiting(leaves: Sequence[Leaf]) -> list[Leaf]:
    """Those that no keystroke may call: a model, or a webhook among the run's own checks."""
    return [it for it in leaves if it.assertion.asks_a_model or it.assertion.type == "webhook"]


def _out_of_reach(stored: StoredCell, leaves: Sequence[Leaf]) -> dict[int, Outcome]:
    """The run's own checks that read its files or variables stand, since none can run here."""

    def among(leaves: Sequence[Leaf]) -> list[int]:
        return [it.position for it in leaves if it.reads_outside and not it.assertion.untrusted]

    if not (positions := among(leaves)):
        return {}
    outcomes = standing_outcomes(stored.results)
    pairs = zip(among(_leaves(stored.test, stored.test)), positions, strict=False)
    return {new: outcomes[old] for old, new in pairs if old in outcomes}


def _grade_example(
    example: dict[str, Any], test: Test, environment: Environment, known: dict[int, Outcome]
) -> Graded:
    subject = example_subject(example, environment)
    subject.test = test.as_written()
    return Graded(0, test, subject.prompt, {}, grade_cell(test.assertions, subject, known=known))


def rubric_component(result: Result, name: str) -> Component:
    return next(each for each in result.walk() if rubric_name(each.assertion.spec) == name)
