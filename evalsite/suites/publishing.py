"""From a draft to an immutable version."""

from __future__ import annotations

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.suites.contents import Content, Criterion, fingerprint, obstacles, without
from evalsite.suites.drafts import editing, require_unchanged
from evalsite.suites.models import Rubric, RubricVersion

MAX_REASON_LENGTH = 2_000
# These tune how a verdict is reached. They do not change what is asked of an output.
_TUNING = ("id", "name", "standard", "examples", "weight", "required", "metric", "provider")


def same_content(one: Content, other: Content) -> bool:
    """Standards are given at publication, so a draft's do not count."""
    return _unstamped(one) == _unstamped(other)


def has_edits(rubric: Rubric) -> bool:
    latest = rubric.latest
    return latest is None or not same_content(latest.content, rubric.draft)


def _unstamped(content: Content) -> Content:
    return content | {"criteria": [without(each, "standard") for each in content["criteria"]]}


def publish(
    *, actor: User | None, rubric: Rubric, reason: str, bar_moved: bool, seen: str | None = None
) -> RubricVersion:
    """`seen` is the fingerprint of the draft that the author looked at."""
    with editing(actor, rubric) as draft:
        require_unchanged(fingerprint(draft), seen)
        previous = rubric.latest
        if not 0 < len(reason.strip()) <= MAX_REASON_LENGTH:
            raise ValidationError({"reason": _("Say in a few words why this version is needed.")})
        if problems := obstacles(draft):
            raise ValidationError(problems)
        if previous and same_content(previous.content, draft):
            raise ValidationError(_("Nothing has changed since version %d.") % previous.number)
        _give_standards(draft, previous.content if previous else None, bar_moved)
        rubric.latest_number += 1
        rubric.save(update_fields=["latest_number"])
        return rubric.versions.create(
            number=rubric.latest_number,
            bar_moved=bar_moved and previous is not None,
            author=actor,
            reason=reason.strip(),
            content=draft,
        )


def _give_standards(draft: Content, previous: Content | None, bar_moved: bool) -> None:
    """People's verdicts are kept under these. If no wording changed, the bar moved for all."""
    before = {each["id"]: each for each in previous["criteria"]} if previous else {}
    criteria = draft["criteria"]
    reworded = [
        each for each in criteria if demand_of(each) != demand_of(before.get(each["id"], {}))
    ]
    for criterion in criteria:
        old = before.get(criterion["id"])
        own = fingerprint([demand_of(criterion), draft["guidance"], draft["threshold"]])
        if old is None:  # One from a file keeps its standard, if the whole rubric is new here.
            criterion["standard"] = (previous is None and criterion.get("standard")) or own
        elif bar_moved and (criterion in reworded or not reworded):
            criterion["standard"] = own if own != old["standard"] else fingerprint([own, draft])
        else:
            criterion["standard"] = old["standard"]


def demand_of(criterion: Criterion) -> dict[str, Any]:
    return without(criterion, *_TUNING)
