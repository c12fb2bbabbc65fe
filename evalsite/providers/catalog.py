"""From a provider's id and config to the thing that can call it."""

from __future__ import annotations

import difflib
import threading
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

from evalsite.configs.plan import ProviderSpec
from evalsite.configs.secrets import Secrets
from evalsite.providers import connections
from evalsite.providers.base import Echo, Provider, Settings, words
from evalsite.providers.contract import Connection, Request, Unusable
from evalsite.providers.hosts import HOSTS, Address, address_of
from evalsite.providers.transport import Transport
from grading import scripts
from grading.environment import Environment
from grading.errors import CheckError

_MOST_KEPT = 1024
_UNSUPPORTED_SETTINGS = words(
    "functionToolCallbacks mcp signatureAuth tls multipart session azureClientSecret connectors "
    "transformToolsFormat"
)
_UNSUPPORTED = words(
    "a2a ai21 aimlapi bedrock-agent browser cloudera cloudflare-ai cloudflare-gateway cometapi "
    "databricks docker elevenlabs fal github golang helicone hyperbolic jfrog llama llamaapi mcp "
    "minimax moonshot n8n novita nscale nvidia openclaw opencode package portkey promptfoo "
    "replicate sagemaker sequence slack snowflake transformers truefoundry vercel watsonx webhook "
    "websocket ws wss"
)


class Catalog:
    """Builds each distinct provider once, under the trust that it is asked for."""

    def __init__(
        self,
        secrets: Secrets,
        environment: Environment,
        registered: Sequence[Connection],
        transport: Transport,
        timeout: float,
    ) -> None:
        self.transport = transport
        self.connections = registered
        self.environment = environment
        self._secrets = secrets
        self._timeout = timeout
        self._built: dict[str, Provider] = {}
        self._lock = threading.Lock()

    def provider(
        self, spec: ProviderSpec, request: Request | None = None, *, trusted: bool = True
    ) -> Provider:
        """Raises Unusable. The prompt's config, then the test's, is laid over the provider's."""
        trusted = trusted and self.environment.trusted
        config, of_test = spec.config, {}
        if request:
            config, of_test = config | dict(request.config), request.test_config
        key = repr((spec.id, spec.label, config, of_test, spec.env, trusted))
        if found := self._built.get(key):
            return found
        with self._lock:
            if key not in self._built:
                if len(self._built) >= _MOST_KEPT:
                    del self._built[next(iter(self._built))]
                try:
                    self._built[key] = self._build(spec, config, of_test, trusted)
                except (CheckError, OSError, ValueError, TypeError, AttributeError) as error:
                    raise Unusable(f"{spec.name} is not set up correctly: {error}") from None
            return self._built[key]

    def _build(
        self, spec: ProviderSpec, config: dict[str, Any], of_test: dict[str, Any], trusted: bool
    ) -> Provider:
        environment = self.environment if trusted else self.environment.untrusted
        name, env = spec.id, spec.env
        if trusted:
            name, config, of_test, env = self._secrets.reveal(
                [name, config, of_test, env], environment
            )
        if not (name := name.strip()):
            raise Unusable(f"A provider needs an “id”, such as {HOSTS['openai'].example}.")
        configure = partial(
            Settings, label=spec.name, transport=self.transport, timeout=self._timeout
        )
        if name == "echo":
            return Echo(configure(id=name, config={}, env={}, environment=environment))
        connection = connections.find_connection(name, self.connections, trusted=trusted)
        if connection is None:
            if address_of(name):  # An app's settings, such as `timeout`, are not a test's to set.
                config = config | of_test
            return _own(configure(id=name, config=config, env=env, environment=environment))
        config = config | connections.generation_settings(of_test)
        connections.check_settings(config, env)
        settings = configure(
            id=connection.provider,
            config=config | {"apiKey": connection.key, "apiBaseUrl": connection.base_url},
            env={},
            environment=environment.untrusted,  # So that no variable redirects it or lends a key.
            inline_only=not trusted,
        )
        return _hosted(settings, hosted_address(connection.provider))


def hosted_address(provider_id: str) -> Address:
    address = address_of(provider_id)
    if address is None:
        raise Unusable(_unknown(provider_id, list(HOSTS), "a hosted model"))
    return address


def _own(settings: Settings) -> Provider:
    """A provider that a trusted config describes by itself."""
    from evalsite.providers.programs import Command, Script

    scheme, _, rest = settings.id.partition(":")
    if scheme == "exec":
        return Command(settings, rest)
    if scheme in ("python", "ruby"):
        return Script(settings, rest.strip().removeprefix("file://"))
    address = address_of(settings.id)
    if address is None and scheme not in ("http", "https"):
        if scheme not in _UNSUPPORTED and scripts.is_script_file(settings.id):
            return Script(settings, settings.id.removeprefix("file://"))
        names = [*HOSTS, "echo", "exec", "http", "https", "python", "connection"]
        raise Unusable(_unknown(settings.id, names, "a known provider"))
    unsupported = [*_UNSUPPORTED_SETTINGS, "audio"] if address else _UNSUPPORTED_SETTINGS
    if refused := [key for key in unsupported if settings.config.get(key)]:
        raise Unusable(f"The setting “{refused[0]}” of {settings.label} is not supported.")
    if address:
        return _hosted(settings, address)
    from evalsite.providers.endpoint import Endpoint

    return Endpoint(settings)


def _hosted(settings: Settings, address: Address) -> Provider:
    module, _, name = address.dialect.partition(".")
    return getattr(import_module(f"evalsite.providers.dialects.{module}"), name)(settings, address)


def _unknown(provider_id: str, names: list[str], what: str) -> str:
    scheme, colon, rest = provider_id.partition(":")
    if scheme in _UNSUPPORTED:
        return (
            f"“{scheme}” providers are not supported. For an OpenAI-compatible service, use "
            "openai:chat:MODEL with its base URL; for anything else, http or a script."
        )
    if scheme == "file":
        return (
            f"“{provider_id}” is not a Python, JavaScript, TypeScript or Ruby file. "
            "Run any other program with “exec: COMMAND”."
        )
    nearest = difflib.get_close_matches(scheme.lower(), names, 1, 0.75)
    hint = f"Did you mean “{nearest[0]}{colon}{rest}”?" if nearest else ""
    example = f"An id looks like {HOSTS['openai'].example}."
    return f"“{provider_id}” is not {what}. {hint or example}"
