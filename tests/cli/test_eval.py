"""The real command, and real workers."""

import json
from functools import partial

import pytest
from click.testing import CliRunner

from evalsite.accounts.projects import project_named
from evalsite.cli import main
from tests.model_server import ModelServer, verdict
from tests.programs import wait_until
from tests.runs.building import run_config

KEY = "sk-a-literal-key-0123456789"


@pytest.fixture
def models():
    with ModelServer({"judge": lambda request: verdict("bad" not in request.texts[-1])}) as server:
        yield server


def write_config(installation, texts, provider="echo", asserts=(), **more):
    tests = [{"vars": {"text": text}, "description": f"Says {text}"} for text in texts]
    config = {"prompts": ["{{text}}"], "providers": [provider], "tests": tests}
    config |= {"defaultTest": {"assert": list(asserts)}, **more}
    (installation.folder / "promptfooconfig.json").write_text(json.dumps(config, indent=1))


def judged(models, installation, texts, **more):
    writer, judge = models.provider("writer"), models.provider("judge")
    writer["config"]["apiKey"] = judge["config"]["apiKey"] = KEY
    rubric = {"type": "llm-rubric", "value": "Is polite", "provider": judge}
    write_config(installation, texts, writer, [rubric], **more)


def statuses(installation, name="out.json"):
    results = json.loads((installation.folder / name).read_text())["results"]["results"]
    return [result["status"] for result in results]


def test_it_prints_the_table_the_first_failures_and_the_link(installation):
    write_config(installation, ["yes", "no\x1b[2J"], asserts=[{"type": "contains", "value": "yes"}])
    done = installation.run("eval")
    assert done.returncode == 100
    for expected in ("50.0% (1 of 2)", "Says no", "does not contain “yes”", "/runs/1/"):
        assert expected in done.stdout
    assert "\x1b" not in done.stdout
    assert installation.run("eval", env={"PROMPTFOO_PASS_RATE_THRESHOLD": "50"}).returncode == 0
    assert installation.run("list", "--ids-only").stdout.split() == ["2", "1"]
    assert "Says no" in installation.run("show", "1").stdout


def test_every_fault_is_named_before_any_model_is_called(installation, models):
    (installation.folder / "c.yaml").write_text(
        f"prompts: [hi]\nproviders:\n  - {json.dumps(models.provider('w'))}\n  - opnai:chat:x\n"
        "tests:\n  - vars: {}\n  - assert: [{type: containz, value: x}]\n"
    )
    for command in ("validate", "eval"):
        done = installation.run(command, "-c", "c.yaml")
        assert done.returncode == 1
        assert "c.yaml:4" in done.stderr
        assert "c.yaml:7" in done.stderr
    assert not models.log


def test_retry_mends_errors_without_the_writer_and_no_key_is_stored(installation, models):
    judged(models, installation, ["fine", "bad"])
    models.faults["judge"] = "garbage"
    first = installation.run("eval", "--no-cache", "-o", "out.json")
    assert (first.returncode, statuses(installation)) == (100, ["error", "error"])
    models.faults.clear()
    installation.run("retry", "latest", "-o", "out.json")
    assert (statuses(installation), models.counts["writer"]) == (["pass", "fail"], 2)
    assert models.log[-1].headers["authorization"] == f"Bearer {KEY}"
    files = [*installation.home.rglob("*"), installation.folder / "out.json"]
    assert not [path for path in files if path.is_file() and KEY.encode() in path.read_bytes()]


def test_only_the_tests_that_failed_are_run_again(installation):
    write_config(installation, ["yes", "no"], asserts=[{"type": "contains", "value": "yes"}])
    installation.run("eval", "-o", "first.json")
    for source in ("1", "first.json"):
        installation.run("eval", "--filter-failing", source, "-o", "out.json")
        assert statuses(installation) == ["fail"]
    assert installation.run("eval", "--filter-errors-only", "1").returncode == 0


def test_a_dry_run_and_no_write_leave_nothing_behind(installation, models):
    judged(models, installation, ["a", "b", "c"])
    dry = installation.run("eval", "--dry-run")
    assert "Model calls: 3. Estimated cost: unknown." in dry.stdout
    assert not models.log
    assert installation.run("eval", "--no-write", "-o", "out.json").returncode == 0
    assert (len(statuses(installation)), installation.run("list", "--ids-only").stdout) == (3, "")


SLIPS = {
    "evl": "Try `evalsite eval`.",
    "share": "Try `evalsite export --push URL`.",
    "eval a.yaml": "A config goes after -c: -c a.yaml",
    "validate a.yaml": "A config goes after -c: -c a.yaml",
    "export 1 out.csv": "A file to write goes after -o.",
    "show 1 2": "Name one run.",
    "show": "No runs yet.",
    "list --project nope": "There is no project “nope”.",
    "cache clear --project nope": "There is no project “nope”.",
    "init": "promptfooconfig.yaml already exists.",
}


@pytest.fixture
def invoke(db, monkeypatch, tmp_path):
    """In this process, whose database is open already."""
    for module in ("browsing", "housekeeping"):
        monkeypatch.setattr(f"evalsite.cli.{module}.open_database", lambda: None)
    monkeypatch.chdir(tmp_path)
    return partial(CliRunner().invoke, main)


@pytest.mark.parametrize(("line", "advice"), SLIPS.items(), ids=SLIPS)
def test_a_slip_is_answered_with_its_fix(invoke, line, advice):
    assert invoke("init").exit_code == 0
    done = invoke(line)
    assert done.exit_code == 1 and advice in done.stderr


def test_a_project_is_found_however_its_name_is_typed(invoke):
    run = run_config({"prompts": ["Hi"], "providers": ["echo"]}, project_named("My Team"))
    for name in ("My Team", "my-team"):
        assert invoke(["list", "--ids-only", "--project", name]).stdout == f"{run.pk}\n"
        assert "1 passed" in invoke(["show", "--project", name]).stdout


def test_a_worker_finds_a_run_that_was_queued_before_it_started(installation, models):
    judged(models, installation, [*map(str, range(150)), "bad"])
    waiting = installation.start("eval", "--queue", "-o", "out.json")
    wait_until(lambda: "queued" in installation.run("list").stdout)
    assert not models.log
    installation.worker()
    assert waiting.process.wait(60) == 100
    assert statuses(installation) == ["pass"] * 150 + ["fail"]
