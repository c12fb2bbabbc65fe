"""A rubric as YAML, for teams that keep it in git."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import yaml
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.configs.files import parse_document
from evalsite.configs.plan import ConfigError
from evalsite.suites.contents import MAX_SIZE, Content, Criterion, well_formed, without
from evalsite.suites.drafts import authorise, create_rubric, editing
from evalsite.suites.models import Rubric
from evalsite.suites.publishing import demand_of, has_edits, same_content
from evalsite.suites.rubrics import slug_of

_LIKENESSES: list[Callable[[Criterion], Any]] = [
    lambda it: without(it, "id", "standard"),
    lambda it: it["name"] or demand_of(it),
    demand_of,
    lambda it: it["name"] or it.get("type"),
]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # YAML's two versions disagree on what reads as a number, so what might is quoted.
        style = "|" if "\n" in text else None if text[:1].isalpha() else '"'
        if not text.replace("\n", "").isprintable():
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(name: str, content: Content) -> str:
    document = {"name": name, **content}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def from_yaml(text: str) -> tuple[str, dict[str, Any]]:
    if len(text) > 2 * MAX_SIZE:
        raise ValidationError(_("A rubric and its examples may come to 2 MB at most."))
    try:
        document = parse_document(text, "the rubric", as_json=False).value
    except ConfigError as error:
        raise ValidationError(str(error)) from None
    if not isinstance(document, dict) or not isinstance(document.get("name"), str):
        raise ValidationError(_("A rubric's file is a map with a `name` and `criteria`."))
    blank = [key for key in ("judge", "guidance") if document.get(key) is None]
    return document["name"], without(document, "name", *blank)


@transaction.atomic
def import_rubric(*, actor: User | None, project_id: int, text: str, replace: bool) -> Rubric:
    """Into the draft. Only with `replace` does it take the place of unpublished edits."""
    authorise(actor, project_id)
    name, given = from_yaml(text)
    rubric = Rubric.objects.filter(project_id=project_id, slug=slug_of(name)).first()
    if rubric is None:
        return create_rubric(actor=actor, project_id=project_id, name=name, content=given)
    with editing(actor, rubric) as draft:
        content = well_formed(given)
        _keep_ids(given.get("criteria", []), content, draft)
        if has_edits(rubric) and not (replace or same_content(content, draft)):
            raise ValidationError(
                _("“%s” has edits that are not published. Publish them, or replace the draft.")
                % rubric.name
            )
        draft.update(content)
    return rubric


def _keep_ids(given: list[dict[str, Any]], content: Content, draft: Content) -> None:
    """A file that is written by hand has no ids, so each criterion takes that of its likest."""
    taken = {each.get("id") for each in given}
    free = [each for each in draft["criteria"] if each["id"] not in taken]
    pairs = zip(given, content["criteria"], strict=True)
    waiting = [criterion for written, criterion in pairs if "id" not in written]
    for likeness in _LIKENESSES:
        for criterion in waiting.copy():
            if old := next((it for it in free if likeness(it) == likeness(criterion)), None):
                criterion["id"] = old["id"]
                free.remove(old)
                waiting.remove(criterion)
