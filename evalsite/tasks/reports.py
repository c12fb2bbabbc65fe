from __future__ import annotations

from typing import Any

from celery import bootsteps

from evalsite.queue import app
from evalsite.reports import announcements, decisions, webhooks
from evalsite.review.models import Sample
from evalsite.runs.models import Run

RETRY_SECONDS = 5.0


@app.task(name="recheck_gates")
def recheck_gates(run_id: int) -> None:
    """After labels, overrides or disputes changed. A run under way is checked when it ends."""
    if run := Run.objects.filter(pk=run_id, state=Run.State.DONE).first():
        decisions.recheck_if_changed(run)


@app.task(name="announce_review")
def announce_review(run_id: int) -> None:
    """After a round was drawn. Each is announced once."""
    for sample in Sample.objects.filter(
        run=run_id, closed=False, run__project__webhook__isnull=False
    ):
        announcements.announce_review(sample)


@app.task(name="deliver_announcements")
def deliver_announcements() -> None:
    webhooks.deliver_due()


class Postman(bootsteps.StartStopStep):
    """Sends retries, and whatever was announced while no worker ran."""

    requires = ("celery.worker.components:Timer",)

    def start(self, worker: Any) -> None:
        worker.timer.call_repeatedly(
            RETRY_SECONDS, lambda: deliver_announcements.apply_async(expires=RETRY_SECONDS)
        )


app.steps["worker"].add(Postman)
