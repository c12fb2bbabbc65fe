"""A comparison's verdicts, corrected for their number, and said in words."""

from __future__ import annotations

from django.utils.translation import gettext as _

from evalsite.reports import wording
from evalsite.reports.shapes import ChangeVerdict, ColumnPair, MetricChange, RunComparison
from evalsite.stats.paired import SIGNIFICANT, holm


def conclude(comparison: RunComparison) -> None:
    """The pass rates give the verdict, so they are corrected among themselves.

    Metrics are corrected for everything that is shown.
    """
    pairs = comparison.columns
    rates = [pair.pass_rate for pair in pairs]
    _judge(rates + [metric for pair in pairs for metric in pair.metrics])
    _judge(rates)
    runs = {
        "old": _run_name(comparison, baseline=True),
        "new": _run_name(comparison, baseline=False),
    }
    if comparison.unchecked:
        side = "new" if comparison.candidate.id in comparison.unchecked else "old"
        comparison.headline = _("Nothing was checked in %s") % runs[side]
        for pair in pairs:
            pair.headline = _pair_name(pair, comparison)
            pair.detail = _("There is no pass rate until these outputs are graded.")
        return
    for pair in pairs:
        pair.verdict = pair.pass_rate.verdict
        pair.headline, pair.detail = _headline(pair, comparison, runs), _detail(pair)
    verdicts = {pair.verdict for pair in pairs}
    comparison.verdict = _overall(verdicts)
    if len(pairs) == 1:
        comparison.headline = pairs[0].headline
        return
    for verdict in ("better", "worse"):
        names = [_pair_name(pair, comparison) for pair in pairs if pair.verdict == verdict]
        runs[verdict] = ", ".join(names) if len(names) < 4 else _("%d columns") % len(names)
    headlines = {
        "better": _("%(new)s is better than %(old)s in %(better)s"),
        "worse": _("%(new)s is worse than %(old)s in %(worse)s"),
        "mixed": _("%(new)s is better than %(old)s in %(better)s, and worse in %(worse)s"),
        "too_close": _("%(new)s and %(old)s are too close to call"),
        "unknown": _("%(new)s cannot be compared with %(old)s in every column")
        if pairs
        else _("No column of %(new)s matches one of %(old)s. Choose the two to compare"),
    }
    if comparison.baseline.id == comparison.candidate.id and comparison.verdict != "unknown":
        headlines = {
            "better": _("Better: %(better)s"),
            "worse": _("Worse: %(worse)s"),
            "mixed": _("Better: %(better)s. Worse: %(worse)s"),
            "too_close": _("These columns are too close to call"),
        }
    headline = headlines[comparison.verdict] % runs
    comparison.headline = headline[0].upper() + headline[1:]


def _judge(changes: list[MetricChange]) -> None:
    compared = [each for each in changes if each.change and each.ungraded < each.change.tests]
    for each, p in zip(compared, holm([each.p for each in compared]), strict=True):
        each.adjusted_p = p
        if p >= SIGNIFICANT or not each.direction:
            each.verdict = "too_close"
        else:
            each.verdict = "better" if (each.direction > 0) != each.lower_is_better else "worse"


def _overall(verdicts: set[ChangeVerdict]) -> ChangeVerdict:
    if verdicts >= {"better", "worse"}:
        return "mixed"
    order: tuple[ChangeVerdict, ...] = ("worse", "better", "unknown", "too_close")
    return next((each for each in order if each in verdicts), "unknown")


def _run_name(comparison: RunComparison, *, baseline: bool) -> str:
    run = comparison.baseline if baseline else comparison.candidate
    if comparison.baseline.suite == comparison.candidate.suite:
        return _("run %d") % run.number
    return _("run %(number)d of %(suite)s") % {
        "number": run.number,
        "suite": wording.short(run.suite),
    }


def _pair_name(pair: ColumnPair, comparison: RunComparison) -> str:
    old, new = wording.short(pair.baseline_name), wording.short(pair.candidate_name)
    return new if old == new else _("%(new)s against %(old)s") % {"new": new, "old": old}


def _headline(pair: ColumnPair, comparison: RunComparison, runs: dict[str, str]) -> str:
    old, new = wording.short(pair.baseline_name), wording.short(pair.candidate_name)
    alone = len(comparison.columns) == 1 and not comparison.unpaired_candidate_columns
    if comparison.baseline.id == comparison.candidate.id:
        words = {"old": old, "new": new}
    elif alone and not comparison.unpaired_baseline_columns:
        words = {"old": runs["old"], "new": runs["new"][0].upper() + runs["new"][1:]}
    elif old == new:
        words = {"old": runs["old"], "new": f"{new}: {runs['new']}"}
    else:
        words = {"old": f"{old} ({runs['old']})", "new": f"{new} ({runs['new']})"}
    if change := pair.pass_rate.change:
        size = wording.amount(abs(change.value or 0), share=True, change=True).removeprefix("+")
        words["points"] = wording.points(size)
    return {
        "better": _("%(new)s is better than %(old)s by %(points)s"),
        "worse": _("%(new)s is worse than %(old)s by %(points)s"),
        "too_close": _("%(new)s and %(old)s are too close to call"),
        "unknown": _("%(new)s and %(old)s have no graded test in common"),
    }[pair.verdict] % words


def _detail(pair: ColumnPair) -> str:
    rate = pair.pass_rate
    if not (rate.change and rate.baseline and rate.candidate):
        return _("Tests are paired by their id, or else by their vars.")
    sentences = [
        _(
            "The pass rate went from %(old)s to %(new)s. Over the %(tests)s that both have, the "
            "change is %(change)s (95%% interval %(span)s)."
        )
        % {
            "old": wording.amount(rate.baseline.value, share=True),
            "new": wording.amount(rate.candidate.value, share=True),
            "tests": wording.tests(rate.change.tests),
            "change": wording.points(wording.amount(rate.change.value, share=True, change=True)),
            "span": wording.span(rate.change, share=True, change=True),
        }
    ]
    if rate.ungraded:
        sentences.append(
            _("The verdict leaves out %s with an error; the interval allows for any result there.")
            % wording.tests(rate.ungraded)
        )
    if pair.verdict == "too_close" and rate.p < SIGNIFICANT <= rate.adjusted_p:
        sentences.append(_("Among this many comparisons, a gap of that size can be chance."))
    return " ".join(sentences)
