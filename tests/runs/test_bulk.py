"""What the bulk writer stores, the ORM and the bulk reader both give back."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalsite.runs import bulk
from evalsite.runs.models import AssertionResult

texts = st.text(st.sampled_from("a\n\x00\ud800\U0010fffe\U0010ffff中"), max_size=3) | st.just(
    "null"
)
results = st.tuples(
    st.none() | st.just(0.5), texts, texts, st.none() | st.dictionaries(texts, texts, max_size=1)
)


@pytest.mark.django_db
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(results, max_size=3), st.sampled_from([1, 27]), results)
def test_rows_come_back_whole(kinds, copies, replacement):
    everything = AssertionResult.objects.order_by("pk")
    everything.delete()
    rows = [(number, 7, "pass", *each) for number, each in enumerate(kinds * copies)]
    bulk.insert(AssertionResult, rows)
    rows[:1] = [(0, 8, "fail", *replacement)]
    bulk.insert(AssertionResult, rows[:1], "replace")
    assert bulk.fetch(everything) == list(everything.values_list()) == rows
