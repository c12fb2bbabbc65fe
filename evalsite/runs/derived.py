"""A column's derived metrics as they stand. Those that it stores are by the graders alone."""

from __future__ import annotations

from evalsite.configs.derived import derived_metrics
from evalsite.runs.models import Column, Run
from evalsite.runs.summaries import Figures
from grading.environment import Environment
from grading.errors import CheckError


def derived_of(run: Run, column: Column, figures: Figures) -> dict[str, float]:
    if not (figures.has_overruled_metrics and run.state == Run.State.DONE):
        return column.derived_metrics
    definitions = run.setup.derived_metrics
    try:
        return derived_metrics(definitions, figures.metric_totals, figures.cells, Environment())
    except CheckError:  # One is a script, which only the command line may run.
        return {}
