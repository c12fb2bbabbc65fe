"""What people have said so far of the cells that a sample reached."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from django.db.models import Min

from evalsite.review.models import Label, LabelQuerySet, Pick, Sample, Stratum
from evalsite.runs.facts import settled_by_a_person


class Answer(NamedTuple):
    cell_id: int
    item_id: int
    machine_status: str
    verdict: str | None  # None is a tie, or "cannot tell".


def majority(verdicts: Iterable[str], sides: tuple[str, str] = ("pass", "fail")) -> str | None:
    """Any other verdict abstains."""
    votes = Counter(verdicts)
    return None if votes[sides[0]] == votes[sides[1]] else max(sides, key=votes.__getitem__)


def finished_rounds(sample: Sample) -> int:
    waiting = sample.items.filter(missing__gt=0)
    if sample.closed:  # Nobody waits for second opinions any longer.
        waiting = waiting.exclude(pk__in=standing_labels(sample).values("item"))
    first = waiting.aggregate(first=Min("round"))["first"]
    return sample.rounds if first is None else first - 1


def standing_labels(sample: Sample) -> LabelQuerySet:
    return Label.objects.standing().filter(item__id__range=sample.id_range)


class Evidence:
    def __init__(self, sample: Sample, *, finished_rounds_only: bool = False) -> None:
        self.sample, self._finished_only = sample, finished_rounds_only

    @cached_property
    def finished_rounds(self) -> int:
        return finished_rounds(self.sample)

    @cached_property
    def strata(self) -> list[Stratum]:
        return list(self.sample.strata.defer("shuffle").order_by("column_index", "kind", "pk"))

    @cached_property
    def votes(self) -> dict[int, list[str]]:
        """By item."""
        votes = defaultdict(list)
        for item_id, verdict in standing_labels(self.sample).values_list("item", "verdict"):
            votes[item_id].append(verdict)
        return dict(votes)

    @cached_property
    def answers(self) -> dict[int, list[Answer]]:
        """By stratum. Only what the random order has reached counts: an override alone does not."""
        picks = Pick.objects.filter(item__in=standing_labels(self.sample).values("item"))
        decided = picks.filter(settled_by_a_person("cell__"), cell__status__in=("pass", "fail"))
        overrides = dict(decided.values_list("cell_id", "cell__status"))
        answers = defaultdict(list)
        for stratum, cell_id, item_id, status, drawn_in, asked_in in picks.values_list(
            "stratum", "cell_id", "item", "machine_status", "round", "item__round"
        ).order_by("cell_id"):
            # A cell whose twin was labelled in an earlier round would otherwise jump the queue.
            in_turn = drawn_in == asked_in and not self._finished_only
            if item_id in self.votes and (in_turn or drawn_in <= self.finished_rounds):
                verdict = overrides.get(cell_id) or majority(self.votes[item_id])
                answers[stratum].append(Answer(cell_id, item_id, status, verdict))
        return answers

    def undecided_cells(self) -> list[int]:
        answers = (answer for group in self.answers.values() for answer in group)
        return sorted(answer.cell_id for answer in answers if answer.verdict is None)
