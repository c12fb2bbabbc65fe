"""The one way from a run to its models. Everything here may be called from many threads."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

from evalsite.configs.placeholders import map_texts
from evalsite.configs.plan import ProviderSpec, Setup
from evalsite.configs.secrets import Secrets
from evalsite.providers.base import delay_of, echo, without_keys
from evalsite.providers.calls import Caller
from evalsite.providers.catalog import Catalog, hosted_address
from evalsite.providers.connections import PREFIX
from evalsite.providers.contract import (
    Connection,
    ProviderError,
    ReplyStore,
    Request,
    Response,
    Unusable,
)
from evalsite.providers.hosts import HOSTS
from evalsite.providers.judging import Bench, require_ability
from evalsite.providers.prices import configured_cost
from evalsite.providers.transport import Transport
from grading import scripts
from grading.environment import Environment
from grading.errors import CheckError, GraderError, Halt
from grading.judges import Ability, Judges, Question, Reply
from grading.phrases import quoted

_DEFAULT_TIMEOUT_SECONDS = 300
_PROBE_SECONDS = 20
_BYTES_PER_TOKEN = 4
_CREDENTIALS = ("apiKey", "auth")


class Models:
    def __init__(
        self,
        setup: Setup,
        secrets: Secrets,
        environment: Environment,
        connections: Sequence[Connection] = (),
        store: ReplyStore | None = None,
    ) -> None:
        timeout = setup.timeout_ms / 1000 or _DEFAULT_TIMEOUT_SECONDS
        self._setup = setup
        self._environment = environment
        self._catalog = Catalog(secrets, environment, connections, Transport(), timeout)
        self._caller = Caller(secrets, store, setup.cache)
        self._bench = Bench(self._catalog, self._caller)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._catalog.transport.close()

    def generate(self, spec: ProviderSpec, request: Request) -> Response:
        """A failure is `{"error": ...}`. Raises Halt if every call to this model would fail."""
        provider = None
        try:
            delay_ms = delay_of(spec, self._environment.trusted, self._setup.delay_ms)
            if spec.id == "echo":
                response = echo(request.prompt)
            else:
                provider = self._catalog.provider(spec, request)
                call = require_ability(provider, "text").prepare(request)
                response, keep = self._caller.complete(provider, call, request.repeat, request.cell)
                if keep:
                    keep()
            if delay_ms and not response["cached"]:
                time.sleep(delay_ms / 1000)
            if spec.transform and "error" not in response:
                return self._transformed(spec, request, response)
        except Unusable as error:
            raise Halt(self._caller.message(error, provider)) from None
        except Halt:
            raise
        except Exception as error:  # One cell's failure must never end the run.
            return {"error": self._caller.message(error, provider)}
        return response

    def judges(self, repeat: int = 0) -> Judges:
        return _Judges(self._bench, repeat)

    def obstacle(self, provider: Any, ability: str = "text") -> Unusable | None:
        """Why a spec, or a provider as a config names it, cannot work. Nothing is called."""
        try:
            spec, _ = self._bench.find(provider, ability, trusted=True)
            delay_of(spec, self._environment.trusted, self._setup.delay_ms)
        except Unusable as error:
            return type(error)(self._caller.message(error))
        return None

    def fault(self, provider: Any, ability: str = "text") -> str | None:
        """The obstacle, in words."""
        obstacle = self.obstacle(provider, ability)
        return str(obstacle) if obstacle else None

    def judge_title(self, named: Any, ability: str) -> str | None:
        """The model that would answer for a judge as a config names it, if any can."""
        try:
            return self._bench.find(named, ability, trusted=True)[1].title
        except Unusable:
            return None

    def is_instant(self, spec: ProviderSpec) -> bool:
        return spec.id == "echo" and not (spec.delay_ms or self._setup.delay_ms)

    def describe(self, spec: ProviderSpec) -> dict[str, Any]:
        """The provider as checks see it, with its tools and no key."""
        config = {name: value for name, value in spec.config.items() if name not in _CREDENTIALS}
        if isinstance(config.get("headers"), dict):
            config["headers"] = without_keys(config["headers"])
        tools = {name: config[name] for name in ("tools", "functions") if name in config}
        config = map_texts(config, self._caller.secrets.blank) | tools
        return {"id": spec.id, "label": spec.label, "config": config}

    def estimate_cost(self, named: Any, prompt_text: str, output_tokens: int) -> float | None:
        """`named` is a spec, a provider as a config names it, or None for the default judge."""
        try:
            _, provider = self._bench.find(named, "text", trusted=True)
        except Unusable:
            return None
        prompt_tokens = len(prompt_text.encode(errors="replace")) // _BYTES_PER_TOKEN + 1
        usage = {"prompt": prompt_tokens, "completion": output_tokens}
        cost = configured_cost(provider.config, usage)
        return provider.cost(usage) if cost is None else cost

    def _transformed(self, spec: ProviderSpec, request: Request, response: Response) -> Response:
        context = {
            "vars": dict(request.vars),
            "prompt": {"raw": request.prompt_template, "label": request.prompt_label},
            "metadata": response.get("metadata"),
        }
        try:
            output = scripts.transform(
                spec.transform, response["output"], context, self._environment
            )
        except CheckError as error:  # The call was paid for, so its cost stays.
            message = f"The provider's transform failed: {self._caller.message(error)}"
            return response | {"error": message}
        return response | {"output": output}


@dataclass(frozen=True)
class _Judges:
    bench: Bench
    repeat: int

    def answer(self, question: Question) -> Reply:
        return self.bench.answer(question, self.repeat)


_PROBES: dict[Ability, Any] = {
    "text": [{"role": "user", "content": "Reply with one word: ready"}],
    "embedding": ["ready"],
    "classification": "ready",
    "moderation": {"prompt": "Are you ready?", "output": "Ready."},
    "pi": {"input": "Are you ready?", "output": "Ready.", "question": "Is it an answer?"},
}


def connection_fault(provider_id: str) -> str | None:
    """Why this id cannot be a connection's provider, if so."""
    try:
        address = hosted_address(provider_id.strip())
    except Unusable as error:
        return str(error)
    if not address.model:
        return f"“{provider_id}” names no model. Write it like {HOSTS[address.host].example}."
    return None


def probe(connection: Connection) -> str:
    """Make one small call, and say what came back. Raises ProviderError."""
    name, secrets = PREFIX + connection.name, Secrets()
    with closing(Transport(retrying=False)) as transport:
        catalog = Catalog(secrets, Environment(), [connection], transport, _PROBE_SECONDS)
        abilities = catalog.provider(ProviderSpec(name)).abilities
        ability = next(ability for ability in _PROBES if ability in abilities)
        bench = Bench(catalog, Caller(secrets, None, cache=False))
        try:
            reply = bench.answer(Question(ability, _PROBES[ability], name), repeat=0)
        except GraderError as error:
            raise ProviderError(str(error)) from None
    said = f": {quoted(reply.output)}" if ability == "text" else "."
    return f"It answered in {reply.latency_ms:,.0f} ms{said}"
