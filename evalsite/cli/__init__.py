"""The command line's way in. A command's module is imported only when it is used."""

from __future__ import annotations

import importlib
from typing import Any

import click

COMMANDS = {
    "backup": "evalsite.cli.backups:backup",
    "cache": "evalsite.cli.housekeeping:cache",
    "compare": "evalsite.cli.compare:compare",
    "demo": "evalsite.cli.demo:demo",
    "doctor": "evalsite.cli.doctor:doctor",
    "eval": "evalsite.cli.evaluate:evaluate",
    "export": "evalsite.cli.transfer:export",
    "gate": "evalsite.cli.gate:gate",
    "import": "evalsite.cli.transfer:import_file",
    "init": "evalsite.cli.starter:init",
    "list": "evalsite.cli.browsing:list_runs",
    "prune": "evalsite.cli.housekeeping:prune",
    "regrade": "evalsite.cli.regrade:regrade",
    "restore": "evalsite.cli.backups:restore",
    "retry": "evalsite.cli.evaluate:retry",
    "rubric": "evalsite.cli.rubrics:rubric",
    "schema": "evalsite.cli.schema:schema",
    "serve": "evalsite.cli.serve:serve",
    "show": "evalsite.cli.browsing:show",
    "token": "evalsite.cli.users:token",
    "user": "evalsite.cli.users:user",
    "validate": "evalsite.cli.validate:validate",
    "view": "evalsite.cli.browsing:view",
    "worker": "evalsite.cli.worker:worker",
}
_OTHER_NAMES = {"run": "eval", "test": "eval", "share": "export --push URL", "help": "--help"}
# Scripts tell "could not run" (1) from "some failed" (100), so a bad flag is 1 as well.
click.UsageError.exit_code = 1


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        return getattr(importlib.import_module(module), name)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            meant = _OTHER_NAMES.get(name) or next(iter(get_close_matches(name, COMMANDS, 1)), "")
            ctx.fail(f"There is no command “{name}”." + (meant and f" Try `evalsite {meant}`."))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:
            from evalsite.outages import outage_in

            if problem := outage_in(error):
                raise click.ClickException(problem) from None
            raise


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evalsite")
def main() -> None:
    """Decide whether an LLM change may ship.

    To begin: `evalsite init` writes a config, `evalsite eval` runs it, and `evalsite view` shows
    the results. Or look around with `evalsite demo`.
    """
