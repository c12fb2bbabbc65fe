from collections import Counter
from itertools import product
from math import sqrt
from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evalsite.stats import means
from evalsite.stats.limits import limits
from evalsite.stats.rates import Tally
from evalsite.stats.student import critical_t, two_sided_p


@pytest.mark.parametrize("freedom", [1, 2, 5, 30, 999, 100_000])
def test_students_distribution_agrees_with_scipy(freedom):
    assert critical_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-7)
    for t in (0, 0.3, 2, 9):
        assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), rel=1e-6)


@pytest.mark.parametrize("size", [3, 40, 5000])
def test_the_paired_interval_holds_scipys_and_closes_on_it(size):
    random = Random(size)
    old, new = ([random.random() for _ in range(size)] for _ in range(2))
    spans = [(a - b, a - b, 1) for a, b in zip(new, old, strict=True)]
    expected = stats.ttest_rel(new, old)
    low, high = expected.confidence_interval()
    assert means.student_limits(spans) == pytest.approx((low, high), abs=1e-8)
    ours = means.change_limits(spans, means.UNIT)
    assert ours[0] <= max(-1, low) + 1e-9 and ours[1] >= min(1, high) - 1e-9
    assert ours == pytest.approx((low, high), abs=2 / size)
    assert expected.pvalue - 1e-9 <= means.change_p(spans, means.UNIT) <= expected.pvalue + 4 / size


def test_equal_scores_still_have_an_interval():
    assert means.change_limits([(0, 0, 200)], means.UNIT) == pytest.approx(
        (-0.0137, 0.0137), abs=5e-5
    )


spans = st.tuples(st.floats(-1, 1), st.sampled_from([0, 0, 0.5, 1])).map(
    lambda s: (s[0], s[0] + s[1], 1)
)


@settings(derandomize=True, max_examples=200)
@given(st.lists(spans, min_size=2, max_size=6), st.floats(0.05, 2))
def test_limits_hold_however_the_unknowns_go(spans, reach):
    low, high = limits(spans, reach)
    for values in product(*({least, most} for least, most, _ in spans)):
        mean = fmean(values)
        spread = reach * sqrt(sum((value - mean) ** 2 for value in values))
        assert low - 1e-6 <= mean - spread and mean + spread <= high + 1e-6


@pytest.mark.parametrize(("size", "top", "gaps"), [(101, 1, 0), (400, 1, 7), (333, 10, 0)])
def test_condensing_many_scores_changes_no_figure(size, top, gaps):
    random = Random(size)
    new, old = ([top * random.random() ** power for _ in range(size)] for power in (1, 1.1))
    new[:gaps], old[-1] = [Tally(0, 1, 1)] * gaps, Tally(0, 0, 0)
    tests, scale = means.condensed(new)
    assert len(tests) <= 3
    assert means.mean_of(tests, scale) == pytest.approx(
        means.mean_of(Counter(map(means.tally_of, new)))
    )
    pairs = Counter(zip(map(means.tally_of, new[:-1]), map(means.tally_of, old[:-1]), strict=True))
    few, every = means.condensed_changes(new, old, scale), means.change_spans(pairs, scale)
    for figure in (means.change_limits, means.change_p):
        assert figure(few, scale) == pytest.approx(figure(every, scale))
