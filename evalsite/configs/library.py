"""Rubrics, datasets and prompts that a server keeps. They come from a browser: never trusted."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evalsite.configs.findings import suggestion
from evalsite.configs.plan import Prompt, Setup, StoredRubric
from grading import registry
from grading.errors import BadAssertion, CheckError
from grading.phrases import quoted

DATASET = "dataset:"
SAVED_PROMPT = re.compile(r"prompt:([^\s{][^\n{]{0,120})")  # `prompt: {{text}}` is just a prompt.
FROM_DATASET = "$dataset"  # Marks a test. It is a key so that it outlasts a trip through a hook.
PLACEMENT_KEYS = ("weight", "metric", "required", "transform")  # A config's say over a rubric.
_DATASET_KEYS = ("id", "description", "metadata", "vars", "assert", "threshold", "providerOutput")


class NotStored(CheckError):
    pass


def unknown_name(kind: str, name: str, known: Iterable[str]) -> NotStored:
    hint = suggestion(name, list(known))
    return NotStored(f"There is no {kind} named “{name}” in this project. {hint}".strip())


def version_number(kind: str, name: str, reference: str, latest: int) -> int:
    """The one that `name@3` pins, or else the latest."""
    _name, pinned, number = (part.strip() for part in reference.partition("@"))
    if not pinned:
        return latest
    if number.isdecimal() and len(number) < 9 and 0 < int(number) <= latest:
        return int(number)
    raise NotStored(f"The {kind} “{name}” has no version “{number}”. Its latest is {latest}.")


@dataclass(frozen=True)
class Library:
    """Each takes `name` or `name@3`, and the project that the config names. Raises NotStored."""

    rubric: Callable[[str, str], StoredRubric]
    dataset: Callable[[str, str], tuple[str, int, Iterable[dict[str, Any]]]]
    prompt: Callable[[str, str], tuple[str, str]]  # Its name and its text.


def rubric_assertion(name: str, number: int, content: Mapping[str, Any]) -> dict[str, Any]:
    judge = content.get("judge") or ""
    threshold = content.get("threshold")
    return {
        "type": "assert-set",
        "name": name,
        "untrusted": True,
        **({} if threshold is None else {"threshold": threshold}),
        "config": {
            "rubric": {"name": name, "version": number, "guidance": content.get("guidance") or ""}
        },
        "assert": [criterion_assertion(each, judge) for each in content["criteria"]],
    }


def criterion_assertion(criterion: Mapping[str, Any], judge: str = "") -> dict[str, Any]:
    """Examples test the criterion. Only those marked `teach` are shown to its judge."""
    spec = _with_judge({key: value for key, value in criterion.items() if key != "examples"}, judge)
    taught = [
        {"output": each["output"], "pass": each["pass"], "reason": each.get("note", "")}
        for each in criterion.get("examples", ())
        if each.get("teach")
    ]
    if taught and takes(spec, "examples"):
        spec["config"] = {**(spec.get("config") or {}), "examples": taught}
    return spec


def takes(spec: Mapping[str, Any], parameter: str) -> bool:
    try:
        return parameter in registry.find(str(spec.get("type")).removeprefix("not-")).parameters
    except BadAssertion:
        return False


def _with_judge(spec: Any, judge: str) -> Any:
    if not judge or not isinstance(spec, dict):
        return spec
    if isinstance(spec.get("assert"), list):
        return {**spec, "assert": [_with_judge(member, judge) for member in spec["assert"]]}
    # Only a judge that writes text takes a prompt; the others need another kind of model.
    return {"provider": judge, **spec} if takes(spec, "rubric_prompt") else spec


class Borrowings:
    """What one load takes from its library. A name is looked up once, whatever is published."""

    def __init__(self, library: Library | None, setup: Setup) -> None:
        self._library, self._setup = library, setup
        self.rubrics: dict[str, StoredRubric] = {}

    def assertion(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        reference = spec.get("value")
        if not isinstance(reference, str) or not reference.strip():
            raise BadAssertion(f"`value` must be a rubric's name, not {quoted(reference)}.")
        if reference not in self.rubrics:
            rubric = self._opened().rubric(reference, self._setup.project)
            _record(self._setup.rubrics, "rubric", rubric.name, rubric.number)
            self.rubrics[reference] = rubric
        placement = {key: spec[key] for key in PLACEMENT_KEYS if key in spec}
        return rubric_assertion(*self.rubrics[reference]) | placement

    def tests(self, reference: str) -> Iterator[dict[str, Any]]:
        """Without the keys that would run a script or choose a model."""
        wanted = reference.removeprefix(DATASET).strip()
        name, number, tests = self._opened().dataset(wanted, self._setup.project)
        _record(self._setup.datasets, "dataset", name, number)
        for test in tests:
            yield {FROM_DATASET: name} | {key: test[key] for key in _DATASET_KEYS if key in test}

    def prompt(self, reference: str, label: str) -> Prompt:
        """Its versions pair with each other across runs, unless the config names several."""
        name, text = self._opened().prompt(reference, self._setup.project)
        label = label or name
        return Prompt(label=label, name=label, key=label, raw=text, untrusted=True)

    def _opened(self) -> Library:
        if self._library is None:
            raise NotStored("Stored rubrics, datasets and prompts cannot be reached from here.")
        return self._library


def _record(used: dict[str, int], kind: str, name: str, number: int) -> None:
    if used.setdefault(name, number) != number:
        raise NotStored(
            f"A run uses one version of a {kind}, and this config names versions {used[name]} "
            f"and {number} of “{name}”."
        )
