"""Workers, servers and commands that are killed, interrupted or paused in the middle of a run."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.faults.sites import (
    CELLS,
    IN_FLIGHT,
    LEASE_SECONDS,
    both_sizes,
    kill,
    quick_on_one_machine,
    send,
    slow,
)
from tests.programs import wait_until
from tests.transfer import files


@slow
@both_sizes
def test_another_worker_finishes_the_run_of_one_that_was_killed(site):
    people, doomed = site.bring_people("--no-worker"), site.worker()
    waiting = site.start_run("--queue")
    people.wait_for_work()
    kill(doomed)
    site.go_on()
    site.worker()
    waiting.process.wait(90)
    site.assert_whole(paid_twice=IN_FLIGHT)


@slow
@both_sizes
def test_a_killed_server_goes_on_with_its_run_when_it_is_started_again(site):
    people = site.bring_people()
    waiting = site.start_run("--queue")
    people.wait_for_work()
    kill(people.server)
    site.go_on()
    people.start_server()
    waiting.process.wait(90)
    site.assert_whole(paid_twice=IN_FLIGHT)


@quick_on_one_machine
def test_resume_finishes_an_eval_that_was_killed(site):
    kill(site.start_run())
    site.go_on()
    assert site.run("eval", "--resume").returncode == 0
    site.assert_whole(paid_twice=IN_FLIGHT)


@quick_on_one_machine
def test_ctrl_c_keeps_even_the_calls_in_flight(site):
    started = site.start_run()
    send(started, signal.SIGINT)
    started.wait_for("Stopping")
    site.go_on()
    assert started.process.wait(60) == 1
    assert len(site.models.log) < 2 * CELLS
    assert site.run("eval", "--resume").returncode == 0
    site.assert_whole()


@slow
@both_sizes
def test_a_run_that_is_cancelled_in_the_browser_stops_and_can_be_resumed(site):
    people = site.bring_people()
    waiting = site.start_run("--queue")
    people.wait_for_work()
    people.ask("POST", "runs/2/cancel/")
    assert waiting.process.wait(60) == 1
    time.sleep(LEASE_SECONDS)
    site.go_on()
    time.sleep(LEASE_SECONDS)
    assert len(site.models.log) <= CELLS - 20 + 2 * IN_FLIGHT
    site.run("eval", "--resume", "2", "--queue")
    site.assert_whole()


def pause(site, worker):
    """Outside a write to SQLite, which would hold up every other writer."""
    with closing(sqlite3.connect(site.home / "evalsite.sqlite3", timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        send(worker, signal.SIGSTOP)
    site.callback(send, worker, signal.SIGCONT)


@slow
@both_sizes
def test_a_worker_that_wakes_after_its_lease_neither_stores_nor_buys_more(site):
    people, sleeper = site.bring_people("--no-worker"), site.worker()
    waiting = site.start_run("--queue")
    people.wait_for_work()
    pause(site, sleeper)
    site.go_on()
    site.hold_after(80)
    site.worker()
    site.wait_until_held()
    send(sleeper, signal.SIGCONT)
    time.sleep(2)
    site.go_on()
    waiting.process.wait(90)
    # Each cell that it had begun may also go on to ask its judge.
    site.assert_whole(paid_twice=2 * IN_FLIGHT)


FROZEN_WITH_A_LOCK = """
import os, signal
from evalsite.cli.database import connect
connect()
from evalsite.runs import batches
with batches.leased_transaction():
    batches.locked_run(1)
    os.kill(os.getpid(), signal.SIGSTOP)
"""


@slow
def test_a_process_that_freezes_inside_a_transaction_loses_its_locks(site, team):
    started = site.start_run()
    frozen = subprocess.Popen([sys.executable, "-c", FROZEN_WITH_A_LOCK], env=site.env)
    site.enter_context(frozen)
    site.callback(frozen.kill)
    assert os.WIFSTOPPED(os.waitpid(frozen.pid, os.WUNTRACED)[1])
    site.go_on()
    assert started.process.wait(60) == 0
    site.assert_whole()


@quick_on_one_machine
def test_a_cell_that_kills_its_process_becomes_the_only_error(site):
    write_killer(site)
    assert site.run("eval").returncode == 100
    assert "crashed" in site.assert_whole(errors=[7])["errors"]["7"]


@slow
@both_sizes
def test_a_cell_that_kills_its_worker_becomes_the_only_error(site):
    write_killer(site)
    site.worker()
    assert site.run("eval", "--queue").returncode == 100
    site.assert_whole(errors=[7])


def write_killer(site):
    (site.folder / "app.py").write_text(
        "import os, signal\n"
        "def call_api(prompt, options, context):\n"
        "    if prompt == '7':\n"
        "        os.kill(os.getppid(), signal.SIGKILL)\n"
        "    return {'output': prompt}\n"
    )
    site.write_config(range(100), "file://app.py", rubric=None)


def test_two_evals_share_one_sqlite_file(site):
    site.write_config(range(2000), "echo", rubric=None)
    both = [site.start("eval") for _ in range(2)]
    assert [each.process.wait(120) for each in both] == [0, 0]
    site.assert_whole(runs=2)


@slow
@both_sizes
def test_resume_finishes_a_regrade_that_was_killed(site):
    site.write_config()
    assert site.run("eval").returncode == 0
    site.write_config(rubric="Is brief")
    site.hold_after(CELLS // 2)
    started = site.start("regrade")
    site.wait_until_held()
    kill(started)
    site.go_on()
    assert site.run("eval", "--resume").returncode == 0
    assert site.models.counts["writer"] == CELLS
    site.assert_whole(runs=2, paid_twice=IN_FLIGHT)


@slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["killed", "Ctrl-C"])
def test_an_import_that_is_ended_shows_nothing_and_can_be_repeated(site, ending):
    checks = [files.check(files.RULE, True)]
    results = [files.result(checks, True, place=(n, 0)) for n in range(10_000)]
    (site.folder / "results.json").write_text(json.dumps(files.document(results)))
    started = site.start("import", "results.json")
    with closing(sqlite3.connect(site.home / "evalsite.sqlite3")) as database:
        wait_until(lambda: database.execute("SELECT 1 FROM runs_cell LIMIT 1").fetchall())
    send(started, ending)
    assert started.process.wait(60) != 0
    assert site.audit()["runs"] == {}
    assert site.run("import", "results.json").returncode == 0
    site.assert_whole()


@slow
@both_sizes
def test_a_server_that_is_killed_during_a_push_shows_no_part_of_it(site):
    checks = [files.check(files.RULE, True)]
    results = [files.result(checks, True, place=(n, 0)) for n in range(30_000)]
    sent = {"file": ("results.json", json.dumps(files.document(results)))}
    server = site.serve("--no-worker", env={"EVALSITE_METRICS_TOKEN": "t"})
    api = site.api(server)

    def is_storing():
        metrics = httpx.get(f"{server.url}/metrics", headers={"Authorization": "Bearer t"})
        return 'evalsite_runs{state="storing"} 1' in metrics.text

    with ThreadPoolExecutor() as pool:
        upload = pool.submit(api.post, "imports/", files=sent)
        wait_until(is_storing)
        kill(server)
    assert isinstance(upload.exception(), httpx.TransportError)
    api = site.api(site.serve("--no-worker"))
    assert api.get("runs/").json()["results"] == []
    assert api.post("imports/", files=sent).json()["counts"]["pass"] == len(results)
    site.assert_whole()
