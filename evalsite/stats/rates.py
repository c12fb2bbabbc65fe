"""A pass rate and its 95% interval. An error counts as a fail below and as a pass above."""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

Z = 1.959964
# With fewer tests, their variance is too rough to earn a narrower interval.
_TESTS_FOR_A_VARIANCE = 50


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Tally(NamedTuple):
    """How the repeats of one test went in one column."""

    passes: float
    errors: int
    cells: int

    @property
    def share(self) -> float:
        return self.passes / self.cells

    @property
    def best_share(self) -> float:
        return (self.passes + self.errors) / self.cells

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passes < self.cells - self.errors


def wilson(rate: float, size: float, z: float = Z) -> tuple[float, float]:
    centre = rate + z * z / (2 * size)
    reach = z * sqrt(max(0.0, rate * (1 - rate)) / size + z * z / (4 * size * size))
    scale = 1 + z * z / size
    # At either end, rounding would leave the limit a hair short of the rate.
    return max(0.0, min(rate, (centre - reach) / scale)), min(
        1.0, max(rate, (centre + reach) / scale)
    )


def pass_rate(passes: float, errors: int, cells: int, tests: int | None = None) -> Estimate:
    """Cells that share a test count as one: give `tests` unless each cell is a different one."""
    rate, size = passes / cells, tests or cells
    return Estimate(rate, wilson(rate, size)[0], wilson((passes + errors) / cells, size)[1])


def repeated_pass_rate(tests: Mapping[Tally, int]) -> Estimate:
    """`tests` says how many tests had each tally. Repeats count for less than new tests would."""
    count = sum(tests.values())
    worst = sum(tally.share * n for tally, n in tests.items()) / count
    best = sum(tally.best_share * n for tally, n in tests.items()) / count
    size = effective_size(tests)
    # Tests that always fail may be too rare to have been drawn, and repeats cannot rule them out.
    # Without this, one flaky failure would give a higher limit than a perfect run has.
    seen = wilson(1, count)[0]
    low = min(wilson(worst, size)[0], worst * seen)
    return Estimate(worst, low, max(wilson(best, size)[1], 1 - (1 - best) * seen))


def effective_size(tests: Mapping[Tally, int]) -> float:
    """How many separate tests these are worth. An error hides how far its repeats agree."""
    count = sum(tests.values())
    alike = len({tally.share for tally in tests}) == 1
    if count < _TESTS_FOR_A_VARIANCE or alike or any(tally.errors for tally in tests):
        return count
    cells = sum(tally.cells * n for tally, n in tests.items())
    mean = sum(tally.share * n for tally, n in tests.items()) / count
    variance = sum((tally.share - mean) ** 2 * n for tally, n in tests.items()) / (count - 1)
    return min(cells, max(count, count * mean * (1 - mean) / variance))
