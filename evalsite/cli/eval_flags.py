"""promptfoo's flags for `eval`, under the names of `configs.options.Options`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


class ListsCommand(click.Command):
    """Lets one flag take several values, as in `-c a.yaml b.yaml`, the way promptfoo's do."""

    allow_extra_args = True  # So that it can say where they belong.

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {
            name
            for option in self.params
            if isinstance(option, click.Option) and option.multiple
            for name in option.opts
        }
        spread: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-"):
                flag = word if word in lists else ""
            elif flag and spread[-1] != flag:
                spread.append(flag)
            spread.append(word)
        if extra := super().parse_args(ctx, spread):
            advice = f" A config goes after -c: -c {extra[0]}" if "-c" in lists else ""
            ctx.fail(f"“{extra[0]}” follows no flag.{advice}")
        return []


def _pairs(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if slips := [value for value in values if "=" not in value.lstrip("=")]:
        raise click.BadParameter(f"write key=value, not “{slips[0]}”.", param=option)
    return dict(value.split("=", 1) for value in values)


def _many(*names: str, help: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, multiple=True, help=help, **settings)


config_option = _many(
    "-c", "--config", "configs", metavar="FILE", help="Configs; else promptfooconfig.* here."
)
env_file_option = _many(
    "--env-file", "--env-path", "env_files", metavar="FILE", help="Variables for the config."
)
output_option = _many(
    "-o",
    "--output",
    "output_paths",
    metavar="FILE",
    help="Write the results; the name picks the format.",
)
_COUNT, _POSITIVE = click.IntRange(0), click.IntRange(1)
_CONFIG_FLAGS = [
    config_option,
    output_option,
    _many("-p", "--prompts", metavar="FILE", help="In place of the config's."),
    _many("-r", "--providers", metavar="ID", help="In place of the config's."),
    _many(
        "-t", "--tests", "-v", "--vars", "tests", metavar="FILE", help="In place of the config's."
    ),
    click.option("-a", "--assertions", metavar="FILE", help="Assertions for every test."),
    click.option("--model-outputs", metavar="FILE", help="A JSON list of outputs to grade."),
    _many("--var", "vars", metavar="KEY=VALUE", callback=_pairs, help="A var for every test."),
    _many("--tag", "tags", metavar="KEY=VALUE", callback=_pairs, help="A tag for the run."),
    click.option("--grader", metavar="ID", help="The judge."),
    click.option("--prompt-prefix", help="Put before every prompt."),
    click.option("--prompt-suffix", help="Put after every prompt."),
    click.option("--repeat", type=_POSITIVE, metavar="N", help="Run each test this many times."),
    click.option(
        "--delay",
        "delay_ms",
        type=click.FloatRange(0),
        metavar="MS",
        help="Wait this long after each call.",
    ),
    click.option(
        "-j",
        "--max-concurrency",
        "concurrency",
        type=click.IntRange(1, 4096),
        metavar="N",
        help="Calls at once. The default is 4.",
    ),
    click.option("--cache/--no-cache", default=None, help="Reuse the models' earlier replies."),
    click.option("--description", help="The suite's name, in place of the config's."),
    env_file_option,
    _many("-x", "--extension", "extensions", metavar="FILE", help="A hook script."),
    click.option("--filter-pattern", metavar="REGEX", help="Tests whose description matches."),
    _many("--filter-metadata", metavar="KEY=VALUE", help="Tests with this metadata."),
    click.option("-n", "--filter-first-n", type=_COUNT, metavar="N", help="The first tests."),
    click.option("--filter-range", metavar="START:END", help="Tests by position, from 0."),
    click.option(
        "--filter-sample", type=_COUNT, metavar="N", help="This many tests, drawn at random."
    ),
    click.option("--filter-sample-seed", type=int, help="Makes that draw repeatable."),
    click.option(
        "--filter-providers", metavar="REGEX", help="Providers whose id or label matches."
    ),
    click.option("--filter-targets", metavar="REGEX", help="The same as --filter-providers."),
    click.option("--filter-prompts", metavar="REGEX", help="Prompts whose id or label matches."),
]


def config_flags(command: F) -> F:
    for flag in reversed(_CONFIG_FLAGS):
        command = flag(command)
    return command
