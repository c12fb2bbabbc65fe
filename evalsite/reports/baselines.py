"""What a team says about its runs: the baseline, tags, and which metrics should be low."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.reports.models import LowerIsBetter, Pin
from evalsite.runs.facts import MAX_NAME_LENGTH
from evalsite.runs.listing import shown_runs
from evalsite.runs.models import Run
from evalsite.suites.models import Suite

MAX_METRICS = 1_000
MAX_TAGS = 50
MAX_TAG_LENGTH = 200


def require_unless_local(actor: User | None, project_id: int, ability: Ability) -> None:
    """No actor is the command line, whose user has the database in hand."""
    if actor is not None:
        require(actor, project_id, ability)


def pinned_id(suite_id: int) -> int | None:
    pins = Pin.objects.filter(suite_id=suite_id).order_by("-pk")
    return pins.values_list("run_id", flat=True).first()


def pinned_for(run: Run) -> Run | None:
    """A run is never its own baseline: once it is pinned, it keeps the one that it replaced."""
    pins = Pin.objects.filter(suite_id=run.suite_id).exclude(run=run).order_by("-pk")
    return shown_runs().filter(pk__in=pins.values("run_id")[:1]).first()


def required_pin(run: Run) -> Run:
    if pinned := pinned_for(run):
        return pinned
    raise ValidationError(_("No other run of this suite is pinned as its baseline."))


def usual_baseline(run: Run) -> Run | None:
    """To compare with, when none is named: an earlier run if it can. A gate never falls back."""
    pinned = pinned_for(run)
    if pinned and pinned.number < run.number:
        return pinned
    earlier = shown_runs().filter(suite_id=run.suite_id, number__lt=run.number)
    return earlier.filter(state=Run.State.DONE).order_by("filtered", "-number").first() or pinned


def pin_baseline(*, run: Run, actor: User | None) -> None:
    require_unless_local(actor, run.project_id, Ability.EDIT)
    if run.state != Run.State.DONE or run.filtered:
        raise ValidationError(_("Only a finished run of the whole suite can be its baseline."))
    if pinned_id(run.suite_id) != run.pk:
        Pin.objects.create(suite_id=run.suite_id, run=run, actor=actor)


def unpin_baseline(*, suite: Suite, actor: User) -> None:
    require(actor, suite.project_id, Ability.EDIT)
    if pinned_id(suite.pk):
        Pin.objects.create(suite=suite, actor=actor)


def set_tags(*, run: Run, actor: User, tags: Mapping[str, str]) -> None:
    require(actor, run.project_id, Ability.EDIT)
    lengths = [len(text) for tag in tags.items() for text in tag]
    if len(tags) > MAX_TAGS or "" in tags or max(lengths, default=0) > MAX_TAG_LENGTH:
        raise ValidationError(
            _("A run takes %(tags)d named tags at most, of %(length)d characters each.")
            % {"tags": MAX_TAGS, "length": MAX_TAG_LENGTH}
        )
    run.tags = dict(tags)
    run.save(update_fields=["tags"])


def metrics_to_lower(suite_id: int) -> list[str]:
    return sorted(LowerIsBetter.objects.filter(suite_id=suite_id).values_list("metric", flat=True))


@transaction.atomic
def set_lower_is_better(*, suite: Suite, actor: User, metrics: Iterable[str]) -> None:
    require(actor, suite.project_id, Ability.EDIT)
    names = set(metrics)
    if len(names) > MAX_METRICS or any(len(name) > MAX_NAME_LENGTH for name in names):
        raise ValidationError(_("That is more metrics, or a longer name, than a run can have."))
    suite.lower_is_better.all().delete()
    LowerIsBetter.objects.bulk_create(LowerIsBetter(suite=suite, metric=name) for name in names)
