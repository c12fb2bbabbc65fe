"""A seeded config whose columns differ, with metrics and metadata for every filter to find."""

import json
import random
from pathlib import Path

WORDS = ["order", "parcel", "refund", "label", "carrier", "warranty", "Friday", "delivery", "depot"]
COLUMNS = 4


def write_config(folder: Path, cells: int) -> Path:
    choose = random.Random(0)
    with (folder / "tests.jsonl").open("w") as tests:
        for number in range(cells // COLUMNS):
            text = " ".join(choose.choices(WORDS, k=85)) + " odd" * (number % 997 == 0)
            wanted = f"v{choose.randrange(COLUMNS)}" if number % 3 == 0 else "v"
            test = {"vars": {"text": text, "wanted": wanted}, "metadata": {"shard": number % 10}}
            tests.write(json.dumps(test) + "\n")
    assertions = [
        {"type": "contains", "value": "{{wanted}}", "metric": "version"},
        {"type": "not-contains", "value": "odd", "metric": "rare"},
        *({"type": "icontains", "value": word, "metric": "words"} for word in WORDS[:6]),
    ]
    config = {
        "prompts": [f"v{index} {{{{text}}}}" for index in range(COLUMNS)],
        "providers": ["echo"],
        "defaultTest": {"assert": assertions},
        "tests": "file://tests.jsonl",
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json"
