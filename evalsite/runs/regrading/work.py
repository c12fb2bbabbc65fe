"""A re-grade's part in the claim loop: each cell starts from the source run's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from evalsite.configs.grader_files import edited_files, files_in
from evalsite.configs.placeholders import names_for, names_in
from evalsite.configs.plan import Setup
from evalsite.configs.untrusted import reads_machine
from evalsite.providers.models import Models
from evalsite.runs.definitions import Definitions, Test
from evalsite.runs.digests import same_json
from evalsite.runs.examiner import Examiner
from evalsite.runs.jobs import RowJob
from evalsite.runs.memory import Memory
from evalsite.runs.models import Batch, Row, Run
from evalsite.runs.reading import StoredCell, StoredRow, read_rows
from evalsite.runs.records import Graded
from evalsite.runs.regrading.lineage import Lineage, source_of
from evalsite.runs.regrading.reuse import JudgeNamer, known_outcomes, needed_a_judge
from grading.environment import Environment
from grading.errors import CheckError, Halt
from grading.templating import LETTERS

if TYPE_CHECKING:
    from evalsite.runs.tracer import Tracer


def judge_namer(source: Run, setup: Setup, work_trusted: bool, models: Models) -> JudgeNamer:
    """Names cannot be compared where each run found its judges in its own way."""
    comparable = not source.origin and source.trusted == work_trusted
    edited = set(edited_files(source.setup, setup))
    titles: dict[str, str | None] = {}

    def title(named: Any, ability: str) -> str | None:
        if edited & files_in(named, is_judge=True):
            return ""  # Its script has changed, so it is not the judge that answered.
        return models.judge_title(named, ability) if comparable else None

    def name_judge(named: Any, ability: str) -> str | None:
        if (key := f"{ability} {named!r}") not in titles:
            titles[key] = title(named, ability)
        return titles[key]

    return name_judge


def prompted_vars(setup: Setup, names: Sequence[str]) -> set[str]:
    """Those that may have gone into a prompt."""
    prompts = [(column.prompt.raw, bool(column.prompt.function)) for column in setup.columns]
    return {
        name
        for name in names
        for source, is_function in prompts
        if name in source and names_for(name) <= _names_in(source, is_function)
    }


@lru_cache(maxsize=256)
def _names_in(source: str, is_function: bool) -> frozenset[str]:
    return frozenset(re.findall(f"[{LETTERS}]+", source) if is_function else names_in(source))


class Reexaminer(Examiner):
    def __init__(
        self,
        source: Run | None,
        setup: Setup,
        environment: Environment,
        models: Models,
        tracer: Tracer | None,
    ) -> None:
        super().__init__(setup, environment, models, tracer)
        self._name_judge = (
            judge_namer(source, setup, environment.trusted, models) if source else None
        )
        # What an untrusted run stored is never taken for the vars of a trusted config.
        self._keeps_vars = bool(source and source.trusted) or not setup.trusted

    def reexamine(self, row: Row, planned: Test, was: Test, earlier: StoredCell) -> Graded:
        """`was` is the test as the source planned it."""
        cell, response = earlier.cell, earlier.cell.whole_response
        column = cell.column_index
        if cell.error_kind != "provider" or response.get("cost"):
            response["cached"] = True  # It was paid for in the source run.
        try:
            test = self._prepare_again(planned, was, earlier.test, column)
        except CheckError as error:
            failure = {**response, "error": f"The test could not be prepared. {error}"}
            return self.grade(row, planned, column, cell.prompt, failure)
        known = known_outcomes(earlier.test, earlier.results, test, self._name_judge)
        graded = self.grade(row, test, column, cell.prompt, response, known)
        graded.result.judged = needed_a_judge(graded.result, test)
        if self._setup.extensions and self._environment.trusted:
            self._after_each(row, graded)
        return graded

    def _prepare_again(self, planned: Test, was: Test, used: Test, column: int) -> Test:
        trusted = self._environment.trusted
        test = self._before_each(planned) if self._setup.extensions and trusted else planned
        same = same_json(test.vars, was.vars) and _vars_script(test) == _vars_script(was)
        if same and same_json(used.vars, was.vars):
            return test
        keeps = self._keeps_vars
        if same and keeps and not (trusted and reads_machine([test.vars, _vars_script(test)])):
            return replace(test, vars=used.vars)
        recalled = {
            name: used.vars[name]
            for name in test.settings.get("outputVars", ())
            if name in used.vars and not same_json(used.vars[name], was.vars.get(name))
        }
        variables = self._prepared_vars(test, column, recalled)
        if keeps:  # The output answers the prompt as it was.
            prompted = prompted_vars(self._setup, list(used.vars))
            variables |= {name: used.vars[name] for name in prompted}
        return replace(test, vars=variables)


def _vars_script(test: Test) -> Any:
    return test.options.get("transformVars")


class RegradeJob(RowJob):
    def __init__(
        self, run: Run, batch: Batch, stored: StoredRow, memory: Memory | None, earlier: StoredRow
    ) -> None:
        super().__init__(run, batch, stored, memory)
        self._earlier = earlier

    def do_cell(self, examiner: Examiner, column: int) -> Graded:
        earlier = self._earlier.cells.pop(column, None)
        if earlier is None or self.cell_id(column) in self.batch.given_up:
            return super().do_cell(examiner, column)
        assert isinstance(examiner, Reexaminer)
        stored = self.stored
        self.graded[column] = examiner.reexamine(
            stored.row, stored.test, self._earlier.test, earlier
        )
        return self.graded[column]


class Source:
    """Reads, for a run's rows, the rows that hold their outputs."""

    def __init__(self, run: Run, lineage: Lineage) -> None:
        self._run, self._lineage = run, lineage
        self.run = source_of(run, lineage)
        self.examiner = partial(Reexaminer, self.run)
        self._definitions = Definitions(lineage.source_id)

    def jobs(
        self, batch: Batch, rows: Iterator[StoredRow], memory: Memory | None
    ) -> Iterator[RowJob]:
        indexes = map(self._lineage.source_row, batch.rows)
        same_vars, definitions = self._lineage.same_vars, self._definitions
        empty = ("facts", "vars") if same_vars else ("facts",)
        earlier_rows = iter(
            read_rows(self.run, indexes, definitions=definitions, empty=empty) if self.run else ()
        )
        for row in rows:
            earlier = next(earlier_rows, None)
            if row.cells:  # A retry, which works as in any run.
                yield RowJob(self._run, batch, row, memory)
            elif earlier and earlier.row.key == row.row.key and self._is_whole(earlier):
                if same_vars:  # In place, since its cells' tests share the map.
                    earlier.test.vars.update(row.test.vars)
                    row.test.vars = earlier.test.vars
                yield RegradeJob(self._run, batch, row, memory, earlier)
            else:
                raise Halt("The run that this one takes its outputs from has been deleted.")

    def _is_whole(self, earlier: StoredRow) -> bool:
        columns = earlier.row.columns
        return len(earlier.cells) == (self._lineage.columns if columns is None else len(columns))
