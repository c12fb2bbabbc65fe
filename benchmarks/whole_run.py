"""Time the commands that go through a whole run: re-grade, each export, and import.

Usage: python benchmarks/whole_run.py [ENDING...] [--cells N]
"""

import argparse

from driving import Installation
from workload import write_workload

ENDINGS = ["json", "jsonl", "csv", "xlsx", "xml", "md", "html"]
REGRADES = 7


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endings", nargs="*", default=ENDINGS, metavar="ENDING")
    parser.add_argument("--cells", type=int, default=100_000)
    options = parser.parse_args()
    with Installation() as site:

        def measure(title, *arguments):
            print(f"  {title:24}{site.run(*arguments)}", flush=True)

        print(f"{options.cells:,} cells of 8 rules")
        write_workload("rules", options.cells, site.folder, 1, "")
        measure("eval", "eval", "--no-table")
        config = site.folder / "promptfooconfig.yaml"
        config.write_text(config.read_text().replace("weight: 2", "weight: 7", 1))
        for _ in range(REGRADES):
            measure("regrade, a new weight", "regrade", 1, "--no-table")
        for ending in options.endings:
            measure(f"export {ending}", "export", 1, "-o", f"run.{ending}")
        if "json" in options.endings:
            measure("import json", "import", "run.json")


if __name__ == "__main__":
    main()
