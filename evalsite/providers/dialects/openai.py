"""OpenAI's chat, embeddings and moderation, and the many servers that copy them."""

from __future__ import annotations

import re
from typing import Any

from evalsite.providers.base import words
from evalsite.providers.contract import ProviderError, Response
from evalsite.providers.hosted import Hosted, Json, answer, blocked, picked, token_usage
from evalsite.providers.messages import text_of

_PARAMETERS = words(
    "temperature top_p top_k min_p max_tokens max_completion_tokens stop seed frequency_penalty "
    "presence_penalty repetition_penalty logit_bias logprobs top_logprobs tools tool_choice "
    "parallel_tool_calls functions function_call response_format reasoning_effort verbosity"
)
_ACCOUNT_PARAMETERS = words("user metadata store service_tier prompt_cache_key web_search_options")
_HOST_PARAMETERS = {
    "openrouter": ["provider", "models", "route", "transforms", "reasoning"],
    "mistral": ["safe_prompt", "random_seed"],
    "groq": ["reasoning_format", "include_reasoning", "search_settings", "compound_custom"],
    "xai": ["search_parameters"],
    "alibaba": ["enable_thinking"],
    "perplexity": words(
        "search_domain_filter search_recency_filter search_after_date_filter "
        "search_before_date_filter return_images return_related_questions"
    ),
    "azure": ["data_sources"],
}
_REASONING_MODEL = re.compile(r"(^|[/:])(o\d|gpt-([5-9]|oss))|reasoner")


def is_reasoning(model: str, config: Json) -> bool:
    """Such a model takes no temperature, and would spend a small token limit on thinking."""
    return bool(config.get("isReasoningModel") or _REASONING_MODEL.search(model))


def schema_format(schema: Json) -> Json:
    return {"name": "reply", "schema": schema, "strict": _is_closed(schema)}


def _is_closed(schema: Any) -> bool:
    """Strict mode needs each object to require all its properties and allow no others."""
    if isinstance(schema, list):
        return all(map(_is_closed, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_closed, schema.values()))


class Chat(Hosted):
    path = "/chat/completions"

    def defaults(self, *, judging: bool) -> Json:
        if is_reasoning(self.model, self.config) or self.config.get("omitDefaults"):
            return {}
        if judging or "max_completion_tokens" in self.config:
            return {"temperature": 0}
        return {"temperature": 0, "max_tokens": 1024}

    def structured(self, schema: Json) -> Json:
        return {"response_format": {"type": "json_schema", "json_schema": schema_format(schema)}}

    def body(self, content: Any, config: Json) -> Json:
        names = [*_PARAMETERS, *_ACCOUNT_PARAMETERS, *_HOST_PARAMETERS.get(self.host_name, ())]
        body = {"model": self.model, "messages": content, **picked(config, names)}
        if self.host_name in ("openai", "azure") and is_reasoning(self.model, config):
            body.pop("temperature", None)
            if "max_tokens" in body:
                body.setdefault("max_completion_tokens", body.pop("max_tokens"))
        if self.host_name == "mistral" and "seed" in body:
            body["random_seed"] = body.pop("seed")
        if self.host_name == "vertex" and "/" not in self.model:
            body["model"] = f"google/{self.model}"
        return body

    def read(self, reply: Any, config: Json) -> Response:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        logprobs = (choice.get("logprobs") or {}).get("content")
        prompt, total = usage.get("prompt_tokens"), usage.get("total_tokens")
        from_cache = usage.get("prompt_tokens_details") or {}
        response = {
            "finishReason": {"function_call": "tool_calls", "model_length": "length"}.get(
                finish, finish
            ),
            "logProbs": [token["logprob"] for token in logprobs] if logprobs else None,
            "tokenUsage": token_usage(
                prompt,
                # Some hosts count reasoning in the total only, and bill it as output.
                total - prompt if total and prompt else usage.get("completion_tokens"),
                cached=from_cache.get("cached_tokens"),
                cache_written=from_cache.get("cache_write_tokens"),
                reasoning=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
            ),
            "cost": usage.get("cost") if self.host_name == "openrouter" else None,
        }
        if finish == "error":
            raise ProviderError(f"{self.name} failed part-way: {choice.get('error')}")
        if message.get("refusal"):
            refusal = {"output": message["refusal"], "isRefusal": True}
            return response | refusal | {"guardrails": {"flagged": True}}
        if finish == "content_filter":
            return response | blocked(text_of(message), "Output")
        return response | {"output": self._output(message, config)}

    def _output(self, message: Json, config: Json) -> Any:
        if calls := message.get("tool_calls") or message.get("function_call"):
            return message if message.get("content") else calls
        if message.get("content") is None:
            return None
        thinking = message.get("reasoning") or message.get("reasoning_content") or ""
        is_json = (config.get("response_format") or {}).get("type") == "json_schema"
        return answer(text_of(message), thinking, config, is_json=is_json)


class Embeddings(Hosted):
    abilities = ("embedding",)
    path = "/embeddings"

    def body(self, content: Any, config: Json) -> Json:
        return {"model": self.model, "input": content, **picked(config, ["dimensions"])}

    def read(self, reply: Any, config: Json) -> Response:
        items = sorted(reply["data"], key=lambda item: item.get("index", 0))
        tokens = (reply.get("usage") or {}).get("prompt_tokens")
        return {
            "output": [item["embedding"] for item in items],
            "tokenUsage": token_usage(tokens, None),
        }


class Moderation(Hosted):
    abilities = ("moderation",)
    path = "/moderations"

    @property
    def default_model(self) -> str:
        return "omni-moderation-latest"

    def body(self, content: Any, config: Json) -> Json:
        return {"model": self.model, "input": content["output"]}

    def read(self, reply: Any, config: Json) -> Response:
        result = reply["results"][0]
        flags = {
            category: float(result["category_scores"][category])
            for category, is_flagged in result["categories"].items()
            if is_flagged
        }
        return {"output": flags or ({"flagged": 1.0} if result.get("flagged") else {})}
