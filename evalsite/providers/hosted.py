"""What all hosted models share: the URL and key, the call, and the meaning of a failure."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from evalsite.configs.placeholders import unset_variables
from evalsite.providers import prices
from evalsite.providers.base import Call, Provider, Settings, keys_in, rendered, without_keys
from evalsite.providers.connections import check_content
from evalsite.providers.contract import MissingKey, ProviderError, Request, Response, Unusable
from evalsite.providers.failures import Failure, complaint
from evalsite.providers.hosts import HOSTS, URL_PARTS, Address
from evalsite.providers.messages import messages_of
from evalsite.providers.transport import Incoming, Outgoing, json_bytes
from grading.judges import Question

Json = dict[str, Any]

_TEMPLATED = ("tools", "functions", "response_format", "systemInstruction", "instructions")


class Hosted(Provider):
    """A subclass is a dialect: it gives `path`, `body` and `read`."""

    cached_by_default = True
    path = ""  # After the base URL. `{model}` is filled in.

    def __init__(self, settings: Settings, address: Address) -> None:
        super().__init__(settings)
        self.host_name, self.host = address.host, HOSTS[address.host]
        self.config = self._settings_from_variables() | self.config
        self.model = address.model or self.config.get("model") or self.default_model
        if not self.model:
            raise Unusable(f"“{settings.id}” names no model. Write it like {self.host.example}.")
        own_url = self._own_url()
        key = str(self.config.get("apiKey"))
        for text, problem in ((self.model, Unusable), (own_url, Unusable), (key, MissingKey)):
            if unset := unset_variables(text, settings.environment):
                raise problem(f"{self.name} needs the environment variable {unset[0]}.")
        if own_url and not own_url.lower().startswith(("http://", "https://")):
            raise Unusable(f"The base URL of {self.name} must start with http:// or https://.")
        self.url = self.url_from((own_url or self._usual_url()).rstrip("/"))
        self.headers = self._headers(self._key(is_usual_server=own_url in ("", self.host.base_url)))
        self._unwelcome: set[str] = set()  # Our additions that the server has rejected.
        self._has_answered = False

    @property
    def default_model(self) -> str:
        return ""

    @property
    def fixed_headers(self) -> Json:
        return {}

    def body(self, content: Any, config: Json) -> Json:
        """The request for these messages, or for a question's input."""
        raise NotImplementedError

    def read(self, reply: Any, config: Json) -> Response:
        raise NotImplementedError

    def defaults(self, *, judging: bool) -> Json:
        """Settings that apply unless the config has its own, or the server rejects them."""
        return {}

    def structured(self, schema: Json) -> Json:
        """The settings that hold a reply to this schema."""
        return {}

    def search_tool(self) -> Json:
        raise NotImplementedError

    def url_from(self, base_url: str) -> str:
        if self.host_name != "azure":
            return base_url + self.path.format(model=self.model)
        resource, is_v1 = base_url.partition("/openai")[0], base_url.endswith("/openai/v1")
        if is_v1 or self.path == "/responses":
            return f"{resource}/openai/v1{self.path}"
        version = self.config.get("apiVersion") or "2024-12-01-preview"
        return f"{resource}/openai/deployments/{self.model}{self.path}?api-version={version}"

    def prepare(self, request: Request) -> Call:
        config = self.config | {
            name: rendered(self.config[name], request.vars, self.settings.environment)
            for name in _TEMPLATED
            if name in self.config
        }
        extras = {name: {name: value} for name, value in self.defaults(judging=False).items()}
        return self._call(messages_of(request.prompt), config, extras, request.traceparent)

    def prepare_question(self, question: Question) -> Call:
        config: Json = self.config | {"showThinking": False, "judging": True}
        extras = {name: {name: value} for name, value in self.defaults(judging=True).items()}
        if question.ability == "search":
            tools = config.get("tools") or []
            if not any("search" in str(tool.get("type", [*tool])).lower() for tool in tools):
                config["tools"] = [*tools, self.search_tool()]
        elif question.schema and (structured := self.structured(question.schema)):
            extras["schema"] = structured
        return self._call(question.input, config, extras, "")

    def cost(self, usage: Mapping[str, Any]) -> float | None:
        return prices.cost_of(self.host.prices, self.model, usage) if usage else None

    def _call(self, content: Any, config: Json, extras: dict[str, Json], traceparent: str) -> Call:
        if self.settings.inline_only:
            check_content(content)
        extras = {name: extra for name, extra in extras.items() if not extra.keys() & config.keys()}
        body = self._encode(content, config, extras.values())
        headers = self.headers | {"traceparent": traceparent} if traceparent else self.headers
        identity = [self.url, body, without_keys(self.headers), config.get("showThinking")]
        return Call(identity, partial(self._send, content, config, extras, headers, body))

    def _encode(self, content: Any, config: Json, extras: Iterable[Json]) -> bytes:
        for extra in extras:
            config = extra | config
        try:
            return json_bytes(self.body(content, config) | (config.get("passthrough") or {}))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ProviderError(
                f"The prompt or config is not in a shape that {self.name} takes: {error!r}."
            ) from None

    def _send(
        self, content: Any, config: Json, extras: dict[str, Json], headers: Json, body: bytes
    ) -> Response:
        prices.load_ahead(self.host.prices, self.model)
        dropped = self._unwelcome & extras.keys()
        while True:
            if dropped:
                kept = (extra for name, extra in extras.items() if name not in dropped)
                body = self._encode(content, config, kept)
            reply = self.settings.transport.send(
                Outgoing(
                    self.url,
                    headers,
                    body,
                    self.settings.timeout,
                    lane=self.model,
                    max_retries=config.get("maxRetries"),
                )
            )
            if reply.ok:
                self._unwelcome |= dropped
                self._has_answered = True
                return self._read(reply, config) | {"latencyMs": reply.latency_ms}
            failure = Failure(reply, body)
            if failure.is_blocked_prompt:
                return blocked(complaint(reply), "Input") | {"latencyMs": reply.latency_ms}
            error = failure.error(self.name, self.model, has_answered=self._has_answered)
            culprit = failure.culprit(extras.keys() - dropped)
            if culprit is None or isinstance(error, Unusable):
                raise error
            dropped.add(culprit)

    def _read(self, reply: Incoming, config: Json) -> Response:
        try:
            parsed = json.loads(reply.content)
            if isinstance(parsed, dict) and parsed.get("error"):
                raise ProviderError(f"{self.name} reported an error: {complaint(reply)}")
            response = self.read(parsed, config)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            raise ProviderError(
                f"{self.name} sent a reply that is not in its API's format: {reply.text}"
            ) from None
        if response["output"] in (None, "") and response.get("finishReason") == "length":
            response["error"] = f"{self.name} reached its token limit before it wrote an answer."
        return {name: value for name, value in response.items() if value is not None}

    def _settings_from_variables(self) -> Json:
        found = {}
        for name, variable in self.host.setting_variables.items():
            if text := self.settings.variable(variable):
                try:
                    found[name] = int(text) if text.isdecimal() else float(text)
                except ValueError:
                    raise Unusable(f"{variable} must be a number, not “{text}”.") from None
        if "max_completion_tokens" in self.config:
            found.pop("max_tokens", None)
        return found

    def _own_url(self) -> str:
        """The config's choice outranks the environment's, and a host name outranks a URL."""
        variable = self.settings.variable
        for host_name, url in (
            (self.config.get("apiHost"), self.config.get("apiBaseUrl")),
            (variable(*self.host.host_variables), variable(*self.host.url_variables)),
        ):
            if host_name:
                origin = host_name if "://" in host_name else f"https://{host_name}"
                return origin.rstrip("/") + ("/v1" if self.host.base_url.endswith("/v1") else "")
            if url:
                return str(url).strip()
        return str(self.config.get("apiEndpoint") or "")

    def _usual_url(self) -> str:
        url = self.host.base_url
        if not self.settings.environment.trusted and (not url or "{projectId}" in url):
            raise Unusable(f"{self.name} has no base URL. An admin can add it to the connection.")
        if not url:
            raise Unusable(
                f"{self.name} has no base URL. Set {self.host.host_variables[0]}, or apiHost in "
                "its config."
            )
        for (host_name, part), (variables, default) in URL_PARTS.items():
            if host_name == self.host_name:
                value = self.config.get(part) or self.settings.variable(*variables) or default
                if not value:
                    raise Unusable(f"{self.name} needs {variables[0]}, or {part} in its config.")
                url = url.replace(f"{{{part}}}", str(value))
        return url.replace("//global-aiplatform", "//aiplatform")

    def _key(self, *, is_usual_server: bool) -> str:
        named = self.config.get("apiKeyEnvar")
        variables = (named,) if named else self.host.key_variables
        key = str(self.config.get("apiKey") or "").strip() or self.settings.variable(*variables)
        needed = bool(named) or (self.host.needs_key and is_usual_server)
        if not key and self.config.get("apiKeyRequired", needed):
            trusted = self.settings.environment.trusted
            remedy = f"Set {variables[0]}." if trusted else "An admin can add it to the connection."
            raise MissingKey(f"{self.name} has no API key. {remedy}")
        if not (key.isascii() and key.isprintable()):
            raise Unusable(f"The key for {self.name} holds a character that no key has.")
        self.keys.append(key)
        return key

    def _headers(self, key: str) -> Json:
        headers = {"content-type": "application/json", "user-agent": "evalsite"}
        headers |= self.fixed_headers
        if key:
            name = self.host.key_header.lower()
            headers[name] = f"Bearer {key}" if name == "authorization" else key
        if self.host_name == "openai" and (
            organization := self.config.get("organization")
            or self.settings.variable("OPENAI_ORGANIZATION")
        ):
            headers["openai-organization"] = organization
        own = self.config.get("headers") or {}
        self.keys += keys_in(own)
        return headers | {name.lower(): str(value) for name, value in own.items()}


def picked(config: Mapping[str, Any], names: Iterable[str]) -> Json:
    return {name: config[name] for name in names if config.get(name) is not None}


def token_usage(
    prompt: int | None,
    completion: int | None,
    *,
    cached: int | None = None,
    reasoning: int | None = None,
    cache_written: int | None = None,
) -> Json | None:
    """`prompt` includes the tokens read from and written to a cache; `completion`, reasoning."""
    if prompt is None and completion is None:
        return None
    read, written = int(prompt or 0), int(completion or 0)
    usage: Json = {"prompt": read, "completion": written, "total": read + written}
    if cached:
        usage["cached"] = int(cached)
    details = {"reasoning": reasoning, "cacheCreationInputTokens": cache_written}
    if any(details.values()):
        usage["completionDetails"] = {name: int(count) for name, count in details.items() if count}
    return usage


def blocked(text: str, side: str) -> Response:
    """The vendor's filter stopped the "Input" or the "Output". Checks can test for that."""
    return {
        "output": text,
        "isRefusal": True,
        "finishReason": "content_filter",
        "guardrails": {"flagged": True, f"flagged{side}": True},
    }


def answer(text: str, thinking: str, config: Json, *, is_json: bool = False) -> Any:
    """The output as promptfoo gives it: parsed if a schema was set, else after any thinking."""
    if is_json and not config.get("judging"):
        try:
            return json.loads(text)
        except ValueError:
            return text
    if text and thinking and config.get("showThinking", True):
        return f"Thinking: {thinking}\n\n{text}"
    return text
