"""Prompts: text, files, globs, maps and functions."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evalsite.configs import files, keys
from evalsite.configs.findings import refusal
from evalsite.configs.library import SAVED_PROMPT
from evalsite.configs.placeholders import fill_env
from evalsite.configs.plan import ConfigError, Place, Prompt
from evalsite.configs.reader import FILE, Reader, matches, split_reference
from evalsite.configs.rendering import EXEC, PYTHON_PROGRAM, template_fault
from evalsite.configs.tables import read_table
from grading import scripts
from grading.jsontext import as_text
from grading.phrases import quoted

NAME_LENGTH = 48
_ENDINGS = (
    ".txt",
    ".md",
    ".j2",
    ".jinja",
    ".njk",
    ".prompt",
    ".jsonl",
    ".csv",
    *files.DATA_ENDINGS,
)
_SERVICE = re.compile(r"(?:langfuse|portkey|helicone)://")
_PROGRAM_ENDINGS = (".sh", ".bash", ".exe", ".bat", ".cmd", ".ps1", ".pl")
_BARE_TEMPLATE = re.compile(r"(\s*(?:- +)?\w+: +)(\{\{.*)")


def read_prompts(value: Any, place: Place, reader: Reader) -> list[Prompt]:
    if isinstance(value, dict) and not value.keys() & keys.PROMPT.keys:
        value = [{"id": path, "label": label} for path, label in value.items()]
    prompts = []
    for item, at in reader.entries(value, place):
        with reader.at(at):
            for prompt in _read_entry(item, at, reader):
                prompts.append(prompt)
                if not prompt.function and (
                    fault := template_fault(prompt.raw, reader.environment)
                ):
                    reader.warn(at, f"The prompt {quoted(prompt.name)} {fault}")
    return prompts


def with_distinct_keys(prompts: list[Prompt]) -> list[Prompt]:
    seen: Counter[str] = Counter()
    for prompt in prompts:
        seen[prompt.key] += 1
        if (count := seen[prompt.key]) > 1:
            prompt.key, prompt.name = f"{prompt.key} #{count}", f"{prompt.name} #{count}"
    return prompts


def inline_prompt(raw: str, label: str = "") -> Prompt:
    name = label or " ".join(raw[: NAME_LENGTH * 4].split()) or "Blank prompt"
    if not label and len(name) > NAME_LENGTH:
        name = name[: NAME_LENGTH - 1] + "…"
    return Prompt(label=label or raw, name=name, key=label or raw, raw=raw)


def _read_entry(item: Any, place: Place, reader: Reader) -> Iterator[Prompt]:
    if isinstance(item, dict) and "role" in item:
        advice = "Put the turns in a list under `raw`, or in a JSON or YAML file."
        raise refusal(place, f"This is one turn of a chat, not a prompt. {advice}")
    entry = reader.checked(item, keys.PROMPT, place) if isinstance(item, dict) else {"raw": item}
    source = entry.get("raw", entry.get("id"))
    if source is None:
        raise refusal(place, "A prompt needs its text in `raw`, or a file in `id`.")
    source = as_text(source)
    if service := _SERVICE.match(source):
        advice = "Use a file, or a Python or JavaScript function."
        raise refusal(place, f"Prompts from `{service[0]}` are not supported. {advice}")
    label = fill_env(as_text(entry.get("label", entry.get("display", ""))), reader.environment)
    config = reader.with_files(entry.get("config", {}), place)
    config = reader.secrets.conceal(config, f"prompt {label}")
    if source.startswith(EXEC) and "\n" not in source.rstrip():
        prompts = [_command(source.strip(), label, reader)]
    elif saved := SAVED_PROMPT.fullmatch(source):
        prompts = [reader.borrowings.prompt(saved[1], label)]
    elif _is_path(source, reader):
        paths = reader.find(source)
        function = split_reference(reader.filled(source))[1]
        prompts = [
            prompt
            for path in paths
            for prompt in _read_file(path, function, label, len(paths) > 1, reader)
        ]
    else:
        prompts = [inline_prompt(source, label)]
    for prompt in prompts:
        prompt.id, prompt.config = as_text(entry.get("id", "")), config
        yield prompt


def _command(source: str, label: str, reader: Reader) -> Prompt:
    from grading.scripts.commands import CommandLine

    CommandLine(source.removeprefix(EXEC), source, reader.environment)  # Raises if it cannot run.
    prompt = inline_prompt(source, label)
    prompt.function = source
    return prompt


def _is_path(source: str, reader: Reader) -> bool:
    if "\n" in source.rstrip() or len(source) > 1000:
        return False
    if source.startswith(FILE):
        return True
    text = fill_env(source, reader.environment)
    path, _ = split_reference(text)
    if not (path.lower().endswith(_ENDINGS) or scripts.is_script_file(text)):
        return reader.trusted and "." in path and os.path.isfile(reader.folder / path)
    if not re.search(r"\s|\{\{|://", path):
        return True  # Even if it is missing: a file's name is never meant as the prompt.
    return reader.trusted and bool(matches(path, reader.folder))


def _read_file(
    path: Path, function: str, label: str, one_of_many: bool, reader: Reader
) -> list[Prompt]:
    relative, ending = reader.relative(path), path.suffix.lower()
    key = f"{label}: {relative}" if label and one_of_many else label or relative + function
    name = key if label else path.name + function
    if scripts.is_script_file(relative):
        source = reader.secrets.blank(files.read_text(path))
        is_program = ending == ".py" and not function and "get_prompt" not in source
        called = PYTHON_PROGRAM + relative if is_program else relative + function
        return [Prompt(key, name, key, source, function=called)]
    if ending in _PROGRAM_ENDINGS:
        return [_command(EXEC + shlex.quote(os.path.join(".", relative)), key, reader)]
    if ending == ".csv":
        return _read_table(path)
    texts = _texts(path, reader)
    if not texts:
        raise refusal(Place(), f"“{relative}” holds no prompt.")
    prompts = []
    for number, raw in enumerate(texts, 1):
        if ending == ".txt" or len(texts) > 1:
            reported = ": ".join(filter(None, (label, relative, raw)))
        else:
            start = f"{raw[:50]}..." if ending in (".md", ".j2") else raw
            reported = label or f"{relative}: {start}"
        position = f" #{number}" if len(texts) > 1 else ""
        prompts.append(Prompt(reported, name + position, key + position, raw))
    return prompts


def _texts(path: Path, reader: Reader) -> list[str]:
    ending = path.suffix.lower()
    if ending == ".jsonl":
        return [line for line, _ in files.json_lines(path)]
    text = files.read_text(path)
    if ending == ".txt":
        separator = re.escape(reader.environment.variable("PROMPTFOO_PROMPT_SEPARATOR") or "---")
        parts = re.split(rf"(?m)^[ \t]*{separator}[ \t]*$", text.replace("\r\n", "\n"))
        return [part.strip() for part in parts if part.strip()]
    if ending in files.DATA_ENDINGS:
        try:
            data = _chat_data(text, path)
        except ConfigError:
            if "{{" in text or "{%" in text:
                return [text]  # It may be valid once it is rendered.
            raise
        if data is None:
            return []
        return [as_text(reader.with_files(data, Place(files.shown(path))))]
    return [text]


def _chat_data(text: str, path: Path) -> Any:
    """`content: {{question}}` is not YAML, but it is clear what is meant."""
    lines = text.split("\n")
    while True:
        try:
            as_json = path.suffix.lower() == ".json"
            return files.parse_document("\n".join(lines), files.shown(path), as_json=as_json).value
        except ConfigError as error:
            index = min(error.faults[0].place.line, len(lines)) - 1
            if not (bare := _BARE_TEMPLATE.fullmatch(lines[index].rstrip())):
                raise
            lines[index] = bare[1] + json.dumps(bare[2], ensure_ascii=False)


def _read_table(path: Path) -> list[Prompt]:
    table = read_table(path, files.shown(path))
    header = [name.lower() for name in table.header]
    if "prompt" not in header:
        if len(header) > 1:
            raise refusal(
                Place(table.name, table.line), "A table of prompts needs a `prompt` column."
            )
        return [inline_prompt(text) for text in (*table.header, *(row[0] for _, row in table.rows))]
    rows = (dict(zip(header, cells, strict=True)) for _, cells in table.rows)
    return [inline_prompt(row["prompt"], row.get("label", "")) for row in rows if row["prompt"]]
