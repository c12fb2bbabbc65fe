"""The connection breaks at each commit in turn: just before it, or before its answer arrives."""

from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from django.db import OperationalError

from evalsite.accounts.connections import save_connection
from evalsite.runs import batches, control, planning, shift
from evalsite.runs.models import Cell
from evalsite.runs.rollups import drift
from evalsite.runs.summaries import summary_of
from tests.model_server import ModelServer
from tests.runs.building import run_config, work

SUITE = {
    "prompts": ["{{n}}"],
    "providers": ["echo"],
    "tests": [{"vars": {"n": n}} for n in range(4)],
}


@pytest.fixture(params=[False, True], ids=["rolled back", "answer lost"])
def commits(request, transactional_db, monkeypatch):
    """Its `numbers` count the commits, and the one whose number is `broken` breaks."""
    monkeypatch.setitem(planning._CELLS_A_BATCH, "computing", 2)
    monkeypatch.setattr(shift, "STORE_EVERY_SECONDS", 0)
    monkeypatch.setattr("evalsite.outages._PAUSE_SECONDS", 0)
    real, commits = batches.leased_transaction, SimpleNamespace(numbers=count(), broken=None)

    @contextmanager
    def breaking():
        with real():
            yield
            breaks = next(commits.numbers) == commits.broken
            if breaks and not request.param:
                raise OperationalError("The connection is lost.")
        if breaks:
            raise OperationalError("The connection is lost.")

    monkeypatch.setattr(batches, "leased_transaction", breaking)
    monkeypatch.setattr(batches, "claim", breaking()(batches.claim))
    return commits


def test_each_cell_is_stored_once(project, commits):
    for broken in range(7):
        commits.numbers, commits.broken = count(), broken
        run = run_config(SUITE, project)
        assert next(commits.numbers) > broken
        assert (run.state, drift(run)) == ("done", {})
        assert Cell.objects.filter(id__range=run.id_range).count() == 4


def test_each_retried_cell_is_counted_once(project, admin, commits, monkeypatch):
    store_rows = shift.store_rows

    def breaking_once(*arguments, **named):
        store_rows(*arguments, **named)
        if commits.broken is None:
            commits.numbers, commits.broken = count(), 0

    with ModelServer({"w": 400}) as server:
        url = server.provider("w")["config"]["apiBaseUrl"]
        save_connection(
            actor=admin, project_id=project.pk, name="w", provider="openai:chat:w", base_url=url
        )
        run = run_config(SUITE | {"providers": ["connection:w"]}, project)
        server.replies["w"] = "Hello."
        monkeypatch.setattr(shift, "store_rows", breaking_once)
        control.retry_errors(run=run, actor=admin)
        assert (work(run).state, drift(run)) == ("done", {})
    assert summary_of(run).overall.counted("status") == {"pass": 4}
