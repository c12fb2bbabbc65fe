"""What a rubric holds: its shape, its faults, and whether its examples come out as they should."""

from __future__ import annotations

import hashlib
import json
import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from msgspec import Meta, Struct, field

from evalsite.configs.findings import suggestion
from evalsite.configs.library import criterion_assertion, rubric_assertion
from evalsite.suites.kinds import NEED_TRUST, kind_of
from grading.assertions import SHARED_KEYS, Assertion, compile_assertion
from grading.checks.rubrics import Rubric as JudgedRubric
from grading.environment import Environment
from grading.registry import GROUP_TYPES
from grading.runner import Runner
from grading.subject import Subject
from grading.values import static_fault

Content = dict[str, Any]
Criterion = dict[str, Any]

MAX_CRITERIA = 100
MAX_EXAMPLES = 50  # Of one criterion.
MAX_SIZE = 2_000_000  # Characters, as JSON.
_ID = re.compile(r"[\w-]{1,40}", re.ASCII)


class _Example(Struct, forbid_unknown_fields=True, omit_defaults=True):
    output: str
    passes: bool = field(name="pass")
    note: str = ""
    teach: bool = False  # The criterion's judge is shown it.
    vars: dict[str, Any] = {}
    prompt: str = ""


class _Content(Struct, forbid_unknown_fields=True):
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None  # None: all must hold.
    judge: str = ""  # A connection. Empty leaves the choice to the run.
    guidance: str = ""
    criteria: list[dict[str, Any]] = []


def well_formed(given: Any) -> Content:
    """With every key in place and an id on each criterion. The criteria may still have faults."""
    try:
        content = msgspec.structs.asdict(msgspec.convert(given, _Content, strict=False))
        content["criteria"] = [_criterion(each) for each in content["criteria"]]
        size = len(json.dumps(content, ensure_ascii=False, allow_nan=False))
    except (ValueError, TypeError, RecursionError) as error:
        raise ValidationError(_("This is not a rubric: %s.") % error) from None
    ids = [each["id"] for each in content["criteria"]]
    if len(ids) > MAX_CRITERIA:
        raise ValidationError(_("A rubric may have %d criteria at most.") % MAX_CRITERIA)
    if len(set(ids)) < len(ids):
        raise ValidationError(_("Two criteria have the same id."))
    if size > MAX_SIZE:
        raise ValidationError(_("A rubric and its examples may come to 2 MB at most."))
    for criterion in content["criteria"]:
        _refuse_stray_keys(criterion)
    return content


def _criterion(given: dict[str, Any]) -> Criterion:
    criterion = {"id": secrets.token_hex(4), "name": "", **given}
    if not (isinstance(criterion["id"], str) and _ID.fullmatch(criterion["id"])):
        raise ValueError("an id is up to 40 letters, digits and dashes")
    for key in ("name", "type", "standard"):
        if not isinstance(criterion.get(key, ""), str):
            raise ValueError(f"a criterion's {key} must be text")
    if not isinstance(criterion.get("config") or {}, dict):
        raise ValueError("a criterion's config must be a map")
    examples = msgspec.convert(criterion.pop("examples", None) or [], list[_Example])
    if len(examples) > MAX_EXAMPLES:
        raise ValidationError(_("A criterion may have %d examples at most.") % MAX_EXAMPLES)
    return criterion | {"examples": msgspec.to_builtins(examples)} if examples else criterion


def _refuse_stray_keys(criterion: Criterion) -> None:
    """No form shows one, so a slip would never be seen."""
    for check in compiled(criterion).walk():
        for key in _stray_keys(check):
            known = {*SHARED_KEYS, "examples", *getattr(check.declaration, "parameters", ())}
            problem = _("A criterion of the type %(type)s has no “%(key)s”.")
            problem %= {"type": check.type, "key": key[:60]}
            raise ValidationError(f"{problem} {suggestion(key, known - {key})}".strip())


def _stray_keys(check: Assertion) -> list[str]:
    """An unknown type is a fault of its own, and its keys cannot be told."""
    return check.unknown_keys() if check.declaration or check.type in GROUP_TYPES else []


def as_criterion(spec: Mapping[str, Any]) -> Criterion:
    """From a config's assertion. The examples that its judge is shown become its own."""
    assertion = compile_assertion(spec)
    criterion = _editable(assertion) | {"name": assertion.title()[:100]}
    if taught := taught_by(assertion):
        criterion["config"] = without(spec["config"], "examples")
        criterion["examples"] = [
            without(each, "reason") | {"note": each.get("reason", ""), "teach": True}
            for each in taught
        ]
    return criterion


def _editable(assertion: Assertion) -> dict[str, Any]:
    """Without what would outrank the new rubric unseen: a judge, or another rubric's marks."""
    hidden = ("id", "untrusted", "standard", "provider", *_stray_keys(assertion))
    spec = without(assertion.spec, *hidden)
    if assertion.members:
        spec["assert"] = [_editable(member) for member in assertion.members]
        if config := without(spec.pop("config", None) or {}, "rubric"):
            spec["config"] = config
    return spec


def taught_by(check: Assertion) -> list[dict[str, Any]]:
    """The examples that its judge is shown."""
    examples = check.arguments.get("examples")
    given = examples if isinstance(examples, list) else []
    return [it for it in given if isinstance(it, dict) and isinstance(it.get("output"), str)]


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def without(holder: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in holder.items() if key not in keys}


def compiled(criterion: Criterion, judge: str = "") -> Assertion:
    return compile_assertion(criterion_assertion(criterion, judge) | {"untrusted": True})


def title_of(criterion: Criterion) -> str:
    if criterion.get("name") or criterion.get("value"):
        return compiled(criterion).title()
    return kind_of(criterion).title


def takes_examples(criterion: Criterion) -> bool:
    """An example is only text, so it has no speed, cost or trace."""
    return all(each.kind != "fact" for each in compiled(criterion).walk())


def own_fault(assertion: Assertion) -> str:
    """Leaves out the faults of a group's members."""
    if assertion.fault:
        return assertion.fault
    if assertion.declaration is None:
        return "" if assertion.members else _("Add a check to this group.")
    if assertion.kind == "comparison":
        return _("This compares the columns of a row, which a rubric cannot do.")
    if assertion.type in NEED_TRUST:
        return _("This runs only in a config from the command line, and never in a rubric.")
    has_words = assertion.spec.get("value") or assertion.spec.get("rubricPrompt")
    if issubclass(assertion.declaration.check, JudgedRubric) and not has_words:
        return f"{assertion.type} needs `value`: rubric."
    return static_fault(assertion, Environment()) or ""


def fault_of(criterion: Criterion) -> str:
    return next(filter(None, map(own_fault, compiled(criterion).walk())), "")


def sound_part(content: Content) -> Content:
    """What a preview can grade while some criteria are half typed."""
    return content | {"criteria": [each for each in content["criteria"] if not fault_of(each)]}


def obstacles(content: Content, *, with_causes: bool = True) -> list[str]:
    """Why it cannot be published. The causes are in a config's terms."""
    found = [
        _("“%s” is not finished.") % title_of(each) + (f" {fault}" if with_causes else "")
        for each in content["criteria"]
        if (fault := fault_of(each))
    ]
    if not any(compiled(each).weight for each in content["criteria"]):
        found.append(_("A rubric needs a criterion that can fail an output."))
    elif compile_assertion(rubric_assertion("", 0, content)).size > 4 * MAX_CRITERIA:
        found.append(_("A rubric may hold %d checks at most.") % (4 * MAX_CRITERIA))
    return found


class TriedExample(Struct):
    criterion: Criterion
    example: dict[str, Any]
    status: str  # "skipped" when it takes a judge, and none was asked.
    reason: str

    @property
    def broken(self) -> bool:
        return self.status not in ("skipped", "pass" if self.example["pass"] else "fail")


def example_subject(example: Mapping[str, Any], environment: Environment) -> Subject:
    output, variables = example["output"], example.get("vars", {})
    prompt = example.get("prompt", "")
    return Subject(output, variables, prompt, {"output": output}, {"vars": variables}, environment)


def try_examples(content: Content) -> Iterator[TriedExample]:
    """By the rules alone: no model is called."""
    for criterion in sound_part(content)["criteria"]:
        assertion = compiled(without(criterion, "weight"))
        for example in criterion.get("examples", ()):
            outcome = Runner({}).run(assertion, example_subject(example, Environment()), 0).outcome
            yield TriedExample(criterion, example, outcome.status.value, outcome.reason)
