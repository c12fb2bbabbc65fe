"""`evalsite user` and `evalsite token`. Whoever can run these owns the installation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from evalsite.cli.common import as_message
from evalsite.cli.database import open_database
from evalsite.home import site_url

if TYPE_CHECKING:
    from evalsite.accounts.models import User

# Named here because `--help` must not wait for Django's models.
ROLES = ["reviewer", "viewer", "editor", "admin"]
project_option = click.option("--project", default="default", show_default=True, help="Its name.")


@click.group()
def user() -> None:
    """Add and remove people, and print links that sign them in."""


@user.command()
@click.argument("name")
@click.option(
    "--role",
    required=True,
    type=click.Choice(ROLES, case_sensitive=False),
    help="A reviewer only labels, a viewer reads, an editor also runs and edits.",
)
@project_option
def add(name: str, role: str, project: str) -> None:
    """Give NAME a role in a project, and print a link that signs them in."""
    with _accounts():
        from evalsite.accounts.links import sign_in_link
        from evalsite.accounts.projects import project_named
        from evalsite.accounts.users import add_user

        found = project_named(project)
        person = add_user(name, role, found)
        if person.last_login:  # The name may not belong to the person who was meant.
            click.echo(f"{person} is an existing account, in use before now.", err=True)
        click.echo(f"{person} has the role {role} in {found}. This link works once:", err=True)
        click.echo(sign_in_link(person, site_url(), f"/projects/{found.slug}/"))


@user.command()
@click.argument("name")
def link(name: str) -> None:
    """Print a one-time link that signs NAME in, and lets them set a new password."""
    with _accounts():
        from evalsite.accounts.links import sign_in_link

        click.echo(sign_in_link(_person(name), site_url()))


@user.command()
@click.argument("name")
@click.argument("address")
def email(name: str, address: str) -> None:
    """Set where NAME's link goes when they forget their password. "" removes the address."""
    with _accounts():
        from evalsite.accounts.mail import set_address

        set_address(_person(name), address)


@user.command()
@click.argument("name")
def disconnect(name: str) -> None:
    """Part NAME's account from single sign-on, until they connect it again."""
    with _accounts():
        person = _person(name)
        person.identities.all().delete()
        click.echo(f"Single sign-on no longer signs {person} in.")


@user.command()
@click.argument("name")
def remove(name: str) -> None:
    """End NAME's roles, sessions, tokens and password. Their labels and other work stay."""
    with _accounts():
        from evalsite.accounts.users import remove_user

        person = _person(name)
        remove_user(person)
        click.echo(f"{person} is removed. Their work stays, under their name.")


@click.command()
@click.argument("name")
@project_option
@click.option("--days", type=click.IntRange(1, 36500), help="Expire after this many days.")
@click.option("--label", default="Command line", help="What the tokens page calls it.")
def token(name: str, project: str, days: int | None, label: str) -> None:
    """Print a new API token that acts as NAME in a project."""
    with _accounts():
        from evalsite.accounts.projects import slug_for
        from evalsite.accounts.tokens import create_token

        person = _person(name)
        membership = person.memberships.filter(project__slug=slug_for(project)).first()
        if membership is None:
            raise click.ClickException(
                f"{person} is not in the project {project}. `evalsite user add` gives them a role."
            )
        ends = datetime.now(UTC) + timedelta(days=days) if days else None
        _, secret = create_token(
            actor=person, project_id=membership.project_id, name=label, expires_at=ends
        )
        click.echo(secret)


@contextmanager
def _accounts() -> Iterator[None]:
    from django.core.exceptions import ValidationError
    from django.db import transaction

    open_database()
    with as_message(ValidationError), transaction.atomic():
        yield


def _person(name: str) -> User:
    from evalsite.accounts.models import User

    person = User.objects.named(name).first()
    if person is None:
        raise click.ClickException(f"Nobody is named {name}. `evalsite user add` adds a person.")
    if not person.is_active:
        raise click.ClickException(f"{person} was removed. `evalsite user add` brings them back.")
    return person
