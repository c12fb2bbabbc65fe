"""promptfoo's environment variables that change what a config means."""

from __future__ import annotations

from typing import Any

from evalsite.configs import keys
from evalsite.configs.plan import Place
from evalsite.configs.reader import Reader

# Each is the default of a key that a config can also set. Of two, the later wins.
_EVALUATE_OPTIONS = {
    "REQUEST_TIMEOUT_MS": "timeoutMs",
    "PROMPTFOO_EVAL_TIMEOUT_MS": "timeoutMs",
    "PROMPTFOO_MAX_EVAL_TIME_MS": "maxEvalTimeMs",
}
_TEST_OPTIONS = {
    "PROMPTFOO_DISABLE_VAR_EXPANSION": "disableVarExpansion",
    "PROMPTFOO_DISABLE_CONVERSATION_VAR": "disableConversationVar",
}
_NOT_OBEYED = (
    "PROMPTFOO_DISABLE_AJV_STRICT_MODE",
    "PROMPTFOO_DISABLE_JSON_AUTOESCAPE",
    "PROMPTFOO_DISABLE_MULTIMEDIA_AS_BASE64",
    "PROMPTFOO_DISABLE_PDF_AS_TEXT",
    "PROMPTFOO_DISABLE_REF_PARSER",
    "PROMPTFOO_DISABLE_TEMPLATING",
    "PROMPTFOO_SHORT_CIRCUIT_TEST_FAILURES",
)


def default_evaluate_options(reader: Reader) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, key in _EVALUATE_OPTIONS.items():
        if value := reader.environment.variable(name):
            options |= reader.checked({key: value}, keys.EVALUATE_OPTIONS, Place(name))
    if reader.environment.variable("PROMPTFOO_CACHE_ENABLED"):
        options["cache"] = _is_on("PROMPTFOO_CACHE_ENABLED", reader)
    return options


def default_test_options(reader: Reader) -> dict[str, Any]:
    return {key: True for name, key in _TEST_OPTIONS.items() if _is_on(name, reader)}


def warn_of_those_not_obeyed(reader: Reader, place: Place) -> None:
    for name in _NOT_OBEYED:
        if _is_on(name, reader):
            reader.warn(place, f"{name} is not supported, so it has no effect.")


def _is_on(name: str, reader: Reader) -> bool:
    return reader.environment.variable(name).lower() in ("1", "true", "yes")
