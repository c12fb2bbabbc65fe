import json
import subprocess
from contextlib import nullcontext
from xml.etree import ElementTree

import httpx
import pytest
from click import ClickException

from evalsite.cli import remote
from evalsite.cli.provenance import commit_and_branch
from tests.programs import wait_until
from tests.reports.building import config, rate


def write(installation, **files):
    for name, content in files.items():
        (installation.folder / f"{name}.yaml").write_text("\ufeff" + json.dumps(content))


def test_gate_and_compare(installation):
    limits = {
        name: {"require": [rate(limit)]}
        for name, limit in (("low", 0.5), ("near", 0.9), ("high", 0.99))
    }
    named = {"description": "<b>@all | 客服</b>"}
    write(
        installation,
        old=config("f" * 20, **named),
        new=config("p" * 18 + "ff", **named),
        typo={"requir": []},
        **limits,
    )
    in_ci = {"GITHUB_SHA": "abc1234", "GITHUB_HEAD_REF": "", "GITHUB_REF_NAME": "main"}
    assert installation.run("eval", "-c", "old.yaml", "--gate", "typo.yaml").returncode == 1
    assert installation.run("eval", "-c", "old.yaml", "--gate", "low.yaml").returncode == 100
    assert (
        installation.run("eval", "-c", "new.yaml", "--gate", "low.yaml", env=in_ci).returncode == 0
    )

    passed = json.loads(installation.run("gate", "--policy", "low.yaml", "--json", "--pin").stdout)
    assert (passed["verdict"], passed["policy"]["fixed_before_run"]) == ("pass", True)
    assert (passed["run"]["id"], passed["run"]["git_commit"], passed["run"]["git_branch"]) == (
        2,
        "abc1234",
        "main",
    )
    unsure = installation.run("gate", 2, "--policy", "near.yaml", "-o", "g.xml", "-o", "g.md")
    assert (unsure.returncode, unsure.stdout.split(":")[0]) == (101, "INCONCLUSIVE")
    assert "no record that it was fixed" in unsure.stdout
    assert ElementTree.parse(installation.folder / "g.xml").getroot().get("errors") == "1"
    assert r"\<b\>\@all \| 客服" in (installation.folder / "g.md").read_text()
    assert installation.run("gate", 2).returncode == 1

    compared = json.loads(installation.run("compare", "pinned", 1, "--json").stdout)
    assert compared["verdict"] == "worse"
    assert len(compared["columns"][0]["tests"]["newly_failing"]) == 18


def test_gate_on_a_server_waits_for_people(installation):
    server = installation.serve()
    token = installation.run("token", "admin").stdout.strip()
    api = httpx.Client(
        base_url=f"{server.url}/api/v1/", headers={"Authorization": f"Bearer {token}"}
    )
    review = {"evalsite": {"review": {"size": 3, "second_share": 0}}}
    wanted = {"metric": "human_pass_rate", "min": 1, "exact": True}
    write(installation, policy={"require": [wanted]})
    run = api.post("runs/", json={"config": json.dumps(config("ppp", **review))}).json()["id"]
    wait_until(lambda: api.get("samples/1/").is_success)
    asking = ("gate", run, "--policy", "policy.yaml", "--server", server.url, "--wait")
    assert (
        installation.run(*asking, "--timeout", 0, env={"EVALSITE_TOKEN": token}).returncode == 101
    )
    waiting = installation.start(*asking, env={"EVALSITE_TOKEN": token})
    waiting.wait_for("Waiting for")
    while (asked := api.post("samples/1/next/")).status_code == 200:
        api.post("samples/1/labels/", json={"item": asked.json()["item"], "verdict": "pass"})
    assert waiting.process.wait(30) == 0, waiting.output()

    team = {"EVALSITE_URL": server.url, "EVALSITE_TOKEN": token}
    assert "--local" in installation.run("compare", run, run, env=team).stderr
    worse = api.post("runs/", json={"config": json.dumps(config("pff"))}).json()["id"]
    wait_until(lambda: api.get(f"runs/{worse}/").json()["state"] == "done")
    elsewhere = team | {
        "EVALSITE_HOME": str(installation.folder / "ci"),
        "EVALSITE_DATABASE_URL": "",
    }
    compared = json.loads(
        installation.run("compare", run, "latest", "--json", env=elsewhere).stdout
    )
    assert len(compared["columns"][0]["tests"]["newly_failing"]) == 2


LATEST = {
    "this commit's": (["abc1234", ""], 2),
    "not another job's": (["fff0000", "abc1234"], 1),
    "one from the browser": (["", "abc1234"], 2),
    "no stale one": (["fff0000", ""], None),
}


@pytest.mark.parametrize(("commits", "expected"), LATEST.values(), ids=LATEST)
def test_the_latest_run_on_a_server_is_never_of_another_commit(monkeypatch, commits, expected):
    answers = {f"runs/{2 - at}/tags/": {"git_commit": each} for at, each in enumerate(commits)}
    listing = {"results": [{"id": 2}, {"id": 1}]}
    monkeypatch.setattr(remote, "ask", lambda _server, _method, path: answers.get(path, listing))
    monkeypatch.setenv("GITHUB_SHA", "abc1234")
    with nullcontext() if expected else pytest.raises(ClickException, match="not of this commit"):
        assert remote.remote_id(None, "latest") == expected


def test_the_demo_has_a_history_and_labels_settle_its_gate(installation):
    server = installation.serve(command="demo")
    token = installation.run("token", "admin").stdout.strip()
    api = httpx.Client(
        base_url=f"{server.url}/api/v1/", headers={"Authorization": f"Bearer {token}"}
    )

    def verdicts():
        return {
            each["run"]["number"]: each["verdict"]
            for each in api.get("suites/1/gate/").json()["results"][::-1]
        }

    assert verdicts() == {2: "fail", 3: "pass", 4: "inconclusive"}
    run = api.get("runs/4/").json()
    assert (len(run["columns"]), run["error_kinds"]) == (3, {"grader": 1})
    landing = httpx.get(server.link, follow_redirects=True)
    assert (landing.status_code, landing.url.path) == (200, "/runs/4/")
    failed = {cell["output"] for cell in api.get("runs/4/cells/?status=fail").json()["results"]}
    (wrong,) = (output for output in failed if "Faulty items are always covered" in output)
    while (asked := api.post("samples/1/next/")).status_code == 200:
        verdict = "fail" if asked.json()["output"] in failed - {wrong} else "pass"
        api.post("samples/1/labels/", json={"item": asked.json()["item"], "verdict": verdict})
    report = api.post("runs/4/gate/").json()
    assert report["verdict"] == "pass", report["requirements"][-1]


@pytest.mark.parametrize("detached", [False, True])
def test_the_commit_comes_from_git_outside_ci(tmp_path, monkeypatch, detached):
    for name in ("GITHUB_SHA", "CI_COMMIT_SHA", "CIRCLE_SHA1", "BUILDKITE_COMMIT", "GIT_COMMIT"):
        monkeypatch.delenv(name, raising=False)

    def git(words):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words.split()]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    git("init -q -b 修复")
    assert commit_and_branch(str(tmp_path)) == ("", "")
    git("commit -q --allow-empty -m First")
    if detached:
        git("switch -q --detach")
    assert commit_and_branch(str(tmp_path)) == (git("rev-parse HEAD"), "" if detached else "修复")
