"""The requirements that people's work answers."""

from __future__ import annotations

from statistics import NormalDist

from django.db.models import Count, Max

from evalsite.reports import wording
from evalsite.reports.findings import Demand
from evalsite.reports.phrases import gettext as _
from evalsite.reports.phrases import joined, ngettext
from evalsite.reports.shapes import Figure, Finding
from evalsite.review import disputes
from evalsite.review.estimates import Estimate, column_estimates
from evalsite.review.evidence import finished_rounds, standing_labels
from evalsite.review.followup import asks_for_a_sample
from evalsite.review.models import Sample
from evalsite.runs.models import Run
from evalsite.stats.rates import Z


def open_sample(run: Run) -> Sample | None:
    """One with a round that people are still labelling."""
    samples = run.samples.filter(kind=Sample.Kind.ESTIMATE, closed=False).order_by("-pk")
    return next((each for each in samples if finished_rounds(each) < each.rounds), None)


def is_reviewing(run: Run) -> bool:
    """A round is under way, or the run's config asks for one that is about to be drawn."""
    due = run.state == Run.State.DONE and not run.followed_up and asks_for_a_sample(run)
    return (due and not run.samples.exists()) or open_sample(run) is not None


def stamp_of_review(run: Run) -> list[object]:
    """Changes with all that a gate reads of people's work, and not with each label of a round."""
    stamp: list[object] = [disputes.open_count(run), disputes.needs_a_look_count(run)]
    for sample in run.samples.order_by("pk"):
        rounds = finished_rounds(sample)
        read = standing_labels(sample).filter(item__round__lte=rounds)
        stamp.append(
            [
                sample.pk,
                sample.closed,
                sample.rounds,
                rounds,
                read.aggregate(Max("pk"), Count("pk")),
            ]
        )
    return stamp


def estimates(run: Run, *, exact: bool, rounds: int) -> list[Estimate | None]:
    z = Z if rounds == 1 else NormalDist().inv_cdf(1 - 0.025 / rounds)
    return column_estimates(run, finished_rounds_only=True, like_these=not exact, z=z)


def judge_human_rate(finding: Finding, demand: Demand, run: Run, found: Estimate | None) -> None:
    labelling = open_sample(run)
    finish = _("Finish the review round that is under way.")
    if labelling:
        finding.path = labelling.get_absolute_url()
    if found is None:
        finding.evidence = _("No round of review has finished.")
        finding.advice = finish if labelling else _("Draw a sample, and have people label it.")
        return
    finding.path = finding.path or Sample(pk=found.sample_id).get_absolute_url()
    finding.figure = Figure.of(*found.rate, found.population.cells)
    finding.verdict = demand.bound.verdict((found.low, found.high))
    words = {"labels": found.labels, "rounds": found.finished_rounds}
    source = ngettext(
        "From %(labels)d labels in %(rounds)d finished round.",
        "From %(labels)d labels in %(rounds)d finished rounds.",
        found.finished_rounds,
    )
    over = wording.cells(found.population.cells)
    finding.evidence = joined([demand.evidence(finding.figure, over), source % words])
    if finding.verdict == "inconclusive":
        finding.advice = _what_would_settle(found, demand)
        if labelling:
            finding.advice = joined([finish, finding.advice])


def _what_would_settle(found: Estimate, demand: Demand) -> str:
    advice = []
    if found.undecided:
        advice.append(
            _("Decide the %s on which raters split or were unsure.")
            % wording.cells(found.undecided)
        )
    if more := found.labels_to_decide(demand.bound.value):
        left = sum(stratum.size for stratum in found.population.strata) - found.labels
        words = {"more": more, "safe": min(left, 2 * more + found.labels)}
        advice.append(_("About %(more)d more labels would settle it, if the rate holds.") % words)
        if words["safe"] > more:
            advice.append(_("Top the sample up by %(safe)d to be surer.") % words)
    elif found.population.unanswered:
        advice.append(_("More labels would not settle it. Retry the errors."))
    elif not advice:
        advice.append(_("Even labelling every cell would not settle it. It needs more tests."))
    return joined(advice)


def judge_queue(finding: Finding, demand: Demand, run: Run) -> None:
    is_disputes = demand.requirement.metric == "open_disputes"
    count = (disputes.open_count if is_disputes else disputes.needs_a_look_count)(run)
    finding.figure = Figure(count, count, count, run.test_count)
    finding.verdict = demand.bound.verdict((count, count))
    waiting = ngettext("%s is waiting for a decision.", "%s are waiting for a decision.", count)
    finding.evidence = waiting % f"{count:,}" if count else _("None is waiting for a decision.")
    if is_disputes and is_reviewing(run):
        more = _("A review round is under way, so more may come.")
        finding.evidence = joined([finding.evidence, more])
        if finding.verdict == "pass":
            finding.verdict = "inconclusive"
            finding.advice = _("Finish the review round, or close its sample.")
