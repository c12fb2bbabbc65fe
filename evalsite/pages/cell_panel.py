"""What is shown of one cell, in the matrix's side panel and on its own page."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django import forms
from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.money import money
from evalsite.pages.matrix_view import MatrixView
from evalsite.pages.shell import PageRequest
from evalsite.pages.templatetags.figures import duration
from evalsite.runs.adjudications import MAX_NOTE_LENGTH, history_of
from evalsite.runs.definitions import Test, test_used_by
from evalsite.runs.explain import Node, explain
from evalsite.runs.models import Adjudication, Cell, Run
from evalsite.runs.recount import can_recount
from evalsite.runs.regrading.swaps import PASS_RULES
from evalsite.runs.relatives import Ancestor, in_earlier_runs, in_this_run
from evalsite.runs.standards import demand_key
from evalsite.runs.summaries import summaries_of
from grading.results import Status

TEXT_LENGTH = 4_000
_HISTORY_LENGTH = 50
_MISSED = (Status.FAIL, Status.ERROR)


class OverrideForm(forms.Form):
    verdict = forms.ChoiceField(choices=Adjudication.Verdict.choices)
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)
    revision = forms.IntegerField()
    cause = forms.ChoiceField(choices=Adjudication.Cause.choices, required=False)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        # A check's own buttons send "fail 3": one button can send only one value.
        verdict, _space, position = (data or {}).get("verdict", "").partition(" ")
        if position:
            self.data = {**data.dict(), "verdict": verdict, "position": position}
        self.fields["position"] = forms.IntegerField(required=False)


def find_cell(run: Run, cell_id: int) -> Cell | None:
    cells = Cell.objects.select_related("row", "adjudication__actor")
    return cells.filter(pk=cell_id, id__range=run.id_range).first()


def cell_context(
    request: PageRequest, view: MatrixView, cell: Cell, *, in_panel: bool
) -> dict[str, Any]:
    run, test = view.run, test_used_by(cell)
    across, repeats = in_this_run(run, cell)
    earlier = _checked(in_earlier_runs(run, cell, view.columns))
    history = list(history_of(cell.pk)[:_HISTORY_LENGTH])
    explanation = explain(cell, test)
    return {
        "cell": cell,
        "in_panel": in_panel,
        "first_row": (repeats[0].cell_id - run.first_id) // run.column_count,
        "inputs": [*test.vars.items(), *test.metadata.items()],
        "title": test.description or _("Test %d") % (cell.row.test_index + 1),
        "column_name": view.names[cell.column_index],
        "text_length": TEXT_LENGTH,
        "markdown": request.GET.get("markdown") == "1",
        "usage": _usage(cell),
        "explanation": explanation,
        "arithmetic": "" if _is_one_group(cell, test) else explanation.arithmetic,
        "nodes": _missed_first(explanation.nodes),
        "kinds": _kinds(test),
        "history": history,
        "recheck": next((s for s in history if str(s.pk) == cell.facts.get("recheck")), None),
        "overruled": _overruled(cell, test),
        "may_overrule": cell.output is not None and can_recount(test),
        "causes": Adjudication.Cause.choices,
        "across": [(each, view.names[each.number]) for each in across] if across[1:] else [],
        "repeats": repeats if repeats[1:] else [],
        "earlier": earlier,
        "turning_point": _turning_point(run, cell, earlier),
    }


def _checked(earlier: Sequence[Ancestor]) -> list[Ancestor]:
    """A run that checked nothing is no sign that the test once passed."""
    summaries = summaries_of([each.run for each in earlier], ["decided"])
    return [each for each in earlier if not summaries[each.run.pk].overall.is_unchecked]


def _is_one_group(cell: Cell, test: Test) -> bool:
    """Such as a rubric. It gives its own reason, and “1 of 1 failed” would miscount its checks."""
    has_own_rule = test.settings.keys() & PASS_RULES
    is_graded = cell.machine_status != "error" and "unchecked" not in cell.facts
    return is_graded and not has_own_rule and [bool(it.members) for it in test.assertions] == [True]


def _missed_first(nodes: Sequence[Node]) -> list[Node]:
    """A fallback's steps stay in the order in which they were tried."""
    return [
        node if node.type == "fallback" else replace(node, members=_missed_first(node.members))
        for node in sorted(nodes, key=lambda node: node.outcome.status not in _MISSED)
    ]


def _kinds(test: Test) -> dict[int, str]:
    """What sort of check stands at each position, for people who know no type's name."""
    words = {"judge": _("judge"), "comparison": _("comparison")}
    checks = (each for top in test.assertions for each in top.walk())
    return {
        at: words.get(each.kind, _("rule")) if each.declaration else _("group")
        for at, each in enumerate(checks)
    }


def _overruled(cell: Cell, test: Test) -> dict[int, str]:
    """People's verdicts on its checks, by position."""
    overrules = cell.adjudication.overrules if cell.adjudication else {}
    keys = (demand_key(each) for top in test.assertions for each in top.walk())
    return {at: overrules[key] for at, key in enumerate(keys) if key in overrules}


def _usage(cell: Cell) -> list[str]:
    usage = cell.facts["usage"]
    tokens = usage.get("completion_tokens") or usage.get("total_tokens")
    parts = [
        tokens and _("%s tokens") % f"{tokens:,.0f}",
        "latency_ms" in usage and duration(usage["latency_ms"]),
        "cost" in usage and money(usage["cost"]),
        "cached" in cell.facts and _("cached"),
    ]
    return [part for part in parts if part]


def _turning_point(run: Run, cell: Cell, earlier: Sequence[Ancestor]) -> tuple[str, str] | None:
    """Since when the verdict has stood, and a link to the prompt's change if there was one."""
    steps = [*earlier, Ancestor(cell.pk, cell.status, run, cell.column_index, True)]
    steps = [step for step in steps if step.status != "error"]
    others = [at for at, step in enumerate(steps) if step.status != cell.status]
    if cell.status == "error" or not others:
        return None
    before, after = steps[others[-1] : others[-1] + 2]
    failing = cell.status == "fail"
    if before.same_prompt or not after.same_prompt:
        text = _("Failing since run %d.") if failing else _("Passing since run %d.")
        return text % after.run.number, ""
    text = (
        _("Failing since the prompt changed in run %d.")
        if failing
        else _("Passing since the prompt changed in run %d.")
    )
    url = reverse("prompt", args=[run.pk, cell.column_index])
    return text % after.run.number, f"{url}?run={before.run.pk}&baseline={before.column_index}"
