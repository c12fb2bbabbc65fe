"""Grade a large run, then time its pages and API over HTTP, and its deletion.

Usage: python benchmarks/million.py [CELLS] [--team]

A run of a tenth the size comes first, to show that time grows in proportion.
"""

import argparse
import random

from driving import PANEL, Installation, Reviewer, milliseconds, report
from matrix_workload import COLUMNS, write_config

TRIES = 40
RUN = 2
FILTERS = {
    "matrix": "",
    "failed": "status=fail",
    "no errors to find": "status=error",
    "passed in a column": "status=pass&column=1",
    "columns differ": "differs=1",
    "worse than the baseline": "change=worse&column=1",
    "metric, tag and column": "metric=rare&meta=shard%3D3&column=0",
    "diff": "diff=1",
}
SEARCHES = {
    "common word": "refund",
    "rare word": "odd",
    "absent word": "nowhere",
    "absent, not ASCII": "Ünïcode",
    "absent phrase of common words": "refund odd parcel",
}
# What idle workers do, in one go.
INDEX = "from evalsite.runs.sieves import make_sieves; make_sieves(lambda: False)"
choose = random.Random(0)


def time_pages(site, rows):
    """Each try starts at another row, so that little of what it reads is in a cache."""
    browser = site.browser()

    def time_each(name, send):
        report(name, [milliseconds(send) for _ in range(TRIES)])

    def place():
        return f"from={choose.randrange(rows - 100)}"

    for name, query in FILTERS.items():
        time_each(name, lambda query=query: browser.get(f"/runs/{RUN}/?{query}&{place()}"))
    first = site.api.get(f"runs/{RUN}/cells/").json()["results"][0]["id"]
    cells = iter(choose.sample(range(first, first + rows * COLUMNS), 3 * TRIES))
    verdict = {"verdict": "fail", "revision": 0, "note": "Wrong"}
    time_each("cell", lambda: browser.get(f"/cells/{next(cells)}/", headers=PANEL))
    time_each(
        "override", lambda: browser.post(f"/cells/{next(cells)}/", data=verdict, headers=PANEL)
    )
    time_each("home", lambda: browser.get("/"))
    time_each("API, 100 failed cells", lambda: site.api.get(f"runs/{RUN}/cells/?status=fail"))
    time_each(
        "API, override", lambda: site.api.post(f"cells/{next(cells)}/adjudications/", json=verdict)
    )
    drawn = site.api.post(f"runs/{RUN}/samples/", json={"size": 200}).raise_for_status()
    print(f"  Drawing 200 cells took {drawn.elapsed.total_seconds():.1f} s")
    reviewer = Reviewer(site.browser("rita", "reviewer"), drawn.json()["id"])
    time_each("label, and the next item", reviewer.label)


def time_searches(site):
    """Through the API, which answers only once it has a page of cells or has read the whole run."""
    for name, text in SEARCHES.items():
        search = lambda text=text: site.api.get(f"runs/{RUN}/cells/", params={"q": text})  # noqa: E731
        report(f"search, {name}", [milliseconds(search) for _ in range(5)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--team", action="store_true", help="On PostgreSQL and Redis.")
    options = parser.parse_args()
    with Installation(team=options.team) as site:
        print(f"A large run, on {site.database}")
        for cells in (options.cells // 10, options.cells):
            config = write_config(site.folder, cells)
            print(
                f"  eval, {cells:9,} cells{site.run('eval', '-c', config, '--no-table')}",
                flush=True,
            )
            print(f"  index for search     {site.run_python(INDEX)}", flush=True)
        site.serve()
        time_pages(site, options.cells // COLUMNS)
        time_searches(site)
        seconds = milliseconds(lambda: site.api.delete(f"runs/{RUN}/")) / 1000
        print(f"  Deleting the run took {seconds:.1f} s")


if __name__ == "__main__":
    main()
