"""Runs of awkward shapes: the time to grade, show, export and compare each.

Usage: python benchmarks/shapes.py [SHAPE...] [--team]
"""

import argparse
import json
import random

from driving import PANEL, Installation, milliseconds, report
from workload import SENTENCES

TRIES = 10
RUNS = 5_000
# Each is graded as `evalsite eval` would, in one process to spare the start-ups.
MANY_RUNS = f"""
from evalsite.cli import main
for _ in range({RUNS - 2}):
    try:
        main(["eval", "-c", "config.json", "--no-table"])
    except SystemExit:
        pass
"""


def config(*, tests, columns=2, checks=4, sentences=8):
    choose = random.Random(0)
    words = " ".join(SENTENCES).split()
    return {
        "prompts": [f"Version {index}: {{{{text}}}}" for index in range(columns)],
        "providers": ["echo"],
        "defaultTest": {
            "assert": [
                {"type": "icontains", "value": word, "metric": f"metric {index % 20}"}
                for index, word in enumerate(words[:checks])
            ]
        },
        "tests": [
            {"vars": {"text": f"{number} {' '.join(choose.choices(SENTENCES, k=sentences))}"}}
            for number in range(tests)
        ],
    }


SHAPES = {
    "columns": ("50 columns of 1,000 tests", {"tests": 1_000, "columns": 50}),
    "assertions": ("100 assertions in each of 10,000 cells", {"tests": 5_000, "checks": 100}),
    "outputs": ("2 MB in each of 40 outputs", {"tests": 20, "sentences": 26_500}),
    "runs": (f"{RUNS:,} runs in a suite", {"tests": 5}),
}


def time_shape(site, shape):
    title, sizes = SHAPES[shape]
    (site.folder / "config.json").write_text(json.dumps(config(**sizes)))
    print(title)
    site.run("eval", "-c", "config.json")
    if shape == "runs":
        site.run_python(MANY_RUNS)
    print(f"  eval  {site.run('eval', '-c', 'config.json')}")
    print(f"  export{site.run('export', 'latest', '-o', 'run.json')}", flush=True)
    site.serve("--no-worker")
    browser = site.browser()
    run = site.api.get("runs/").json()["results"][0]["id"]
    cell = site.api.get(f"runs/{run}/cells/?limit=1").json()["results"][0]["id"]
    for name, path in {
        "matrix": f"/runs/{run}/",
        "cell": f"/cells/{cell}/",
        "compare": f"/runs/{run}/compare/?baseline=1",
        "where it fails": f"/runs/{run}/breakdown/",
        "suite": "/suites/1/",
        "rule health": "/suites/1/health/",
        "home": "/",
    }.items():
        headers = PANEL if name == "cell" else {}
        first, *later = (
            milliseconds(lambda: browser.get(path, headers=headers))  # noqa: B023
            for _ in range(1 + TRIES)
        )
        report(f"{name} (at first {first:,.0f} ms)", later)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--team", action="store_true", help="On PostgreSQL and Redis.")
    options = parser.parse_args()
    for shape in options.shapes or SHAPES:
        with Installation(team=options.team) as site:
            time_shape(site, shape)


if __name__ == "__main__":
    main()
