"""Which stored outcomes still stand under a changed test. It touches no database."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evalsite.configs.untrusted import reads_machine
from evalsite.runs.definitions import Test
from evalsite.runs.digests import content_key, same_json
from evalsite.runs.records import ResultRow, outcome_from
from grading.aggregation import ERROR, SKIPPED, aggregate
from grading.assertions import Assertion, optional_number
from grading.engine import transform_of
from grading.results import Component, Outcome, Result
from grading.runner import NOT_NEEDED

# From a judge as a config names it, and an ability, to the model that would now answer: None if
# that is unknown, and empty if it is a script that has been edited.
JudgeNamer = Callable[[Any, str], str | None]

# These say what an outcome counts for. None of them changes the outcome.
_BOOKKEEPING = frozenset({"weight", "metric", "required", "id", "name", "description", "standard"})
_JUDGE_OPTIONS = ("rubricPrompt", "factuality")
_TOOL_OPTIONS = ("tools", "functions")
_SCRIPTS = ("javascript", "python", "ruby")


class Leaf(Struct, frozen=True):
    position: int
    assertion: Assertion
    version: int  # Of its check's code.
    identity: str  # Equal for two checks that would find the same in the same cell.
    reads_outside: bool  # A file or variable, which may have changed since.


def known_outcomes(
    old: Test, results: Sequence[ResultRow], new: Test, name_judge: JudgeNamer | None = None
) -> dict[int, Outcome]:
    """For `grade_cell`: by position in `new`, the stored outcomes that need no second look.

    Their judge calls are marked as cached, so that they are not counted as spent again.
    """
    if not results or not same_json(old.vars, new.vars):
        return {}
    known = {}
    for leaf, old_positions in pairs_between(old, new):
        for old_position in old_positions:
            row = results[old_position]
            version = row[6].get("version", 1) if row[6] else 1
            if row[2] not in ("pass", "fail") or version != leaf.version:
                continue
            outcome = outcome_from(row)
            if outcome.calls:
                if name_judge and _judge_changed(leaf.assertion, new, outcome, name_judge):
                    continue
                for call in outcome.calls:
                    call.cached = True
            known[leaf.position] = outcome
            break
    return known


def pairs_between(old: Test, new: Test) -> Sequence[tuple[Leaf, Sequence[int]]]:
    """Each check of `new`, with the positions in `old` of the checks that equal it."""
    same_notes = old.metadata == new.metadata and old.description == new.description
    return _pairs(
        tuple(old.assertions), _options(old), tuple(new.assertions), _options(new), same_notes
    )


def _options(test: Test) -> str:
    return json.dumps(test.options, default=str) if test.options else "{}"


@lru_cache(maxsize=4096)
def _pairs(
    old: tuple[Assertion, ...],
    old_options: str,
    new: tuple[Assertion, ...],
    new_options: str,
    same_notes: bool,
) -> list[tuple[Leaf, Sequence[int]]]:
    positions: dict[str, list[int]] = {}
    for leaf in _leaves(old, old_options):
        positions.setdefault(leaf.identity, []).append(leaf.position)
    pairs: list[tuple[Leaf, Sequence[int]]] = []
    for leaf in _leaves(new, new_options):
        assertion = leaf.assertion
        reads_notes = assertion.type in _SCRIPTS or "redteam" in assertion.type
        # max-score ranks by the other checks' results, and costs nothing.
        fresh = leaf.reads_outside or assertion.type == "max-score"
        equals = [] if fresh or (reads_notes and not same_notes) else positions.get(leaf.identity)
        pairs.append((leaf, equals or []))
        if equals:  # Someone who asks a judge twice wants two answers.
            positions[leaf.identity] = [*equals[1:], equals[0]]
    return pairs


def _leaves(assertions: Sequence[Assertion], options: str) -> Iterator[Leaf]:
    start = 0
    for top in assertions:
        for leaf in _leaves_of(top, options):
            yield replace(leaf, position=start + leaf.position) if start else leaf
        start += top.size


@lru_cache(maxsize=4096)
def _leaves_of(top: Assertion, options_text: str) -> list[Leaf]:
    options = json.loads(options_text)
    leaves = []

    def visit(assertion: Assertion, position: int, transforms: list[Any]) -> None:
        if assertion.declaration:
            identity = _identity(assertion, transforms, options)
            judge = identity.pop("provider", None)  # It is named by the calls that it answered.
            key = content_key([identity, judge])
            version = assertion.declaration.version
            leaves.append(Leaf(position, assertion, version, key, reads_machine(identity)))
        position += 1
        for member in assertion.members:
            visit(member, position, [*transforms, *filter(None, [assertion.transform])])
            position += member.size

    visit(top, 0, [*filter(None, [transform_of(options)])])
    return leaves


def _identity(leaf: Assertion, transforms: list[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    spec = {key: value for key, value in leaf.spec.items() if key not in _BOOKKEEPING}
    spec.pop("untrusted", None)  # It decides whether a check may run, and not what it finds.
    config = dict(spec.pop("config", None) or {})
    config.pop("judges", None)
    spec.pop("provider", None)
    identity: dict[str, Any] = {"spec": spec, "config": config, "transforms": transforms}
    if leaf.asks_a_model:
        identity["provider"] = leaf.judges(options)
        identity["options"] = [options.get(name) for name in _JUDGE_OPTIONS]
    elif "tool" in leaf.type or "function" in leaf.type:
        identity["options"] = [options.get(name) for name in _TOOL_OPTIONS]
    elif leaf.type in _SCRIPTS:
        identity["config"] = leaf.spec.get("config") or {}
        identity["test"] = options if "options" in str(spec.get("value")) else None
    return identity


def _judge_changed(leaf: Assertion, test: Test, outcome: Outcome, name_judge: JudgeNamer) -> bool:
    """The same name can come to mean another model: a connection is edited, a default moves."""
    judges = leaf.judges(test.options)
    for call in outcome.calls:
        if call.model and call.ability != "webhook":
            now = {name_judge(judge, call.ability) for judge in judges}
            if "" in now or (None not in now and call.model not in now):
                return True
    return False


def needed_a_judge(result: Result, test: Test) -> bool:
    """`Result.judged`, which the engine cannot tell when it is handed the judges' outcomes."""
    if result.judged or not any(map(_holds_judge, test.assertions)) or result.output is None:
        return result.judged
    if test.settings.get("assertScoringFunction"):
        return True
    by_rules = [_without_judges(component) for component in result.components]
    verdict = aggregate(by_rules, optional_number(test.settings, "threshold"))[0]
    return verdict.status in (SKIPPED, ERROR)


@lru_cache(maxsize=4096)
def _holds_judge(assertion: Assertion) -> bool:
    return any(leaf.kind == "judge" and leaf.weight for leaf in assertion.walk())


def _without_judges(component: Component) -> Component:
    assertion = component.assertion
    if not _holds_judge(assertion):
        return component
    if assertion.type == "assert-set":
        members = [_without_judges(member) for member in component.components]
        outcome, low, high = aggregate(members, assertion.threshold, assertion.at_least)
        return Component(assertion, outcome, "", low, high, members)
    tried = [step for step in component.components if step.outcome.status is not SKIPPED]
    if tried and not any(_holds_judge(step.assertion) for step in tried):
        return component
    return Component(assertion, NOT_NEEDED, "", 0.0, 1.0)
