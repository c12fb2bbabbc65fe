"""What the project's webhook is told, always in English. Each message waits until it is sent."""

from __future__ import annotations

import json
from html import escape
from typing import Any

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
    return f"{wording.short(suite_name)}, run {number}"


def announce_run(run: Run) -> None:
    figures = summary_of(run, ["status", "decided"]).overall
    counts = figures.counts
    tally = "{pass} passed, {fail} failed, {error} with an error".format(**counts)
    if figures.is_unchecked:
        tally = f"nothing was checked, {counts['error']} with an error"
    text = f"{_title(run.suite.name, run.number)} finished: {tally}."
    key, path = f"{run.pk}.{run.attempt}", run.get_absolute_url()
    announce(run.project_id, "run.finished", key, text, path, run=run.pk, counts=counts)


def announce_review(sample: Sample) -> None:
    """It gives away no result, since those who label must stay blind."""
    run, items = sample.run, sample.items.filter(missing__gt=0).count()
    if items:
        text = f"{wording.short(run.suite.name)} has outputs to label: {items}."
        key, data = f"{sample.pk}.{sample.rounds}", {"run": run.pk, "sample": sample.pk}
        announce(run.project_id, "review.waiting", key, text, "/review/", items=items, **data)


def announce_decision(decision: Decision) -> None:
    _about(decision, "gate.decided", f". {decision.report['headline']}")


def announce_waiver(waiver: Waiver) -> None:
    _about(waiver.decision, "gate.waived", f", waived by {waiver.actor}: {waiver.reason}")


def _about(decision: Decision, event: str, ending: str) -> None:
    suite, verdict = decision.suite, decision.verdict
    text = f"Gate for {_title(suite.name, decision.run_number)}: {verdict}{ending}"
    data = {"run": decision.run_id, "decision": decision.pk, "verdict": verdict}
    announce(suite.project_id, event, str(decision.pk), text, decision.get_absolute_url(), **data)
