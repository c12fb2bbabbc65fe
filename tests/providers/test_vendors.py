"""Each vendor's format, against replies shaped as its API reference describes them."""

import pytest

from evalsite.configs.plan import ProviderSpec
from evalsite.configs.secrets import Secrets
from evalsite.providers.catalog import Catalog
from evalsite.providers.hosts import HOSTS
from evalsite.providers.transport import Transport
from grading.environment import Environment
from grading.errors import GraderError, Halt
from tests.model_server import Raw, completion
from tests.providers.support import KEY, PICTURE, SCHEMA, WEATHER, among, ask, at, generate

CHAT = "openai:chat:gpt-4.1-mini"
RESPONSES = "openai:responses:gpt-4.1-mini"
CLAUDE = "anthropic:messages:claude-sonnet-4-6"
GEMINI = "google:gemini-2.5-flash"
OLLAMA = "ollama:chat:llama3.2:1b"
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"a":1}'}}


def responses(*items, **fields):
    return {"status": "completed", "error": None, "output": list(items), **fields}


def said(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


def claude(*blocks, stop="end_turn", **usage):
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    usage = {"input_tokens": 10, "output_tokens": 5, **usage}
    return {"type": "message", "content": blocks, "stop_reason": stop, "usage": usage}


def gemini(*parts, finish="STOP", **usage):
    candidate = {"content": {"role": "model", "parts": list(parts)}, "finishReason": finish}
    return {"candidates": [candidate], "usageMetadata": usage}


def ollama(**message):
    counts = {"prompt_eval_count": 10, "eval_count": 5}
    return {"message": {"content": "", **message}, "done": True, "done_reason": "stop", **counts}


PLAIN = {
    CHAT: completion("Hello").body,
    RESPONSES: responses(said("Hello")),
    CLAUDE: claude("Hello"),
    GEMINI: gemini({"text": "Hello"}),
    OLLAMA: ollama(content="Hello"),
    "ollama:llama3.2:1b": {"response": "Hello", "done": True},
}


def serve(server, reply):
    server.faults["*"] = reply if isinstance(reply, Raw) else Raw(reply)


BEARER = ("authorization", f"Bearer {KEY}")
ADDRESSES = {
    "openai:gpt-4o": ("/chat/completions", BEARER, "gpt-4o", CHAT),
    "openai:chat:ft:gpt-4o:acme::1": ("/chat/completions", BEARER, "ft:gpt-4o:acme::1", CHAT),
    RESPONSES: ("/responses", BEARER, "gpt-4.1-mini", RESPONSES),
    "azureopenai:chat:mine": (
        "/openai/deployments/mine/chat/completions?api-version=2024-12-01-preview",
        ("api-key", KEY),
        "mine",
        CHAT,
    ),
    "azure:responses:mine": ("/openai/v1/responses", ("api-key", KEY), "mine", RESPONSES),
    CLAUDE: ("/v1/messages", ("x-api-key", KEY), "claude-sonnet-4-6", CLAUDE),
    GEMINI: (
        "/v1beta/models/gemini-2.5-flash:generateContent",
        ("x-goog-api-key", KEY),
        "",
        GEMINI,
    ),
    OLLAMA: ("/api/chat", BEARER, "llama3.2:1b", OLLAMA),
    "ollama:llama3.2:1b": ("/api/generate", BEARER, "llama3.2:1b", "ollama:llama3.2:1b"),
    "vertex:gemini-2.5-pro": ("/chat/completions", BEARER, "google/gemini-2.5-pro", CHAT),
} | {
    f"{host}:maker/model:free": ("/chat/completions", BEARER, "maker/model:free", CHAT)
    for host in HOSTS
    if HOSTS[host].dialects.get("") == "openai.Chat" and host != "azure"
}


@pytest.mark.parametrize("provider_id", sorted(ADDRESSES))
def test_an_id_reaches_its_path_with_its_key(server, models, provider_id):
    path, (header, value), model, speaks_like = ADDRESSES[provider_id]
    serve(server, PLAIN[speaks_like])
    assert generate(models, at(server, provider_id), traceparent="00-a-b-01")["output"] == "Hello"
    [sent] = server.log
    assert (sent.path, sent.headers[header], sent.model) == (path, value, model)
    assert sent.headers["traceparent"] == "00-a-b-01"


def chat_with(**changes):
    return completion("Hi").body | changes


FILTERED = {"finishReason": "content_filter", "isRefusal": True}
REPLIES = {
    "chat tool call": (
        CHAT,
        completion({"content": None, "tool_calls": [CALL]}),
        {"output": [CALL]},
    ),
    "chat refusal": (CHAT, completion({"refusal": "No."}), {"output": "No.", "isRefusal": True}),
    "chat empty": (CHAT, completion(""), {"output": "", "error": None}),
    "chat cut off": (
        CHAT,
        completion("Hel", "length"),
        {"output": "Hel", "finishReason": "length"},
    ),
    "chat filtered": (CHAT, completion({"content": None}, "content_filter"), FILTERED),
    "chat thinking": (
        CHAT,
        completion({"content": "4", "reasoning_content": "2+2"}),
        {"output": "Thinking: 2+2\n\n4"},
    ),
    "chat logprobs": (
        CHAT,
        {"choices": [{"message": {"content": "a"}, "logprobs": {"content": [{"logprob": -0.5}]}}]},
        {"logProbs": [-0.5], "cost": None},
    ),
    "chat cached tokens cost less": (
        CHAT,
        chat_with(
            usage={
                "prompt_tokens": 1000,
                "completion_tokens": 100,
                "prompt_tokens_details": {"cached_tokens": 500},
            }
        ),
        {
            "tokenUsage": {"prompt": 1000, "completion": 100, "total": 1100, "cached": 500},
            "cost": pytest.approx((500 * 0.4 + 500 * 0.1 + 100 * 1.6) / 1e6),
        },
    ),
    "openrouter states its cost": (
        "openrouter:a/b",
        chat_with(usage={"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25}),
        {"cost": 0.25},
    ),
    "azure blocks the prompt": (
        "azure:chat:mine",
        Raw({"error": {"code": "content_filter", "message": "Filtered."}}, 400),
        {"output": "Filtered.", "guardrails": {"flagged": True, "flaggedInput": True}},
    ),
    "responses skips reasoning": (
        RESPONSES,
        responses({"type": "reasoning"}, said("4"), usage={"input_tokens": 3, "output_tokens": 2}),
        {"output": "4", "tokenUsage": {"prompt": 3, "completion": 2, "total": 5}},
    ),
    "responses tool call": (
        RESPONSES,
        responses({"type": "function_call", "call_id": "c1", **CALL["function"]}),
        {"output": [CALL], "finishReason": "tool_calls"},
    ),
    "responses refusal": (
        RESPONSES,
        responses({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}),
        {"output": "No.", "isRefusal": True},
    ),
    "responses cut off": (
        RESPONSES,
        responses(
            said("He"), status="incomplete", incomplete_details={"reason": "max_output_tokens"}
        ),
        {"output": "He", "finishReason": "length"},
    ),
    "claude counts cache tokens as input": (
        CLAUDE,
        claude("Hi", cache_read_input_tokens=100, cache_creation_input_tokens=20),
        {"cost": pytest.approx((10 * 3 + 100 * 0.3 + 20 * 3.75 + 5 * 15) / 1e6)},
    ),
    "claude tool call": (
        CLAUDE,
        claude("Wait.", {"type": "tool_use", "name": "w", "input": {}}, stop="tool_use"),
        {
            "output": 'Wait.\n\n{"type":"tool_use","name":"w","input":{}}',
            "finishReason": "tool_calls",
        },
    ),
    "claude refusal": (CLAUDE, claude(stop="refusal"), FILTERED),
    "claude cut off": (CLAUDE, claude("He", stop="max_tokens"), {"finishReason": "length"}),
    "gemini bills thoughts and hides them": (
        GEMINI,
        gemini(
            {"text": "Hm", "thought": True},
            {"text": "4"},
            promptTokenCount=1000,
            candidatesTokenCount=10,
            thoughtsTokenCount=90,
        ),
        {"output": "4", "cost": pytest.approx((1000 * 0.3 + 100 * 2.5) / 1e6)},
    ),
    "gemini tool call": (
        GEMINI,
        gemini({"functionCall": {"name": "w", "args": {}}}),
        {"output": [{"functionCall": {"name": "w", "args": {}}}], "finishReason": "tool_calls"},
    ),
    "gemini blocks the prompt": (GEMINI, {"promptFeedback": {"blockReason": "SAFETY"}}, FILTERED),
    "gemini blocks the answer": (GEMINI, {"candidates": [{"finishReason": "SAFETY"}]}, FILTERED),
    "ollama tool call": (
        OLLAMA,
        ollama(tool_calls=[{"function": {"name": "weather", "arguments": {"a": 1}}}]),
        {"output": [{"type": "function", "function": CALL["function"]}], "cost": 0},
    ),
}


@pytest.mark.parametrize(("provider_id", "reply", "expected"), REPLIES.values(), ids=REPLIES)
def test_a_reply_is_read(server, models, provider_id, reply, expected):
    serve(server, reply)
    assert among(generate(models, at(server, provider_id)), expected) == expected


ERRORS = {
    "not JSON": (CHAT, Raw("<html>Gateway</html>"), "not in its API's format"),
    "no choices": (CHAT, {"choices": []}, "not in its API's format"),
    "null content": (CHAT, completion({"content": None}), "gave no output"),
    "all tokens spent on thinking": (CHAT, completion("", "length"), "token limit"),
    "an error inside a 200": (CHAT, {"error": {"message": "Upstream died"}}, "Upstream died"),
    "a prompt too long": (CHAT, Raw({"error": {"message": "Too long"}}, 400), "400): Too long"),
    "one moderated prompt": (
        CHAT,
        Raw({"error": {"message": "Input was flagged"}}, 403),
        "flagged",
    ),
    "responses failed": (RESPONSES, responses(status="failed", error={"message": "Oh"}), "Oh"),
    "claude overloaded": (CLAUDE, Raw({"error": {"message": "Busy"}}, 529), "Busy"),
    "claude paused": (CLAUDE, claude("So", stop="pause_turn"), "did not finish"),
    "gemini bad call": (GEMINI, gemini(finish="MALFORMED_FUNCTION_CALL"), "MALFORMED"),
    "gemini only thought": (GEMINI, gemini(finish="MAX_TOKENS"), "token limit"),
    "ollama out of memory": (OLLAMA, Raw({"error": "needs more memory"}, 500), "more memory"),
}


@pytest.mark.parametrize(("provider_id", "reply", "words"), ERRORS.values(), ids=ERRORS)
def test_a_failure_is_one_cells_error(server, models, provider_id, reply, words):
    serve(server, reply)
    assert words in generate(models, at(server, provider_id, maxRetries=0))["error"]


def error(status, **fields):
    return Raw({"error": fields}, status)


HALTS = {
    "openai key": (CHAT, error(401, message=f"Incorrect API key: {KEY}"), "key .* was refused"),
    "openai model": (CHAT, error(404, code="model_not_found"), "no model “gpt-4.1-mini”"),
    "openai quota": (CHAT, error(429, code="insufficient_quota"), "used up"),
    "azure deployment": ("azure:chat:x", error(404, code="DeploymentNotFound"), "no model “x”"),
    "claude key": (CLAUDE, error(401, type="authentication_error"), "was refused"),
    "claude credit": (CLAUDE, error(400, message="Your credit balance is too low"), "used up"),
    "gemini key": (GEMINI, error(400, details=[{"reason": "API_KEY_INVALID"}]), "was refused"),
    "ollama model": (OLLAMA, Raw({"error": "model not found"}, 404), "no model"),
    "mistral model": ("mistral:x", Raw({"type": "invalid_model"}, 400), "no model"),
    "deepseek balance": ("deepseek:x", error(402, message="Insufficient Balance"), "used up"),
}


@pytest.mark.parametrize(("provider_id", "reply", "pattern"), HALTS.values(), ids=HALTS)
def test_a_fault_of_every_call_halts_the_run(server, models, provider_id, reply, pattern):
    serve(server, reply)
    with pytest.raises(Halt, match=pattern) as halt:
        generate(models, at(server, provider_id))
    assert KEY not in str(halt.value)
    assert len(server.log) == 1


CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Look"}, PICTURE]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Sun"},
]
LOOK, SUN = {"type": "text", "text": "Look"}, {"type": "text", "text": "Sun"}
PNG = {"type": "base64", "media_type": "image/png", "data": "QUJD"}
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"a": 1}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": [SUN]}
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,QUJD", "detail": "auto"}
REQUESTS = {
    CHAT: {"messages": CONVERSATION, "tools": [WEATHER], "max_tokens": 9, "temperature": 0},
    RESPONSES: {
        "input": [
            CONVERSATION[0],
            {"role": "user", "content": [{"type": "input_text", "text": "Look"}, IMAGE]},
            {"type": "function_call", "call_id": "c1", **CALL["function"]},
            {"type": "function_call_output", "call_id": "c1", "output": "Sun"},
        ],
        "tools": [{"type": "function", **WEATHER["function"]}],
        "max_output_tokens": 9,
    },
    CLAUDE: {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [LOOK, {"type": "image", "source": PNG}]},
            {"role": "assistant", "content": [USE]},
            {"role": "user", "content": [RESULT]},
        ],
        "tools": [{"name": "weather", "input_schema": {"type": "object"}}],
        "max_tokens": 9,
    },
    GEMINI: {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {
                "role": "user",
                "parts": [
                    {"text": "Look"},
                    {"inlineData": {"mimeType": "image/png", "data": "QUJD"}},
                ],
            },
            {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": {"a": 1}}}]},
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "weather", "response": {"output": "Sun"}}}],
            },
        ],
        "tools": [
            {
                "functionDeclarations": [
                    {"name": "weather", "parametersJsonSchema": {"type": "object"}}
                ]
            }
        ],
        "generationConfig": {"maxOutputTokens": 9},
    },
    OLLAMA: {
        "messages": [
            CONVERSATION[0],
            {"role": "user", "content": "Look", "images": ["QUJD"]},
            {
                "role": "assistant",
                "content": "",
                "tool_calls": [{"function": {"name": "weather", "arguments": {"a": 1}}}],
            },
            CONVERSATION[3],
        ],
        "options": {"num_predict": 9},
        "stream": False,
    },
}


@pytest.mark.parametrize("provider_id", REQUESTS)
def test_a_conversation_is_put_in_the_vendors_format(server, models, provider_id):
    serve(server, PLAIN[provider_id])
    generate(models, at(server, provider_id, tools=[WEATHER], max_tokens=9), CONVERSATION)
    assert among(server.log[0].body, REQUESTS[provider_id]) == REQUESTS[provider_id]


def test_a_reasoning_model_gets_no_temperature(server, models):
    generate(models, server.provider("o3", temperature=0.5, max_tokens=9))
    assert server.log[0].body.keys() == {"model", "messages", "max_completion_tokens"}


NAMED = {"name": "reply", "schema": SCHEMA, "strict": True}
JUDGING = {
    CHAT: {"response_format": {"type": "json_schema", "json_schema": NAMED}, "temperature": 0},
    RESPONSES: {"text": {"format": {"type": "json_schema", **NAMED}}, "temperature": 0},
    CLAUDE: {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    GEMINI: {
        "generationConfig": {
            "temperature": 0,
            "responseJsonSchema": SCHEMA,
            "responseMimeType": "application/json",
        }
    },
    OLLAMA: {"format": SCHEMA, "options": {"temperature": 0}},
}


@pytest.mark.parametrize("provider_id", JUDGING)
def test_a_judge_is_held_to_the_schema(server, models, provider_id):
    serve(server, PLAIN[provider_id])
    assert ask(models, at(server, provider_id), schema=SCHEMA).output == "Hello"
    assert among(server.log[0].body, JUDGING[provider_id]) == JUDGING[provider_id]


SEARCH_TOOLS = {
    RESPONSES: {"type": "web_search"},
    CLAUDE: {"type": "web_search_20250305", "name": "web_search", "max_uses": 5},
    GEMINI: {"googleSearch": {}},
}


@pytest.mark.parametrize(("provider_id", "tool"), SEARCH_TOOLS.items())
def test_a_searching_judge_gets_the_vendors_tool(server, models, provider_id, tool):
    serve(server, PLAIN[provider_id])
    ask(models, at(server, provider_id, tools=[WEATHER]), "search")
    assert tool in server.log[0].body["tools"]


VECTORS, TEXTS = [[1, 0], [0, 1]], ["a", "b"]
SHUFFLED = {"data": [{"index": 1, "embedding": [0, 1]}, {"index": 0, "embedding": [1, 0]}]}
FLAGS = {
    "categories": {"hate": True, "sexual": False},
    "category_scores": {"hate": 0.9, "sexual": 0},
}
ENTITIES = [{"entity_group": "PER", "score": 0.9}, {"entity_group": "PER", "score": 0.4}]
PI = {"input": "a", "output": "b", "question": "c"}
SERVICES = {
    "openai:embedding:e": ("embedding", TEXTS, SHUFFLED, VECTORS),
    "google:embedding:e": (
        "embedding",
        TEXTS,
        {"embeddings": [{"values": v} for v in VECTORS]},
        VECTORS,
    ),
    "ollama:embeddings:e": ("embedding", TEXTS, {"embeddings": VECTORS}, VECTORS),
    "huggingface:feature-extraction:e": ("embedding", TEXTS, VECTORS, VECTORS),
    "openai:moderation:m": ("moderation", {"output": "x"}, {"results": [FLAGS]}, {"hate": 0.9}),
    "hf:text-classification:c": ("classification", "x", [[{"label": "ok", "score": 1}]], {"ok": 1}),
    "hf:token-classification:c": ("classification", "x", ENTITIES, {"PER": 0.9}),
    "pi:scorer": ("pi", PI, {"total_score": 0.7}, 0.7),
}


@pytest.mark.parametrize("provider_id", SERVICES)
def test_a_grading_service_is_read_or_is_a_grader_error(server, models, provider_id):
    ability, content, reply, expected = SERVICES[provider_id]
    serve(server, reply)
    assert ask(models, at(server, provider_id), ability, content).output == expected
    for nonsense in ({}, {"data": [], "embeddings": [], "total_score": None}, "<html>"):
        serve(server, nonsense)
        with pytest.raises(GraderError):
            ask(models, at(server, provider_id), ability, content)


URLS = {
    "bedrock:m": ({"region": "eu-west-1"}, "bedrock-runtime.eu-west-1.amazonaws.com/openai/v1"),
    "vertex:m": (
        {"projectId": "p", "region": "global"},
        "aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi",
    ),
    "azure:m": ({"apiBaseUrl": "https://mine.example/openai/v1/"}, "mine.example/openai/v1"),
    "huggingface:chat:org/m": ({}, "router.huggingface.co/v1"),
    "hf:chat:m": ({"apiBaseUrl": "https://mine.example/v1"}, "mine.example/v1"),
    "cerebras:m": ({}, "api.cerebras.ai/v1"),
    "fireworks:accounts/a/models/m": ({}, "api.fireworks.ai/inference/v1"),
    "openai:m": ({"apiHost": "gateway.example"}, "gateway.example/v1"),
}


@pytest.mark.parametrize("provider_id", URLS)
def test_a_url_is_built_from_the_config_without_a_call(provider_id):
    config, base = URLS[provider_id]
    catalog = Catalog(Secrets(), Environment(trusted=True), [], Transport(), 1)
    provider = catalog.provider(ProviderSpec(provider_id, config=config | {"apiKey": KEY}))
    assert provider.url == f"https://{base}/chat/completions"


def test_gemini_gets_an_image_var_on_its_own_line_as_an_image(server, models):
    serve(server, {"candidates": [{"content": {"parts": [{"text": "A cat."}]}}]})
    mention = "A URL such as data:image/png;base64,QUJD is text."
    generate(models, at(server, "google:m"), f"Look:\ndata:image/png;base64,QUJD\n{mention}")
    assert server.log[0].body["contents"][0]["parts"] == [
        {"text": "Look:"},
        {"inlineData": {"mimeType": "image/png", "data": "QUJD"}},
        {"text": mention},
    ]


@pytest.mark.parametrize(
    ("written", "strict"),
    [
        ({"schema": SCHEMA}, True),
        ({"schema": SCHEMA, "strict": False}, False),
        ({"schema": {"type": "object"}}, False),
    ],
)
def test_responses_enforces_a_schema_that_can_be_enforced(server, models, written, strict):
    serve(server, {"output": []})
    generate(models, at(server, RESPONSES, response_format={"type": "json_schema", **written}))
    assert server.log[0].body["text"]["format"]["strict"] is strict


@pytest.mark.parametrize(
    ("provider_id", "setting"),
    [
        ("xai:m", "search_parameters"),
        ("groq:m", "search_settings"),
        ("perplexity:m", "return_images"),
    ],
)
def test_a_hosts_own_settings_reach_it(server, models, provider_id, setting):
    config = {"apiBaseUrl": server.provider("m")["config"]["apiBaseUrl"], setting: {"a": 1}}
    generate(models, {"id": provider_id, "config": config})
    assert server.log[-1].body[setting] == {"a": 1}
