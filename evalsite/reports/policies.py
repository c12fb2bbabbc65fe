"""A gate's policy, read strictly: a slip in it must never loosen the gate."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from msgspec import Struct

from evalsite.reports.pairing import no_such
from evalsite.reports.shapes import PASS_RATE, SCORE
from evalsite.runs.digests import content_key
from grading.yamltext import YamlError, load_yaml

HUMAN, NEWLY_FAILING = "human_pass_rate", "newly_failing"
QUEUES = ("open_disputes", "needs_a_look")
SHARES = (PASS_RATE, HUMAN, NEWLY_FAILING)
BUILT_IN = (*SHARES, *QUEUES, SCORE)
LIMITS = ("min", "max", "max_drop", "max_rise")
PINNED = "pinned"
MAX_LENGTH = 100_000
MAX_REQUIREMENTS = 100
_PIN = re.compile(r"(.+)@([0-9]{1,9})")


class Requirement(Struct):
    metric: str
    min: float | None = None
    max: float | None = None
    max_drop: float | None = None
    max_rise: float | None = None
    where: dict[str, Any] = {}
    exact: bool = False
    column: str | int | None = None

    @property
    def limits(self) -> dict[str, float]:
        return {name: value for name in LIMITS if (value := getattr(self, name)) is not None}

    @property
    def needs_baseline(self) -> bool:
        return self.metric == NEWLY_FAILING or bool(self.limits.keys() - {"min", "max"})


class Policy(Struct, kw_only=True):
    min_tests: int = 1
    max_error_rate: float = 0.5
    dataset: list[str] = []
    rubric: list[str] = []
    baseline: str | int = PINNED
    column: str | int | None = None
    rounds: int = 1  # How many rounds of review were planned, each of them a look at the gate.
    require: list[Requirement]

    @property
    def rules(self) -> dict[str, Any]:
        """Without defaults, so that the same policy reads the same however it was written."""
        return _stated(self) | {"require": [_stated(each) for each in self.require]}

    @property
    def digest(self) -> str:
        return content_key(self.rules)

    @property
    def needs_baseline(self) -> bool:
        return any(each.needs_baseline for each in self.require)

    @property
    def needs_people(self) -> bool:
        return any(each.metric in (HUMAN, *QUEUES) for each in self.require)


def _stated(rules: Struct) -> dict[str, Any]:
    values = ((field, getattr(rules, field.name)) for field in msgspec.structs.fields(rules))
    return {field.name: each for field, each in values if each not in (field.default, [], {})}


def pinned_version(pin: str) -> tuple[str, int]:
    name, _at, number = pin.rpartition("@")
    return name, int(number)


def read_policy(source: Any) -> Policy:
    """From YAML or JSON text, or from what that holds. Raises ValidationError."""
    if isinstance(source, str):
        if len(source) > MAX_LENGTH:
            raise ValidationError(_("A policy may have %d characters at most.") % MAX_LENGTH)
        try:
            source = load_yaml(source)
        except YamlError as error:
            raise ValidationError(str(error)) from None
    rules = _checked_keys(source, Policy.__struct_fields__, _("The policy"))
    listed = rules.get("require")
    if not isinstance(listed, list) or not 0 < len(listed) <= MAX_REQUIREMENTS:
        raise ValidationError(
            _("`require` must list from 1 to %d requirements, like {metric: pass_rate, min: 0.85}.")
            % MAX_REQUIREMENTS
        )
    rules["require"] = [_requirement(each, number) for number, each in enumerate(listed, start=1)]
    for name in {"dataset", "rubric"} & rules.keys():
        rules[name] = rules[name] if isinstance(rules[name], list) else [rules[name]]
        if not all(isinstance(pin, str) and _PIN.fullmatch(pin) for pin in rules[name]):
            raise ValidationError(_("`%s` must be a name and a version, like support@4.") % name)
    if "max_error_rate" in rules:
        rules["max_error_rate"] = _number(rules["max_error_rate"], "`max_error_rate`", share=True)
    for name, most in (("min_tests", 10**9), ("rounds", 100)):
        if (
            type(count := rules.get(name, 1)) is not int
            or not int(name == "rounds") <= count <= most
        ):
            raise ValidationError(
                _("`%(key)s` must be a whole number, %(most)d at most.")
                % {"key": name, "most": most}
            )
    if (baseline := str(rules.get("baseline", PINNED))) != PINNED:
        if not re.fullmatch("[0-9]{1,11}", baseline):
            raise ValidationError(_("`baseline` must be `pinned`, or a run's id."))
        rules["baseline"] = int(baseline)
    return _converted(rules, Policy, _("The policy"))


def _checked_keys(given: Any, known: Sequence[str], owner: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValidationError(_("%s must be a map of keys and values.") % owner)
    for key, value in given.items():
        words = {"owner": owner, "key": key[:60]}
        if key not in known:
            raise no_such(_("%(owner)s has an unknown key, “%(key)s”.") % words, key[:60], known)
        if value is None or value in ({}, [], ""):
            raise ValidationError(_("%(owner)s gives no value for `%(key)s`.") % words)
    return dict(given)


def _converted(rules: dict[str, Any], kind: Any, owner: str) -> Any:
    try:
        return msgspec.convert(rules, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ValidationError(f"{owner}: {error}.".replace("`$.", "`")) from None


def _number(value: Any, name: str, *, share: bool) -> float:
    if isinstance(value, str) and value.endswith("%"):
        with suppress(ValueError):
            value = round(float(value[:-1]) / 100, 12)
    if type(value) not in (int, float) or not abs(value) < 1e15:
        raise ValidationError(_("%s must be a number.") % name)
    if share and not 0 <= value <= 1:
        raise ValidationError(_("%s is a share from 0 to 1: write 5%% as 0.05.") % name)
    return float(value)


def _requirement(given: Any, number: int) -> dict[str, Any]:
    owner = _("Requirement %d") % number
    rules = _checked_keys(given, Requirement.__struct_fields__, owner)
    for key in rules.keys() & LIMITS:
        name = f"{owner}: `{key}`"
        rules[key] = _number(rules[key], name, share=rules.get("metric") in SHARES)
    if problem := _problem(_converted(rules, Requirement, owner)):
        raise ValidationError(f"{owner}: {problem}")
    return rules


def limits_that_fit(metric: str) -> tuple[str, ...]:
    fitting = {HUMAN: ("min",)} | dict.fromkeys((NEWLY_FAILING, *QUEUES), ("max",))
    return fitting.get(metric, LIMITS)


def _problem(requirement: Requirement) -> str:
    metric, limits = requirement.metric, requirement.limits
    allowed = limits_that_fit(metric)
    if not limits or limits.keys() - allowed:
        return _("%(metric)s needs a limit: %(keys)s.") % {
            "metric": metric,
            "keys": ", ".join(allowed),
        }
    if metric in SHARES and any(value == 1 for key, value in limits.items() if key != "min"):
        return _("This is a share, so every run meets a limit of 1. One in a hundred is 0.01.")
    if limits.get("min", -1e15) > limits.get("max", 1e15):
        return _("`min` is above `max`.")
    if min(limits.get("max_drop", 0), limits.get("max_rise", 0)) < 0:
        return _("`max_drop` and `max_rise` cannot be negative.")
    if requirement.where and metric in (HUMAN, *QUEUES):
        return _("%s covers every test, so it takes no `where`.") % metric
    if requirement.column is not None and metric in QUEUES:
        return _("%s covers the whole run, so it takes no `column`.") % metric
    values = [each if isinstance(each, list) else [each] for each in requirement.where.values()]
    if not all(each and all(isinstance(one, str | int | float) for one in each) for each in values):
        return _("`where` gives each key a value or a list of them, like {tier: critical}.")
    return ""
