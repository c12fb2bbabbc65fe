"""Takes one cell from its test to its verdict. It touches no database, and runs in any thread."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from evalsite.configs import hooks, rendering
from evalsite.configs.plan import ProviderSpec, Setup
from evalsite.configs.providers import provider_spec
from evalsite.configs.rendering import RenderedPrompt
from evalsite.configs.variables import Target
from evalsite.providers.contract import Request, Response
from evalsite.providers.models import Models
from evalsite.runs.definitions import Test
from evalsite.runs.digests import same_json
from evalsite.runs.memory import MISSING
from evalsite.runs.models import Row
from evalsite.runs.records import Graded
from evalsite.traces.spans import RESPONSE_KEY, spans_in
from grading.assertions import compile_assertion
from grading.engine import compare_row, grade_cell, transform_of
from grading.environment import Environment
from grading.errors import CheckError, Halt
from grading.results import Metric, Outcome
from grading.runner import MAX_SCORE
from grading.subject import Subject

if TYPE_CHECKING:
    from evalsite.runs.tracer import Tracer

logger = logging.getLogger(__name__)

_TEST_FIELDS = ("description", "vars", "metadata", "assert")


class Examiner:
    def __init__(
        self, setup: Setup, environment: Environment, models: Models, tracer: Tracer | None = None
    ) -> None:
        self._tracer = tracer
        self._setup, self._environment, self._models = setup, environment, models
        self._providers = [models.describe(column.provider) for column in setup.columns]
        self._sources = [{"raw": c.prompt.raw, "label": c.prompt.label} for c in setup.columns]
        self._judging = cache(lambda repeat: replace(environment, judges=models.judges(repeat)))

    def examine(
        self, row: Row, test: Test, column: int, recalled: Mapping[str, Any] | None = None
    ) -> Graded:
        """Generate and grade. `recalled` holds what earlier rows of a chain left for this one."""
        prompt = None
        try:
            test, prompt = self._prepare(test, column, recalled or {})
            response = self._generate(row, test, column, prompt)
        except Halt:
            raise
        except CheckError as error:
            response = {"error": f"The prompt could not be prepared. {error}"}
        except Exception as error:
            logger.exception("A cell could not be generated")
            response = {"error": f"The cell could not be generated: {error!r}"}
        graded = self.grade(row, test, column, prompt.text if prompt else None, response)
        if self._setup.extensions:
            self._after_each(row, graded)
        return graded

    def grade(
        self,
        row: Row,
        test: Test,
        column: int,
        prompt: str | None,
        response: Response,
        known: Mapping[int, Outcome] | None = None,
        output: Any = None,
    ) -> Graded:
        """`output` is what the test's transform already made of the response, if that stands."""
        if self._tracer:
            response = self._tracer.with_spans(response, self._provider(test, column), test)
        subject = self._subject(row, test, column, prompt, response)
        if output is not None and transform_of(subject.options):
            subject.output, subject.transformed = output, True
        result = grade_cell(test.assertions, subject, funnel=self._setup.funnel, known=known)
        return Graded(column, test, prompt, response, result)

    def compare(self, row: Row, cells: Sequence[Graded]) -> None:
        assertions = cells[0].test.assertions
        if any(assertion.kind == "comparison" for assertion in assertions):
            alike = [cell for cell in cells if list(cell.test.assertions) == list(assertions)]
            subjects = [
                self._subject(row, cell.test, cell.column_index, cell.prompt, cell.response)
                for cell in alike
            ]
            compare_row(assertions, subjects, [cell.result for cell in alike])

    def _subject(
        self, row: Row, test: Test, column: int, prompt: str | None, response: Response
    ) -> Subject:
        spans = spans_in(response)
        if spans is not None:  # Or a script would be sent them twice.
            response = response | {RESPONSE_KEY: {"traceId": response[RESPONSE_KEY]["traceId"]}}
        return Subject(
            response.get("output"),
            test.vars,
            prompt or "",
            response,
            test.as_written(),
            self._judging(row.repeat),
            spans,
            self._described(test, column),
            self._sources[column],
        )

    def _described(self, test: Test, column: int) -> dict[str, Any]:
        own = test.settings.get("provider")
        return self._models.describe(provider_spec(own)) if own else self._providers[column]

    def _prepare(
        self, test: Test, index: int, recalled: Mapping[str, Any]
    ) -> tuple[Test, RenderedPrompt]:
        for name, output in recalled.items():
            if output is MISSING:
                raise CheckError(f"It needs “{name}”, and the test that stores it gave no output.")
        if self._setup.extensions:
            test = self._before_each(test)
        variables = self._prepared_vars(test, index, recalled)
        if not same_json(variables, test.vars):
            test = msgspec.structs.replace(test, vars=variables)
        prompt, provider = self._setup.columns[index].prompt, self._provider(test, index)
        return test, rendering.render_prompt(
            prompt, variables, provider, test.settings, self._environment
        )

    def _prepared_vars(
        self, test: Test, column: int, recalled: Mapping[str, Any]
    ) -> dict[str, Any]:
        target = Target(self._setup.columns[column].prompt.raw, self._described(test, column))
        return rendering.prepare_vars(test.vars, test.settings, self._environment, recalled, target)

    def _provider(self, test: Test, index: int) -> ProviderSpec:
        own = test.settings.get("provider")
        return provider_spec(own) if own else self._setup.columns[index].provider

    def _generate(self, row: Row, test: Test, index: int, prompt: RenderedPrompt) -> Response:
        column, settings = self._setup.columns[index], test.settings
        if settings.get("providerOutput") is not None:
            return {"output": settings["providerOutput"], "cost": 0}
        request = Request(
            prompt.text,
            test.vars,
            prompt.config,
            test.as_written(),
            column.prompt.label,
            column.prompt.raw,
            row.repeat,
            cell=f"{row.index}:{index}",
        )
        if self._tracer:
            return self._tracer.generate(self._models, self._provider(test, index), request, test)
        return self._models.generate(self._provider(test, index), request)

    def _hook(self, name: str, context: dict[str, Any]) -> dict[str, Any]:
        return hooks.run_hooks(name, context, self._setup, self._environment)

    def _before_each(self, test: Test) -> Test:
        written = self._hook("beforeEach", {"test": test.as_written()})["test"]
        return Test(
            str(written.get("description") or ""),
            written.get("vars") or {},
            written.get("metadata") or {},
            {key: value for key, value in written.items() if key not in _TEST_FIELDS},
            [compile_assertion(spec) for spec in written.get("assert") or []],
        )

    def _after_each(self, row: Row, graded: Graded) -> None:
        """The hook may add named scores and metadata. It cannot change the verdict."""
        result, test = graded.result, graded.test.as_written()
        shown = {
            "testIdx": row.index,
            "promptIdx": graded.column_index,
            "testCase": test,
            "vars": graded.test.vars,
            "prompt": {"raw": graded.prompt},
            "provider": self._providers[graded.column_index],
            "response": {**graded.response, "output": result.output},
            "status": result.status.value,
            "success": result.status == "pass",
            "score": result.score or 0,
            "namedScores": result.named_scores,
            "gradingResult": {"pass": result.status == "pass", "reason": result.reason},
            "latencyMs": graded.response.get("latencyMs", 0),
            "cost": graded.response.get("cost", 0),
            "metadata": {},
        }
        try:
            changed = self._hook("afterEach", {"test": test, "result": shown})["result"]
        except CheckError as error:
            logger.warning("The afterEach hook failed: %s", error)
            return
        for name, score in (changed.get("namedScores") or {}).items():
            usable = isinstance(score, int | float) and abs(score) <= MAX_SCORE
            if usable and score != result.named_scores.get(name):
                result.metrics[name] = Metric(score, 1)
        if added := changed.get("metadata"):
            graded.response["metadata"] = {**(graded.response.get("metadata") or {}), **added}
