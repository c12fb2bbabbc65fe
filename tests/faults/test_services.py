"""The database, the broker and the disk fail under a run."""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.faults.sites import CELLS, IN_FLIGHT, LEASE_SECONDS, both_sizes, slow
from tests.programs import wait_until


@slow
@pytest.mark.parametrize("flags", [["--queue"], []], ids=["workers", "eval"])
def test_a_run_waits_out_postgresql_and_pays_for_nothing_twice(site, team, flags):
    people = site.bring_people()
    site.worker()  # Idle, and ready to take the batches whose leases ran out.
    waiting = site.start_run(*flags)
    people.wait_for_work()
    with team.postgresql.down():
        site.go_on()
        with pytest.raises(httpx.HTTPStatusError) as refusal:
            people.ask("GET", "runs/")
        assert "database cannot be reached" in refusal.value.response.text
        time.sleep(2 * LEASE_SECONDS)
    waiting.process.wait(90)
    assert "Traceback" not in waiting.output()
    site.assert_whole()


@slow
def test_a_busy_run_survives_postgresql_crashing_again_and_again(site, team):
    site.write_config(range(30_000), "echo", rubric=None)
    started = site.start("eval")
    wait_until(lambda: "running" in site.run("list").stdout)
    for _ in range(3):
        with team.postgresql.down():
            pass
        time.sleep(0.7)
    assert started.process.wait(180) == 0
    assert "Waiting" in started.output()
    site.assert_whole()


@slow
def test_work_goes_on_after_redis_restarts_empty(site, team):
    people = site.bring_people()
    first = site.start_run("--queue")
    people.wait_for_work()
    with team.redis.down():
        site.go_on()
        site.write_config(range(10), "echo", rubric=None, description="Queued meanwhile")
        second = site.start("eval", "--queue")
        wait_until(lambda: "Queued meanwhile" in site.run("list").stdout)
        time.sleep(2)
    first.process.wait(90)
    assert second.process.wait(90) == 0
    assert "Restarting" not in people.server.output()
    site.assert_whole(runs=2)


@slow
@both_sizes
def test_a_message_that_comes_many_times_does_no_harm(site):
    for _ in range(2):
        site.worker()
    waiting = site.start_run("--queue")
    repeat = "from evalsite.queue import app\nfor _ in range(20): app.send_task('work_on_run', [1])"
    for _ in range(2):  # In the middle, and as it ends.
        subprocess.run([sys.executable, "-c", repeat], env=site.env, check=True)
        time.sleep(1)
        site.go_on()
    assert waiting.process.wait(90) == 0
    assert site.models.peak_concurrency <= IN_FLIGHT
    site.assert_whole()


def test_the_file_broker_drops_half_written_messages(site):
    queue = site.home / "queue"
    torn = {"messages/1_a.runs.msg": '{"body": "W1sx', "messages/2_b.runs.msg": ""}
    for name, content in (torn | {"control/runs.exchange": ""}).items():
        (queue / name).parent.mkdir(parents=True, exist_ok=True)
        (queue / name).write_text(content)
    site.write_config(range(10))
    worker = site.worker()
    assert site.run("eval", "--queue", timeout=90).returncode == 0
    assert worker.process.poll() is None
    assert not [name for name in torn if (queue / name).exists()]


def room_for(size):
    """No file may grow past this, which fails a write as a full disk does."""
    return size, resource.RLIM_INFINITY


def test_an_eval_on_a_full_disk_says_so_and_can_be_resumed(site):
    started = site.start_run()
    for pid in site.processes_of(started):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, room_for(2000))
    site.go_on()
    assert started.process.wait(60) == 1
    assert "The disk is full" in started.output()
    assert "evalsite eval --resume 1" in started.output()
    assert "Traceback" not in started.output()
    assert site.run("eval", "--resume").returncode == 0
    site.assert_whole(paid_twice=2 * IN_FLIGHT)


@slow
def test_a_run_that_does_not_fit_on_the_disk_leaves_nothing_to_see(site):
    site.write_config(["x" * 10_000 + str(n) for n in range(500)], "echo", rubric=None)
    done = site.run(
        "eval", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room_for(2_000_000))
    )
    assert (done.returncode, done.stderr.splitlines()[-1][:23]) == (1, "Error: The disk is full")
    assert site.run("eval").returncode == 0
    site.assert_whole()


@slow
def test_a_worker_waits_for_room_on_the_disk(site):
    people, worker = site.bring_people("--no-worker"), site.worker()
    waiting = site.start_run("--queue")
    people.wait_for_work()
    processes = site.processes_of(worker)
    for pid in processes:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, room_for(20_000))
    site.go_on()
    worker.wait_for("The disk is full")
    time.sleep(2 * LEASE_SECONDS)
    assert len(site.models.log) < 2 * CELLS
    for pid in processes:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, room_for(resource.RLIM_INFINITY))
    waiting.process.wait(90)
    site.assert_whole()


@contextmanager
def small_disk():
    with tempfile.TemporaryDirectory(prefix="evalsite-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", folder]
        if subprocess.call(mount, stderr=subprocess.DEVNULL):
            pytest.skip("Only root can mount a small file system")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def fill_postgresql(site, team):
    """Moves the site's tables to a disk of their own. Gives a function that fills it for a time."""
    name = site.env["EVALSITE_DATABASE_URL"].rpartition("/")[2]

    @contextmanager
    def full():
        with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        yield
        (disk / "filler").unlink()

    with small_disk() as disk, team.connect() as database:
        shutil.chown(disk, "postgres")
        database.execute(f"CREATE TABLESPACE {name} LOCATION '{disk}'")
        database.execute(f"ALTER DATABASE {name} SET TABLESPACE {name}")
        yield full
        database.execute(f"DROP DATABASE {name} WITH (FORCE)")
        database.execute(f"DROP TABLESPACE {name}")


@slow
def test_a_worker_waits_for_room_under_postgresql(site, team, fill_postgresql):
    people, worker = site.bring_people("--no-worker"), site.worker()
    waiting = site.start_run("--queue")
    people.wait_for_work()
    with fill_postgresql():
        site.go_on()
        worker.wait_for("The disk is full")
        time.sleep(2 * LEASE_SECONDS)
        assert people.ask("GET", "runs/2/").json()["state"] == "running"
    waiting.process.wait(90)
    site.assert_whole()


@slow
def test_an_eval_says_that_postgresql_is_full_and_can_be_resumed(site, team, fill_postgresql):
    started = site.start_run()
    with fill_postgresql():
        site.go_on()
        assert started.process.wait(60) == 1
    assert "The disk is full" in started.output()
    assert "Traceback" not in started.output()
    assert site.run("eval", "--resume").returncode == 0
    site.assert_whole(paid_twice=2 * IN_FLIGHT)
