"""What changed between two runs: prompts, models, data, rubric and judge."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec
from django.utils.translation import gettext as _

from evalsite.configs.plan import ProviderSpec
from evalsite.reports import wording
from evalsite.reports.demands import demand_of, in_words
from evalsite.reports.pairing import Pairing
from evalsite.reports.shapes import ConfigChange
from evalsite.runs.standards import rubric_of
from grading.assertions import Assertion, compile_assertion

_TEXT_LENGTH = 20_000
_MOST_LISTED = 8


def config_changes(pairing: Pairing, columns: list[tuple[int, int]]) -> list[ConfigChange]:
    changes = [*_columns(pairing, columns), *_data(pairing), *_graders(pairing)]
    for change in changes:
        change.old, change.new = _from_the_difference(change.old, change.new)
    return changes


def _from_the_difference(old: str, new: str) -> tuple[str, str]:
    """A long text is cut to a part in which it differs."""
    start = 0
    while len(old) > start + _TEXT_LENGTH and old.startswith(
        new[start : start + 1000] or "\0", start
    ):
        start += 1000
    return old[start : start + _TEXT_LENGTH], new[start : start + _TEXT_LENGTH]


def _columns(pairing: Pairing, columns: list[tuple[int, int]]) -> Iterator[ConfigChange]:
    old, new = pairing.old.run.setup.columns, pairing.new.run.setup.columns
    prompts, models = {}, {}
    for was, now in ((old[was], new[now]) for was, now in columns):
        prompts[was.prompt.raw, now.prompt.raw] = now.prompt.name
        before, after = (_model(each.provider, each.prompt.config) for each in (was, now))
        models[before, after] = now.provider.name
    for (before, after), name in prompts.items():
        if before != after:
            yield ConfigChange("prompt", _("Prompt: %s") % wording.short(name), before, after)
    for (before, after), name in models.items():
        if before != after:
            yield ConfigChange("model", _("Model: %s") % wording.short(name), before, after)


def _model(provider: ProviderSpec, laid_over: Mapping[str, object]) -> str:
    settings = {**provider.config, **laid_over}
    if provider.transform:
        settings["transform"] = provider.transform
    plain = msgspec.to_builtins(settings, enc_hook=str)
    lines = (f"{name}: {json.dumps(plain[name], ensure_ascii=False)}" for name in sorted(plain))
    return "\n".join([provider.id, *lines])


def _versions(stored: Mapping[str, int]) -> str:
    return ", ".join(f"{name}@{number}" for name, number in sorted(stored.items()))


def _data(pairing: Pairing) -> Iterator[ConfigChange]:
    old, new = pairing.old.run, pairing.new.run
    if old.setup.datasets != new.setup.datasets:
        before, after = _versions(old.setup.datasets), _versions(new.setup.datasets)
        yield ConfigChange("data", _("Dataset"), before, after)
    for count, text in (
        (pairing.added, _("%s added")),
        (pairing.removed, _("%s removed")),
        (len(pairing.edited), _("%s with the same id and other vars")),
    ):
        if count:
            yield ConfigChange("data", text % wording.tests(count))


def _graders(pairing: Pairing) -> Iterator[ConfigChange]:
    old, new, graders = pairing.old.run.setup, pairing.new.run.setup, pairing.graders
    names = {name for name, _number in old.rubrics.items() ^ new.rubrics.items()}
    (had, removed), (has, added) = (
        _rubrics_apart(each, names) for each in (graders.removed, graders.added)
    )
    for name in sorted(names):
        yield ConfigChange("rubric", _rubric(name, old.rubrics.get(name), new.rubrics.get(name)))
        if name in had and name in has:
            yield from _within_rubric(had[name], has[name])
    if removed or added:
        text = _("Assertions, in %s") % wording.tests(len(graders.tests))
        yield ConfigChange("rubric", text, _listed(removed), _listed(added))
    for (name, before, after), tests in graders.settings.most_common(_MOST_LISTED):
        words = {"name": _("Judge") if name == "provider" else name, "tests": wording.tests(tests)}
        text = _("%(name)s, in %(tests)s") % words
        yield ConfigChange(
            "judge" if name in ("provider", "rubricPrompt") else "rubric", text, before, after
        )
    for path in graders.files[:_MOST_LISTED]:
        yield ConfigChange("rubric", _("The file %s was edited") % wording.short(path, 200))
    for path in graders.hooks[:_MOST_LISTED]:
        text = _("The hooks in %s were edited, added or removed") % wording.short(path, 200)
        yield ConfigChange("rubric", text)
    if graders.judges:
        yield ConfigChange("judge", _("The judges that answered"), *graders.judges)


def _rubrics_apart(
    assertions: Counter[str], names: set[str]
) -> tuple[dict[str, Assertion], Counter[str]]:
    """The rubrics of these names, and the other assertions."""
    rubrics, others = {}, assertions.copy()
    for text in (each for each in assertions if names and '"rubric": {' in each):
        top = compile_assertion(json.loads(text))
        for each in top.walk():
            if (stamp := rubric_of(each)) and (name := str(stamp.get("name"))) in names:
                rubrics[name] = each
                if each is top:
                    del others[text]
    return rubrics, others


def _rubric(name: str, old: int | None, new: int | None) -> str:
    if old is None:
        text = _("Rubric added: %(name)s, version %(new)s")
    elif new is None:
        text = _("Rubric removed: %(name)s, version %(old)s")
    else:
        text = _("Rubric: %(name)s, from version %(old)s to %(new)s")
    return text % {"name": wording.short(name), "old": old, "new": new}


def _within_rubric(old: Assertion, new: Assertion) -> Iterator[ConfigChange]:
    had, has = ({str(each.spec.get("id")): each for each in side.members} for side in (old, new))
    for key, criterion in (had | has).items():
        before, after = (demand_of(side[key]) if key in side else "" for side in (had, has))
        if before != after:
            text = _("Criterion changed: %s") if before else _("Criterion added: %s")
            text = text if after else _("Criterion removed: %s")
            title = wording.short(criterion.title(translate=_), 100)
            yield ConfigChange("rubric", text % title, before, after)
    if old.threshold != new.threshold:
        before, after = (
            _("Every criterion") if each is None else f"{each:g}"
            for each in (old.threshold, new.threshold)
        )
        yield ConfigChange("rubric", _("What it takes to pass"), before, after)
    before, after = (str(rubric_of(each).get("guidance") or "") for each in (old, new))
    if before != after:
        yield ConfigChange("rubric", _("Guidance for reviewers"), before, after)


def _listed(assertions: Counter[str]) -> str:
    commonest = (json.loads(text) for text, _tests in assertions.most_common(_MOST_LISTED))
    lines = sorted(in_words(compile_assertion(spec)) for spec in commonest)
    more = len(assertions) - len(lines)
    return "\n".join([*lines, _("and %d more") % more] if more else lines)
