#!/usr/bin/env python3
"""Time whole `eval` commands, results stored, beside promptfoo's.

    benchmarks/peer .venv/bin/python benchmarks/throughput.py [CASE...] [--rounds N] [--alone]

`peer` installs promptfoo and keeps both tools on loopback. With --alone only evalsite runs, and
`peer` is not needed. Each tool first runs two cells, so that its database exists. The tools take
turns, and the median is reported. Memory is the peak of the largest process.
"""

import argparse
import math
import os
import re
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from driving import EVALSITE, mock_model, timed
from workload import write_workload

LATENCY_MS = 200


class Case(NamedTuple):
    kind: str
    cells: int
    concurrency: int


class Timing(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float
    passed: int


CASES = {
    "two-cells": Case("rules", 2, 4),
    "rules": Case("rules", 10_000, 64),
    "scripts": Case("scripts", 1_000, 4),
    "judge-64": Case("judge", 2_000, 64),
    "judge-256": Case("judge", 2_000, 256),
}
LARGE_CASES = {"rules-100k": Case("rules", 100_000, 64), "rules-1m": Case("rules", 1_000_000, 64)}


def time_eval(program: str, folder: Path, concurrency: int, home: Path) -> Timing:
    flags = ["-j", str(concurrency), "--no-cache", "--no-table", "--no-progress-bar"]
    homes = {"EVALSITE_HOME": str(home / "evalsite"), "PROMPTFOO_CONFIG_DIR": str(home / "peer")}
    *figures, printed = timed([program, "eval", *flags], folder, os.environ | homes)
    passed = re.search(r"([\d,]+) passed", printed)
    count = float(passed[1].replace(",", "")) if passed else math.nan  # promptfoo can lose its log.
    return Timing(*figures, count)


def report(name: str, case: Case, timings: dict[str, list[Timing]]) -> None:
    medians = [
        Timing(*map(statistics.median, zip(*each, strict=True))) for each in timings.values()
    ]
    print(f"{name}: {case.cells:,} cells, -j {case.concurrency}")
    ideal = 2 * case.cells * LATENCY_MS / 1000 / case.concurrency
    for program, timing in zip(timings, medians, strict=True):
        share = f"  {ideal / timing.wall:.0%} of ideal" if case.kind == "judge" else ""
        print(
            f"  {Path(program).name:10}{timing.wall:8.2f} s{timing.cpu:8.2f} s CPU"
            f"{timing.mebibytes:7,.0f} MiB{timing.passed:10,.0f} passed{share}"
        )
    if len(medians) == 2:
        ours, theirs = medians
        verdict = ", BUT THE VERDICTS DIFFER" if abs(ours.passed - theirs.passed) > 0 else ""
        print(f"  {theirs.wall / ours.wall:.1f} times as fast{verdict}", flush=True)


def main() -> None:
    known = CASES | LARGE_CASES
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    programs = [EVALSITE]
    programs += [] if options.alone else ["promptfoo"]

    with mock_model(LATENCY_MS) as url:
        for name in options.cases or CASES:
            case = known[name]
            with tempfile.TemporaryDirectory() as scratch:
                home = Path(scratch)
                write_workload(case.kind, 2, home / "first", options.seed, url)
                write_workload(case.kind, case.cells, home / "timed", options.seed, url)
                timings: dict[str, list[Timing]] = {program: [] for program in programs}
                for program in programs:
                    time_eval(program, home / "first", 1, home)
                for program in programs * options.rounds:
                    timings[program].append(
                        time_eval(program, home / "timed", case.concurrency, home)
                    )
            report(name, case, timings)


if __name__ == "__main__":
    main()
