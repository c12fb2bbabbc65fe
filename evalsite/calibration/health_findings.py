"""What a criterion's record says should be done about it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from evalsite.calibration.health_tallies import Tally
from evalsite.configs.placeholders import names_in
from evalsite.datasets.names import reference_among
from evalsite.money import money
from grading.assertions import Assertion
from grading.jsontext import as_text, parse_json

FEWEST_RESULTS = 20  # With fewer, "never" and "always" mean little.
_FEWEST_SHARED = 3  # Two criteria agree on nothing much until each verdict has come up this often.
_LONGEST_PATTERN, _MOST_BRANCHES = 150, 4
_LEAST_SETTLED_FIRST, _MOST_SENT_TO_JUDGE = 0.3, 0.2
_PAIRED_CRITERIA = 60
_NO_BRANCH = re.compile(r"\\.|\[(?:\\.|[^\]\\]){0,200}\]", re.DOTALL)
_TAKE_A_REFERENCE = ("factuality", "model-graded-factuality", "similar")
_REFERENCE_KINDS = {
    "number": re.compile(r"[-+−]?[$€£¥]?\d[\d,]*(\.\d+)?%?"),
    "choice": re.compile(r"\(?[A-E]\)?\.?"),
    "yes or no": re.compile(r"(yes|no|true|false|是|否)[.。]?", re.IGNORECASE),
}


@dataclass(frozen=True)
class Finding:
    kind: str
    criteria: list[str]
    message: str


def findings_in(tallies: Sequence[Tally]) -> list[Finding]:
    found = [
        Finding(kind, [tally.title], message)
        for tally in tallies
        for look in (_of_verdicts, _of_patterns, _of_judging)
        for kind, message in look(tally)
    ]
    varied = [tally for tally in tallies if tally.fails and not tally.is_family]
    for one, other in combinations(varied[:_PAIRED_CRITERIA], 2):
        passes = (one.passed_in & other.passed_in).bit_count()
        fails = (one.failed_in & other.failed_in).bit_count()
        differs = one.passed_in & other.failed_in or one.failed_in & other.passed_in
        if (
            not differs
            and min(passes, fails) >= _FEWEST_SHARED
            and passes + fails >= FEWEST_RESULTS
        ):
            message = _(
                "They agree on all %s outputs that both checked. One of them may be enough."
            )
            found.append(
                Finding("agree", [one.title, other.title], message % f"{passes + fails:,}")
            )
    return found


def _of_verdicts(tally: Tally) -> Iterator[tuple[str, str]]:
    graded = tally.checked - tally.errored
    facts = {"n": f"{graded:,}", "date": date_format(tally.since) if tally.since else ""}
    if graded < FEWEST_RESULTS:
        return
    if not tally.has_failed:
        message = _("It failed none of %(n)s outputs checked since %(date)s. See that it can fail.")
        yield "never-fails", message % facts
    elif tally.fails == graded:
        message = _("It failed all %(n)s outputs. It may ask for the wrong thing.")
        yield "always-fails", message % facts


def _of_patterns(tally: Tally) -> Iterator[tuple[str, str]]:
    leaves = (leaf for assertion in tally.assertions for leaf in assertion.walk())
    patterns = [as_text(leaf.spec.get("value")) for leaf in leaves if leaf.type == "regex"]
    longest = max(map(len, patterns), default=0)
    branches = max((_NO_BRANCH.sub("", each).count("|") + 1 for each in patterns), default=0)
    advice = _("A list of accepted phrases, or a judge, is easier to get right.")
    if longest > _LONGEST_PATTERN:
        yield "complex-pattern", f"{_('Its pattern has %d characters.') % longest} {advice}"
    elif branches > _MOST_BRANCHES:
        yield "complex-pattern", f"{_('Its pattern has %d branches.') % branches} {advice}"


def _of_judging(tally: Tally) -> Iterator[tuple[str, str]]:
    if tally.settleable:
        words = {"number": _("a number"), "choice": _("a choice"), "yes or no": _("yes or no")}
        kinds = ", ".join(words.get(kind, kind) for kind in sorted(tally.settleable))
        cause = _("The judge is asked where the reference is %s, which a rule could settle.")
        saving = (
            _("That would save about %(calls)s calls a run.")
            if tally.unpriced
            else _("That would save about %(calls)s calls a run (%(cost)s).")
        ) % {
            "calls": f"{sum(tally.settleable.values()):,.0f}",
            "cost": money(tally.saving),
        }
        yield "rule-would-do", f"{cause % kinds} {saving}"
    if tally.checked < FEWEST_RESULTS or all(each.type != "fallback" for each in tally.assertions):
        return
    first, judged = tally.settled_first / tally.checked, tally.sent_to_judge / tally.checked
    if first < _LEAST_SETTLED_FIRST:
        message = _("Its first step settles only %s of outputs. Loosen it, or put another first.")
        yield "weak-first-step", message % f"{first:.0%}"
    if judged > _MOST_SENT_TO_JUDGE:
        message = _(
            "It sends %s of outputs to the judge. A rule for the common cases would cost less."
        )
        yield "often-judged", message % f"{judged:.0%}"


def reference_kind(assertion: Assertion, variables: Mapping[str, Any]) -> str | None:
    """If this judged check compares with a reference that a rule could, what kind it is."""
    value = assertion.spec.get("value")
    names = names_in(value) if isinstance(value, str) else []
    if assertion.type in _TAKE_A_REFERENCE and len(names) <= 1:
        reference = variables.get(names[0]) if names else value
    elif name := reference_among(names):
        reference = variables.get(name)
    else:
        return None
    text = "" if reference is None else as_text(reference).strip()
    if text.startswith(("{", "[")):
        try:
            parse_json(text)
        except ValueError:
            return None
        return "JSON"
    return next((kind for kind, form in _REFERENCE_KINDS.items() if form.fullmatch(text)), None)
