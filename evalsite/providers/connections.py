"""What a config may ask of a connection: generation settings, and nothing that reaches further."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from evalsite.configs.placeholders import map_texts
from evalsite.providers.base import words
from evalsite.providers.contract import Connection, ProviderError, Unusable
from evalsite.providers.hosts import address_of
from evalsite.providers.messages import image_url, parts_of
from grading.phrases import listed

PREFIX = "connection:"
_ALLOWED = words(
    "temperature top_p topP top_k topK min_p max_tokens max_completion_tokens max_output_tokens "
    "maxOutputTokens num_predict stop stop_sequences stopSequences seed frequency_penalty "
    "presence_penalty repetition_penalty repeat_penalty logit_bias logprobs top_logprobs tools "
    "tool_choice toolConfig parallel_tool_calls functions function_call response_format "
    "output_format format responseSchema generationConfig safetySettings systemInstruction "
    "instructions reasoning reasoning_effort effort verbosity thinking think showThinking "
    "isReasoningModel omitDefaults dimensions cost inputCost outputCost cache"
)
_FUNCTION_TOOL_KEYS = words(
    "type function name description parameters strict input_schema cache_control "
    "functionDeclarations function_declarations"
)
_MESSAGE_KEYS = words(
    "role content name tool_calls tool_call_id function_call refusal reasoning_content"
)
_PART_KEYS = frozenset({"type", "text", "image_url", "cache_control"})


def find_connection(
    provider_id: str, connections: Sequence[Connection], *, trusted: bool
) -> Connection | None:
    """None leaves a trusted id to mean what it does in promptfoo. An untrusted one must match."""
    is_explicit = provider_id.startswith(PREFIX)
    name = provider_id.removeprefix(PREFIX).strip()
    for connection in connections:
        if connection.name == name:
            return connection
    if not is_explicit:
        if trusted:
            return None
        address = address_of(provider_id)
        for connection in connections:
            if address and address == address_of(connection.provider):
                return connection
    names = [connection.name for connection in connections]
    choice = f"This project has {listed(names)}" if names else "This project has none yet"
    rule = "" if is_explicit else " A config from the browser or the API can use only connections."
    raise Unusable(f"“{name}” is not a model connection.{rule} {choice}; an admin can add one.")


def generation_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name in _ALLOWED}


def check_settings(config: Mapping[str, Any], env: Mapping[str, Any]) -> None:
    refused = [name for name in config if name not in _ALLOWED] + (["env"] if env else [])
    if refused:
        raise Unusable(
            f"{listed(refused)} cannot be set on a connection. It takes only generation "
            "settings, such as temperature, max_tokens, tools and response_format."
        )
    map_texts(dict(config), _refuse_file)
    tools = config.get("tools") or []
    for tool in tools if isinstance(tools, list) else [tools]:
        # A hosted tool, such as an MCP server or a page fetcher, names or opens URLs.
        if not (
            isinstance(tool, dict)
            and tool.keys() <= {*_FUNCTION_TOOL_KEYS}
            and tool.get("type", "function") in ("function", "custom")
        ):
            raise Unusable("On a connection, “tools” can hold only function definitions.")
    if not isinstance(config.get("systemInstruction", ""), str):
        raise Unusable("On a connection, “systemInstruction” can be only text.")


def _refuse_file(text: str) -> None:
    if text.startswith("file://"):
        raise Unusable(f"“{text}” names a file, which only a command-line config can open.")


def check_content(content: Any) -> None:
    """A model's server would fetch a URL or open a file that a message names."""
    for message in content if isinstance(content, list) else ():
        if isinstance(message, dict) and not (
            message.keys() <= {*_MESSAGE_KEYS} and all(map(_is_inline, parts_of(message)))
        ):
            raise ProviderError(
                "A message from the browser or the API can hold only text and “data:” images, "
                "not a URL or a file for the model's server to open."
            )


def _is_inline(part: dict[str, Any]) -> bool:
    if not part.keys() <= _PART_KEYS:
        return False
    if "image_url" in part:
        return str(image_url(part)).startswith("data:")
    return part.get("type") in ("text", "input_text", "output_text")
