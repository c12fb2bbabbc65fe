"""Sorts a run's cells by what the graders made of them, inside the database."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from django.db.models import Case, F, Q, QuerySet, When

from evalsite.review.models import Stratum
from evalsite.runs import bulk
from evalsite.runs.facts import holds, settled_by_a_person
from evalsite.runs.models import Cell, Run
from evalsite.stats import corrected

Kind = Stratum.Kind
# What a cell that nobody is asked about counts as. These follow the kinds that are sampled.
KNOWN_PASS, KNOWN_FAIL, UNANSWERED, _KINDS = range(Kind.ASIDE, Kind.ASIDE + 4)
GUESSES: dict[int, float] = {
    Kind.RULE_PASS: 1,
    Kind.RULE_FAIL: 0,
    Kind.JUDGE_PASS: 1,
    Kind.JUDGE_FAIL: 0,
    Kind.UNCERTAIN: 0.5,
}
_IDS_A_QUERY = 5_000

_DECIDED = settled_by_a_person()
_PASSED, _JUDGED = Q(machine_status="pass"), Q(layer=Cell.Layer.JUDGE)
_KIND = Case(
    When(_DECIDED & Q(status="pass"), KNOWN_PASS),
    When(_DECIDED & Q(status="fail"), KNOWN_FAIL),
    When(Q(machine_status="error", output=None) | Q(error_kind="provider"), UNANSWERED),
    When(Q(machine_status="fail") & holds("known_fail"), KNOWN_FAIL),
    When(holds("unverified"), UNANSWERED),
    When(Q(machine_status="error") | (_JUDGED & holds("uncertain")), Kind.UNCERTAIN.value),
    When(_JUDGED & _PASSED, Kind.JUDGE_PASS.value),
    When(_JUDGED, Kind.JUDGE_FAIL.value),
    When(_PASSED, Kind.RULE_PASS.value),
    default=Kind.RULE_FAIL.value,
)


def cells_by_kind(
    run: Run, cell_ids: Sequence[int] | None = None
) -> dict[tuple[int, int], list[int]]:
    """Cell ids in order, by column and kind."""
    parts = [Cell.objects.filter(id__range=run.id_range)] if cell_ids is None else among(cell_ids)
    found: dict[int, list[int]] = defaultdict(list)
    for cells in parts:
        grouped = cells.order_by("id").values_list("id", F("column_index") * _KINDS + _KIND)
        for cell_id, group in bulk.stream(grouped):
            found[group].append(cell_id)
    return {divmod(group, _KINDS): members for group, members in found.items()}


def among(cell_ids: Collection[int]) -> Iterator[QuerySet[Cell]]:
    ordered = sorted(cell_ids)
    for start in range(0, len(ordered), _IDS_A_QUERY):
        yield Cell.objects.filter(id__in=ordered[start : start + _IDS_A_QUERY])


def counted(run: Run, cell_ids: Sequence[int] | None = None) -> Counter[tuple[int, int]]:
    return Counter({key: len(found) for key, found in cells_by_kind(run, cell_ids).items()})


def populations(
    run: Run,
    counts: Counter[tuple[int, int]],
    sampled: Mapping[int, Sequence[corrected.Stratum]] | None = None,
) -> list[corrected.Population]:
    """Each column: its `sampled` strata, and the `counts` of cells that have no labels."""
    return [
        corrected.Population(
            [
                *(sampled or {}).get(column, ()),
                *(
                    corrected.Stratum(counts[column, kind], guess=guess)
                    for kind, guess in GUESSES.items()
                    if counts[column, kind]
                ),
            ],
            *(counts[column, kind] for kind in (KNOWN_PASS, KNOWN_FAIL, UNANSWERED)),
        )
        for column in range(run.column_count)
    ]
