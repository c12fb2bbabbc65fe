"""The editor's right side: what the draft would do."""

from collections import defaultdict
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import replace_url, trigger_client_event

from evalsite.accounts.roles import Ability
from evalsite.calibration import flips, jobs
from evalsite.calibration.lessons import lessons_of
from evalsite.calibration.models import Job
from evalsite.calibration.outputs import MOST_CELLS, labelled_among, runs_to_offer, uses
from evalsite.calibration.previews import Output, Preview
from evalsite.calibration.trials import Trial, rubric_component
from evalsite.configs.library import takes
from evalsite.pages.rubric_changes import described
from evalsite.pages.rubric_chart import chart_of
from evalsite.pages.rubric_shell import REFUSALS, View, enter_rubric, refused
from evalsite.pages.shell import PageRequest
from evalsite.runs.needs import vars_read_by
from evalsite.runs.summaries import run_is_unchecked
from evalsite.suites.contents import compiled, fingerprint, takes_examples, title_of
from evalsite.suites.drafts import Overtaken, example_key
from evalsite.suites.publishing import has_edits
from grading.jsontext import as_text

_OUTPUTS_SHOWN = 10
_VARIABLES_OFFERED = 24


def shown_output(preview: Preview, output: Output) -> dict[str, Any]:
    test, cell = output.stored.test, output.stored.cell
    own = rubric_component(output.case.result, preview.rubric.name)
    criteria = [
        {
            "id": written["id"],
            "title": found.assertion.title(),
            "outcome": found.outcome,
            # One that only measures is no reason for a verdict that has changed.
            "explains": found.assertion.weight or output.now == output.was,
            "kept": [it for it in written.get("examples", ()) if it["output"] == cell.output],
        }
        for written, found in zip(
            preview.content["criteria"], preview.criteria_of(output.case), strict=True
        )
    ]
    return {
        "output": output,
        "cell": cell,
        "title": test.description or " · ".join(as_text(it)[:200] for it in test.vars.values()),
        "criteria": criteria,
        "reason": (own if own.status == output.now else output.case.result).reason,
        "missed": [
            each
            for each in criteria
            if each["explains"] and each["outcome"].status in ("fail", "error")
        ],
    }


def _lists(preview: Preview, show: str, most: int) -> dict[str, Any]:
    lists = {
        "mismatches": (_("Disagree with people"), preview.mismatches),
        "fail": (_("Newly fail"), preview.newly("fail")),
        "pass": (_("Newly pass"), preview.newly("pass")),
        "error": (_("Errors"), preview.newly("error")),
    }
    for place, criterion in enumerate(preview.content["criteria"]):
        if show == f"criterion-{criterion['id']}":
            failing = [
                each
                for each in preview.outputs
                if preview.criteria_of(each.case)[place].outcome.status == "fail"
            ]
            lists[show] = (_("Fail “%s”") % title_of(criterion)[:30], failing)
    tabs = {key: each for key, each in lists.items() if each[1]}
    show = show if show in tabs else next(iter(tabs), "")
    outputs = tabs[show][1] if show else []
    return {
        "tabs": [(key, title, len(each)) for key, (title, each) in tabs.items()],
        "show": show,
        "shown": [shown_output(preview, each) for each in outputs[:most]],
        "unshown": max(0, len(outputs) - most),
        "newly": {key: len(each) for key, (_title, each) in lists.items()},
    }


def _card_notes(preview: Preview, variables: dict[str, None]) -> list[dict[str, Any]]:
    """What each card shows of the preview."""
    examples = defaultdict(list)
    for criterion, example, case, broken in preview.tried_examples():
        examples[criterion["id"]].append(
            {"key": example_key(example), "case": case, "broken": broken, **example}
        )
    return [
        {
            "id": each["id"],
            "failures": preview.failures[each["id"]],
            "examples": examples[each["id"]],
            "broken": sum(it["broken"] for it in examples[each["id"]]),
            "takes_examples": takes_examples(each),
            "teaches": takes(each, "examples"),
            "unknown": [
                name
                for name in vars_read_by(compiled(each))
                if preview.outputs and name not in variables
            ],
        }
        for each in preview.rubric.draft["criteria"]
    ]


@require_safe
def preview_pane(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, last_jobs = View(request, rubric), jobs.jobs_of(rubric)  # Before what they have stored.
    preview, run = view.preview(), view.run
    variables = dict.fromkeys(name for each in preview.outputs for name in each.stored.test.vars)
    if not run:
        variables = dict.fromkeys(view.dataset_variables)
    opened = (each for each in preview.outputs if each.stored.cell.pk == view.cell_id)
    suggested = last_jobs.get(Job.Kind.SUGGEST)
    runs = list(dict.fromkeys([*runs_to_offer(rubric), run])) if run else []
    context = {
        "rubric": rubric,
        "view": view,
        "run": run,
        "runs": runs,
        "labelled_runs": labelled_among(runs),
        "run_uses_it": run and uses(run, rubric),
        "preview": preview,
        "seen": fingerprint(rubric.draft),
        "has_edits": has_edits(rubric),
        "is_graded": run and run.setup.rubrics.get(rubric.name) == rubric.latest_number,
        "unfinished": len(rubric.draft["criteria"]) - len(preview.content["criteria"]),
        "waiting": sum(each.now == "skipped" for each in preview.outputs),
        "passes": sum(each.now == "pass" for each in preview.outputs),
        "first_grading": run and run_is_unchecked(run),
        "first_price": preview.price_of(preview.cases_to_ask(labelled_only=True)),
        "whole_price": preview.price_of(preview.cases_to_ask(labelled_only=False)),
        "regrade_price": preview.regrade_price(),
        "chart": chart_of(preview.tradeoffs(), rubric.draft["threshold"])
        if preview.compared and not any(it.human and it.case.unasked for it in preview.outputs)
        else None,
        "opened": next((shown_output(preview, each) for each in opened), None),
        "notes": _card_notes(preview, variables),
        "variables": [name for name in variables if name.isidentifier()][:_VARIABLES_OFFERED],
        "lessons": lessons_of(run, rubric.draft["guidance"]) if run else [],
        "job": next((job for job in last_jobs.values() if job.active), None),
        "last_job": [None, *last_jobs.values()][-1],
        "flips": last_jobs.get(Job.Kind.FLIPS),
        "suggestions": [
            (
                fingerprint(each),
                described(rubric.draft | {"criteria": [each | {"id": "new"}]})["new"],
            )
            for each in (suggested.result if suggested else ())
        ],
        **_lists(preview, view.show, MOST_CELLS if "all" in request.GET else _OUTPUTS_SHOWN),
    }
    if flips.judged_part(rubric.draft)["criteria"]:
        if run:
            context["flip_price"] = flips.flip_price(Trial(rubric, run, alone=True), rubric.draft)
        else:
            context["lacks_judge"] = preview.trial.models.fault(rubric.draft["judge"] or None)
    if not request.htmx:
        return render(request, "rubrics/preview_page.html", context)
    return replace_url(render(request, "rubrics/preview_reply.html", context), view.url)


@require_POST
def start_or_cancel(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, kind = View(request, rubric), request.POST.get("kind")
    try:
        if kind in Job.Kind.values:
            jobs.start_job(
                actor=request.user,
                rubric=rubric,
                kind=str(kind),
                run=view.run,
                keep_own=view.keep_own,
                wish=request.POST.get("wish", ""),
                seen=request.POST.get("seen"),
            )
        else:
            jobs.cancel_jobs(actor=request.user, rubric=rubric)
    except Overtaken:
        pass  # The preview is drawn again, with the cost as it now is.
    except REFUSALS as refusal:
        return refused(request, rubric, refusal)
    if not request.htmx:
        return redirect(view.url)
    return trigger_client_event(HttpResponse(status=204), "rubric-saved")


urlpatterns = [
    path("rubrics/<int:rubric_id>/preview/", preview_pane, name="rubric-preview"),
    path("rubrics/<int:rubric_id>/jobs/", start_or_cancel, name="rubric-jobs"),
]
