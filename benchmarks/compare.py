"""Time the comparison of two large runs, or check its verdicts on public data.

Usage: python benchmarks/compare.py [CELLS] [--columns N] [--keep FOLDER]
       python benchmarks/compare.py --data FOLDER

FOLDER for --data holds gsm8k-solutions/ and nq301-judged/.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from pages import measure, write_config


def evaluate(config: Path) -> None:
    command = [Path(sys.executable).with_name("evalsite"), "eval", "-c", config]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode not in (0, 100):
        sys.exit("The run could not be made.")


def make_two_runs(folder: Path, cells: int, columns: int) -> None:
    """The second has its tests in the opposite order, and an edit that fails some of them."""
    path = write_config(folder, cells, columns, 1)
    evaluate(path)
    tests = folder / "tests.jsonl"
    tests.write_text("".join(reversed(tests.read_text().splitlines(keepends=True))))
    path.write_text(path.read_text().replace("v0 {{", "v {{"))
    evaluate(path)


def time_comparison() -> None:
    from django.test import Client

    from evalsite.accounts.users import first_admin
    from evalsite.reports import decisions
    from evalsite.reports.models import Memo
    from evalsite.reports.policies import read_policy
    from evalsite.reports.scans import kept_scan
    from evalsite.runs.models import Run

    old, new = Run.objects.order_by("pk")[:2]
    client = Client(SERVER_NAME="localhost")
    client.force_login(first_admin(new.project))
    client.get(f"/suites/{new.suite_id}/")  # Loads the views, as a running server has.
    page, slices = f"/runs/{new.pk}/compare/?baseline={old.pk}", f"/runs/{new.pk}/breakdown/"
    wanted = [{"metric": "pass_rate", "min": 0.5}, {"metric": "version", "max_drop": 0.02}]
    policy = read_policy({"baseline": old.pk, "require": wanted})
    print(f"{new.cell_count:,} cells a run\n\n| Request | Wall ms | CPU ms | Queries | KiB |")
    print("|---|---|---|---|---|")
    both = [old, new]  # Whose scans are kept. A run keeps one as it ends, until a verdict changes.
    for name, scanned, work in (
        ("compare, the first time", both, lambda: client.get(page)),
        ("compare, after an override", [old], lambda: client.get(page)),
        ("compare, after one in each run", [], lambda: client.get(page)),
        ("where it fails, the first time", both, lambda: client.get(slices)),
        (
            "gate, with a baseline",
            both,
            lambda: decisions.decide(run=new, actor=None, policy=policy),
        ),
    ):
        Memo.objects.all().delete()
        for run in scanned:
            kept_scan(run)
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"| {name} | {1000 * wall:.0f} | {1000 * cpu:.0f} | | |")
    for name, url in {
        "compare": page,
        "compare, a later page": f"{page}&from=1000",
        "where it fails": slices,
        "suite": f"/suites/{new.suite_id}/",
        "gate": new.decisions.latest("pk").get_absolute_url(),
    }.items():
        measure(name, lambda url=url: client.get(url))


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def compare_systems(folder: Path, name: str, tests: dict[str, list[dict]]) -> None:
    """Each system is a run of its recorded outputs, and every pair of them is compared."""
    from evalsite.reports.comparisons import compare_runs
    from evalsite.runs.models import Run
    from evalsite.stats.paired import SIGNIFICANT, holm

    runs = {}
    for system, cases in tests.items():
        config = {"description": name, "prompts": ["{{id}}"], "providers": ["echo"], "tests": cases}
        (folder / "config.json").write_text(json.dumps(config))
        evaluate(folder / "config.json")
        runs[system] = Run.objects.latest("pk")
    rates = {
        system: compare_runs(run, run).comparison.columns[0].pass_rate.candidate
        for system, run in runs.items()
    }
    ranked = sorted(runs, key=lambda system: -rates[system].value)
    pairs = {
        (a, b): compare_runs(runs[b], runs[a]).comparison.columns[0]
        for a, b in combinations(ranked, 2)
    }
    print(f"\n| {name} | Pass rate | 95% interval | Against the next |\n|---|---|---|---|")
    for system, following in zip(ranked, [*ranked[1:], None], strict=True):
        rate, verdict = rates[system], pairs[system, following].verdict if following else ""
        print(f"| {system} | {rate.value:.1%} | {rate.low:.1%} to {rate.high:.1%} | {verdict} |")
    changes = [pair.pass_rate for pair in pairs.values()]
    close = [each.verdict for each in changes if abs(each.change.value) < 0.03]
    together = sum(p < SIGNIFICANT for p in holm([each.p for each in changes]))
    print(f"\n{close.count('too_close')} of the {len(close)} pairs within 3 points are too close.")
    print(f"Corrected together, {together} of {len(changes)} pairs differ.")


def check_public_data(folder: Path, data: Path) -> None:
    gsm8k, nq301 = defaultdict(list), defaultdict(list)
    answers = {
        each["test_id"]: each["reference"] for each in lines(data / "gsm8k-solutions/tests.jsonl")
    }
    for each in lines(data / "gsm8k-solutions/outputs.jsonl"):
        check = {"type": "numeric", "value": answers[each["test_id"]]}
        gsm8k[each["system"]].append(
            {"vars": {"id": each["test_id"]}, "providerOutput": each["output"], "assert": [check]}
        )
    for each in lines(data / "nq301-judged/cells.jsonl"):
        if each["human"] is not None:  # The study's annotators' verdict stands in for the output.
            verdict, check = (
                "pass" if each["human"] else "fail",
                {"type": "equals", "value": "pass"},
            )
            nq301[each["system"]].append(
                {"vars": {"id": each["test_id"]}, "providerOutput": verdict, "assert": [check]}
            )
    compare_systems(folder, "GSM8K", gsm8k)
    compare_systems(folder, "NQ301", nq301)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", type=int, nargs="?", default=100_000)
    parser.add_argument("--columns", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="Keep the runs here, and use them next time.")
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        os.environ["EVALSITE_HOME"] = str(folder)
        from evalsite.cli.database import open_database

        open_database()
        if options.data:
            return check_public_data(folder, options.data)
        if not (folder / "config.json").exists():
            make_two_runs(folder, options.cells, options.columns)
        return time_comparison()


if __name__ == "__main__":
    main()
