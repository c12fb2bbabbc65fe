"""Plans a run on another's outputs: its graded rows, in their order, each with a new test."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from evalsite.accounts.connections import connections_of
from evalsite.configs.findings import refusal
from evalsite.configs.plan import ConfigError, Fault, Place, Plan, TestCase
from evalsite.runs import bulk
from evalsite.runs.definitions import Definitions, Test, assertion_definition
from evalsite.runs.digests import content_key, same_json
from evalsite.runs.drafts import Chunk, Draft, NothingToRun
from evalsite.runs.models import RESULTS_A_CELL, Row, Run
from evalsite.runs.needs import Needs
from evalsite.runs.regrading.lineage import Lineage
from evalsite.runs.regrading.work import prompted_vars
from grading.phrases import counted

# From a stored row and its test to the test that takes its place, if any.
Revision = Callable[[Row, Test], Test | None]

_ROWS_A_CHUNK = 2_000
_SAMPLED_CELLS = 1_000


class _Successors:
    """The config's tests, read only as far as is needed: most are in the order of the rows."""

    def __init__(self, tests: Iterator[tuple[str, Test]], *, repeated: bool) -> None:
        self._unread, self._repeated = tests, repeated
        self._waiting: dict[str, Test] = {}
        self._taken: dict[str, Test] = {}

    def take(self, key: str) -> Test | None:
        if key in self._taken:
            return self._taken[key]
        while key not in self._waiting and (following := next(self._unread, None)):
            self._waiting[following[0]] = following[1]
        test = self._waiting.pop(key, None)
        if test and self._repeated:
            self._taken[key] = test
        return test

    def count_left(self) -> int:
        return len(self._waiting) + sum(1 for _ in self._unread)


class RegradeDraft(Draft):
    def __init__(self, source: Run, plan: Plan, revise: Revision | None = None) -> None:
        """Without `revise`, the plan's own tests take the places of those with their keys."""
        self.source, self._revise = source, revise
        self.lineage = Lineage(source.pk, source.column_count, [])
        self.sample: dict[int, Test] = {}  # Evenly spread, by the source's row.
        self.adds_columns = len(plan.setup.columns) > source.column_count
        self.kinds: dict[Any, tuple[Test, Test]] = {}  # Distinct changes: before and after.
        self._left_out: Counter[str] = Counter()
        self._key = ""
        tracing, plan.setup.tracing = plan.setup.tracing, {}
        super().__init__(plan, connections_of(source.project_id))
        if self.adds_columns:
            plan.setup.tracing = tracing
        self.notes = self._notes()
        self.warnings += [Fault(Place(), note) for note in self.notes]

    def _read(self, needs: Needs) -> None:
        setup = self.plan.setup
        repeated = self.source.row_count > self.source.test_count
        tests = _Successors(self._keyed_tests(), repeated=repeated)
        added = list(range(self.source.column_count, len(setup.columns)))
        chain = set(self.source.stored_setup.chain)
        stride = self.source.cell_count // _SAMPLED_CELLS + 1
        numbers: dict[int, int] = {}
        chunk, largest = Chunk(), 0
        for row, was in self._graded_rows():
            test = self._revise(row, was) if self._revise else self._paired(tests, row, was)
            if test is None:
                continue
            largest = max(largest, sum([each.size for each in test.assertions]))
            columns = None if row.columns is None else [*row.columns, *added]
            case = TestCase(
                test.vars,
                list(test.assertions),
                test.description,
                "-",  # Its key is the row's.
                test.metadata,
                test.settings,
                columns,
                row.index in chain,
            )
            if self.row_count % stride == 0:
                self.sample[row.index] = test
            self.lineage.add_row(self.row_count, row.index)
            self._key = row.key
            drafted = self._row(case, 1, chunk)
            drafted.test_index = numbers.setdefault(row.test_index, len(numbers))
            drafted.repeat = row.repeat
            chunk.rows.append(drafted)
            kind = (row.settings_digest, drafted.settings_digest, *drafted.assertion_digests)
            if kind not in self.kinds and (len(self.kinds) < _ROWS_A_CHUNK or _reaches_out(test)):
                self.kinds[kind] = was, test
            if chunk.is_full:
                self._spill(chunk)
                chunk = Chunk()
        self._spill(chunk)
        self.test_count = len(numbers)
        self._left_out["added"] = tests.count_left()
        setup.filtered |= self.row_count < self.source.row_count or bool(self._left_out["added"])
        needs.add_columns(added)
        if needs.faults:
            raise ConfigError(needs.faults)
        if largest > RESULTS_A_CELL:
            raise refusal(Place(), f"A test may have {RESULTS_A_CELL:,} assertions at most.")
        if not self.cell_count:
            problem = f"No test has an output in run {self.source.number}."
            raise NothingToRun([Fault(Place(), " ".join([problem, *self._notes()]))])

    def _keys_of(self, test: TestCase) -> tuple[str, str]:
        # Only a config that pairs tests by their ids can change their vars.
        may_differ = not self._revise and self._key.startswith("id:")
        return self._key, content_key(test.vars) if may_differ else self._key.partition("#")[0]

    def _keyed_tests(self) -> Iterator[tuple[str, Test]]:
        for case in () if self._revise else self.plan.tests:
            yield (
                super()._keys_of(case)[0],
                Test(case.description, case.vars, case.metadata, case.settings, case.assertions),
            )

    def _paired(self, tests: _Successors, row: Row, was: Test) -> Test | None:
        test = tests.take(row.key)
        if test is not None and not same_json(test.vars, was.vars):
            names = prompted_vars(self.plan.setup, [*test.vars, *was.vars])
            if not all(same_json(test.vars.get(name), was.vars.get(name)) for name in names):
                self._left_out["asked"] += not row.repeat
                return None
            self.lineage.same_vars = False
        self._left_out["dropped"] += test is None and not row.repeat
        return test

    def _graded_rows(self) -> Iterator[tuple[Row, Test]]:
        source, definitions = self.source, Definitions(self.source.pk)
        self._left_out["ungraded"] = source.row_count
        for start in range(source.first_id, source.first_id + source.row_count, _ROWS_A_CHUNK):
            page = Row.objects.filter(pk__gte=start, pk__lt=start + _ROWS_A_CHUNK)
            rows = bulk.fetch_objects(page.filter(status__isnull=False))
            self._left_out["ungraded"] -= len(rows)
            yield from zip(rows, definitions.tests_of(rows), strict=True)

    def _notes(self) -> list[str]:
        run = f"run {self.source.number}"
        causes = {
            "added": f"of the config with no output in {run}. Tests pair by their `id`, or "
            "else by their vars. A new run would grade them all.",
            "dropped": f"of {run} that the config no longer has.",
            "asked": f"whose prompt would differ, because its vars have changed since {run}.",
            "ungraded": f"that {run} did not finish.",
        }
        return [
            f"Left out: {counted(self._left_out[name], 'test')} {cause}"
            for name, cause in causes.items()
            if self._left_out[name]
        ]


def _reaches_out(test: Test) -> bool:
    texts = [assertion_definition(each)[1] for each in test.assertions]
    return any("file://" in text for text in (repr(test.settings), *texts))
