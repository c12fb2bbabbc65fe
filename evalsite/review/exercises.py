"""Rounds that stay out of the pass rate: practice, and two columns side by side."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, can
from evalsite.review import strata
from evalsite.review.evidence import majority, standing_labels
from evalsite.review.items import Look, looks_of, new_item
from evalsite.review.labelling import progress
from evalsite.review.models import Item, Label, Pick, Sample
from evalsite.review.plans import MOST_PICKS, Plan
from evalsite.review.questions import Question, questions_for
from evalsite.review.sampling import draw, new_sample
from evalsite.runs import bulk
from evalsite.runs.digests import content_key
from evalsite.runs.models import Cell, Run
from evalsite.stats.paired import compare
from evalsite.stats.rates import Estimate, Tally

PRACTICE_SIZE = 10
EVERYONE = 1_000_000
_SPARE = 5  # Practice looks at this many times the cells it needs, since some are twins.
_WON, _LOST = Tally(1, 0, 1), Tally(0, 0, 1)


def draw_any(kind: str, run: Run, actor: User, plan: Plan, columns: list[int]) -> Sample:
    if kind == Sample.Kind.PAIRS:
        return draw_pairs(run=run, actor=actor, plan=plan, columns=columns)
    return (draw_practice if kind == Sample.Kind.PRACTICE else draw)(
        run=run, actor=actor, plan=plan
    )


@transaction.atomic
def draw_practice(*, run: Run, actor: User, plan: Plan) -> Sample:
    """A mix of what the graders passed, failed and doubted; from outside any sample if it can."""
    sample = new_sample(run, actor, plan, kind=Sample.Kind.PRACTICE, rounds=1)
    random, size = Random(sample.seed), min(plan.size or PRACTICE_SIZE, 100)
    sampled = set(Pick.objects.filter(item__sample__run=run).values_list("cell_id", flat=True))
    kinds: dict[tuple[bool, int], list[int]] = defaultdict(list)
    for (_column, kind), cell_ids in sorted(strata.cells_by_kind(run).items()):
        for cell_id in cell_ids if kind in strata.GUESSES else ():
            kinds[cell_id in sampled, kind].append(cell_id)
    turns = {
        cell_id: (is_sampled, turn)
        for (is_sampled, _kind), cell_ids in kinds.items()
        for turn, cell_id in enumerate(random.sample(cell_ids, min(len(cell_ids), size * _SPARE)))
    }
    looks = sorted(looks_of(run, turns), key=lambda look: turns[look.cell_id])
    blind = _still_blind(run, looks)
    if looks and all(look.sight in blind for look in looks):
        raise ValidationError(
            _("A sample is still asking about these cells. Practise once its round is over.")
        )
    free = {(look.sight, look.standard): look for look in looks if look.sight not in blind}
    distinct = list(free.values())[:size]
    items = [new_item(sample, look, random) for look in distinct]
    for item in items:
        item.missing = EVERYONE
    _store(items)
    return sample


@transaction.atomic
def draw_pairs(*, run: Run, actor: User, plan: Plan, columns: list[int]) -> Sample:
    """One repeat of each test that both columns answered. Equal outputs tie without asking."""
    sample = new_sample(run, actor, plan, kind=Sample.Kind.PAIRS, rounds=1, compared=columns)
    if len(columns) != 2 or len(set(columns) & set(range(run.column_count))) != 2:
        raise ValidationError({"columns": _("Name two different columns of this run.")})
    answered = Cell.objects.filter(id__range=run.id_range, column_index__in=columns, row__repeat=0)
    counts = Counter(answered.exclude(output=None).values_list("row_id", flat=True))
    rows = sorted(row_id - run.first_id for row_id, count in counts.items() if count == 2)
    random = Random(sample.seed)
    chosen = random.sample(rows, min(len(rows), plan.labels_for(len(rows)), MOST_PICKS))
    pairs = [[run.cell_id(row, column) for column in columns] for row in chosen]
    looks = {look.cell_id: look for look in looks_of(run, [at for pair in pairs for at in pair])}
    items = []
    for pair in pairs:
        left, right = (looks[cell_id] for cell_id in random.sample(pair, 2))
        items.append(item := new_item(sample, left, random))
        item.right_cell_id, item.sight = right.cell_id, content_key([left.sight, right.sight])
        if left.sight == right.sight:
            item.missing = 0
    _store(items)
    return sample


def _still_blind(run: Run, shown: Sequence[Look | Item]) -> set[str]:
    """The sights among these that a sample of the suite, or an A/B, is waiting for labels on."""
    samples = Sample.objects.filter(run__suite_id=run.suite_id, closed=False)
    waiting = Item.objects.filter(
        sample__in=samples.exclude(kind=Sample.Kind.PRACTICE), missing__gt=0
    )
    sights = {each.cell_id: each.sight for each in shown}
    asked = waiting.filter(sight__in=sights.values()).values_list("sight", flat=True)
    pairs = waiting.exclude(right_cell=None).values_list("cell_id", "right_cell_id")
    return {*asked, *(sights[cell_id] for pair in pairs for cell_id in pair if cell_id in sights)}


def _store(items: list[Item]) -> None:
    if not items:
        raise ValidationError(_("This run has no outputs that people could be asked about."))
    bulk.insert_objects(Item, items)


class Preference(NamedTuple):
    """Of column A over column B."""

    wins: int
    losses: int
    ties: int
    identical: int  # Among the ties.
    win_rate: Estimate | None  # A tie is half a win.


def preference(sample: Sample) -> Preference:
    votes = defaultdict(list)
    for item_id, verdict in standing_labels(sample).values_list("item", "verdict"):
        votes[item_id].append(verdict)
    items = list(sample.items.order_by("rank").values_list("pk", "missing", "cell__column_index"))
    # Equal outputs count only as far as the order has got, or early rates would lean to a tie.
    waiting = [at for at, (pk, missing, _) in enumerate(items) if missing > 0 and pk not in votes]
    last_answered = max((at for at, item in enumerate(items) if item[0] in votes), default=-1)
    outcomes: Counter[str] = Counter()
    for pk, missing, left_column in items[: last_answered + 1] if waiting else items:
        if pk in votes:
            side = majority(votes[pk], ("left", "right"))
            if votes[pk].count("tie") > votes[pk].count(side or ""):
                side = None
            a_is_left = left_column == sample.compared[0]
            outcomes[(side and ("win" if (side == "left") == a_is_left else "loss")) or "tie"] += 1
        elif missing <= 0:
            outcomes["same"] += 1
    wins, losses, ties = outcomes["win"], outcomes["loss"], outcomes["tie"] + outcomes["same"]
    rate = None
    if outcomes:
        gap = compare({(_WON, _LOST): wins, (_LOST, _WON): losses, (_WON, _WON): ties}).difference
        rate = Estimate(*((1 + each) / 2 for each in gap))
    return Preference(wins, losses, ties, outcomes["same"], rate)


def practice_answers(sample: Sample, actor: User) -> list[tuple[Question, list[Label]]]:
    """Those on which people differ come first. Nobody sees any that they could still be asked."""
    still_asked = can(actor, sample.run.project_id, Ability.LABEL) and progress(sample, actor).left
    if sample.kind != Sample.Kind.PRACTICE or still_asked:
        raise PermissionDenied(_("Answers are compared once you have finished a practice round."))
    said = defaultdict(list)
    for label in standing_labels(sample).select_related("rater").order_by("rater__username"):
        said[label.item_id].append(label)
    items = list(sample.items.order_by("rank"))
    blind = _still_blind(sample.run, items)  # A later draw or a top-up may have reached them.
    items = [item for item in items if item.sight not in blind]
    questions = questions_for(sample.run_id, items)
    answers = [(question, said[item.pk]) for question, item in zip(questions, items, strict=True)]
    return sorted(answers, key=lambda each: len({label.verdict for label in each[1]}) < 2)
