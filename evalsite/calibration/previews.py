"""What a draft would do to real outputs, and whether it agrees with people. No model is called."""

from __future__ import annotations

import operator
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from evalsite.accounts.models import User
from evalsite.calibration.outputs import rows_to_preview, uses, verdicts_of_people
from evalsite.calibration.prices import Price, price_of
from evalsite.calibration.trials import Case, Trial, rubric_component
from evalsite.runs.models import Run
from evalsite.runs.reading import StoredCell, StoredRow
from evalsite.runs.regrading.swaps import rubric_name
from evalsite.suites.contents import Content, Criterion, compiled, sound_part, taught_by
from evalsite.suites.drafts import authorise
from evalsite.suites.models import Rubric
from grading.aggregation import ERROR, aggregate
from grading.assertions import optional_number
from grading.results import Component

THRESHOLDS = [step / 20 for step in range(1, 21)]
_MOST_SECONDS = 5  # A slow script or pattern gets a preview of fewer outputs.


@dataclass
class Output:
    case: Case
    stored: StoredCell
    human: str | None
    now: str  # "skipped" while it waits for a judge.

    @property
    def was(self) -> str:
        return self.stored.cell.machine_status


@dataclass
class Agreement:
    labelled: int  # Those that the draft has a verdict on.
    draft: int
    published: int | None  # None if its judges have not seen them all.
    run: int
    waiting: int
    errors: int  # No verdict, so neither for nor against.
    taught: int  # Left out, since a judge is shown them with their answers.


@dataclass
class Tradeoff:
    threshold: float
    false_passes: int
    false_fails: int


@dataclass
class Preview:
    rubric: Rubric
    content: Content  # Without the criteria that have faults.
    trial: Trial
    outputs: list[Output] = field(default_factory=list)
    examples: dict[str, list[Case]] = field(default_factory=dict)
    agreement: Agreement | None = None
    compared: list[Output] = field(default_factory=list)  # With people.

    def newly(self, status: str) -> list[Output]:
        return [each for each in self.outputs if each.now == status != each.was]

    @property
    def mismatches(self) -> list[Output]:
        return [each for each in self.compared if each.now != each.human]

    def criteria_of(self, case: Case) -> Sequence[Component]:
        return rubric_component(case.result, self.rubric.name).components

    @cached_property
    def failures(self) -> Counter[str]:
        """How many outputs each criterion fails, by its id."""
        return Counter(
            component.assertion.spec["id"]
            for each in self.outputs
            for component in self.criteria_of(each.case)
            if component.outcome.status == "fail"
        )

    def tried_examples(self) -> Iterator[tuple[Criterion, dict, Case, bool]]:
        """Each with whether it is broken."""
        for criterion in self.content["criteria"]:
            cases = self.examples.get(criterion["id"], ())
            for example, case in zip(criterion.get("examples", ()), cases, strict=True):
                fine = case.status in ("skipped", "pass" if example["pass"] else "fail")
                yield criterion, example, case, not fine

    def cases_to_ask(self, *, labelled_only: bool) -> list[Case]:
        """Examples first, and then the outputs that people have judged."""
        outputs = sorted(self.outputs, key=lambda each: each.human is None)
        wanted = (each.case for each in outputs if each.human or not labelled_only)
        return [case for case in chain(*self.examples.values(), wanted) if case.unasked]

    def price_of(self, cases: Sequence[Case]) -> Price:
        return price_of(self.trial.models, [(case, case.unasked) for case in cases])

    def regrade_price(self) -> Price:
        """What judges have said in the preview is not paid for again."""
        run, cases = self.trial.run, [each.case for each in self.outputs]
        price = self.price_of(cases)
        if run and cases and (unseen := run.cell_count - len(cases)) > 0:
            rest = price_of(self.trial.models, [(case, case.judged) for case in cases])
            price.add(rest.calls, rest.cost, times=unseen / len(cases))
        return price

    def tradeoffs(self) -> list[Tradeoff]:
        """How the graders would differ from people under each pass mark.

        Where a mark needs a judge that the present one spared, the verdict counts as wrong.
        """
        wrong: Counter[tuple[float, str | None]] = Counter()
        for each in self.compared:
            bar = optional_number(each.case.test.settings, "threshold")
            for mark in THRESHOLDS:
                moved = [_under(mark, self.rubric.name, it) for it in each.case.result.components]
                status = aggregate(moved, bar)[0].status
                wrong[mark, each.human] += status not in (each.human, ERROR)
        return [Tradeoff(it, wrong[it, "fail"], wrong[it, "pass"]) for it in THRESHOLDS]


def _under(mark: float, rubric: str, component: Component) -> Component:
    """As it would be if the rubric, wherever it stands in it, had this pass mark."""
    group, members = component.assertion, component.components
    if rubric_name(group.spec) == rubric:
        outcome, low, high = aggregate(members, mark)
    else:
        members = [_under(mark, rubric, each) for each in members]
        if all(map(operator.is_, members, component.components)):
            return component
        at_least = 1 if group.type == "fallback" else group.at_least
        outcome, low, high = aggregate(members, group.threshold, at_least)
    return replace(component, outcome=outcome, low=low, high=high, components=members)


def preview_for(
    *,
    actor: User | None,
    rubric: Rubric,
    run: Run | None,
    keep_own: bool,
    cell_id: int | None = None,
) -> Preview:
    """A rubric that the run did not use replaces its checks, unless `keep_own`."""
    authorise(actor, rubric.project_id)
    trial = Trial(rubric, run, alone=replaces_checks(rubric, run, keep_own))
    return preview(trial, rubric.draft, cell_id)


def replaces_checks(rubric: Rubric, run: Run | None, keep_own: bool) -> bool:
    return not (keep_own or run is None or uses(run, rubric))


def preview(trial: Trial, draft: Content, cell_id: int | None = None) -> Preview:
    run, content = trial.run, sound_part(draft)
    found = Preview(trial.rubric, content, trial)
    people = verdicts_of_people(run) if run else {}
    opened = [cell_id] if run and cell_id and cell_id in range(*run.id_range) else []
    rows = rows_to_preview(run, [*opened, *people]) if run else []
    found.examples = trial.example_cases(content, rows)
    for case in chain(*found.examples.values()):
        trial.settle(case)
    if content["criteria"]:
        found.outputs = list(_graded(trial, content, rows, people))
        _compare_with_people(found, rows, people)
    return found


def _graded(
    trial: Trial, content: Content, rows: Sequence[StoredRow], people: dict[int, str]
) -> Iterator[Output]:
    deadline = time.monotonic() + _MOST_SECONDS
    for row, cases in zip(rows, trial.cases(content, rows), strict=True):
        trial.settle_row(row, cases)
        for stored, case in zip(row.cells.values(), cases, strict=True):
            yield Output(case, stored, people.get(stored.cell.pk), case.status)
        if time.monotonic() > deadline:
            return


def _compare_with_people(found: Preview, rows: Sequence[StoredRow], people: dict[int, str]) -> None:
    labelled = [each for each in found.outputs if each.human]
    if not labelled:
        return
    latest = found.rubric.latest
    taught = {
        example["output"]
        for content in (found.content, latest.content if latest else found.content)
        for criterion in content["criteria"]
        for check in compiled(criterion).walk()
        for example in taught_by(check)
    }
    fair = [each for each in labelled if each.stored.cell.output not in taught]
    found.compared = compared = [each for each in fair if each.now in ("pass", "fail")]
    published = None
    if latest:
        subjects = {each.case.subject for each in compared}
        wanted = [row for row in rows if any(it.cell.pk in people for it in row.cells.values())]
        graded = _graded(found.trial, latest.content, wanted, people)
        before = [each for each in graded if each.case.subject in subjects]
        if len(before) == len(compared) and all(each.now != "skipped" for each in before):
            published = sum(each.now == each.human for each in before)
    found.agreement = Agreement(
        labelled=len(compared),
        draft=sum(each.now == each.human for each in compared),
        published=published,
        run=sum(each.was == each.human for each in compared),
        waiting=sum(each.now == "skipped" for each in fair),
        errors=sum(each.now == "error" for each in fair),
        taught=len(labelled) - len(fair),
    )
