"""Tests with 2 MB prompts are worked, shown and exported in memory that does not grow with them."""

import json
import os
import re
from pathlib import Path

import pytest

from evalsite.runs import reading
from tests.faults.sites import slow
from tests.runs.building import run_config

SIZE = 2_000_000  # Each test is stored three times: as its var, its prompt and its output.
MOST_MEGABYTES = 400


def test_large_rows_are_read_a_few_at_a_time(project, monkeypatch):
    texts = ["small"] * 5 + [f"{n}" * 100_000 for n in range(6)] + ["small"] * 5
    tests = [{"vars": {"text": text}} for text in texts]
    run = run_config({"prompts": ["{{text}}"], "providers": ["echo"], "tests": tests}, project)
    monkeypatch.setattr(reading, "_BYTES_A_PAGE", 700_000)
    pages = list(reading._pages(run, range(16), True))
    assert max(3 * sum(len(texts[index]) for index in page) for page in pages) <= 700_000
    assert max(map(len, pages)) > 1
    assert [row.cells[0].cell.output for row in reading.read_rows(run)] == texts


def peak_of_command(site, *arguments):
    """In MB, of it or the largest of its children."""
    started = site.start(*arguments)
    _, status, usage = os.wait4(started.process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 0, started.output()
    return usage.ru_maxrss // 1024


def peak_of_process(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


@slow
@pytest.mark.parametrize(
    ("site", "count"), [("one machine", 300), ("team", 100)], indirect=["site"]
)
def test_hundreds_of_tests_with_2_mb_prompts(site, count):
    with (site.folder / "tests.jsonl").open("w") as file:
        for number in range(count):
            print(json.dumps({"vars": {"text": f"{number:04} " * (SIZE // 5)}}), file=file)
    site.write_config([], "echo", rubric=None, tests="file://tests.jsonl")
    peaks = {"eval": peak_of_command(site, "eval")}

    server = site.serve("--no-worker", env={"WEB_CONCURRENCY": "1"})
    api = site.api(server)
    cells = api.get("runs/1/cells/").json()
    assert cells["next"]
    cell = cells["results"][0]["id"]
    api.get(server.link, follow_redirects=True)
    for page in ("runs/1/", "runs/1/?q=0099", f"cells/{cell}/"):
        assert len(api.get(f"{server.url}/{page}").raise_for_status().content) < 500_000
    assert len(api.get(f"{server.url}/cells/{cell}/prompt.txt").content) == SIZE
    for ending in ("json", "jsonl", "csv", "xlsx", "xml", "md", "html", "yaml"):
        with api.stream("GET", f"runs/1/export.{ending}", timeout=600) as reply:
            size = sum(map(len, reply.raise_for_status().iter_raw()))
        assert size > (count * SIZE if ending in ("json", "jsonl", "csv", "yaml") else 0)
        peaks[ending] = max(map(peak_of_process, site.processes_of(server)))
    print(peaks)
    assert max(peaks.values()) < MOST_MEGABYTES
    site.assert_whole()
