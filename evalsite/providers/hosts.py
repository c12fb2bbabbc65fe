"""The hosted services, as data, and how a provider's id names one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from evalsite.providers.base import words
from evalsite.providers.contract import Unusable

# An id's middle word -> the class in `dialects` that speaks it. "" is for ids without one.
_CHAT = {"": "openai.Chat", "chat": "openai.Chat"}
_EMBEDDINGS = dict.fromkeys(("embedding", "embeddings"), "openai.Embeddings")
_RESPONSES = {"responses": "responses.Responses"}
_COMPATIBLE = _CHAT | _EMBEDDINGS

_OPENAI_SETTINGS = {
    name: f"OPENAI_{name.upper()}"
    for name in words("temperature top_p max_tokens presence_penalty frequency_penalty")
}
_UNSUPPORTED_KINDS = words(
    "agent agents assistant chatkit claude-agent-sdk claude-code codex codex-app-server codex-sdk "
    "completion converse embedding embeddings feature-extraction foundry-agent image kb live "
    "moderation realtime responses sentence-similarity text-generation token-classification "
    "transcription tts video voice"
)


@dataclass(frozen=True)
class Host:
    example: str
    base_url: str = ""  # Empty if each user has their own.
    key_variables: tuple[str, ...] = ()
    prices: str = ""  # Its name in genai-prices.
    dialects: Mapping[str, str] = field(default_factory=lambda: _COMPATIBLE)
    url_variables: tuple[str, ...] = ()
    host_variables: tuple[str, ...] = ()
    key_header: str = "Authorization"
    needs_key: bool = True
    setting_variables: Mapping[str, str] = field(default_factory=dict)  # Defaults, by setting.


HOSTS = {
    "openai": Host(
        "openai:chat:gpt-4.1-mini",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "openai",
        _COMPATIBLE | _RESPONSES | {"moderation": "openai.Moderation"},
        url_variables=("OPENAI_API_BASE_URL", "OPENAI_BASE_URL"),
        host_variables=("OPENAI_API_HOST",),
        setting_variables=_OPENAI_SETTINGS,
    ),
    "azure": Host(
        "azure:chat:my-deployment",
        "",
        ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
        "azure",
        _COMPATIBLE | _RESPONSES,
        url_variables=("AZURE_API_BASE_URL", "AZURE_OPENAI_API_BASE_URL", "AZURE_OPENAI_BASE_URL"),
        host_variables=("AZURE_API_HOST", "AZURE_OPENAI_API_HOST"),
        key_header="api-key",
        setting_variables=_OPENAI_SETTINGS,
    ),
    "anthropic": Host(
        "anthropic:messages:claude-sonnet-5-6",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "anthropic",
        dict.fromkeys(("", "messages"), "anthropic.Messages"),
        url_variables=("ANTHROPIC_BASE_URL",),
        key_header="x-api-key",
        setting_variables={
            name: f"ANTHROPIC_{name.upper()}" for name in ("temperature", "max_tokens")
        },
    ),
    "google": Host(
        "google:gemini-3.5-flash",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY", "PALM_API_KEY"),
        "google",
        dict.fromkeys(_CHAT, "google.Gemini") | dict.fromkeys(_EMBEDDINGS, "google.Embeddings"),
        url_variables=("GOOGLE_API_BASE_URL",),
        host_variables=("GOOGLE_API_HOST",),
        key_header="x-goog-api-key",
    ),
    "ollama": Host(
        "ollama:chat:llama3.3",
        "http://localhost:11434",
        ("OLLAMA_API_KEY",),
        dialects={"": "ollama.Completion", "completion": "ollama.Completion", "chat": "ollama.Chat"}
        | dict.fromkeys(_EMBEDDINGS, "ollama.Embeddings"),
        url_variables=("OLLAMA_BASE_URL",),
        needs_key=False,
    ),
    "openrouter": Host(
        "openrouter:openai/gpt-4.1-mini",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        "openrouter",
    ),
    "groq": Host(
        "groq:llama-3.3-70b-versatile",
        "https://api.groq.com/openai/v1",
        ("GROQ_API_KEY",),
        "groq",
        _CHAT | _RESPONSES,
    ),
    "mistral": Host(
        "mistral:mistral-large-latest",
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        "mistral",
        url_variables=("MISTRAL_API_BASE_URL",),
        host_variables=("MISTRAL_API_HOST",),
    ),
    "deepseek": Host(
        "deepseek:deepseek-chat",
        "https://api.deepseek.com/v1",
        ("DEEPSEEK_API_KEY",),
        "deepseek",
        _CHAT,
    ),
    "xai": Host(
        "xai:grok-4.3", "https://api.x.ai/v1", ("XAI_API_KEY",), "x-ai", _CHAT | _RESPONSES
    ),
    "togetherai": Host(
        "togetherai:meta-llama/Llama-3.3-70B-Instruct-Turbo",
        "https://api.together.xyz/v1",
        ("TOGETHER_API_KEY",),
        "together",
    ),
    "cerebras": Host(
        "cerebras:gpt-oss-120b",
        "https://api.cerebras.ai/v1",
        ("CEREBRAS_API_KEY",),
        "cerebras",
        _CHAT,
    ),
    "fireworks": Host(
        "fireworks:accounts/fireworks/models/gpt-oss-120b",
        "https://api.fireworks.ai/inference/v1",
        ("FIREWORKS_API_KEY",),
        "fireworks",
    ),
    "alibaba": Host(
        "alibaba:qwen-plus",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        ("DASHSCOPE_API_KEY",),
    ),
    "cohere": Host(
        "cohere:command-a-03-2025",
        "https://api.cohere.ai/compatibility/v1",
        ("COHERE_API_KEY",),
        "cohere",
    ),
    "perplexity": Host(
        "perplexity:sonar", "https://api.perplexity.ai", ("PERPLEXITY_API_KEY",), dialects=_CHAT
    ),
    "voyage": Host(
        "voyage:voyage-3-large",
        "https://api.voyageai.com/v1",
        ("VOYAGE_API_KEY",),
        dialects=_EMBEDDINGS | {"": "openai.Embeddings"},
    ),
    "localai": Host(
        "localai:chat:my-model",
        "http://localhost:8080/v1",
        ("LOCALAI_API_KEY",),
        url_variables=("LOCALAI_BASE_URL",),
        needs_key=False,
    ),
    "vllm": Host(
        "vllm:Qwen/Qwen3-8B",
        "http://localhost:8000/v1",
        ("VLLM_API_KEY",),
        url_variables=("VLLM_BASE_URL",),
        needs_key=False,
    ),
    "litellm": Host(
        "litellm:my-model",
        "http://localhost:4000",
        ("LITELLM_API_KEY",),
        url_variables=("LITELLM_API_BASE",),
        needs_key=False,
    ),
    "bedrock": Host(
        "bedrock:openai.gpt-oss-120b-1:0",
        "https://bedrock-runtime.{region}.amazonaws.com/openai/v1",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "aws",
        _CHAT,
    ),
    "vertex": Host(
        "vertex:google/gemini-3.5-flash",
        "https://{region}-aiplatform.googleapis.com/v1/projects/{projectId}/locations/{region}"
        "/endpoints/openapi",
        ("VERTEX_API_KEY",),
        "google",
        _CHAT,
    ),
    "huggingface": Host(
        "huggingface:text-classification:unitary/toxic-bert",
        "https://router.huggingface.co",
        ("HF_TOKEN", "HF_API_TOKEN"),
        dialects=dict.fromkeys(
            ("text-classification", "token-classification"), "services.Classifier"
        )
        | dict.fromkeys(("feature-extraction", "sentence-similarity"), "services.Features")
        | {"chat": "services.RoutedChat"},
    ),
    "pi": Host(
        "pi:scorer",
        "https://api.withpi.ai/v1",
        ("WITHPI_API_KEY",),
        dialects={"": "services.PiScorer"},
        url_variables=("WITHPI_BASE_URL",),
        key_header="x-api-key",
    ),
}
ALIASES = {
    "azureopenai": "azure",
    "palm": "google",
    "together": "togetherai",
    "hf": "huggingface",
    **dict.fromkeys(("alicloud", "aliyun", "dashscope", "qwen"), "alibaba"),
}
# Where a base URL's blanks come from when the config does not fill them, and their defaults.
URL_PARTS = {
    ("bedrock", "region"): (("AWS_BEDROCK_REGION", "AWS_REGION"), "us-east-1"),
    ("vertex", "region"): (("VERTEX_REGION", "GOOGLE_CLOUD_LOCATION"), "us-central1"),
    ("vertex", "projectId"): (("VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"), ""),
}


@dataclass(frozen=True)
class Address:
    host: str
    dialect: str
    model: str


def address_of(provider_id: str) -> Address | None:
    """Reads `host[:kind]:model`. None if no host has that name; Unusable if it lacks the kind."""
    name, _, rest = provider_id.partition(":")
    name = ALIASES.get(name, name)
    host = HOSTS.get(name)
    if host is None:
        return None
    kind, _, model = rest.partition(":")
    if kind not in host.dialects and kind not in _UNSUPPORTED_KINDS:
        kind, model = "", rest  # A model's name may hold colons.
        if "embed" in model and "embedding" in host.dialects:
            kind = "embedding"
    if kind not in host.dialects:
        kinds = ", ".join(f"{name}:{known}" for known in host.dialects if known)
        raise Unusable(f"“{name}:{kind or rest}” is not supported. Use one of: {kinds}.")
    return Address(name, host.dialects[kind], model.strip())
