"""People's work, on whichever page it shows: {% load review %}."""

from collections.abc import Mapping
from typing import Any

from django import template
from django.template import Context
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalsite.accounts.models import Project, User
from evalsite.review import disputes, inbox, queues
from evalsite.review.estimates import Estimate
from evalsite.review.findings import Confusion
from evalsite.review.models import Label, Sample
from evalsite.review.questions import criteria_of
from evalsite.runs.definitions import test_used_by
from evalsite.runs.models import Adjudication, Cell, Run
from evalsite.runs.summaries import Figures

register = template.Library()

_MOST_LISTED = 30
_MOST_COUNTED = 99  # Every page counts, so none counts far.
_ACTIONS = {
    "override": gettext_lazy("Set the verdict"),
    "overrule": gettext_lazy("Overruled a check"),
    "undo": gettext_lazy("Undid an override"),
    "label": gettext_lazy("Labelled"),
    "unlabel": gettext_lazy("Withdrew a label"),
    "flag": gettext_lazy("Flagged"),
    "comment": gettext_lazy("Commented"),
    "assignment": gettext_lazy("Assigned"),
}


@register.simple_tag(takes_context=True)
def waiting_for_you(context: Context) -> dict[str, Any]:
    if not isinstance(project := context.get("project"), Project):
        return {}
    can, user = context["can"], context["request"].user
    found: dict[str, Any] = {}
    if can["label"]:
        found["samples"] = inbox.samples_to_label(user, project.pk)[:_MOST_LISTED]
    if can["view"]:
        found["disputes"] = inbox.disputes_by_run(user, project.pk)[:_MOST_LISTED]
    return found


@register.simple_tag
def count_to_label(user: User, project: Project) -> str:
    return _badge(inbox.count_to_label(user, project.pk, _MOST_COUNTED + 1))


@register.simple_tag
def count_of_disputes(project: Project) -> str:
    return _badge(inbox.count_of_disputes(project.pk, _MOST_COUNTED + 1))


def _badge(count: int) -> str:
    return f"{_MOST_COUNTED}+" if count > _MOST_COUNTED else str(count or "")


@register.simple_tag
def latest_sample(run: Run) -> Any:
    """Its id, or None. A page asks more than once, so the answer is kept on its run."""
    if "latest_sample" not in vars(run):
        samples = run.samples.filter(kind=Sample.Kind.ESTIMATE).order_by("pk")
        vars(run)["latest_sample"] = samples.values_list("pk", flat=True).last()
    return vars(run)["latest_sample"]


@register.simple_tag
def sample_before_regrade(run: Run) -> Sample | None:
    """The newest one on a run whose outputs this one grades again."""
    if not run.regraded_from_id:
        return None
    regrades = Run.objects.filter(suite_id=run.suite_id, regraded_from__isnull=False)
    sources, line = dict(regrades.values_list("pk", "regraded_from_id")), [run.pk]
    while source := sources.get(line[-1]):
        line.append(source)
    samples = Sample.objects.filter(run_id__in=line, kind=Sample.Kind.ESTIMATE)
    return samples.select_related("run").order_by("pk").last()


@register.simple_tag
def people_on(cell: Cell) -> dict[str, Any]:
    labels = list(disputes.labels_on(cell.pk))
    titles = {}
    if any(label.marks for label in labels):
        titles = {each.key: each.title for each in criteria_of(test_used_by(cell))}
    dispute = queues.dispute_on(cell.pk) if "dispute" in cell.facts else None
    return {
        "labels": [
            (label, [(titles.get(key, ""), mark) for key, mark in label.marks.items()])
            for label in labels
        ],
        "dispute": dispute,
        "remarks": dispute and dispute.remarks.select_related("author").order_by("pk"),
        "deciders": dispute and disputes.deciders(dispute.suite.project_id),
    }


@register.filter
def queue_links(lengths: Mapping[str, int], shown: str = "") -> list[tuple[str, Any, int]]:
    usual = list(queues.QUEUES)[:2]
    return [
        (name, title, lengths[name])
        for name, title in queues.QUEUES.items()
        if lengths[name] or name in (*usual, shown)
    ]


@register.filter
def squares(confusion: Confusion) -> list[tuple[str, list[tuple[str, int]]]]:
    sides = ("pass", "fail")
    return [(by, [(said, confusion.counts[by, said]) for said in sides]) for by in sides]


@register.filter
def graders_rate(figures: Figures) -> float:
    return figures.machine_counts["pass"] / max(1, figures.cells)


@register.filter
def against_graders(estimate: Estimate, figures: Figures) -> str:
    graded = graders_rate(figures)
    points = max(1, round(100 * abs(graded - estimate.estimate)))
    if graded > estimate.high + 1e-9:
        return _("The graders are too generous, by about %d points.") % points
    if graded < estimate.low - 1e-9:
        return _("The graders are too harsh, by about %d points.") % points
    if estimate.low == estimate.high:
        return _("The graders pass as many.")
    return _("The graders' rate lies within this interval.")


@register.filter
def points(share: float) -> int:
    return round(100 * share)


@register.filter
def along(share: float) -> str:
    """A place on a chart's axis."""
    return f"{100 * share:.2f}%"


@register.filter
def share_of(part: int, whole: int) -> float:
    return part / whole if whole else 0


@register.filter
def milliseconds(seconds: float) -> float:
    return 1000 * seconds


@register.filter
def at(mapping: Mapping[Any, str] | str, key: Any) -> str:
    return mapping.get(key, "") if isinstance(mapping, Mapping) else ""


@register.filter
def action_words(action: str) -> Any:
    return _ACTIONS[action]


@register.filter
def verdict_words(verdict: str) -> Any:
    """A label's, which include an override's."""
    return Label.Verdict(verdict).label


@register.filter
def cause_words(cause: str) -> Any:
    return Adjudication.Cause(cause).label if cause else ""
