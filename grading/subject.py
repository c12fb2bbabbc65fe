"""The output under test, with everything that a check may read about it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from grading.environment import Environment
from grading.errors import GraderError
from grading.jsontext import as_text
from grading.judges import JudgeCall, Question

T = TypeVar("T")


class Subject(Struct, dict=True):
    output: Any  # After every transform so far.
    vars: Mapping[str, Any]
    prompt: str
    response: Mapping[str, Any]  # As the provider gave it, in promptfoo's shape.
    test: Mapping[str, Any]
    environment: Environment
    spans: list[dict[str, Any]] | None = None
    provider: Mapping[str, Any] | None = None  # The target's id, label and config, without keys.
    source: Mapping[str, str] | None = None  # The prompt before rendering: its `raw` and `label`.
    transformed: bool = False
    calls: list[JudgeCall] = []

    @cached_property
    def text(self) -> str:
        return as_text(self.output)

    @property
    def options(self) -> Mapping[str, Any]:
        return self.test.get("options") or {}

    @property
    def trace(self) -> Mapping[str, Any]:
        """What the run noted of the trace: its `traceId`, or the `problem` that kept it away."""
        return self.response.get("otelTrace") or {}

    def transform_context(self, source: Mapping[str, str] | None = None) -> dict[str, Any]:
        """A transform's `context`. Without a `source`, its prompt is the rendered one."""
        prompt = source or {"raw": self.prompt, "label": self.prompt}
        return {"vars": self.vars, "prompt": prompt, "metadata": self.response.get("metadata")}

    def ask(self, question: Question, read: Callable[[Any], T]) -> T:
        """Put a question to a judge and record it. `read` raises GraderError if it is no answer."""
        question = replace(
            question,
            provider=question.provider or self.options.get("provider"),
            trusted=self.environment.trusted or _is_for_the_configs_judge(question),
        )
        call = JudgeCall(question.ability, question.input)
        self.calls.append(call)
        try:
            reply = self.environment.judges.answer(question)
            if question.ability != "embedding":  # Vectors are large, and tell a reader nothing.
                call.output = reply.output
            call.model, call.tokens, call.cost = reply.model, reply.tokens, reply.cost
            call.latency_ms, call.cached = reply.latency_ms, reply.cached
            answer = read(reply.output)
        except GraderError as error:
            call.error = str(error)
            raise
        if reply.keep:
            reply.keep()
        return answer


def _is_for_the_configs_judge(question: Question) -> bool:
    """An untrusted check may put plain text to the judge that its config chose, as outputs do."""
    if question.provider:
        return False
    return question.ability == "embedding" or (
        question.ability == "text"
        and all(
            isinstance(message, dict)
            and message.keys() == {"role", "content"}
            and isinstance(message["content"], str)
            for message in question.input
        )
    )
