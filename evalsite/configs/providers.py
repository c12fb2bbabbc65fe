"""Providers, in each of the ways that a config names one."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evalsite.configs import files, keys
from evalsite.configs.findings import as_list, refusal
from evalsite.configs.placeholders import fill_env
from evalsite.configs.plan import Place, ProviderSpec
from evalsite.configs.reader import Reader, names_file
from grading.jsontext import as_text
from grading.phrases import quoted

JUDGE_ROLES = ("text", "embedding", "classification", "moderation")
_NOWHERE = Place()


def provider_spec(value: Any, place: Place = _NOWHERE) -> ProviderSpec:
    """A provider named as text, as a map with an `id`, or as `{id: settings}`.

    A map that names no provider gives an empty id.
    """
    entry = _with_id(value)
    config, env, delay = entry.get("config"), entry.get("env"), entry.get("delay")
    return ProviderSpec(
        id=str(entry.get("id") or "").strip(),
        label=as_text(entry.get("label") or ""),
        config=config if isinstance(config, dict) else {},
        transform=str(entry.get("transform") or ""),
        delay_ms=delay if isinstance(delay, int | float) else 0,
        env=env if isinstance(env, dict) else {},
        place=place,
    )


def _with_id(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {"id": value} if isinstance(value, str) else {}
    if len(value) == 1 and not value.keys() & keys.PROVIDER.keys:
        [(name, settings)] = value.items()
        if settings is None or isinstance(settings, dict):
            # In this form an inner `id` only names the column.
            settings = settings or {}
            return {"label": settings.get("id"), **settings, "id": name}
    return value


def read_providers(
    value: Any, place: Place, reader: Reader
) -> list[tuple[ProviderSpec, list[Any]]]:
    """Each provider under test, with the prompts that it is limited to."""
    found = []
    for entry, at in _entries(value, place, reader, 0):
        if not entry.get("id"):
            reader.fault(at, "A provider needs an `id`, such as `openai:chat:gpt-4.1-mini`.")
            continue
        spec = provider_spec(entry, at)
        with reader.at(at):
            name = reader.blank(fill_env(spec.name, reader.environment))
            spec.label = name if spec.label or name != spec.id else ""
        found.append((spec, as_list(entry.get("prompts"))))
    return found


def read_named_provider(value: Any, place: Place, reader: Reader) -> Any:
    """A judge, or a test's own provider, as it is stored: files read in, and keys taken out."""
    if isinstance(value, dict) and value.keys() & JUDGE_ROLES:
        if "id" in value:  # It is the text judge, beside the others that the map names.
            own = {name: each for name, each in value.items() if name not in JUDGE_ROLES}
            value = {"text": own} | {role: value[role] for role in JUDGE_ROLES if role in value}
        for name in value.keys() - JUDGE_ROLES:
            reader.unknown_key(reader.place(value, name, place), name, "a judge", JUDGE_ROLES)
        return {
            role: read_named_provider(each, reader.place(value, role, place), reader)
            for role, each in value.items()
            if role in JUDGE_ROLES and each is not None
        }
    entries = [entry for entry, _ in _entries(value, place, reader, 0)]
    if len(entries) > 1:
        reader.fault(place, f"One provider is expected here, not {len(entries)}.")
    if not entries:
        return None
    if "id" not in entries[0]:
        reader.warn(place, "This provider has no `id`, so anything that calls it will be an error.")
    return entries[0]["id"] if entries[0].keys() == {"id"} else entries[0]


def _entries(
    value: Any, place: Place, reader: Reader, depth: int
) -> Iterator[tuple[dict[str, Any], Place]]:
    for item, at in reader.entries(value, place):
        with reader.at(at):
            if not isinstance(item, str | dict):
                raise refusal(at, f"A provider must be text or a map, not {quoted(item)}.")
            entry = reader.checked(_with_id(item), keys.PROVIDER, at)
            name = entry.get("id", "")
            if not (names_file(name) and name.lower().endswith(files.DATA_ENDINGS)):
                yield _stored(entry, at, reader), at
                continue
            if depth >= files.MAX_FILE_DEPTH:
                raise refusal(at, f"“{name}” leads back to itself.")
            del entry["id"]
            overrides = _stored(entry, at, reader)
            for path in reader.find(name):
                inner = _entries(reader.data(path), Place(files.shown(path)), reader, depth + 1)
                for loaded, loaded_at in inner:
                    config = loaded.get("config", {}) | overrides.get("config", {})
                    yield loaded | overrides | ({"config": config} if config else {}), loaded_at


def _stored(entry: dict[str, Any], place: Place, reader: Reader) -> dict[str, Any]:
    if "config" in entry:
        entry["config"] = reader.with_files(entry["config"], place)
    if names_file(entry.get("transform")):
        entry["transform"] = reader.script(entry["transform"])
    reader.warn_of_unset_variables(entry, place)
    return reader.secrets.conceal(entry, Path(place.file).name)
