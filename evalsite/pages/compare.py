"""Two runs side by side; a run's tags; pinning the baseline."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from evalsite.accounts.roles import Ability
from evalsite.pages.diffs import marked
from evalsite.pages.prompts import as_prose
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, posted, refusals_on, status_of
from evalsite.pages.suites import enter_suite
from evalsite.reports import baselines
from evalsite.reports.changed_tests import changed_tests
from evalsite.reports.comparisons import KINDS, Compared, compare_runs
from evalsite.reports.shapes import PASS_RATE, SCORE, ColumnPair
from evalsite.reports.sheets import column_names
from evalsite.runs.filters import whole_number
from evalsite.runs.listing import columns_of, shown_runs
from evalsite.runs.models import Run

TESTS_A_PAGE = 20
OUTPUT_LENGTH = 1_200
_RUNS_OFFERED = 50
_KIND_TITLES = dict(
    zip(
        KINDS,
        [
            _("Newly failing"),
            _("Newly passing"),
            _("With an error"),
            _("Flaky"),
            _("Added"),
            _("Removed"),
        ],
        strict=True,
    )
)


@contextmanager
def as_bad_request() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise BadRequest(error) from error


def number_in(request: PageRequest, name: str) -> int:
    with as_bad_request():
        return whole_number(name, request.GET.get(name) or "0", 2**62)


@require_safe
def compare(request: PageRequest, run_id: int) -> HttpResponse:
    named = (
        enter_run(request, number_in(request, "baseline")) if request.GET.get("baseline") else None
    )
    run = enter_run(request, run_id)
    baseline = named or baselines.usual_baseline(run) or run
    names = [column_names(columns_of(each)) for each in (baseline, run)]
    # A column chosen for one baseline stays in the form when another baseline is picked.
    old, new = (
        at if request.GET.get(key) and (at := number_in(request, key)) < len(listed) else None
        for key, listed in zip(("old", "new"), names, strict=True)
    )
    if baseline == run and old is None and new is None:
        old = 0
    others = (
        shown_runs().filter(suite_id=run.suite_id).order_by("-number").only("number", "git_branch")
    )
    context = {
        "run": run,
        "baseline": baseline,
        "offered": list(dict.fromkeys([*others[:_RUNS_OFFERED], baseline])),
        "pinned_id": baselines.pinned_id(run.suite_id),
        "choices": [
            ("old", _("Its column"), names[0], old),
            ("new", _("This run's column"), names[1], new),
        ],
    }
    if baseline != run or run.column_count > 1:
        compared = compare_runs(baseline, run, baseline_column=old, candidate_column=new)
        chosen = {"baseline": baseline.pk, "old": old, "new": new}
        context |= _details(request, baseline, run, compared, chosen)
    return render(request, "reports/compare.html", context)


def _how_telling(pair: ColumnPair) -> tuple[int, ...]:
    changed = pair.counts["newly_failing"], pair.counts["newly_passing"]
    return pair.verdict == "worse", pair.verdict == "better", *changed


def _details(
    request: PageRequest, baseline: Run, run: Run, compared: Compared, chosen: dict[str, Any]
) -> dict[str, Any]:
    def link(**more: Any) -> str:
        return "?" + urlencode(
            {key: each for key, each in (chosen | more).items() if each is not None}
        )

    comparison, pairs = compared.comparison, compared.comparison.columns
    changes = [
        (each, marked(as_prose(each.old), as_prose(each.new))) for each in comparison.changes
    ]
    unchecked = [each for each in dict.fromkeys((run, baseline)) if each.pk in comparison.unchecked]
    whole = {"comparison": comparison, "changes": changes, "unchecked": unchecked}
    if not pairs:
        return whole
    keys = [f"{pair.baseline_column}-{pair.candidate_column}" for pair in pairs]
    telling = pairs.index(max(pairs, key=_how_telling))
    at = keys.index(request.GET["pair"]) if request.GET.get("pair") in keys else telling
    pair, start = pairs[at], number_in(request, "from")
    kind = request.GET.get("tests", "")
    kind = kind if kind in KINDS else next((each for each in KINDS if pair.counts[each]), KINDS[0])
    end = start + TESTS_A_PAGE
    tests = changed_tests(baseline, run, compared, at, kind, slice(start, end), OUTPUT_LENGTH)
    return whole | {
        "pairs": [(each, link(pair=key)) for each, key in zip(pairs, keys, strict=True)],
        "pair": pair,
        "newer_rubric": next(
            (
                f"{name}@{number}"
                for name, number in run.setup.rubrics.items()
                if baseline.setup.rubrics.get(name) != number
            ),
            "",
        )
        if comparison.graders_differ
        else "",
        "metrics": [
            each
            for each in (pair.pass_rate, *pair.metrics)
            if not (unchecked and each.name in (PASS_RATE, SCORE))
        ],
        "tabs": [
            (title, pair.counts[each], link(pair=keys[at], tests=each), each == kind)
            for each, title in _KIND_TITLES.items()
            if pair.counts[each] or each in KINDS[:2]
        ],
        "tests": tests,
        "next_url": end < pair.counts[kind] and link(pair=keys[at], tests=kind, **{"from": end}),
    }


@require_POST
def mark_lower(request: PageRequest, run_id: int) -> HttpResponse:
    suite = enter_run(request, run_id, Ability.EDIT).suite
    metrics = {*baselines.metrics_to_lower(suite.pk)} - {request.POST.get("higher")}
    with as_bad_request():
        baselines.set_lower_is_better(
            suite=suite, actor=request.user, metrics=[*metrics, *request.POST.getlist("lower")]
        )
    return redirect(f"{reverse('compare', args=[run_id])}?{request.GET.urlencode()}")


@require_POST
def pin(request: PageRequest, run_id: int) -> HttpResponse:
    run = enter_run(request, run_id, Ability.EDIT)
    try:
        baselines.pin_baseline(run=run, actor=request.user)
        messages.success(request, _("Run %d is now the suite's baseline.") % run.number)
    except ValidationError as refusal:
        messages.error(request, refusal.messages[0])
    return redirect(run)


@require_POST
def unpin(request: PageRequest, suite_id: int) -> HttpResponse:
    baselines.unpin_baseline(suite=enter_suite(request, suite_id), actor=request.user)
    messages.success(request, _("The suite no longer has a baseline."))
    return redirect("suite", suite_id)


class TagsForm(forms.Form):
    tags = forms.CharField(
        label=_("Tags"),
        help_text=_("One to a line, as name or name=value."),
        widget=forms.Textarea({"class": "code", "rows": 6}),
        required=False,
    )

    def clean_tags(self) -> dict[str, str]:
        lines = [
            line.partition("=") for line in self.cleaned_data["tags"].splitlines() if line.strip()
        ]
        return {name.strip(): value.strip() for name, _equals, value in lines}


@require_http_methods(["GET", "HEAD", "POST"])
def tags(request: PageRequest, run_id: int) -> HttpResponse:
    run = enter_run(request, run_id, Ability.EDIT)
    lines = (f"{name}={value}" if value else name for name, value in run.tags.items())
    form = TagsForm(posted(request), initial={"tags": "\n".join(lines)})
    if form.is_valid():
        with refusals_on(form):
            baselines.set_tags(run=run, actor=request.user, **form.cleaned_data)
            return redirect("suite", run.suite_id)
    return render(request, "reports/tags.html", {"run": run, "form": form}, status=status_of(form))


urlpatterns = [
    path("runs/<int:run_id>/compare/", compare, name="compare"),
    path("runs/<int:run_id>/compare/lower-is-better/", mark_lower, name="mark-lower"),
    path("runs/<int:run_id>/pin/", pin, name="pin-run"),
    path("runs/<int:run_id>/tags/", tags, name="run-tags"),
    path("suites/<int:suite_id>/unpin/", unpin, name="unpin"),
]
