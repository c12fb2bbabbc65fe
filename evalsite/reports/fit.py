"""Whether a policy's metrics make sense for a run."""

from __future__ import annotations

import json

from django.core.exceptions import ValidationError

from evalsite.reports.baselines import metrics_to_lower
from evalsite.reports.pairing import no_such
from evalsite.reports.phrases import gettext as _
from evalsite.reports.policies import BUILT_IN, Policy
from evalsite.reports.sheets import Sheet
from evalsite.runs.models import Definition


def derived_metrics_of(sheet: Sheet) -> set[str]:
    declared = {each["name"] for each in sheet.run.setup.derived_metrics}
    return declared - {*BUILT_IN, *sheet.metrics}


def check_metrics(sheet: Sheet, policy: Policy) -> None:
    """Raises ValidationError."""
    known, derived = [*BUILT_IN, *sheet.metrics], derived_metrics_of(sheet)
    lower = metrics_to_lower(sheet.run.suite_id)
    for each in policy.require:
        name = each.metric
        if each.max_drop is not None and name in lower:
            problem = _("Lower is better for “%s”, so limit it with `max_rise`, not `max_drop`.")
            raise ValidationError(problem % name)
        if name in derived:
            if not each.exact or each.where or each.needs_baseline:
                problem = _(
                    "“%s” is a derived metric: one number for a column, with no interval. "
                    "It takes `min` or `max` with `exact: true`, and no `where`."
                )
                raise ValidationError(problem % name)
        elif name not in known and not _errors_may_hide(sheet, name):
            raise no_such(_("The run has no metric “%s”.") % name, name, [*known, *derived])


def _errors_may_hide(sheet: Sheet, metric: str) -> bool:
    broken = {each.broken for column in sheet.outcomes for each in column if each.status}
    named = f'"metric": {json.dumps(metric)}'
    declared = Definition.objects.filter(run=sheet.run, text__contains=named)
    return broken == {True} or any(named in each.text for each in declared[:20])
