"""Looking at a config without calling any model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from evalsite.cli.common import as_message, one_line, project_option
from evalsite.cli.database import open_database
from evalsite.cli.drafting import drafted
from evalsite.cli.eval_flags import ListsCommand, config_option, env_file_option

if TYPE_CHECKING:
    from evalsite.runs.drafts import Draft


def _only_the_word(_: click.Context, __: click.Parameter, word: str | None) -> None:
    if word not in (None, "config"):  # promptfoo writes `validate config`.
        raise click.UsageError(f"A config goes after -c: -c {word}")


@click.command(cls=ListsCommand)
@click.argument("word", metavar="", required=False, expose_value=False, callback=_only_the_word)
@config_option
@env_file_option
@project_option
def validate(configs: tuple[str, ...], env_files: tuple[str, ...], project: str | None) -> None:
    """Report every fault in a config, with its file and line.

    It also tries the examples of the config's rubrics. No model is called.
    """
    open_database()
    from django.core.exceptions import ValidationError

    with (
        as_message(ValidationError),
        drafted(configs, project, env_files=env_files, dry=True) as draft,
    ):
        _try_examples(draft)
        click.echo(f"The config is valid: {_size(draft)}.")


def _try_examples(draft: Draft) -> None:
    from evalsite.suites.contents import title_of, try_examples
    from grading.phrases import counted, quoted

    broken = []
    for name, rubric in {each.name: each for each in draft.plan.rubrics.values()}.items():
        tried = list(try_examples(rubric.content))
        judged = sum(each.status == "skipped" for each in tried)
        wrong = [each for each in tried if each.broken]
        broken += [
            f"{name}@{rubric.number}, “{title_of(each.criterion)}”: "
            f"{quoted(each.example['output'])} should "
            f"{'pass' if each.example['pass'] else 'fail'}. {each.reason}"
            for each in wrong
        ]
        if tried and not wrong:
            left = f" Not tried, since no model is called: {judged}." if judged else ""
            right = counted(len(tried) - judged, "example")
            click.echo(one_line(f"{name}@{rubric.number}: {right} came out right.{left}", 300))
    if broken:
        raise click.ClickException("\n".join(one_line(line, 600) for line in broken))


def print_estimate(draft: Draft) -> None:
    from evalsite.money import money
    from evalsite.runs.estimates import OUTPUT_TOKENS, estimate

    found = estimate(draft)
    click.echo(f"This would run {_size(draft)}.")
    click.echo(f"Model calls: {found.calls:,}. Estimated cost: {money(found.cost)}.")
    click.echo(f"Judged checks: {found.judged:,}. Estimated cost: {money(found.judge_cost)}.")
    click.echo(
        f"This takes replies of {OUTPUT_TOKENS} tokens, one call a judged check and nothing cached."
    )


def _size(draft: Draft) -> str:
    from grading.phrases import counted

    columns = counted(len(draft.plan.setup.columns), "column")
    return f"{counted(draft.test_count, 'test')}, {columns}, {counted(draft.cell_count, 'cell')}"
