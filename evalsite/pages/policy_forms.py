"""A policy as plain fields. `read_policy` checks what they add up to, as it does a file."""

import json
import re
from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from evalsite.reports.findings import metric_title
from evalsite.reports.policies import (
    BUILT_IN,
    MAX_REQUIREMENTS,
    SHARES,
    Policy,
    Requirement,
    limits_that_fit,
)
from evalsite.reports.shapes import PASS_RATE
from evalsite.reports.stored_policies import MAX_REASON_LENGTH
from grading.yamltext import YamlError, load_yaml

_FIRST_POLICY = Policy(max_error_rate=0.02, require=[Requirement(PASS_RATE, min=0.85)])


_RULES = {
    "min": _("be at least"),
    "max": _("be at most"),
    "max_drop": _("drop by at most"),
    "max_rise": _("rise by at most"),
}


def _text(label: Any, **attributes: Any) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.TextInput(attributes))


class RequirementForm(forms.Form):
    metric = forms.ChoiceField(label=_("Metric"), required=False)
    rule = forms.ChoiceField(label=_("Must"), initial="min", choices=_RULES)
    limit = _text(_("Limit, like 0.85 or 85%"))
    where = _text(_("Tests, like tier: critical"), placeholder=_("Every test"))
    column = _text(_("Only the column"), list="columns")
    exact = forms.BooleanField(label=_("Exact"), required=False)

    def __init__(self, *, metrics: Iterable[str], **options: Any) -> None:
        super().__init__(**options)
        choices = [("", _("None")), *((name, metric_title(name)) for name in metrics)]
        self.fields["metric"].choices = choices  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if self.errors or not (given["metric"] or given["limit"]):
            return {}
        if not (given["metric"] and given["limit"]):
            raise forms.ValidationError(_("Give both a metric and a limit, or clear both."))
        if given["rule"] not in (fitting := limits_that_fit(given["metric"])):
            words = {"metric": metric_title(given["metric"]), "rule": _RULES[fitting[0]]}
            raise forms.ValidationError(_("For “%(metric)s”, choose “%(rule)s”.") % words)
        try:
            limit, where = load_yaml(given["limit"]), load_yaml(f"{{{given['where']}}}")
        except YamlError:
            raise forms.ValidationError(
                _("Write the limit like 0.85, and the tests like tier: critical.")
            ) from None
        optional = {"where": where, "column": given["column"], "exact": given["exact"]}
        rules = {"metric": given["metric"], given["rule"]: limit}
        return rules | {key: value for key, value in optional.items() if value}


class PolicyForm(forms.Form):
    min_tests = forms.IntegerField(label=_("Fewest tests"), min_value=0)
    max_error_rate = forms.FloatField(
        label=_("Largest share of errors, like 0.02"), min_value=0, max_value=1
    )
    column = _text(_("Column to gate"), list="columns", placeholder=_("Every column"))
    baseline = _text(_("Baseline: pinned, or a run's id"))
    dataset = _text(_("Dataset, like support@4"), placeholder=_("Any"))
    rubric = _text(_("Rubric, like tone@2"), placeholder=_("Any"))
    rounds = forms.IntegerField(label=_("Review rounds planned"), min_value=1)
    reason = forms.CharField(label=_("Reason for this version"), max_length=MAX_REASON_LENGTH)


Requirements = forms.formset_factory(RequirementForm, extra=2, max_num=4 * MAX_REQUIREMENTS)


class PolicyEditor:
    def __init__(self, data: Any, current: Policy | None, named: Iterable[str]) -> None:
        """`named` is the suite's own metrics."""
        policy = current or _FIRST_POLICY
        settings = {name: getattr(policy, name) for name in Policy.__struct_fields__}
        settings |= {name: ", ".join(settings[name]) for name in ("dataset", "rubric")}
        rows = [
            {
                "metric": each.metric,
                "rule": rule,
                "limit": f"{100 * limit:.12g}%" if each.metric in SHARES else f"{limit:.12g}",
                "where": _as_typed(each.where),
                "column": each.column,
                "exact": each.exact,
            }
            for each in policy.require
            for rule, limit in each.limits.items()
        ]
        metrics = dict.fromkeys([*BUILT_IN, *named, *(each.metric for each in policy.require)])
        self.form = PolicyForm(data, initial=settings)
        self.requirements = Requirements(
            data, initial=None if data else rows, form_kwargs={"metrics": metrics}
        )

    def is_valid(self) -> bool:
        return all([self.form.is_valid(), self.requirements.is_valid()])

    def rules(self) -> dict[str, Any]:
        given = {
            key: value
            for key, value in self.form.cleaned_data.items()
            if value != "" and key != "reason"
        }
        given |= {
            key: re.split(r"(?<=\d)\s*,\s*", given[key])
            for key in given.keys() & {"dataset", "rubric"}
        }
        return given | {"require": [each for each in self.requirements.cleaned_data if each]}


def _as_typed(where: dict[str, Any]) -> str:
    """Flow YAML, with quotes only where they are needed."""
    quoted = json.dumps(where, ensure_ascii=False)
    plain = quoted.replace('"', "")
    try:
        return (plain if load_yaml(plain) == where else quoted)[1:-1]
    except YamlError:
        return quoted[1:-1]
