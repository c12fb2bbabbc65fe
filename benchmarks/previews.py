"""Times a rules preview on 1,000 stored outputs, while a large run keeps the worker busy.

python benchmarks/previews.py
"""

import json
import statistics
import time

from driving import Installation

TEXT = "Thank you for waiting. Order {} left our warehouse today, and is due on Friday. " * 3


def content(word):
    criteria = [
        {"id": "says", "type": "says", "value": [word]},
        {"id": "never", "type": "not-says", "value": ["I promise", "I guarantee"]},
        {"id": "short", "type": "word-count", "value": {"max": 80}},
        {"id": "order", "type": "regex", "value": r"Order \d+"},
        {"id": "polite", "type": "intent", "value": ["polite"]},
    ]
    return {"criteria": criteria}


def start_run(api, tests, repeat=1):
    config = {
        "prompts": ["{{text}}"],
        "providers": ["echo"],
        "evaluateOptions": {"repeat": repeat},
        "defaultTest": {"assert": [{"type": "rubric", "value": "bench"}]},
        "tests": [{"vars": {"text": TEXT.format(n, n, n)}} for n in range(tests)],
    }
    return api.post("runs/", json={"config": json.dumps(config)}).json()["id"]


def measure(api, browser):
    rubric = api.post("rubrics/", json={"name": "bench", "draft": content("Friday")}).json()
    here = f"rubrics/{rubric['id']}/"
    release = {"reason": "First", "bar_moved": False, "seen": rubric["seen"]}
    api.post(f"{here}versions/", json=release).raise_for_status()
    small = start_run(api, 1_000)
    while api.get(f"runs/{small}/").json()["state"] != "done":
        time.sleep(0.2)

    def previews():
        for word in map(str, range(12)):
            api.put(here, json={"draft": content(word), "seen": api.get(here).json()["seen"]})
            started = time.perf_counter()
            page = browser.get(f"/{here}preview/?run={small}", headers={"HX-Request": "true"})
            yield (time.perf_counter() - started) * 1000
            assert "999 newly fail" in page.text

    for label in ("Idle", "During a run of 200,000 cells"):
        large = label != "Idle" and start_run(api, 1_000, repeat=200)
        times = list(previews())
        assert not large or api.get(f"runs/{large}/").json()["state"] == "running"
        print(f"{label}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    with Installation() as site:
        site.serve()
        measure(site.api, site.browser())
