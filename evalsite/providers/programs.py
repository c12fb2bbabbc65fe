"""The user's own program as a provider: a script file, or a command."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from evalsite.providers.base import Call, Provider, Settings, as_response
from evalsite.providers.contract import Request, Response, Unusable
from evalsite.providers.transport import json_bytes
from grading import scripts
from grading.judges import Question
from grading.scripts.commands import CommandLine

# Ability -> its function in a Python or Ruby file, and its method in a JavaScript class.
_ENTRY_POINTS = {
    "text": ("call_api", "callApi"),
    "embedding": ("call_embedding_api", "callEmbeddingApi"),
    "classification": ("call_classification_api", "callClassificationApi"),
}


class Program(Provider):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        declared = self.config.get("abilities") or []
        self.abilities = {*self.abilities, *([declared] if isinstance(declared, str) else declared)}
        self.folder = settings.environment.folder.absolute()
        self.variables = {
            **os.environ,
            **settings.environment.variables,
            **{name: str(value) for name, value in settings.env.items()},
        }
        for name, value in (self.variables | self.config).items():
            if isinstance(value, str) and name.lower().replace("_", "").endswith("apikey"):
                self.keys.append(value)
        self.options = {
            "id": settings.id,
            "label": settings.label,
            "config": {"basePath": str(self.folder), **self.config},
            "env": dict(settings.env),
        }

    def _call(self, request: Request, run: Callable[[str, dict[str, Any]], Response]) -> Call:
        context = {
            "vars": dict(request.vars),
            "prompt": {
                "raw": request.prompt_template,
                "label": request.prompt_label,
                "config": {**request.config, **request.test_config},
            },
            "test": dict(request.test),
            "repeatIndex": request.repeat,
        }
        traced = context | {"traceparent": request.traceparent} if request.traceparent else context
        identity = [self.options, request.prompt, context]
        return Call(identity, partial(_timed, run, request.prompt, traced))


def _timed(run: Callable[..., Response], *arguments: Any) -> Response:
    started = time.monotonic()
    response = run(*arguments)
    return {"latencyMs": round((time.monotonic() - started) * 1000), **response}


class Script(Program):
    """It has the embedding or classification ability by defining the function for it."""

    abilities = tuple(_ENTRY_POINTS)

    def __init__(self, settings: Settings, reference: str) -> None:
        super().__init__(settings)
        self.reference = reference
        path, self.language, _ = scripts.split_reference(reference)
        if not (self.folder / path).is_file():
            raise Unusable(f"The provider's file “{path}” is not in {self.folder}.")
        self.timeout = self.config.get("timeout", 0) / 1000 or settings.timeout

    def prepare(self, request: Request) -> Call:
        return self._call(request, self._generate)

    def prepare_question(self, question: Question) -> Call:
        if question.ability not in ("embedding", "classification"):
            return super().prepare_question(question)
        identity = [self.options, question.ability, question.input]
        return Call(identity, partial(_timed, self._measure, question.ability, question.input))

    def _generate(self, prompt: str, context: dict[str, Any]) -> Response:
        return as_response(self._run("text", prompt, context), self.name)

    def _measure(self, ability: str, content: Any) -> Response:
        def measure(text: str) -> Any:
            return as_response(self._run(ability, text), self.name, field=ability)["output"]

        is_batch = ability == "embedding"
        return {"output": list(map(measure, content)) if is_batch else measure(content)}

    def _run(self, ability: str, prompt: str, *context: dict[str, Any]) -> Any:
        function, method = _ENTRY_POINTS[ability]
        options = (
            [] if self.language == "javascript" else [self.options]
        )  # A class has them already.
        return scripts.call_file(
            self.reference,
            [prompt, *options, *context],
            self.settings.environment,
            default=function,
            construct=[self.options],
            method=method,
            timeout=self.timeout,
            stateful=self.config.get("workers") == 1,
            executable=self.config.get(f"{self.language}Executable", ""),
        )


class Command(Program):
    """The prompt, options and context are its last three arguments. No shell sees them."""

    def __init__(self, settings: Settings, line: str) -> None:
        super().__init__(settings)
        self.line = CommandLine(line, self.name, settings.environment, self.variables)

    def prepare(self, request: Request) -> Call:
        return self._call(request, self._run)

    def _run(self, prompt: str, context: dict[str, Any]) -> Response:
        arguments = [prompt, *(json_bytes(each).decode() for each in (self.options, context))]
        return {"output": self.line.run(arguments, self.settings.timeout)}
