"""From what someone chose in forms to an ordinary untrusted config, its cost and its run."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from evalsite.accounts.connections import connections_of
from evalsite.accounts.models import Project, User
from evalsite.accounts.roles import Ability, require
from evalsite.configs.findings import suggestion
from evalsite.configs.loader import load_text
from evalsite.configs.placeholders import names_in
from evalsite.configs.plan import ConfigError
from evalsite.configs.prompts import inline_prompt
from evalsite.configs.providers import provider_spec
from evalsite.configs.rendering import template_fault
from evalsite.datasets.models import DatasetVersion
from evalsite.datasets.names import checked_name, reference_among, slug_of, variables_among
from evalsite.datasets.prompts import checked_text, save_prompt
from evalsite.providers.connections import PREFIX
from evalsite.runs import control
from evalsite.runs.drafts import Draft
from evalsite.runs.estimates import Estimate, estimate
from evalsite.runs.library import library_of
from evalsite.runs.models import Row, Run
from evalsite.runs.needs import vars_read_by
from evalsite.runs.regrading import proposals
from evalsite.runs.regrading.drafts import RegradeDraft
from evalsite.suites.models import RubricVersion
from evalsite.suites.rubrics import as_assertion
from grading.assertions import compile_assertion
from grading.environment import Environment

MAX_PROMPTS = 12
_CALLS_AT_ONCE = 8
_ROWS_FOR_NAMES = 200


@dataclass(frozen=True)
class WrittenPrompt:
    name: str
    text: str


@dataclass(frozen=True)
class Choices:
    name: str
    dataset: DatasetVersion
    prompts: Sequence[WrittenPrompt]
    connections: Sequence[str]
    rubric: RubricVersion | None  # Without one, outputs are matched with the reference, if any.


def checked_prompt(prompt: WrittenPrompt, variables: Sequence[str]) -> WrittenPrompt:
    """A slip in a variable's name would quietly send every test with a hole in it."""
    name, text = checked_name(prompt.name), checked_text(prompt.text)
    if fault := template_fault(text, Environment()):
        raise ValidationError({"text": _("This prompt %s") % fault})
    used = names_in(text)
    for variable in used:
        if variable not in variables:
            problem = _("The tests have no “%s”.") % variable
            raise ValidationError({"text": f"{problem} {suggestion(variable, variables)}".strip()})
    if variables and not used:
        problem = _("This prompt is the same for every test. Put in a variable, such as {{%s}}.")
        raise ValidationError({"text": problem % variables[0]})
    return WrittenPrompt(name, text)


def config_of(choices: Choices) -> str:
    variables = variables_among(choices.dataset.columns)
    prompts = [checked_prompt(prompt, variables) for prompt in choices.prompts]
    if not 0 < len(prompts) <= MAX_PROMPTS:
        raise ValidationError(_("Write from 1 to %d prompts.") % MAX_PROMPTS)
    if len({slug_of(prompt.name) for prompt in prompts}) < len(prompts):
        raise ValidationError(_("Give each prompt a name of its own."))
    if not choices.dataset.test_count:
        raise ValidationError({"dataset": _("This dataset has no tests yet.")})
    config = {
        "description": checked_name(choices.name),
        "prompts": [{"label": prompt.name, "raw": prompt.text} for prompt in prompts],
        "providers": [{"id": PREFIX + name, "label": name} for name in choices.connections],
        "tests": f"dataset:{choices.dataset}",
        "defaultTest": _checks(choices.rubric, variables),
        "evaluateOptions": {"maxConcurrency": _CALLS_AT_ONCE},
        "evalsite": {"funnel": True},
    }
    return json.dumps(config, indent=2, ensure_ascii=False)


def _checks(rubric: RubricVersion | None, variables: list[str]) -> dict[str, Any]:
    reference = reference_among(variables)
    if rubric is None:
        match = {
            "type": "auto-match",
            "name": "Matches the reference",
            "value": f"{{{{{reference}}}}}",
        }
        return {"assert": [match] if reference else []}
    aliases = {}
    for name in set(vars_read_by(compile_assertion(as_assertion(rubric)))).difference(variables):
        if not (reference and reference_among([name])):
            problem = _("This rubric reads “%s”, and the tests have no column of that name.")
            raise ValidationError({"rubric": problem % name})
        aliases[name] = f"{{{{{reference}}}}}"
    used = {"type": "rubric", "value": f"{rubric.rubric.name}@{rubric.number}"}
    return {"assert": [used]} | ({"vars": dict(sorted(aliases.items()))} if aliases else {})


def cost_of(*, project: Project, actor: User, choices: Choices) -> tuple[int, Estimate]:
    """How many outputs there would be, and what they would cost."""
    require(actor, project.pk, Ability.EDIT)
    try:
        plan = load_text(config_of(choices), library=library_of(project))
        with Draft(plan, connections_of(project.pk)) as draft:
            if any(warning.message.startswith("No judge") for warning in draft.warnings):
                problem = _(
                    "This needs a judge. An admin can mark a connection as the default one."
                )
                raise ValidationError({"rubric": problem})
            return draft.cell_count, estimate(draft)
    except ConfigError as error:
        raise _in_plain_words(error) from None


def start_eval(*, project: Project, actor: User, choices: Choices) -> Run:
    try:
        run = control.start_run(project=project, actor=actor, text=config_of(choices))
    except ConfigError as error:
        raise _in_plain_words(error) from None
    keep_prompts(project, actor, choices.prompts)
    return run


def keep_prompts(project: Project, actor: User, prompts: Sequence[WrittenPrompt]) -> None:
    for prompt in prompts:
        save_prompt(project_id=project.pk, actor=actor, name=prompt.name, text=prompt.text)


def _in_plain_words(error: ConfigError) -> ValidationError:
    """Without the places, which are lines of a config that nobody has seen."""
    return ValidationError(list(dict.fromkeys(fault.message for fault in error.faults))[:5])


def variables_of(run: Run) -> list[str]:
    rows = Row.objects.filter(pk__range=run.id_range).order_by("pk")[:_ROWS_FOR_NAMES]
    names = [name for variables in rows.values_list("vars", flat=True) for name in variables]
    names += [name for column in run.setup.columns for name in names_in(column.prompt.raw)]
    return [name for name in dict.fromkeys(names) if name.isidentifier() and name != "env"]


def draft_with_column(
    run: Run, edited: int, prompt: WrittenPrompt, connection: str
) -> RegradeDraft:
    """The run's own columns keep their outputs and verdicts. `edited` is the one it starts from."""
    prompt = checked_prompt(prompt, variables_of(run))
    column, written = run.setup.columns[edited], inline_prompt(prompt.text, prompt.name)
    provider = provider_spec(PREFIX + connection)
    if column.provider.id == provider.id:  # Its settings stay, so that only the prompt differs.
        provider, written.config = column.provider, column.prompt.config
    if (prompt.name, provider.name) in (
        (c.prompt.name, c.provider.name) for c in run.setup.columns
    ):
        raise ValidationError({"name": _("A column has this name already. Choose another.")})
    try:
        return proposals.with_column(run, written, provider)
    except ConfigError as error:
        raise _in_plain_words(error) from None
