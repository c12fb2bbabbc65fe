"""What follows a finished run. The imports wait, since most runs need none of it."""

from django.db.models import Q

from evalsite.reports.models import Decision, PolicyVersion, Webhook
from evalsite.reports.scans import CELLS_WORTH_KEEPING, kept_scan
from evalsite.runs.models import Run

_MOST_CELLS_SCANNED = 250_000  # A scan is held in memory, and a run's own memory must not grow.


def after_run(run: Run) -> None:
    if Webhook.objects.filter(project_id=run.project_id).exists():
        from evalsite.reports.announcements import announce_run

        announce_run(run)
    gated = Decision.objects.filter(Q(run=run) | Q(baseline=run))
    if PolicyVersion.objects.filter(suite_id=run.suite_id).exists() or gated.exists():
        from evalsite.reports.decisions import gate_finished_run

        gate_finished_run(run)
    if CELLS_WORTH_KEEPING <= run.cell_count <= _MOST_CELLS_SCANNED:
        kept_scan(run)  # So that its first comparison is quick.
