"""Saved prompts. Each different text under a name is a version."""

from __future__ import annotations

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.configs.library import unknown_name, version_number
from evalsite.datasets.models import Prompt, PromptVersion
from evalsite.datasets.names import checked_name, slug_of

MAX_PROMPT_LENGTH = 200_000


def checked_text(text: str) -> str:
    if not text.strip() or len(text) > MAX_PROMPT_LENGTH:
        problem = _("Write a prompt of up to %s characters.") % f"{MAX_PROMPT_LENGTH:,}"
        raise ValidationError({"text": problem})
    return text.replace("\r\n", "\n")


@transaction.atomic
def save_prompt(*, project_id: int, actor: User, name: str, text: str) -> PromptVersion:
    require(actor, project_id, Ability.EDIT)
    name, text = checked_name(name), checked_text(text)
    prompt, _is_new = Prompt.objects.select_for_update(no_key=True).get_or_create(
        project_id=project_id, slug=slug_of(name), defaults={"name": name}
    )
    if same := prompt.versions.filter(number=prompt.latest_number, text=text).first():
        return same
    prompt.latest_number += 1
    prompt.save()
    return prompt.versions.create(number=prompt.latest_number, text=text, author=actor)


def prompt_named(project_id: int, reference: str) -> PromptVersion:
    """By `name`, which is the latest, or `name@2`. Raises NotStored."""
    name = reference.partition("@")[0].strip()
    prompts = Prompt.objects.filter(project_id=project_id)
    prompt = prompts.filter(slug=slug_of(name)).first() if name.isprintable() else None
    if prompt is None:
        raise unknown_name("saved prompt", name, prompts.values_list("name", flat=True)[:200])
    number = version_number("prompt", prompt.name, reference, prompt.latest_number)
    return prompt.versions.get(number=number)
