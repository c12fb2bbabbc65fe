"""How a run ends. What happens once, happens in the process that ends it."""

from __future__ import annotations

import logging
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evalsite.configs.derived import derived_metrics
from evalsite.configs.hooks import run_hooks
from evalsite.runs.exports import promptfoo
from evalsite.runs.models import Batch, Run
from evalsite.runs.replies import forget_run_replies
from evalsite.runs.summaries import summary_of
from grading.environment import Environment
from grading.errors import CheckError

logger = logging.getLogger(__name__)


def _under_way(run: Run) -> QuerySet[Run]:
    return Run.objects.filter(pk=run.pk, state__in=Run.ACTIVE, attempt=run.attempt)


def stop(run: Run, message: str) -> None:
    """What is left waits, so the run can be resumed."""
    _under_way(run).update(state=Run.State.STOPPED, message=message)


def finish_if_whole(run: Run, environment: Environment) -> None:
    if Batch.objects.filter(run=run).exists():
        return
    derived = _derived_by_column(run, environment)
    with transaction.atomic():
        finished_at = run.finished_at or timezone.now()
        if not _under_way(run).update(state=Run.State.DONE, finished_at=finished_at):
            return
        for index, values in enumerate(derived):
            run.columns.filter(index=index).update(derived_metrics=values)
        forget_run_replies(run)
    if run.setup.extensions and environment.trusted and not run.finished_at:
        _after_all(run, environment)


def _derived_by_column(run: Run, environment: Environment) -> list[dict[str, float]]:
    if not (definitions := run.setup.derived_metrics):
        return []
    try:
        return [
            derived_metrics(definitions, figures.machine_metric_totals, figures.cells, environment)
            for figures in summary_of(run).columns
        ]
    except CheckError as error:
        warn(run, f"Derived metrics could not be worked out. {error}")
        return [{}] * run.column_count


def _after_all(run: Run, environment: Environment) -> None:
    config = promptfoo.config_of(run)
    context: dict[str, Any] = {
        "evalId": str(run.pk),
        "suite": config,
        "config": config,
        "prompts": promptfoo.prompts_of(run),
        "results": list(promptfoo.results_of(run)),
    }
    try:
        run_hooks("afterAll", context, run.setup, environment)
    except CheckError as error:
        warn(run, f"The afterAll hook failed. {error}")


def warn(run: Run, warning: str) -> None:
    logger.warning("%s", warning)
    if warning not in run.warnings:
        run.warnings.append(warning)
        run.save(update_fields=["warnings"])
