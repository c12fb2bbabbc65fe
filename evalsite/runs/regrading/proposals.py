"""The ways to ask for a run on another's outputs. Each gives a draft, or raises ConfigError."""

from __future__ import annotations

import copy

from msgspec.structs import replace

from evalsite.configs.findings import refusal
from evalsite.configs.library import NotStored
from evalsite.configs.loader import load_text
from evalsite.configs.plan import Column, Fault, Place, Plan, Prompt, ProviderSpec, Setup
from evalsite.configs.secrets import Secrets
from evalsite.runs.definitions import Test
from evalsite.runs.library import library_of
from evalsite.runs.models import Row, Run
from evalsite.runs.regrading.drafts import RegradeDraft
from evalsite.runs.regrading.swaps import with_rubric
from evalsite.suites.models import RubricVersion
from evalsite.suites.rubrics import as_assertion, version_named
from grading.assertions import compile_assertion


def proposed(
    source: Run, *, rubric: str | None = None, alone: bool = False, config: str | None = None
) -> RegradeDraft:
    """From the browser or the API: with `name@3`, a config's text, or else every judge asked."""
    if config is not None:
        return under_config(source, load_text(config, library=library_of(source.project)))
    if rubric is None:
        return with_skipped_judges(source)
    try:
        return under_rubric(source, version_named(source.project_id, rubric), alone=alone)
    except NotStored as error:
        raise refusal(Place(), str(error)) from None


def under_config(source: Run, plan: Plan) -> RegradeDraft:
    """The config's tests and checks. The prompts and providers stay the source's."""
    setup, columns = plan.setup, source.setup.columns
    written = {(each.prompt.raw, each.provider.name): each for each in setup.columns}
    if written.keys() != {(each.prompt.raw, each.provider.name) for each in columns}:
        problem = (
            f"The config's prompts or providers differ from those of run {source.number}. "
            "A re-grade takes the outputs as they are, so only its tests and checks count."
        )
        plan.warnings.append(Fault(Place(), problem))
    if setup.trusted and not source.trusted:  # A retry would run them with the user's keys.
        columns = [
            written.get((each.prompt.raw, each.provider.name)) or _only_named(each)
            for each in columns
        ]
    setup.columns, setup.repeat = columns, source.setup.repeat
    setup.filtered |= source.filtered
    plan.name = source.suite.name
    return RegradeDraft(source, plan)


def under_rubric(source: Run, version: RubricVersion, *, alone: bool = False) -> RegradeDraft:
    rubric, name = compile_assertion(as_assertion(version)), version.rubric.name
    place = "in place of all other checks" if alone else "among its checks"
    plan = _plan_of(source, f"with version {version.number} of the rubric “{name}” {place}")
    # Uploaded outputs have no config that could ask for the funnel.
    plan.setup.funnel |= plan.setup.has_only_uploads
    plan.setup.rubrics = ({} if alone else plan.setup.rubrics) | {name: version.number}
    return RegradeDraft(source, plan, lambda _, test: with_rubric(test, rubric, alone=alone))


def with_skipped_judges(source: Run) -> RegradeDraft:
    plan = _plan_of(source, "with every judge asked")
    plan.setup.funnel = False
    return RegradeDraft(source, plan, lambda _, test: test)


def with_column(source: Run, prompt: Prompt, provider: ProviderSpec) -> RegradeDraft:
    """Its prompt comes from a browser, so the new run is untrusted whatever the source was."""
    plan = _plan_of(source, f"with the prompt “{prompt.name}” as a new column")
    setup = plan.setup
    setup.columns = [*setup.columns, Column(prompt, provider)]
    setup.trusted, setup.folder, setup.config_files = False, "", []
    return RegradeDraft(source, plan, _without_recorded_output)


def _without_recorded_output(_: Row, test: Test) -> Test:
    settings = {key: value for key, value in test.settings.items() if key != "providerOutput"}
    return replace(test, settings=settings)


def _plan_of(source: Run, change: str) -> Plan:
    setup: Setup = copy.deepcopy(source.setup)
    setup.output_paths = []
    heading = " ".join(f"# The outputs of run {source.number}, {change}.".split())
    return Plan(setup, source.suite.name, f"{heading}\n{source.version.source}", (), Secrets())


def _only_named(column: Column) -> Column:
    prompt = replace(column.prompt, function="", config={}, untrusted=True)
    return Column(prompt, ProviderSpec("recorded", column.provider.name))
