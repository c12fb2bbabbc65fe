"""What passes between a run and its models."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec import Struct

from evalsite.configs.keys import OPTIONS

# promptfoo's shape: output, error, tokenUsage {prompt, completion, cached, total}, cost,
# latencyMs, cached, finishReason, logProbs, isRefusal, guardrails, metadata.
Response = dict[str, Any]


class Request(Struct):
    prompt: str  # Rendered. Chat turns are a JSON list.
    vars: Mapping[str, Any] = {}
    config: Mapping[str, Any] = {}  # From the prompt; laid over the provider's.
    test: Mapping[str, Any] = {}
    prompt_label: str = ""
    prompt_template: str = ""
    repeat: int = 0
    traceparent: str = ""
    # Such as "row:column". With caching off, equal requests from two cells are both sent.
    cell: str = ""

    @property
    def test_config(self) -> dict[str, Any]:
        """Those of the test's options that are meant for the provider."""
        options = self.test.get("options") or {}
        return {name: value for name, value in options.items() if name not in OPTIONS.keys}


class ProviderError(Exception):
    """A call failed. The message is for the user."""


class Unusable(ProviderError):
    """Every call will fail alike: a bad or missing key, an unknown model, a spent quota."""


class MissingKey(Unusable):
    """All is in order but the key, which a machine that only validates need not have."""


@dataclass(frozen=True)
class Connection:
    """A model that an admin registered: the only kind that an untrusted config can reach."""

    name: str
    provider: str  # A hosted provider's id, such as `openai:chat:gpt-4.1-mini`.
    base_url: str = ""
    key: str = field(default="", repr=False)
    default_judge: bool = False


class ReplyStore(Protocol):
    """Keeps paid replies. It is called from many threads.

    A reply that is not `reusable` serves only its own run, so that a crash costs nothing twice.
    """

    def get(self, key: str, *, reusable: bool) -> Response | None: ...

    def put(self, key: str, response: Response, *, reusable: bool) -> None: ...
