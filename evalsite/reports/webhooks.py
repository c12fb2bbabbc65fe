"""A project's webhook: setting it, and sending what waits for it."""

from __future__ import annotations

import hmac
import secrets
import time
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evalsite.accounts.connections import BASE_URL
from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.accounts.sealing import seal, unseal
from evalsite.reports.announcements import announce
from evalsite.reports.models import Delivery, Webhook
from evalsite.reports.phrases import gettext as _
from evalsite.reports.phrases import recipe_of

PAUSES = (5, 30, 120, 600, 3600, 6 * 3600)  # Seconds between tries.
_TIMEOUT = 5
_SECONDS_A_TURN = 10  # Runs share the worker.
_KEPT = timedelta(days=30)


def webhook_of(*, project_id: int, actor: User) -> Webhook | None:
    require(actor, project_id, Ability.MANAGE)
    return Webhook.objects.filter(project_id=project_id).first()


@transaction.atomic
def set_webhook(*, project_id: int, actor: User, url: str) -> str:
    """Gives the new signing secret, which is not shown again. What was waiting is dropped."""
    remove_webhook(project_id=project_id, actor=actor)
    try:
        parts = urlsplit(url)
        plain = len(url) <= 2000 and url.isascii() and url.isprintable() and parts.port != 0
    except ValueError:
        plain = False
    if not (plain and BASE_URL.fullmatch(url) and parts.hostname):
        raise ValidationError(
            {"url": _("Give an http or https address, with no user or password.")}
        )
    secret = secrets.token_urlsafe(32)
    Webhook.objects.create(
        project_id=project_id, host=parts.hostname, sealed_url=seal(url), sealed_secret=seal(secret)
    )
    return secret


def remove_webhook(*, project_id: int, actor: User) -> None:
    if webhook := webhook_of(project_id=project_id, actor=actor):
        webhook.delete()


def send_test(*, project_id: int, actor: User) -> None:
    require(actor, project_id, Ability.MANAGE)
    announce(project_id, "test", secrets.token_hex(8), "This is a test from evalsite.", "/")


def recent_deliveries(webhook: Webhook | None) -> list[Delivery]:
    return list(webhook.deliveries.defer("body").order_by("-pk")[:20]) if webhook else []


def due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__lte=timezone.now())


def deliver_due() -> None:
    """Call it outside any transaction."""
    ends = time.monotonic() + _SECONDS_A_TURN
    while time.monotonic() < ends and (
        each := due().select_related("webhook").order_by("pk").first()
    ):
        # The claim sets the next try, so a worker that dies while sending loses nothing.
        pause = PAUSES[each.attempts] if each.attempts < len(PAUSES) else None
        next_try = None if pause is None else timezone.now() + timedelta(seconds=pause + _TIMEOUT)
        mine = Delivery.objects.filter(pk=each.pk)
        if mine.filter(attempts=each.attempts).update(attempts=each.attempts + 1, due_at=next_try):
            mine.update(**_send(each))
            each.webhook.deliveries.filter(created_at__lt=timezone.now() - _KEPT).delete()


def signature(secret: str, timestamp: str, body: str) -> str:
    return "sha256=" + hmac.digest(secret.encode(), f"{timestamp}.{body}".encode(), "sha256").hex()


def _failed(problem: str) -> dict[str, Any]:
    return {"problem_recipe": recipe_of(problem)}


def _send(delivery: Delivery) -> dict[str, Any]:
    """The changes to its record. They never hold the address or the reply."""
    import httpx

    url, secret = unseal(delivery.webhook.sealed_url), unseal(delivery.webhook.sealed_secret)
    if not (url and secret):
        return _failed(_("It was stored under another EVALSITE_SECRET_KEY. Set it again."))
    now = str(int(time.time()))
    headers = {
        "Content-Type": "application/json",
        "Evalsite-Delivery": str(delivery.pk),
        "Evalsite-Timestamp": now,
        "Evalsite-Signature": signature(secret, now, delivery.body),
    }
    request: dict[str, Any] = {"content": delivery.body, "headers": headers, "timeout": _TIMEOUT}
    try:
        with httpx.stream("POST", url, follow_redirects=False, **request) as reply:
            status = reply.status_code
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return _failed(_("It could not be reached (%s).") % type(error).__name__)
    if 200 <= status < 300:
        return {"problem_recipe": "", "due_at": None, "delivered_at": timezone.now()}
    problem = _failed(_("It answered %d.") % status)
    return problem if status >= 500 or status in (408, 429) else {**problem, "due_at": None}
