"""Time the comparison and the gate of two large runs: the page, the API and the command.

Usage: python benchmarks/compare.py [CELLS] [--team]
"""

import argparse
import json
from functools import partial

from driving import Installation, milliseconds, report
from matrix_workload import write_config

POLICY = {
    "baseline": 1,
    "require": [{"metric": "pass_rate", "min": 0.5}, {"metric": "version", "max_drop": 0.02}],
}
COMPARISON = "/runs/2/compare/?baseline=1"


def make_two_runs(site, cells):
    """The second has its tests in the opposite order, and an edit that fails some of them."""
    config = write_config(site.folder, cells)
    site.run("eval", "-c", config)
    tests = site.folder / "tests.jsonl"
    tests.write_text("".join(reversed(tests.read_text().splitlines(keepends=True))))
    config.write_text(config.read_text().replace("v0 {{", "v {{"))
    site.run("eval", "-c", config)


def override_a_cell(site, run_id):
    cell = site.api.get(f"runs/{run_id}/cells/?status=pass&limit=1").json()["results"][0]
    verdict = {"verdict": "fail", "note": "Wrong", "revision": cell["revision"]}
    site.api.post(f"cells/{cell['id']}/adjudications/", json=verdict).raise_for_status()


def time_requests(site):
    site.serve("--no-worker")
    browser = site.browser()
    browser.get("/suites/1/")

    def once(name, send):
        print(f"  {name:42}{milliseconds(send):13,.0f} ms")

    once("compare, the first time", partial(browser.get, COMPARISON))
    once("where it fails, the first time", partial(browser.get, "/runs/2/breakdown/"))
    for name, path in {
        "compare": COMPARISON,
        "compare, a later page": f"{COMPARISON}&from=1000",
        "where it fails": "/runs/2/breakdown/",
        "suite": "/suites/1/",
    }.items():
        report(name, [milliseconds(partial(browser.get, path)) for _ in range(20)])
    override_a_cell(site, 2)
    once("API, compare after an override", partial(site.api.get, "runs/2/comparison/?baseline=1"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", type=int, nargs="?", default=100_000)
    parser.add_argument("--team", action="store_true", help="On PostgreSQL and Redis.")
    options = parser.parse_args()
    with Installation(team=options.team) as site:
        print(f"Two runs of {options.cells:,} cells, on {site.database}")
        make_two_runs(site, options.cells)
        time_requests(site)
        (site.folder / "policy.json").write_text(json.dumps(POLICY))
        print(f"  evalsite compare{site.run('compare', 1, 2)}")
        print(f"  evalsite gate   {site.run('gate', 2, '--policy', 'policy.json')}")


if __name__ == "__main__":
    main()
