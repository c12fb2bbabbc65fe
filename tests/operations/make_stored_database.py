"""Makes an installation's data as this release stores it, for later releases to open.

    python tests/operations/make_stored_database.py tests/operations/cases/RELEASE

The folder gets the SQLite file, a backup of it, and a token that opens only them. Make one at each
release, and never remake it.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

SECRET = "the secret of the stored database, which guards nothing real"
MODEL_KEY = "a-stored-model-key"
OUTPUTS = ["plain", "我们明天去北京 😀", "nul \0 lone \ud800 tab\t\\N\r\n.", "wrong"]
CONFIG = {
    "description": "Stored",
    "prompts": ["{{text}}"],
    "providers": ["echo"],
    "defaultTest": {"assert": [{"type": "not-equals", "value": "wrong", "metric": "Right"}]},
    "tests": [{"vars": {"text": text}} for text in OUTPUTS],
}
RUBRIC = {
    "guidance": "Pass what you would send.",
    "criteria": [
        {"name": "Not wrong", "type": "not-says", "value": ["wrong"]}
        | {"examples": [{"output": "wrong", "pass": False}]}
    ],
}
DRAFTED = {"name": "Half typed", "type": "regex", "value": "("}
BUILT = {
    "description": "Built",
    "prompts": ["prompt:Greeting@1"],
    "providers": ["echo"],
    "defaultTest": {"assert": [{"type": "rubric", "value": "Tone@1"}]},
    "tests": "dataset:Names@1",
}
POLICY = {"require": [{"metric": "pass_rate", "min": 1, "exact": True}]}
WEBHOOK = "http://127.0.0.1:9/stored"
TOKEN_FILE = "token.txt"


def fill():
    """Gives the secret of a token."""
    from evalsite.accounts.connections import save_connection
    from evalsite.accounts.projects import project_named
    from evalsite.accounts.tokens import create_token
    from evalsite.accounts.users import add_user
    from evalsite.reports.baselines import pin_baseline
    from evalsite.reports.webhooks import set_webhook
    from evalsite.review.disputes import flag
    from evalsite.review.labelling import label, next_questions
    from evalsite.review.plans import Plan
    from evalsite.review.sampling import draw
    from evalsite.runs import deletion
    from evalsite.runs.adjudications import adjudicate
    from tests.runs.building import run_config

    project = project_named("default")
    ada = add_user("ada", "admin", project)
    model = {"name": "writer", "provider": "openai:chat:m", "base_url": "http://127.0.0.1:9/v1"}
    save_connection(actor=ada, project_id=project.pk, key=MODEL_KEY, **model)
    run = run_config(CONFIG, project)
    adjudicate(cell_id=run.cell_id(3, 0), actor=ada, verdict="pass", note="Fine \0", revision=0)
    flag(cell_id=run.cell_id(0, 0), actor=ada, note="Too short?")
    sample = draw(run=run, actor=ada, plan=Plan(size=2, seed=1))
    [question] = next_questions(sample=sample, actor=ada)
    label(sample=sample, actor=ada, item=question.item, verdict="pass")
    pin_baseline(run=run, actor=ada)
    add_gate(add_regrade(add_library(project, ada), ada), ada)
    set_webhook(project_id=project.pk, actor=ada, url=WEBHOOK)
    deletion.delete(run_config(CONFIG, project))  # Its id, 4, must never be given out again.
    return create_token(actor=ada, project_id=project.pk, name="CI")[1]


def add_library(project, ada):
    """Gives run 2, which is made of a rubric, a dataset and a saved prompt."""
    from evalsite.datasets.editing import NewTest, add_tests, create_dataset
    from evalsite.datasets.prompts import save_prompt
    from evalsite.runs.control import start_run
    from evalsite.suites.drafts import add_criterion, create_rubric
    from evalsite.suites.publishing import publish
    from tests.runs.building import work

    mine = {"actor": ada, "project_id": project.pk}
    rubric = create_rubric(name="Tone", content=RUBRIC, **mine)
    publish(actor=ada, rubric=rubric, reason="A start", bar_moved=False)
    add_criterion(actor=ada, rubric=rubric, criterion=DRAFTED)
    tests = [NewTest({"name": name}) for name in ("北京", "wrong")]
    dataset = create_dataset(name="Names", columns=["name"], tests=tests, **mine)
    save_prompt(name="Greeting", text="Hello {{name}}", **mine)
    run = work(start_run(project=project, actor=ada, text=json.dumps(BUILT)))
    add_tests(dataset=dataset, actor=ada, tests=[NewTest({"name": "Only in version 2"})])
    return run


def add_regrade(source, ada):
    """Gives run 3, in which the other cell fails."""
    from evalsite.runs.regrading import proposals, starting
    from tests.runs.building import work

    changed = BUILT | {"defaultTest": {"assert": [{"type": "contains", "value": "wrong"}]}}
    with proposals.proposed(source, config=json.dumps(changed)) as draft:
        return work(starting.start(draft, ada))


def add_gate(run, ada):
    from evalsite.reports.decisions import decide, waive
    from evalsite.reports.policies import read_policy
    from evalsite.reports.stored_policies import save_policy

    save_policy(suite=run.suite, actor=ada, policy=read_policy(POLICY), reason="All must pass")
    waive(decision=decide(run=run, actor=ada), actor=ada, reason="Known")


def make(folder):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("EVALSITE_")]:
            del os.environ[name]
        os.environ.update(EVALSITE_HOME=home, EVALSITE_SECRET_KEY=SECRET)
        from evalsite.cli.database import open_database

        open_database()
        from evalsite.operations.backups import back_up

        (folder / TOKEN_FILE).write_text(fill())
        back_up(folder / "backup.zip")
        with closing(sqlite3.connect(Path(home) / "evalsite.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "evalsite.sqlite3")])


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    make(Path(sys.argv[1]))
