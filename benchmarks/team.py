"""On PostgreSQL and Redis: people at work during a large run, and throughput by workers.

Usage: python benchmarks/team.py [people] [workers]
"""

import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

import psycopg
from driving import PANEL, Installation, Reviewer, milliseconds, mock_model, report
from matrix_workload import write_config
from million import FILTERS
from workload import write_workload

PEOPLE = 50
SECONDS = 35
PAUSE_SECONDS = (6, 3)  # Between one person's clicks.
EARLIER_CELLS, LARGE_CELLS = 20_000, 1_000_000
WORKERS = {
    # Kind of work: cells, -j, and the numbers of worker processes.
    "rules": (40_000, 4, (1, 2)),
    "judge": (2_048, 512, (1, 2, 4)),
}
LATENCY_MS = 1_000


def browse(browser, choose, first_cell):
    if choose.random() < 0.5:
        return "cell", partial(
            browser.get, f"/cells/{first_cell + choose.randrange(EARLIER_CELLS)}/", headers=PANEL
        )
    query = f"{choose.choice([*FILTERS.values()])}&from={choose.randrange(1_000)}"
    name, run_id = choose.choice([("matrix of an earlier run", 1), ("matrix of this run", 2)])
    return name, partial(browser.get, f"/runs/{run_id}/?{query}")


def people_during_a_run():
    """Half browse, and half label. Any failed request ends the benchmark."""
    with Installation(team=True) as site:
        site.run("eval", "-c", write_config(site.folder, EARLIER_CELLS))
        site.serve()
        first_cell = site.api.get("runs/1/cells/").json()["results"][0]["id"]
        sample = site.api.post("runs/1/samples/", json={"size": 2_000}).json()["id"]
        browsers = [site.browser(f"person{number}", "editor") for number in range(PEOPLE)]
        config = write_config(site.folder, LARGE_CELLS)
        site.enter_context(site.started("eval", "-c", config, "--queue", stderr=subprocess.DEVNULL))
        site.wait_for(2, "running")
        for pause in PAUSE_SECONDS:
            print(f"{PEOPLE} people, who each pause for {pause} s on average")
            time_people(browsers, sample, first_cell, pause)
        run = site.api.get("runs/2/").json()
        assert run["state"] == "running"
        print(f"  Meanwhile the workers graded {sum(run['counts'].values()):,} cells")
        site.api.post("runs/2/cancel/").raise_for_status()


def time_people(browsers, sample, first_cell, pause):
    times, until = defaultdict(list), time.monotonic() + SECONDS

    def work(number, browser):
        choose = random.Random(number)
        time.sleep(choose.uniform(0, pause))
        reviewer = Reviewer(browser, sample) if number % 2 else None
        while time.sleep(pause * choose.uniform(0.3, 1.7)) or time.monotonic() < until:
            name, send = (
                ("label", reviewer.label) if reviewer else browse(browser, choose, first_cell)
            )
            times[name].append(milliseconds(send))

    with ThreadPoolExecutor(PEOPLE) as pool:
        list(pool.map(work, range(PEOPLE), browsers))
    for name, each in sorted(times.items()):
        report(name, each)
    report("all", chain(*times.values()))


def database_use(site):
    """Seconds of CPU, bytes of tables and bytes of write-ahead log, so far. Linux only."""
    with psycopg.connect(site.env["EVALSITE_DATABASE_URL"]) as connection:
        figures = "pg_database_size('postgres'), pg_current_wal_lsn() - '0/0'"
        found = connection.execute(f"SELECT pg_read_file('postmaster.pid'), {figures}")
        lock_file, stored, logged = found.fetchone()
    server, ticks = lock_file.split()[0], 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:  # It has ended since.
            continue
        if server in (path.parent.name, fields[1]):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK"), stored, int(logged)


def throughput_by_workers():
    with Installation(team=True) as site, mock_model(LATENCY_MS) as url:
        site.serve("--no-worker")
        for kind, (cells, concurrency, sizes) in WORKERS.items():
            write_workload(kind, cells, site.folder, 1, url)
            print(f"{kind}: {cells:,} cells, -j {concurrency}")
            for size in sizes:
                with ExitStack() as workers:
                    for _ in range(size):
                        workers.enter_context(site.started("worker", "--processes", 1))
                    time.sleep(2 + size)  # They are up before the clock starts.
                    before = database_use(site)
                    timing = site.run("eval", "--queue", "--no-cache", "-j", concurrency)
                    cpu, stored, logged = (
                        (now - was) / cells
                        for was, now in zip(before, database_use(site), strict=True)
                    )
                print(
                    f"  {size} at work{timing.wall:7.1f} s{cells / timing.wall:7,.0f} cells/s   "
                    f"PostgreSQL, a cell: {cpu * 1e6:,.0f} µs of CPU, {stored:,.0f} bytes stored "
                    f"and {logged:,.0f} logged",
                    flush=True,
                )


if __name__ == "__main__":
    parts = {"people": people_during_a_run, "workers": throughput_by_workers}
    for name in sys.argv[1:] or parts:
        parts[name]()
