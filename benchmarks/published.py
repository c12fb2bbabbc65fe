"""Check the verdicts of comparisons on public data, whose systems have published rates.

Usage: python benchmarks/published.py FOLDER

FOLDER holds gsm8k-solutions/ and nq301-judged/.
"""

import json
import os
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from driving import Installation


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def compare_systems(site: Installation, name: str, tests: dict[str, list[dict]]) -> None:
    """Each system is a run of its recorded outputs, and every pair of them is compared."""
    from evalsite.reports.comparisons import compare_runs
    from evalsite.runs.models import Run
    from evalsite.stats.paired import SIGNIFICANT, holm

    runs = {}
    for system, cases in tests.items():
        config = {"description": name, "prompts": ["{{id}}"], "providers": ["echo"], "tests": cases}
        (site.folder / "config.json").write_text(json.dumps(config))
        site.run("eval", "-c", "config.json")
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


def check_public_data(site: Installation, data: Path) -> None:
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
    compare_systems(site, "GSM8K", gsm8k)
    compare_systems(site, "NQ301", nq301)


if __name__ == "__main__":
    with Installation() as site:
        os.environ |= site.env
        from evalsite.cli.database import open_database

        open_database()
        check_public_data(site, Path(sys.argv[1]))
