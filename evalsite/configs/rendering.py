"""From a test's vars and a prompt to the text that a provider gets."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from evalsite.configs.placeholders import map_texts
from evalsite.configs.plan import Prompt, ProviderSpec, Setup
from evalsite.configs.reader import names_file
from evalsite.configs.secrets import Secrets
from evalsite.configs.variables import (
    NO_TARGET,
    Target,
    VarResolver,
    file_var,
    transformed_vars,
    with_nested_files,
)
from grading import scripts, templating
from grading.environment import Environment
from grading.errors import CheckError
from grading.jsontext import as_text

EXEC, PYTHON_PROGRAM = "exec:", "python:"  # What a prompt that is printed by a program starts with.
_TAGS = (("{{", "}}"), ("{%", "%}"), ("{#", "#}"))
_PLAIN, _LITERAL = object(), object()


class RenderedPrompt(NamedTuple):
    text: str
    config: dict[str, Any]  # To lay over the provider's. It may hold references to secrets.


def setup_environment(setup: Setup, secrets: Secrets) -> Environment:
    if not setup.trusted:
        return Environment()
    return secrets.environment or Environment(
        trusted=True, folder=Path(setup.folder), filters=setup.filters, variables=secrets.variables
    )


def prepare_vars(
    test_vars: Mapping[str, Any],
    settings: Mapping[str, Any],
    environment: Environment,
    recalled: Mapping[str, Any] | None = None,
    target: Target = NO_TARGET,
) -> dict[str, Any]:
    """The vars that prompts and assertions see. Raises CheckError.

    `recalled` holds `_conversation` and stored outputs. Other vars may use them, but they are a
    model's words, so they are never themselves read as templates or files.
    """
    variables = dict(test_vars)
    if source := (settings.get("options") or {}).get("transformVars"):
        variables = transformed_vars(variables, source, environment)
    outputs = settings.get("outputVars", ())
    if recalled:
        variables.update(recalled)
        outputs = {*outputs, *recalled}
    named_files, templates = [], []
    for name, value in variables.items():
        if name in outputs:
            continue
        if isinstance(value, str):
            if value.startswith("file://") and names_file(value):
                named_files.append(name)
            elif value.endswith("\n"):  # YAML's block styles add one.
                variables[name] = value[:-1]
            if "{" in value and templating.is_template(value):
                templates.append(name)
        elif environment.trusted and isinstance(value, dict | list):
            variables[name] = with_nested_files(name, value, environment)
    # Scripts come last, so that they see what the other files hold.
    for name in sorted(named_files, key=lambda name: scripts.is_script_file(variables[name])):
        variables[name] = templating.render(variables[name], variables, environment)
        variables[name] = file_var(name, variables, environment, target)
    if templates or named_files:
        resolver = VarResolver(variables, environment, outputs)
        for name in (*templates, *named_files):
            resolver.resolve(name)
    return variables


def render_prompt(
    prompt: Prompt,
    variables: Mapping[str, Any],
    provider: ProviderSpec,
    settings: Mapping[str, Any],
    environment: Environment,
) -> RenderedPrompt:
    """Raises CheckError."""
    source, config = prompt.raw, prompt.config
    if prompt.untrusted:
        environment = environment.untrusted
    if prompt.function:
        source, config = _call(prompt, variables, provider, environment)
    if options := settings.get("options"):
        source = as_text(options.get("prefix", "")) + source + as_text(options.get("suffix", ""))
    if prompt.function and _output_looks_like_template(variables, settings):
        return RenderedPrompt(source, config)  # The function may have copied that output in.
    shape = _shape(source)
    if shape is _PLAIN:
        return RenderedPrompt(templating.render(source, variables, environment), config)
    if shape is _LITERAL:
        return RenderedPrompt(source, config)
    filled = map_texts(shape, lambda text: _render_part(text, variables, environment))
    return RenderedPrompt(json.dumps(filled, ensure_ascii=False, indent=2), config)


def template_fault(source: str, environment: Environment) -> str | None:
    """What is amiss with a prompt, to follow its name in a sentence."""
    shape = _shape(source)
    if shape is _LITERAL:
        return "opens a template tag and never closes it, so it is sent as it is, with no vars."
    parts: list[str] = []
    map_texts(source if shape is _PLAIN else shape, parts.append)
    for part in parts:
        if not _has_open_tag(part) and (fault := templating.syntax_fault(part, environment)):
            return f"is not a valid template, so its cells will be errors. {fault}"
    return None


@lru_cache(maxsize=256)
def _shape(source: str) -> Any:
    """A prompt that is JSON is rendered inside its strings, so that a value cannot break out."""
    if source.lstrip().startswith(("[", "{", '"')):
        try:
            data = json.loads(source)
            return map_texts(data, str)  # Finds data too deep to walk, here and not in a cell.
        except (ValueError, RecursionError):
            pass
    return _LITERAL if _has_open_tag(source) else _PLAIN


def _has_open_tag(text: str) -> bool:
    return any(text.rfind(opener) > text.rfind(closer) for opener, closer in _TAGS)


def _render_part(text: str, variables: Mapping[str, Any], environment: Environment) -> str:
    if "{" not in text or _has_open_tag(text):
        return text
    return templating.render(text, variables, environment)


def _output_looks_like_template(variables: Mapping[str, Any], settings: Mapping[str, Any]) -> bool:
    outputs = (
        variables.get(name, "") for name in (*settings.get("outputVars", ()), "_conversation")
    )
    return any(templating.is_template(as_text(output)) for output in outputs)


def _call(
    prompt: Prompt, variables: Mapping[str, Any], provider: ProviderSpec, environment: Environment
) -> tuple[str, dict[str, Any]]:
    context = {
        "vars": dict(variables),
        "provider": {"id": provider.id, "label": provider.label},
        "config": prompt.config,
    }
    if prompt.function.startswith((EXEC, PYTHON_PROGRAM)):
        return _printed(prompt, context, environment), prompt.config
    result = scripts.call_file(prompt.function, [context], environment, default="get_prompt")
    config = prompt.config
    if isinstance(result, dict) and "prompt" in result and result.keys() <= {"prompt", "config"}:
        if isinstance(result.get("config"), dict):
            config = config | result["config"]
        result = result["prompt"]
    if not isinstance(result, str | list | dict):
        raise CheckError(f"{prompt.function} must return text or a list of messages.")
    return as_text(result), config


def _printed(prompt: Prompt, context: dict[str, Any], environment: Environment) -> str:
    from grading.scripts.commands import CommandLine
    from grading.scripts.runtimes import Launcher

    line = prompt.function.partition(":")[2]
    if prompt.function.startswith(PYTHON_PROGRAM):
        line = shlex.join([Launcher(environment).interpreter("python", ""), line])
    command = CommandLine(line, prompt.name, environment)
    if text := command.run([as_text(context)], scripts.FILE_TIME_LIMIT):
        return text
    advice = "Print the prompt, or name a function that returns it, as in prompt.py:my_function."
    raise CheckError(f"{prompt.name} printed nothing. {advice}")
