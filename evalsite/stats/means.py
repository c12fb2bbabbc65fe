"""The mean of a graded metric, and its change between two runs.

A Tally holds a test's repeats here too: `passes` is the sum of their scores, and `errors` counts
those that have none.

Student's interval has no width when every score is the same, and is too narrow when low scores
are rare. So each limit is the wider of Student's and that of the same scores with a few made-up
ones at both ends of the scale (Agresti-Coull for a mean, Bonett-Price for a change).
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import dist, erfc, fsum, inf, sqrt
from typing import NamedTuple

from evalsite.stats.limits import Span, limits
from evalsite.stats.rates import Estimate, Tally, Z
from evalsite.stats.student import critical_t, two_sided_p

_FEW = 100
Score = float | Tally  # A test's one known score may stand bare, which is far quicker to sum.


class Scale(NamedTuple):
    """From 0 to 1, unless a score lies outside: then a missing score could be anything."""

    least: float = 0.0
    most: float = 1.0

    @classmethod
    def of(cls, tests: Iterable[Tally]) -> "Scale":
        means = [total / (cells - gaps) for total, gaps, cells in tests if cells > gaps]
        return cls(
            min(0.0, round(min(means, default=0), 9)), max(1.0, round(max(means, default=1), 9))
        )

    @property
    def is_unit(self) -> bool:
        return self == (0, 1)

    def bounds(self, test: Tally) -> tuple[float, float]:
        total, gaps, cells = test
        if gaps and not self.is_unit:
            return -inf, inf
        return total / cells, (total + gaps) / cells


UNIT = Scale()


def tally_of(score: Score) -> Tally:
    return score if isinstance(score, Tally) else Tally(score, 0, 1)


def condensed(scores: Sequence[Score]) -> tuple[Counter[Tally], Scale]:
    """A few tallies with the mean and interval of all these, on their scale."""
    bare = [each for each in scores if type(each) is float]
    others = scores if len(bare) < len(scores) else ()
    tests = Counter(each for each in others if isinstance(each, Tally) and each.cells)
    scale = Scale.of([*tests, *map(tally_of, (min(bare), max(bare)) if bare else ())])
    for value, count in _stand_ins(bare):
        tests[tally_of(value)] += count
    return tests, scale


def condensed_changes(new: Sequence[Score], old: Sequence[Score], scale: Scale) -> list[Span]:
    """The same for the first less the second, over the tests that both have."""
    bare = [a - b for a, b in zip(new, old, strict=True) if type(a) is float and type(b) is float]
    others = Counter(
        (tally_of(a), tally_of(b))
        for a, b in (zip(new, old, strict=True) if len(bare) < len(new) else ())
        if type(a) is not float or type(b) is not float
    )
    both = {(a, b): count for (a, b), count in others.items() if a.cells and b.cells}
    return change_spans(both, scale) + [(value, value, n) for value, n in _stand_ins(bare)]


def _stand_ins(values: list[float]) -> list[tuple[float, int]]:
    """Two values, and how many of each, with the size, mean and variance of all these."""
    size = len(values)
    if size <= _FEW:
        return list(Counter(values).items())
    mean, lows = fsum(values) / size, size // 2
    spread, ratio = dist(values, [mean] * size) / sqrt(size), sqrt((size - lows) / lows)
    return [(mean - spread * ratio, lows), (mean + spread / ratio, size - lows)]


def graded_mean(tests: Iterable[tuple[Tally, int]]) -> float | None:
    """Leaves out the cells that have no score."""
    counted = [(total * n, (cells - gaps) * n) for (total, gaps, cells), n in tests]
    graded = sum(cells for _, cells in counted)
    return sum(total for total, _ in counted) / graded if graded else None


def spans_of(tests: Mapping[Tally, int], scale: Scale) -> list[Span]:
    return [(*scale.bounds(test), n) for test, n in tests.items()]


def change_spans(pairs: Mapping[tuple[Tally, Tally], int], scale: Scale) -> list[Span]:
    """Of the first less the second."""
    spans: list[Span] = []
    for (new, old), n in pairs.items():
        (new_low, new_high), (old_low, old_high) = scale.bounds(new), scale.bounds(old)
        spans.append((new_low - old_high, new_high - old_low, n))
    return spans


def exact_limits(spans: Sequence[Span]) -> tuple[float, float]:
    """Of these tests alone, with no allowance for sampling."""
    size = sum(n for _, _, n in spans)
    return sum(low * n for low, _, n in spans) / size, sum(hi * n for _, hi, n in spans) / size


def student_limits(spans: Sequence[Span]) -> tuple[float, float]:
    size = sum(n for _, _, n in spans)
    if size < 2:
        return -inf, inf
    return limits(spans, critical_t(size - 1) / sqrt(size * (size - 1)))


def mean_limits(spans: Sequence[Span], scale: Scale) -> tuple[float, float]:
    low, high = _widened(spans, [(end, end, Z * Z / 2) for end in scale])
    return (max(0.0, low), min(1.0, high)) if scale.is_unit else (low, high)


def change_limits(spans: Sequence[Span], scale: Scale) -> tuple[float, float]:
    low, high = _widened(spans, _both_ways(scale))
    return (max(-1.0, low), min(1.0, high)) if scale.is_unit else (low, high)


def mean_of(tests: Mapping[Tally, int], scale: Scale | None = None) -> Estimate | None:
    if (mean := graded_mean(tests.items())) is None:
        return None
    scale = scale or Scale.of(tests)
    return Estimate(mean, *mean_limits(spans_of(tests, scale), scale))


def change_p(spans: Sequence[Span], scale: Scale) -> float:
    """Two-sided, over the tests that have both scores. The larger of the two methods' values."""
    known = [span for span in spans if span[0] == span[1]]
    size, mean, squares = _moments(known)
    if size < 2:
        return 1.0
    student = two_sided_p(mean / sqrt(squares / size / (size - 1)), size - 1) if squares else 0.0
    size, mean, squares = _moments([*known, *_both_ways(scale)])
    return max(student, erfc(abs(mean) * size / sqrt(2 * squares)))


def _both_ways(scale: Scale) -> list[Span]:
    width = scale.most - scale.least
    return [(width, width, 1), (-width, -width, 1)]


def _widened(spans: Sequence[Span], made_up: Sequence[Span]) -> tuple[float, float]:
    padded = [*spans, *made_up]
    lows, highs = zip(
        student_limits(spans), limits(padded, Z / sum(n for _, _, n in padded)), strict=True
    )
    return min(lows), max(highs)


def _moments(known: Sequence[Span]) -> tuple[float, float, float]:
    size = sum(n for _, _, n in known)
    mean = sum(value * n for value, _, n in known) / (size or 1)
    return size, mean, sum((value - mean) ** 2 * n for value, _, n in known)


def known_mean(spans: Sequence[Span]) -> float | None:
    size, mean, _ = _moments([span for span in spans if span[0] == span[1]])
    return mean if size else None
