"""Names everything in a browser's or the API's config that would reach outside it.

Nothing depends on this for safety, since an untrusted Reader and Environment open nothing. It is
here so that the author learns at once, by name and line, what will not work.
"""

from __future__ import annotations

import re
from typing import Any

from evalsite.configs import keys
from evalsite.configs.findings import Findings
from evalsite.configs.placeholders import uses_env
from evalsite.configs.plan import Place
from evalsite.configs.reader import names_file
from grading import scripts
from grading.phrases import quoted

_ONLY = "That works only in a config that is run from the command line."
_REFUSED_KEYS = {
    "env": "sets environment variables",
    "extensions": "runs script files",
    "nunjucksFilters": "runs script files",
    "outputPath": "writes a file",
}
_ALLOWED_FLAGS = frozenset(
    {"maxConcurrency", "repeat", "delay", "cache", "description", "grader", "var", "tags"}
    | {"promptPrefix", "promptSuffix", "table", "progressBar", "verbose", "share", "noShare"}
)
_PROVIDER_KEYS = frozenset({"providers", "targets", "provider", "grader"})
_PROGRAM = re.compile(r"\s*(?:exec|python|ruby|golang|package):")
_ONLY_DATA = frozenset({"providerOutput", "metadata", "description"})


def refuse_outside_reach(config: dict[str, Any], place: Place, findings: Findings) -> None:
    for name, effect in _REFUSED_KEYS.items():
        if config.get(name):
            findings.fault(findings.place(config, name, place), f"`{name}` {effect}. {_ONLY}")
    flags = config.get("commandLineOptions")
    for name in flags if isinstance(flags, dict) else ():
        if name in keys.COMMAND_LINE_OPTIONS.keys and name not in _ALLOWED_FLAGS:
            problem = f"`commandLineOptions.{name}` is a flag of the command. {_ONLY}"
            findings.fault(findings.place(flags, name, place), problem)
    used = {name: value for name, value in config.items() if name not in _REFUSED_KEYS}
    findings.copy_place(config, used)
    _look(used, place, findings, set(), in_provider=False)


def reads_machine(value: Any) -> bool:
    """Whether some text in this data names a file or reads the environment, once it is used."""
    if isinstance(value, dict | list):
        return any(map(reads_machine, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_reach(value, in_provider=False))


def _look(
    value: Any, place: Place, findings: Findings, seen: set[tuple[int, bool]], *, in_provider: bool
) -> None:
    if isinstance(value, str):
        if problem := _reach(value, in_provider):
            findings.fault(place, f"{quoted(value)} {problem}. {_ONLY}")
        return
    if not isinstance(value, dict | list) or (id(value), in_provider) in seen:
        return
    seen.add((id(value), in_provider))
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        at = findings.place(value, key, place)
        if in_provider and key == "env" and item:
            findings.fault(at, f"`env` {_REFUSED_KEYS['env']}. {_ONLY}")
        elif key not in _ONLY_DATA:
            if in_provider:
                _look(key, at, findings, seen, in_provider=True)
            inside = key in _PROVIDER_KEYS or (in_provider and key not in ("label", "config"))
            _look(item, at, findings, seen, in_provider=inside)


def _reach(text: str, in_provider: bool) -> str:
    if names_file(text):
        return "names a file"
    if in_provider and (_PROGRAM.match(text) or scripts.is_script_file(text)):
        return "runs a program"
    return "reads the environment" if uses_env(text) else ""
