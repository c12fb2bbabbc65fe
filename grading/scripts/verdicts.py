"""What a script is told about a cell, and how its answer is read as a verdict."""

import contextlib
import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from grading.errors import CheckError
from grading.jsontext import as_text
from grading.phrases import quoted
from grading.results import Finding
from grading.scripts import mentions
from grading.subject import Subject

MAX_REASON_CHARACTERS = 4000
MAX_PARTS = 100
MAX_NAMED_SCORES = 1000

# What untrusted code may see of a test. Its providers, judges and assertions can hold keys.
_SHARED = ("description", "vars", "metadata", "threshold")
_ENTRIES = frozenset({"prompt", "vars", "config", "metadata", "providerResponse", "trace"})
_ENTRY = re.compile(r"""context(?:\??\.(\w+)|\[['"](\w+)['"]\])?""")


def context_of(subject: Subject, config: Mapping[str, Any] | None, source: str = "") -> Any:
    """A script's `context`. Inline `source` that names the entries it reads gets only those."""
    context = {
        "prompt": subject.prompt,
        "vars": subject.vars,
        "test": subject.test,
        "config": config or {},
        "provider": subject.provider,
        "providerResponse": subject.response,
        "metadata": subject.response.get("metadata"),
        "logProbs": subject.response.get("logProbs"),
    }
    if subject.spans is not None:
        context["trace"] = {"traceId": subject.trace.get("traceId"), "spans": subject.spans}
    if not subject.environment.trusted:
        context["provider"] = _named_only(subject.provider)
        context["test"] = {key: subject.test[key] for key in _SHARED if key in subject.test}
    if source and (read := _entries_read(source)) is not None:
        return {key: context[key] for key in read if key in context}
    return context


def _named_only(provider: Mapping[str, Any] | None) -> dict[str, Any] | None:
    return {key: provider.get(key) for key in ("id", "label")} if provider else None


@lru_cache(maxsize=4096)
def _entries_read(source: str) -> frozenset[str] | None:
    """None if the code could reach an entry that it does not name."""
    names = [dotted or indexed for dotted, indexed in _ENTRY.findall(source)]
    if mentions(source.replace("context", ""), "context") or not _ENTRIES.issuperset(names):
        return None
    return frozenset(names)


def from_text(value: Any) -> Any:
    """Python and Ruby may give their verdict as text: `true`, a number, or a JSON object."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text) if text.startswith("{") else float(text)
    return value


def read_verdict(value: Any, threshold: float | None) -> Finding:
    """A boolean, a score, or `{pass, score, reason}`. Anything else is a CheckError."""
    if isinstance(value, bool):
        return Finding(value, f"The script returned {as_text(value)}.")
    if isinstance(value, int | float):
        score = _number(value, "score")
        holds = score > 0 if threshold is None else score >= threshold
        bar = "any score above 0 passes" if threshold is None else f"the threshold is {threshold:g}"
        return Finding(holds, f"The script gave a score of {score:g}; {bar}.", score, score)
    passed = value.get("pass", value.get("pass_")) if isinstance(value, dict) else None
    if not isinstance(passed, bool):
        raise CheckError(
            f"The script returned {quoted(value)}. It must return true or false, a number, "
            "or an object whose `pass` is true or false."
        )
    given = _number(value["score"], "score") if "score" in value else None
    reason = as_text(value.get("reason") or f"The script returned pass: {as_text(passed)}.")
    return Finding(
        passed,
        reason[:MAX_REASON_CHARACTERS],
        given,
        given,
        _named_scores(value.get("namedScores") or value.get("named_scores")),
        details=_parts(value.get("componentResults") or value.get("component_results")),
    )


def _number(value: Any, name: str) -> float:
    with contextlib.suppress(OverflowError):
        if isinstance(value, int | float) and math.isfinite(value):
            return float(value)
    raise CheckError(f"The script's {name} must be a finite number, not {quoted(value)}.")


def _named_scores(scores: Any) -> dict[str, float] | None:
    if not scores:
        return None
    if not isinstance(scores, dict) or len(scores) > MAX_NAMED_SCORES:
        raise CheckError(
            f"The script's namedScores must be a map of at most {MAX_NAMED_SCORES:,} numbers."
        )
    given = ((name, score) for name, score in scores.items() if score is not None)
    return {name: _number(score, f"score {quoted(name)}") for name, score in given}


def _parts(parts: Any) -> dict[str, Any] | None:
    if not isinstance(parts, list):
        return None
    shown = [
        {
            "pass": part.get("pass", part.get("pass_")) is True,
            "score": _number(part["score"], "score") if part.get("score") is not None else None,
            "reason": as_text(part.get("reason") or "")[:MAX_REASON_CHARACTERS],
        }
        for part in parts[:MAX_PARTS]
        if isinstance(part, dict)
    ]
    return {"componentResults": shown}
