"""What the project's webhook is told. Each message waits in the database until it is sent."""

from __future__ import annotations

import json
from html import escape
from typing import Any

from django.utils.translation import gettext as _

from evalsite.home import site_url
from evalsite.reports import wording
from evalsite.reports.models import Decision, Delivery, Waiver, Webhook
from evalsite.review.models import Sample
from evalsite.runs.exports.encoding import for_text
from evalsite.runs.models import Run
from evalsite.runs.summaries import summary_of
from evalsite.runs.wakeups import send_after_commit

_LONGEST_TEXT = 1_400  # Slack takes 3,000 characters in a block, and may count some twice.


def announce(project_id: int, event: str, key: str, text: str, path: str, **data: Any) -> None:
    """The same key is announced once."""
    if not (webhook := Webhook.objects.filter(project_id=project_id).first()):
        return
    text, url = for_text(wording.short(text, _LONGEST_TEXT)), site_url() + path
    # Names and reasons are users' text: no mention, link or markup may come of them.
    body = {
        "text": f"{escape(text, quote=False)} {url}",
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {
                "type": "section",
                "text": {"type": "plain_text", "text": escape(text, quote=False), "emoji": False},
            },
            {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{url}>"}]},
        ],
        "evalsite": {"event": event, "url": url, **data},
    }
    defaults = {"event": event, "body": json.dumps(body)}
    if Delivery.objects.get_or_create(webhook=webhook, key=f"{event}:{key}", defaults=defaults)[1]:
        send_after_commit("deliver_announcements")


def _title(suite_name: str, number: int) -> str:
    return _("%(suite)s, run %(number)d") % {"suite": wording.short(suite_name), "number": number}


def announce_run(run: Run) -> None:
    counts = summary_of(run, ["status"]).overall.counts
    text = _("%(run)s finished: %(pass)d passed, %(fail)d failed, %(error)d with an error.") % {
        "run": _title(run.suite.name, run.number),
        **counts,
    }
    key, path = f"{run.pk}.{run.attempt}", run.get_absolute_url()
    announce(run.project_id, "run.finished", key, text, path, run=run.pk, counts=counts)


def announce_review(sample: Sample) -> None:
    """It gives away no result, since those who label must stay blind."""
    run, items = sample.run, sample.items.filter(missing__gt=0).count()
    if items:
        text = _("%(suite)s has outputs to label: %(items)d.") % {
            "suite": wording.short(run.suite.name),
            "items": items,
        }
        key, data = f"{sample.pk}.{sample.rounds}", {"run": run.pk, "sample": sample.pk}
        page = f"/projects/{run.project.slug}/review/"
        announce(run.project_id, "review.waiting", key, text, page, items=items, **data)


def announce_decision(decision: Decision) -> None:
    _about(
        decision, "gate.decided", _("Gate for %(run)s: %(verdict)s. %(text)s"), decision.headline
    )


def announce_waiver(waiver: Waiver) -> None:
    text = _("Gate for %(run)s: %(verdict)s, waived by %(text)s")
    _about(waiver.decision, "gate.waived", text, f"{waiver.actor}: {waiver.reason}")


def _about(decision: Decision, event: str, sentence: str, text: str) -> None:
    suite, verdict = decision.suite, decision.verdict
    words = {"run": _title(suite.name, decision.run_number), "verdict": verdict, "text": text}
    data = {"run": decision.run_id, "decision": decision.pk, "verdict": verdict}
    path = decision.get_absolute_url()
    announce(suite.project_id, event, str(decision.pk), sentence % words, path, **data)
