"""Google AI Studio's Gemini API."""

from __future__ import annotations

import json
import re
from typing import Any

from evalsite.providers.base import words
from evalsite.providers.contract import ProviderError, Response
from evalsite.providers.hosted import Hosted, Json, blocked, picked, token_usage
from evalsite.providers.messages import (
    call_arguments,
    image_url,
    inline_image,
    is_system,
    parts_of,
    text_of,
)
from grading.judges import Message

_GENERATION = words("temperature topP topK maxOutputTokens stopSequences seed responseJsonSchema")
_OPENAI_NAMES = {"max_tokens": "maxOutputTokens", "top_p": "topP", "top_k": "topK"}
_FILTERED = words(
    "SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT "
    "MODEL_ARMOR"
)
_IMAGE_LINE = re.compile(r"^[ \t]*+(data:image/[\w.+-]+;base64,[\w+/=]++)[ \t\r]*$", re.M)
_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}


class _Google(Hosted):
    def url_from(self, base_url: str) -> str:
        version = self.config.get("apiVersion") or "v1beta"
        model = self.model.removeprefix("models/")
        return f"{base_url.removesuffix('/' + version)}/{version}/models/{model}{self.path}"


class Gemini(_Google):
    abilities = ("text", "search")
    path = ":generateContent"

    def defaults(self, *, judging: bool) -> Json:
        return {"temperature": 0} if judging else {}

    def structured(self, schema: Json) -> Json:
        return {"responseJsonSchema": schema}

    def search_tool(self) -> Json:
        return {"googleSearch": {}}

    def body(self, content: Any, config: Json) -> Json:
        names = {
            call["id"]: call["function"]["name"]
            for message in content
            for call in message.get("tool_calls") or ()
        }
        if not config.get("judging"):  # A judge's images are counted and sent apart from its text.
            content = [_with_images(message) for message in content]
        body: Json = {
            "contents": [_turn(message, names) for message in content if not is_system(message)],
            "generationConfig": _generation(config),
            **picked(config, ["safetySettings", "toolConfig", "systemInstruction"]),
        }
        system = [{"text": text_of(message)} for message in content if is_system(message)]
        own = body.get("systemInstruction") or {"parts": []}
        if parts := ([{"text": own}] if isinstance(own, str) else own["parts"]) + system:
            body["systemInstruction"] = {"parts": parts}
        if tools := config.get("tools"):
            declared = [_declaration(tool["function"]) for tool in tools if "function" in tool]
            body["tools"] = [tool for tool in tools if "function" not in tool]
            body["tools"] += [{"functionDeclarations": declared}] if declared else []
        if tool_config := config.get("tool_config"):  # The API takes either spelling.
            body.setdefault("toolConfig", tool_config)
        if choice := config.get("tool_choice"):
            body.setdefault("toolConfig", {"functionCallingConfig": _calling(choice)})
        return body

    def read(self, reply: Any, config: Json) -> Response:
        usage = reply.get("usageMetadata") or {}
        thoughts = usage.get("thoughtsTokenCount", 0)
        response: Response = {
            "tokenUsage": token_usage(
                usage.get("promptTokenCount"),
                usage.get("candidatesTokenCount", 0) + thoughts if usage else None,
                cached=usage.get("cachedContentTokenCount"),
                reasoning=thoughts,
            )
        }
        if reason := (reply.get("promptFeedback") or {}).get("blockReason"):
            return response | blocked(f"The prompt was blocked: {reason}.", "Input")
        candidate = reply["candidates"][0]
        finish = candidate.get("finishReason", "STOP")
        parts = [
            p for p in (candidate.get("content") or {}).get("parts", ()) if not p.get("thought")
        ]
        text = "".join(part.get("text", "") for part in parts)
        if finish in _FILTERED:
            return response | blocked(text or f"The answer was blocked: {finish}.", "Output")
        if finish not in ("STOP", "MAX_TOKENS"):
            raise ProviderError(f"{self.name} did not finish its answer ({finish}).")
        calls = any("functionCall" in part for part in parts)
        chosen = (candidate.get("logprobsResult") or {}).get("chosenCandidates", ())
        return response | {
            "output": parts if calls or any("inlineData" in part for part in parts) else text,
            "finishReason": "length" if finish != "STOP" else "tool_calls" if calls else "stop",
            "logProbs": [token.get("logProbability", 0) for token in chosen] or None,
        }


class Embeddings(_Google):
    abilities = ("embedding",)
    path = ":batchEmbedContents"

    def body(self, content: Any, config: Json) -> Json:
        shared = picked(config, ["taskType", "outputDimensionality"])
        shared["model"] = f"models/{self.model.removeprefix('models/')}"
        return {"requests": [shared | {"content": {"parts": [{"text": text}]}} for text in content]}

    def read(self, reply: Any, config: Json) -> Response:
        return {"output": [embedding["values"] for embedding in reply["embeddings"]]}


def _generation(config: Json) -> Json:
    settings = {ours: config[name] for name, ours in _OPENAI_NAMES.items() if name in config}
    settings |= picked(config, _GENERATION)
    if schema := config.get("responseSchema"):
        settings["responseSchema"] = json.loads(schema) if isinstance(schema, str) else schema
    if settings.keys() & {"responseSchema", "responseJsonSchema"}:
        settings["responseMimeType"] = "application/json"
    return settings | config.get("generationConfig", {})


def _with_images(message: Message) -> Message:
    """An image var on its own line is an image, not a great many tokens of text."""
    text = message.get("content")
    if not isinstance(text, str) or len(pieces := _IMAGE_LINE.split(text)) == 1:
        return message
    parts = [
        {"type": "image_url", "image_url": piece} if index % 2 else {"text": piece.strip()}
        for index, piece in enumerate(pieces)
        if piece.strip()
    ]
    return message if is_system(message) else message | {"content": parts}


def _turn(message: Message, call_names: dict[str, str]) -> Json:
    if "parts" in message:
        return message
    if message["role"] == "tool":
        result = {
            "name": call_names[message["tool_call_id"]],
            "response": {"output": text_of(message)},
        }
        return {"role": "user", "parts": [{"functionResponse": result}]}
    parts = [_part(part) for part in parts_of(message)] + [
        {"functionCall": {"name": call["function"]["name"], "args": call_arguments(call)}}
        for call in message.get("tool_calls") or ()
    ]
    return {"role": "user" if message["role"] == "user" else "model", "parts": parts}


def _part(part: Json) -> Json:
    if url := image_url(part):
        media_type, data = inline_image(url)
        return {"inlineData": {"mimeType": media_type, "data": data}}
    return {"text": part["text"]} if "text" in part else part


def _declaration(function: Json) -> Json:
    schema = {"parametersJsonSchema": function["parameters"]} if "parameters" in function else {}
    return picked(function, ["name", "description"]) | schema


def _calling(choice: Any) -> Json:
    if isinstance(choice, str):
        return {"mode": _MODES[choice]}
    return {"mode": "ANY", "allowedFunctionNames": [choice["function"]["name"]]}
