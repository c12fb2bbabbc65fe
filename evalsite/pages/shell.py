"""What pages share: which project a page belongs to, and who is looking."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.forms import BaseForm
from django.http import HttpRequest
from django.urls import reverse
from django_htmx.middleware import HtmxDetails

from evalsite.accounts.models import Project, User
from evalsite.accounts.projects import may_create_projects, project_for
from evalsite.accounts.roles import Ability, can, memberships_of, require

CHOSEN_PROJECT = "project"  # A key in the session.


class PageRequest(HttpRequest):
    """For annotations: the request that a view behind sign-in gets."""

    user: User
    htmx: HtmxDetails
    project: Project


def enter_project(request: PageRequest, project_id: int, ability: Ability | None) -> Project:
    """For an object's page: check the role, and show the object's project in the top bar."""
    request.project = require(request.user, project_id, ability).project
    return request.project


def enter_project_at(request: PageRequest, slug: str, ability: Ability | None) -> Project:
    """The same for a page under /projects/SLUG/."""
    request.project = project_for(request.user, slug, ability)
    return request.project


def current_project(request: HttpRequest) -> Project | None:
    """The page's own project, else the one last chosen, else the first. None without any."""
    if hasattr(request, "project"):
        return request.project
    memberships = memberships_of(request.user)
    first = next(iter(memberships.values()), None)
    membership = memberships.get(request.session.get(CHOSEN_PROJECT, 0), first)
    return membership.project if membership else None


def context(request: HttpRequest) -> dict[str, Any]:
    """Every template gets `project`, and `can.label`, `can.view`, `can.edit`, `can.manage`."""
    project = current_project(request)
    if project is None:
        return {}
    projects = [membership.project for membership in memberships_of(request.user).values()]
    return {
        "project": project,
        "projects": projects,
        "project_home": reverse("project", args=[project.slug]) if projects[1:] else "/",
        "can": {ability.value: can(request.user, project.pk, ability) for ability in Ability},
        "may_create_projects": may_create_projects(request.user),
    }


def number_in(text: str) -> int | None:
    """From a query. None for anything that could not be an id or an index."""
    return int(text) if text.isdecimal() and len(text) < 19 else None


def posted(request: HttpRequest) -> Any:
    """The data to bind a form to: None unless the form was sent."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Show a service's refusal on the form, which keeps what was typed."""
    try:
        yield
    except ValidationError as refusal:
        for field, errors in refusal.update_error_dict({}).items():
            form.add_error(field if field in form.fields else None, ValidationError(errors))


def status_of(form: BaseForm) -> int:
    return 422 if form.errors else 200
