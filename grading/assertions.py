"""An assertion as written, compiled once into what the engine runs."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from grading import registry, templating
from grading.declaration import Check, Declaration
from grading.errors import BadAssertion, CheckError
from grading.phrases import quoted
from grading.subject import Subject
from grading.values import compile_value

MAX_DEPTH = 20
MAX_WEIGHT = 1_000_000
FALLBACK_SCORES = (1.0, 0.7, 0.4)
SHARED_KEYS = frozenset(
    {"type", "weight", "metric", "required", "transform", "config", "threshold", "value"}
    | {"id", "name", "description", "untrusted", "provider", "standard"}
)


class Assertion(Struct, eq=False, dict=True):
    """A check with its settings, or a group of them. A faulty one keeps its `fault`."""

    spec: Mapping[str, Any]
    type: str = ""  # Without `not-`.
    negated: bool = False
    weight: float = 1.0
    required: bool = False
    untrusted: bool = False
    metric: str = ""
    metric_is_template: bool = False
    transform: str | None = None
    fault: str = ""
    size: int = 1  # Itself and all its members: how many positions it takes.

    kind: str = "group"  # Or else its declaration's.
    declaration: Declaration | None = None
    arguments: dict[str, Any] = {}
    check: Check | None = None  # Built once, unless the value differs by cell.
    value_for: Callable[[Subject], Any] | None = None

    members: tuple[Assertion, ...] = ()
    threshold: float | None = None
    at_least: int | None = None
    step_scores: tuple[float, ...] = ()

    @property
    def asks_a_model(self) -> bool:
        return self.type == "select-best" or (self.kind == "judge" and self.type != "webhook")

    def judges(self, options: Mapping[str, Any]) -> list[Any]:
        """Each seat's judge as the config names it, given the test's options. None is the default.

        It is empty for a check that asks no model, and for a group.
        """
        if not self.asks_a_model:
            return []
        panel = self.arguments.get("judges")
        seats = panel if panel and isinstance(panel, list) else [self.spec.get("provider")]
        return [seat or options.get("provider") for seat in seats]

    def check_for(self, subject: Subject) -> Check:
        if self.check is not None:
            return self.check
        assert self.declaration and self.value_for
        return self.declaration.build({**self.arguments, "value": self.value_for(subject)})

    def walk(self) -> Iterator[Assertion]:
        yield self
        for member in self.members:
            yield from member.walk()

    def title(self, value: Any = None, translate: Callable[[str], str] = str) -> str:
        """The author's name for it, else what it demands. `value` is the rendered value."""
        if name := self.spec.get("name") or self.spec.get("description"):
            return str(name)
        if self.declaration is None:
            return self._group_title()
        value = self.spec.get("value", "") if value is None else value
        threshold = self.declaration.parameters.get("threshold")
        must = translate(self.declaration.must).format(
            value=self.declaration.check.worded(value),
            threshold=self.arguments.get("threshold", threshold and threshold.default),
        )
        return translate("Must not %s" if self.negated else "Must %s") % must

    def _group_title(self) -> str:
        if self.type == "fallback":
            return "The first of these that passes"
        if self.type != "assert-set":
            return self.type or "An assertion with no type"
        if self.at_least is not None:
            return f"At least {self.at_least} of these"
        if self.threshold is not None:
            return f"These must score at least {self.threshold:g}"
        return "All of these"

    def unknown_keys(self) -> list[str]:
        known = {"assert"} if self.type in registry.GROUP_TYPES else set()
        if self.declaration:
            known = {parameter.at for parameter in self.declaration.parameters.values()}
        return [key for key in self.spec if key not in SHARED_KEYS and key not in known]


def compile_assertion(spec: Any) -> Assertion:
    """Never raises: what is wrong goes into `fault`. Equal specs share one Assertion."""
    return compile_json(json.dumps(spec, default=str))


@lru_cache(maxsize=4096)
def compile_json(text: str) -> Assertion:
    return _compile(json.loads(text), depth=0, untrusted=False)


def optional_number(spec: Mapping[str, Any], key: str) -> float | None:
    value = spec.get(key)
    if value is None:
        return None
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise BadAssertion(f"`{key}` must be a number, not {quoted(value)}.")
    return number


def _compile(spec: Any, depth: int, untrusted: bool) -> Assertion:
    if not isinstance(spec, Mapping):
        return Assertion({}, fault=f"An assertion must be a map with a `type`, not {quoted(spec)}.")
    assertion = Assertion(spec, untrusted=untrusted or bool(spec.get("untrusted")))
    try:
        _read_shared_keys(assertion)
        if assertion.type in registry.GROUP_TYPES:
            _compile_group(assertion, depth)
        else:
            _compile_check(assertion, depth)
    except CheckError as error:
        assertion.fault = str(error)
    return assertion


def _read_shared_keys(assertion: Assertion) -> None:
    spec = assertion.spec
    name = spec.get("type")
    if isinstance(name, str):
        assertion.type, assertion.negated = name.removeprefix("not-"), name.startswith("not-")
    assertion.metric = "" if spec.get("metric") is None else str(spec["metric"])
    assertion.metric_is_template = templating.is_template(assertion.metric)
    weight = optional_number(spec, "weight")
    if weight is not None:
        if not 0 <= weight <= MAX_WEIGHT:
            raise BadAssertion(f"`weight` must be from 0 to {MAX_WEIGHT:,}, not {weight:g}.")
        assertion.weight = weight
    if not assertion.type:
        raise BadAssertion("An assertion needs a `type`, such as `contains`.")
    for key, kind, words in (
        ("required", bool, "true or false"),
        ("transform", str, "a script"),
        ("config", Mapping, "a map"),
    ):
        if spec.get(key) is not None and not isinstance(spec[key], kind):
            raise BadAssertion(f"`{key}` must be {words}, not {quoted(spec[key])}.")
    assertion.required = bool(spec.get("required"))
    assertion.transform = spec.get("transform") or None


def _compile_check(assertion: Assertion, depth: int) -> None:
    declaration = assertion.declaration = registry.find(assertion.type)
    assertion.kind = declaration.kind
    if declaration.kind == "comparison" and (depth or assertion.negated):
        raise BadAssertion(f"{assertion.type} compares a row: it cannot be negated or in a group.")
    assertion.arguments = declaration.arguments(assertion.spec)
    if "value" in assertion.arguments:
        assertion.value_for = compile_value(
            assertion.arguments["value"], declaration, assertion.spec
        )
    if assertion.value_for is None:
        assertion.check = declaration.build(assertion.arguments)


def _compile_group(assertion: Assertion, depth: int) -> None:
    spec, members = assertion.spec, assertion.spec.get("assert")
    if assertion.negated:
        raise BadAssertion(f"{assertion.type} has no `not-` form. Negate its members.")
    if not isinstance(members, Sequence) or isinstance(members, str):
        raise BadAssertion(f"{assertion.type} needs `assert`: a list of assertions.")
    if depth >= MAX_DEPTH:
        raise BadAssertion(f"Groups of assertions may nest {MAX_DEPTH} deep at most.")
    config = spec.get("config") or {}
    assertion.threshold = optional_number(spec, "threshold")
    if assertion.type == "fallback":
        if assertion.threshold is not None:
            raise BadAssertion("fallback takes no `threshold`. Put it on a step, or on the test.")
        assertion.step_scores = _step_scores(config.get("scores"), len(members))
    elif (at_least := optional_number(config, "at_least")) is not None:
        if at_least % 1 or not 1 <= at_least <= len(members):
            raise BadAssertion(f"`config.at_least` must be a whole number, 1 to {len(members)}.")
        assertion.at_least = int(at_least)
    assertion.members = tuple(_compile(each, depth + 1, assertion.untrusted) for each in members)
    assertion.size += sum(member.size for member in assertion.members)


def _step_scores(scores: Any, steps: int) -> tuple[float, ...]:
    if not steps:
        raise BadAssertion("fallback needs at least one step in `assert`.")
    if scores is None:
        return FALLBACK_SCORES + FALLBACK_SCORES[-1:] * steps
    numbers = isinstance(scores, list) and all(isinstance(each, int | float) for each in scores)
    if not numbers or len(scores) != steps or not all(0 <= each <= 1 for each in scores):
        raise BadAssertion(f"`config.scores` must list {steps} numbers from 0 to 1, one a step.")
    return tuple(scores)
