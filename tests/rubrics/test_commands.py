"""Rubrics in git and in CI, through the real command line."""

import json
import shutil

import httpx

from tests.fixtures.installation import Installation
from tests.rubrics.building import config

RUBRIC = """\
name: Tone
criteria:
  - name: Says day
    type: says
    value: [%s]
    examples: [{output: Good day., pass: true}]
"""


def test_ci_fetches_from_the_teams_server(installation, installation_template, tmp_path):
    server = installation.serve("--no-worker")
    token = installation.run("token", "admin").stdout.strip()
    ci = Installation(tmp_path)
    shutil.copytree(installation_template.home, ci.home, dirs_exist_ok=True)
    ci.env = {name: value for name, value in ci.env.items() if not name.endswith("_URL")}
    ci.env |= {"EVALSITE_URL": server.url, "EVALSITE_TOKEN": token}
    # More than a page of tests, none of which may read this machine's files or variables.
    answers = [*["night"] * 1000, "good day", "file://day.txt", "{{env.WORD}}"]
    ci.env["WORD"] = "day"
    dataset = {"name": "Greetings", "tests": [{"answer": each} for each in answers]}
    headers = {"Authorization": f"Bearer {token}"}
    httpx.post(f"{server.url}/api/v1/datasets/", json=dataset, headers=headers).raise_for_status()
    prompt = {"name": "Repeat", "text": "{{answer}}"}
    httpx.post(f"{server.url}/api/v1/prompts/", json=prompt, headers=headers).raise_for_status()
    stored = {"tests": "dataset:greetings", "prompts": ["prompt:repeat@1"]}
    (ci.folder / "config.json").write_text(json.dumps(config() | stored))

    def publish(word, *flags):
        (ci.folder / "tone.yaml").write_text(RUBRIC % word)
        return ci.run("rubric", "import", "tone.yaml", "--publish", "From git", *flags)

    assert "needs a reason" in publish("day", "--publish", "").stderr
    assert publish("day").stdout == "Tone@1\n"
    printed = ci.run("eval", "--push", "-c", "config.json").stdout
    assert "2 passed, 1,001 failed" in printed
    # The server numbers its runs apart from this machine, so only the pushed run links to it.
    assert [line for line in printed.splitlines() if server.url in line] == [
        f"Pushed: {server.url}/runs/1/"
    ]
    assert "comes out wrong" in publish("night").stderr
    assert publish("night", "--yes").stdout == "Tone@2\n"
    checked = ci.run("validate", "-c", "config.json")
    assert (checked.returncode, "“Good day.” should pass" in checked.stderr) == (1, True)
    assert installation.run("rubric", "list").stdout == "Tone@2\n"
    assert "- day" in installation.run("rubric", "export", "tone@1").stdout
