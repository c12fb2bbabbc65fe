"""What a sample's labels show besides the rate: who agrees with whom, and what to do next."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from django.db.models import Sum
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalsite.accounts.models import User
from evalsite.review.estimates import Estimate, estimates_of
from evalsite.review.evidence import Answer, Evidence, majority, standing_labels
from evalsite.review.models import Label, Sample, Stratum
from evalsite.runs.reading import read_rows
from evalsite.runs.standards import demand_key
from evalsite.stats.agreement import Agreement, Group, agreement, krippendorff_alpha
from grading.results import walk

Kind = Stratum.Kind
JUDGED = (Kind.JUDGE_PASS, Kind.JUDGE_FAIL, Kind.UNCERTAIN)
GRADED = (Kind.RULE_PASS, Kind.RULE_FAIL, *JUDGED)
GRADERS = {"judge": JUDGED, "graders": GRADED}
_SIDES = ("pass", "fail")
_GOALS = (0.1, 0.05, 0.03, 0.02, 0.01)  # Half-widths worth aiming for.
Pair = tuple[str | None, str | None]  # The grader's verdict, and people's.


@dataclass(frozen=True)
class Confusion:
    measures: Agreement
    counts: Counter[Pair]  # Of labelled cells, unweighted.

    @property
    def labels(self) -> int:
        return self.counts.total()


@dataclass(frozen=True)
class Advice:
    action: str  # label, adjudicate, top_up, or empty.
    text: str
    size: int = 0  # Of the top-up, for each column.


class Findings:
    def __init__(self, sample: Sample) -> None:
        self.sample, self.evidence = sample, Evidence(sample)

    @cached_property
    def estimates(self) -> list[Estimate | None]:
        return estimates_of(self.evidence)

    @cached_property
    def labels(self) -> int:
        return sum(map(len, self.evidence.votes.values()))

    @cached_property
    def raters(self) -> list[User]:
        labelled = User.objects.filter(pk__in=standing_labels(self.sample).values("rater"))
        return list(labelled.order_by("username"))

    @cached_property
    def left(self) -> int:
        if self.sample.kind == Sample.Kind.PRACTICE:
            return 0
        waiting = self.sample.items.filter(missing__gt=0)
        return int(waiting.aggregate(left=Sum("missing", default=0))["left"])

    @cached_property
    def alpha(self) -> tuple[float | None, int]:
        """With the number of items that have two opinions or more.

        Items of an earlier practice round are left out: people have seen each other's answers.
        """
        sample = self.sample
        practised = Label.objects.filter(suite_id=sample.run.suite_id, kind=Sample.Kind.PRACTICE)
        earlier = practised.filter(item__sample__lt=sample.pk).values("sight")
        known = set(sample.items.filter(sight__in=earlier).values_list("pk", flat=True))
        blind = (said for item, said in self.evidence.votes.items() if item not in known)
        votes = [(said.count("pass"), said.count("fail")) for said in blind]
        return krippendorff_alpha(votes), sum(sum(each) > 1 for each in votes)

    def answers(self, kinds: Container[int], column: int | None) -> Iterator[Answer]:
        for stratum in self._strata(kinds, column):
            yield from self.evidence.answers[stratum.pk]

    def confusion(self, kinds: Container[int], column: int | None = None) -> Confusion | None:
        return self._confusion(kinds, column, lambda each: (each.machine_status, each.verdict))

    def criteria(self, column: int | None = None) -> list[tuple[str, Confusion]]:
        """By title, each criterion that reviewers marked."""
        marks: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for item_id, marked in standing_labels(self.sample).values_list("item", "marks"):
            for key, mark in marked.items():
                marks[item_id][key].append(mark)
        marked_cells = {
            each.cell_id: marks[each.item_id]
            for each in self.answers(GRADED, column)
            if each.item_id in marks
        }
        run = self.sample.run
        pairs: dict[str, dict[int, Pair]] = defaultdict(dict)
        rows = sorted({(cell_id - run.first_id) // run.column_count for cell_id in marked_cells})
        for stored in (cell for row in read_rows(run, rows) for cell in row.cells.values()):
            said = marked_cells.get(stored.cell.pk, {})
            for part in walk(stored.components) if said else ():
                if votes := said.get(demand_key(part.assertion)):
                    pair = part.outcome.status.value, majority(votes)
                    pairs[part.assertion.title()][stored.cell.pk] = pair
        found = [
            (title, self._confusion(GRADED, column, _looked_up(by_cell), whole=False))
            for title, by_cell in sorted(pairs.items())
        ]
        return [(title, confusion) for title, confusion in found if confusion]

    def _strata(self, kinds: Container[int], column: int | None) -> Iterator[Stratum]:
        for stratum in self.evidence.strata:
            if stratum.kind in kinds and column in (None, stratum.column_index):
                yield stratum

    def _confusion(
        self,
        kinds: Container[int],
        column: int | None,
        pair_of: Callable[[Answer], Pair],
        whole: bool = True,
    ) -> Confusion | None:
        """`whole` makes the interval allow for strata that have no label yet."""
        groups: list[Group] = []
        counts: Counter[Pair] = Counter()
        for stratum in self._strata(kinds, column):
            pairs = map(pair_of, self.evidence.answers[stratum.pk])
            here = Counter(pair for pair in pairs if pair[1])
            for side in _SIDES:
                if labels := here[side, "pass"] + here[side, "fail"]:
                    size = stratum.size * labels / here.total()
                    groups.append(Group(side == "pass", size, labels, here[side, "pass"]))
            if whole and not here:
                groups += _unlabelled(stratum)
            counts.update({pair: n for pair, n in here.items() if pair[0] in _SIDES})
        return Confusion(agreement(groups), counts) if counts else None

    @cached_property
    def advice(self) -> Advice:
        if self.left and not self.sample.closed:
            text = ngettext("%s label is still to come.", "%s labels are still to come.", self.left)
            return Advice("label", text % f"{self.left:,}")
        if ties := len(self.evidence.undecided_cells()):
            text = ngettext(
                "Adjudicate the %d cell that is tied or marked “cannot tell”.",
                "Adjudicate the %d cells that are tied or marked “cannot tell”.",
                ties,
            )
            return Advice("adjudicate", text % ties)
        return self._top_up_advice([each for each in self.estimates if each])

    def _top_up_advice(self, estimates: list[Estimate]) -> Advice:
        widest = max(((each.high - each.low) / 2 for each in estimates), default=0)
        goal = next((goal for goal in _GOALS if goal < widest - 0.005), None)
        if goal is None:
            return Advice("", _("The interval is as narrow as it needs to be."))
        needs = [each.labels_to_narrow(goal) for each in estimates]
        if None in needs:
            return Advice("", _("No label can settle the cells with an error. Retry the errors."))
        more = 10 * ceil(max(filter(None, needs)) / 10)
        text = (
            _("About %(more)d more labels a column would narrow this to ±%(points)d points.")
            if len(estimates) > 1
            else _("About %(more)d more labels would narrow this to ±%(points)d points.")
        )
        return Advice("top_up", text % {"more": more, "points": round(goal * 100)}, more)


def _looked_up(pairs: dict[int, Pair]) -> Callable[[Answer], Pair]:
    return lambda answer: pairs.get(answer.cell_id, (None, None))


def _unlabelled(stratum: Stratum) -> list[Group]:
    if stratum.kind == Kind.UNCERTAIN:
        return [Group(side, stratum.size / 2, 0, 0) for side in (True, False)]
    return [Group(stratum.kind in (Kind.RULE_PASS, Kind.JUDGE_PASS), stratum.size, 0, 0)]
