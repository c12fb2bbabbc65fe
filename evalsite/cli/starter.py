from __future__ import annotations

import shutil
from pathlib import Path

import click

from evalsite.home import shipped_folder


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option(
    "--example",
    type=click.Choice(["starter", "support-bot"]),
    default="starter",
    show_default=True,
    help="Two tests, or the demo's forty with a judge and a gate.",
)
@click.option("--no-interactive", is_flag=True, hidden=True, expose_value=False)
def init(folder: Path, example: str) -> None:
    """Write a config to start from. It needs no key."""
    source = shipped_folder("examples") / example
    names = [path.name for path in source.iterdir() if path.name != "__pycache__"]
    if taken := [name for name in names if (folder / name).exists()]:
        raise click.ClickException(f"{folder / taken[0]} already exists. Name another folder.")
    shutil.copytree(
        source, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    config = folder / "promptfooconfig.yaml"
    click.echo(f"Wrote {config}. Run it with: evalsite eval -c {config}")
