"""Whether two runs held their tests to the same assertions and judges."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q, QuerySet

from evalsite.configs.grader_files import HOOK, files_in
from evalsite.configs.keys import GRADING_OPTIONS
from evalsite.reports.scans import Graders
from evalsite.runs.digests import content_key
from evalsite.runs.models import RESULTS_A_CELL, AssertionResult, Cell, Definition, Run
from evalsite.runs.summaries import summary_of

_SCORING = ("threshold", "assertScoringFunction")
# These change no verdict.
_LABELS = frozenset({"untrusted", "name", "description"})  # Of an assertion, not in its config.
_ACCESS = frozenset({"apiKey", "apiKeyEnvar", "apiBaseUrl"})
_CELLS_SEARCHED_FOR_JUDGES = 2_000
_DIGESTS_A_QUERY = 5_000


@dataclass
class GraderChanges:
    tests: set[int] = field(default_factory=set)  # The new run's tests that were graded otherwise.
    removed: Counter[str] = field(default_factory=Counter)  # Tests, by an assertion as JSON.
    added: Counter[str] = field(default_factory=Counter)
    settings: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # Name, old, new.
    files: list[str] = field(default_factory=list)  # Edited, and named by some test's graders.
    hooks: list[str] = field(default_factory=list)  # Their files: edited, added or removed.
    judges: tuple[str, str] | None = None  # The models that answered, if they differ.

    def __bool__(self) -> bool:
        return bool(self.tests or self.judges)


def grader_changes(
    old: Run, new: Run, tests: Mapping[int, tuple[Graders, Graders]], files: list[str]
) -> GraderChanges:
    """`tests` has each one's graders in both runs. Digests can differ and yet grade alike."""
    changes = GraderChanges()
    ways = Counter(way for way in tests.values() if way[0] != way[1])
    settings = [_settings(run) if ways else {} for run in (old, new)]
    lists = {(was[1], now[1]) for was, now in ways if was[1] != now[1]}
    old_lists = _assertions(old, {was for was, _ in lists})
    new_lists = _assertions(new, {now for _, now in lists})
    differing = set()
    for (was, now), count in ways.items():
        before, after = settings[0].get(was[0], {}), settings[1].get(now[0], {})
        for name in sorted({*before, *after}) if before != after else ():
            if before.get(name) != after.get(name):
                changes.settings[name, before.get(name, ""), after.get(name, "")] += count
                differing.add((was, now))
        if was[1] != now[1]:
            had, has = old_lists[was[1]], new_lists[now[1]]
            for here, there, found in (
                (had, has, changes.removed),
                (has, had, changes.added),
            ):
                for key in here.keys() - there.keys():
                    found[_readable(_essence(here[key]))] += count
                    differing.add((was, now))
    changes.hooks = [each.removeprefix(HOOK) for each in files if each.startswith(HOOK)]
    files = [each for each in files if not each.startswith(HOOK)]
    if naming := _definitions_naming(new, files):
        for was, now in set(tests.values()):
            if not naming.isdisjoint([now[0], *json.loads(now[1])]):
                differing.add((was, now))
                changes.files = files
    changes.tests = {test for test, way in tests.items() if changes.hooks or way in differing}
    if old != new and (was_by := _judges(old)) and (now_by := _judges(new)) and was_by != now_by:
        changes.judges = was_by, now_by
    return changes


def _essence(value: Any) -> Any:
    if not isinstance(value, dict):
        return [_essence(each) for each in value] if isinstance(value, list) else value
    kept = {name: each for name, each in value.items() if name not in _ACCESS}
    return {name: each if name == "value" else _essence(each) for name, each in kept.items()}


def _unlabelled(spec: Any) -> Any:
    if not isinstance(spec, dict):
        return spec
    kept = {name: each for name, each in spec.items() if name not in _LABELS}
    members = kept.get("assert")
    return kept | {"assert": list(map(_unlabelled, members))} if isinstance(members, list) else kept


def _definitions(run: Run) -> QuerySet[Definition]:
    return Definition.objects.filter(run=run)


def _definitions_naming(run: Run, files: list[str]) -> set[int]:
    if not files:
        return set()
    edited = set(files)
    signs = ('"file://', '"provider":', '"judges":')
    naming = Q.create([("text__contains", sign) for sign in signs], Q.OR)
    texts = _definitions(run).filter(naming).values_list("digest", "text")
    return {digest for digest, text in texts.iterator() if files_in(json.loads(text)) & edited}


def _settings(run: Run) -> dict[int, dict[str, str]]:
    named = Q()
    for name in (*GRADING_OPTIONS, *_SCORING):
        named |= Q(text__contains=f'"{name}":')
    found = {}
    for digest, text in _definitions(run).filter(named).values_list("digest", "text").iterator():
        test = json.loads(text)
        options = test.get("options") if isinstance(test.get("options"), dict) else {}
        values = {name: test.get(name) for name in _SCORING}
        values |= {name: options.get(name) for name in GRADING_OPTIONS}
        found[digest] = {
            name: each if isinstance(each, str) else _readable(_essence(each))
            for name, each in values.items()
            if each is not None
        }
    return found


def _assertions(run: Run, lists: set[str]) -> dict[str, dict[str, Any]]:
    parsed = {text: json.loads(text) for text in lists}
    wanted, specs = iter({digest for each in parsed.values() for digest in each}), {}
    while some := list(itertools.islice(wanted, _DIGESTS_A_QUERY)):
        for digest, text in _definitions(run).filter(digest__in=some).values_list("digest", "text"):
            spec = json.loads(text)
            specs[digest] = content_key(_essence(_unlabelled(spec))), spec
    return {text: _numbered(specs[each] for each in digests) for text, digests in parsed.items()}


def _numbered(keyed: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """One that is listed twice counts twice towards a score."""
    seen: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    return {f"{key} {next(seen[key])}": spec for key, spec in keyed}


def _readable(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _judges(run: Run) -> str:
    """A default judge is in no definition, so this looks at who answered the first cells."""
    if not summary_of(run, ["total"]).overall.total("judge_calls"):
        return ""
    judged = Cell.objects.filter(id__range=run.id_range, facts__contains='"judge_calls"')
    start = judged.order_by("id").values_list("id", flat=True)[0]
    end = min(start + _CELLS_SEARCHED_FOR_JUDGES, run.id_range[1])
    results = AssertionResult.objects.filter(
        id__range=(start * RESULTS_A_CELL, end * RESULTS_A_CELL), extra__contains='"calls":'
    )
    extras = results.order_by("id").values_list("extra", flat=True)[:200]
    names = {call.get("model") for extra in extras for call in (extra or {}).get("calls", ())}
    return ", ".join(sorted(map(str, filter(None, names))))
