"""Which models, files and vars a run needs, and whether it can have them. Nothing is called."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext as _

from evalsite.configs.findings import suggestion
from evalsite.configs.placeholders import map_texts, names_for, names_in
from evalsite.configs.plan import Fault, Place, ProviderSpec, Setup, TestCase
from evalsite.configs.providers import JUDGE_ROLES, provider_spec
from evalsite.configs.rendering import setup_environment
from evalsite.configs.rows import CONVERSATION
from evalsite.configs.secrets import Secrets
from evalsite.configs.untrusted import reads_machine
from evalsite.providers.contract import Connection, MissingKey, Unusable
from evalsite.providers.models import Models
from evalsite.runs.models import RESULTS_A_CELL, AssertionResult, Definition, Row, Run
from evalsite.runs.regrading.swaps import rubric_name
from evalsite.runs.summaries import summary_of
from grading import scripts
from grading.assertions import Assertion, compile_json
from grading.environment import Environment
from grading.values import static_fault

_JUDGING_ABILITIES = (*JUDGE_ROLES, "agent", "pi")


def judges_of(assertions: Iterable[Assertion], settings: Mapping[str, Any]) -> Iterator[Any]:
    """As named, for each judged check and panel seat. None is the default judge."""
    for assertion in assertions:
        for check in _judged_checks(assertion):
            yield from check.judges(settings.get("options", {}))


@lru_cache(maxsize=4096)
def _judged_checks(assertion: Assertion) -> list[Assertion]:
    return [each for each in assertion.walk() if each.asks_a_model]


@lru_cache(maxsize=4096)
def _calls_out(assertion: Assertion) -> bool:
    return any(
        each.asks_a_model
        or each.type == "webhook"
        or scripts.is_script_file(str(each.spec.get("value")))
        for each in assertion.walk()
    )


def vars_read_by(assertion: Assertion) -> list[str]:
    """Those in its value, and in the values of its members."""
    texts: list[str] = []
    map_texts([each.spec.get("value") for each in assertion.walk()], texts.append)
    return list(dict.fromkeys(name for text in texts for name in names_in(text)))


@lru_cache(maxsize=4096)
def _read_by_rubrics(assertion: Assertion) -> list[tuple[str, str]]:
    """Each rubric's name, with a var that it reads."""
    if rubric := rubric_name(assertion.spec):
        return [(rubric, name) for name in vars_read_by(assertion)]
    return [each for member in assertion.members for each in _read_by_rubrics(member)]


class RubricVars:
    """Finds the vars that a rubric reads, and that none of the tests which use it has."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._found: set[tuple[str, str]] = set()
        self._missing: dict[tuple[str, str], TestCase] = {}

    def add(self, test: TestCase) -> None:
        if not self._setup.rubrics or self._setup.extensions:  # A hook may add any var.
            return
        for assertion in test.assertions:
            for use in _read_by_rubrics(assertion):
                if use not in self._found:
                    if _may_have(test, use[1], assertion):
                        self._found.add(use)
                    else:
                        self._missing.setdefault(use, test)

    @property
    def warnings(self) -> Iterator[Fault]:
        for (rubric, name), test in self._missing.items():
            if (rubric, name) not in self._found:
                problem = _(
                    "The rubric “%(rubric)s” reads “%(name)s”, and the tests have no column of "
                    "that name."
                ) % {"rubric": rubric, "name": name}
                yield Fault(Place(), f"{problem} {suggestion(name, list(test.vars))}".strip())


def _may_have(test: TestCase, name: str, reader: Assertion) -> bool:
    given = (*test.vars, *test.settings.get("outputVars", ()), CONVERSATION)
    is_given = any(name in names_for(each) and each in str(reader.spec) for each in given)
    return is_given or "transformVars" in test.settings.get("options", {})


class Needs:
    """Gathers the faults of the providers and judges that the tests really use."""

    def __init__(
        self,
        setup: Setup,
        secrets: Secrets,
        connections: Sequence[Connection],
        environment: Environment | None = None,
        *,
        keys_optional: bool = False,
    ) -> None:
        self._keys_optional = keys_optional
        self.faults: list[Fault] = []
        self.warnings: list[Fault] = []
        self.calls_out = bool(setup.extensions) or any(c.prompt.function for c in setup.columns)
        self._setup = setup
        environment = environment or setup_environment(setup, secrets)
        self._models = Models(setup, secrets, environment, connections)
        self._unused_columns = set(range(len(setup.columns)))
        self._seen_providers: set[str] = set()

    def add(self, test: TestCase) -> None:
        settings = test.settings
        if settings.get("providerOutput") is not None:
            pass
        elif own := settings.get("provider"):
            self._add_provider(own, test.place)
        elif self._unused_columns:
            self.add_columns(
                range(len(self._setup.columns)) if test.columns is None else test.columns
            )
        self.add_assertions(test.assertions, settings, test.place)

    def add_columns(self, indexes: Iterable[int]) -> None:
        for index in sorted(self._unused_columns.intersection(indexes)):
            self._unused_columns.remove(index)
            provider = self._setup.columns[index].provider
            self._add_provider(provider, provider.place)

    def add_assertions(
        self, assertions: Sequence[Assertion], settings: Mapping[str, Any], place: Place
    ) -> None:
        self.calls_out = self.calls_out or any(map(_calls_out, assertions))
        for judge in judges_of(assertions, settings):
            self._add_judge(judge, place)

    def _add_provider(self, provider: Any, place: Place) -> None:
        if self._is_new(["writer", provider]):
            if obstacle := self._models.obstacle(provider):
                self._note(obstacle, place)
            else:
                spec = provider if isinstance(provider, ProviderSpec) else provider_spec(provider)
                self.calls_out |= not self._models.is_instant(spec)

    def _add_judge(self, judge: Any, place: Place) -> None:
        """One of the wrong kind is an error on its check; one of no use at all stops the run."""
        if not self._is_new(["judge", judge]):
            return
        obstacles = {each: self._models.obstacle(judge, each) for each in _JUDGING_ABILITIES}
        if all(obstacles.values()):
            # Of a map by role, tell what is wrong with a judge that it names.
            roles = [role for role in JUDGE_ROLES if isinstance(judge, Mapping) and role in judge]
            obstacle = obstacles[roles[0] if roles else "text"]
            assert obstacle
            self._note(obstacle, place, forgiven=not judge)

    def _note(self, obstacle: Unusable, place: Place, *, forgiven: bool = False) -> None:
        forgiven |= self._keys_optional and isinstance(obstacle, MissingKey)
        (self.warnings if forgiven else self.faults).append(Fault(place, str(obstacle)))

    def _is_new(self, named: Any) -> bool:
        text = repr(named)
        new = text not in self._seen_providers
        self._seen_providers.add(text)
        return new


def obstacle_to_untrusted_work(run: Run, connections: Sequence[Connection]) -> str | None:
    """Why connections and sandboxes alone cannot do what is left of this run, if so."""
    if not run.trusted and not run.origin:
        return None
    setup, sandbox = run.setup, Environment()
    needs = Needs(setup, Secrets(), connections, sandbox)
    summary = summary_of(run)
    unfinished = summary.graded_rows < run.row_count
    columns = [
        index
        for index, figures in enumerate(summary.columns)
        if unfinished or "provider" in figures.counted("broken")
    ]
    needs.add_columns(columns)
    uses_scripts = _("This run uses files, scripts or variables of its own.")
    if setup.filters or reads_machine(setup.derived_metrics):
        return uses_scripts
    prompts = (setup.columns[index].prompt for index in columns)
    if (columns and setup.extensions) or any(
        each.function or reads_machine([each.raw, each.config]) for each in prompts
    ):
        return uses_scripts

    rows = Row.objects.filter(pk__range=run.id_range)
    if columns and any(map(reads_machine, rows.values_list("vars", flat=True).iterator(50))):
        return uses_scripts
    definitions = Definition.objects.filter(run=run)
    settings = definitions.filter(digest__in=rows.values("settings_digest"))
    usual_judges = []
    for text in settings.values_list("text", flat=True).iterator():
        test = json.loads(text)
        if columns:
            needs.add(TestCase({}, [], settings=test, columns=[]))
        usual_judges.append(test.get("options", {}).pop("provider", None))
        if reads_machine(test.get("options")) or test.get("assertScoringFunction"):
            return uses_scripts

    assertions = definitions.exclude(digest__in=rows.values("settings_digest"))
    if not unfinished:
        results = (run.first_id * RESULTS_A_CELL, (run.id_range[1] + 1) * RESULTS_A_CELL - 1)
        broken = AssertionResult.objects.filter(pk__range=results, status="error")
        assertions = assertions.filter(digest__in=broken.values("definition_digest"))
    distinct_judges = list({repr(judge): judge for judge in usual_judges}.values())
    for text in assertions.values_list("text", flat=True).iterator():
        assertion = compile_json(text)
        texts = [
            [each.spec.get("value"), each.spec.get("rubricPrompt")] for each in assertion.walk()
        ]
        if static_fault(assertion, sandbox) or reads_machine(texts):
            return uses_scripts
        for judge in distinct_judges:
            needs.add_assertions([assertion], {"options": {"provider": judge}}, Place())
    if needs.faults or needs.warnings:
        return _("This run calls a model that is not one of the project's connections.")
    return None
