"""A whole eval with no YAML."""

import json

import pytest

from evalsite.datasets.models import PromptVersion
from evalsite.runs.imports.files import Choices, import_upload
from evalsite.runs.imports.sources import Source
from evalsite.runs.models import Cell, Run
from evalsite.runs.summaries import summary_of
from evalsite.suites.drafts import create_rubric
from evalsite.suites.publishing import publish
from tests.datasets.test_datasets import uploaded
from tests.fixtures.browser import accessibility_faults
from tests.rubrics.building import DAY, config, run_of
from tests.runs.building import work

TABLE = "Customer question,Expected answer\ngood day,day\nbad day,day\ngood night,dawn\n"


@pytest.fixture
def rubric(project, editor):
    criteria = [
        {"id": "a", "name": "Says it", "type": "icontains", "value": "{{reference}}"},
        {"id": "b", "name": "Kind", "type": "llm-rubric", "value": "Is kind"},
    ]
    made = create_rubric(
        actor=editor, project_id=project.pk, name="Reply", content={"criteria": criteria}
    )
    return publish(actor=editor, rubric=made, reason="First", bar_moved=True)


def wanted(**changes):
    prompts = [{"name": "A", "text": "{{customer_question}}"}]
    usual = {"name": "Replies", "dataset": "support", "prompts": prompts, "rubric": "reply"}
    return usual | {"connections": ["writer"]} | changes


SLIPS = {
    "a misspelt variable": ("{{custmer_question}}", "Did you mean `customer_question`"),
    "no variable": ("Be kind.", "the same for every test"),
    "an open tag": ("{{customer_question", "never closes"),
    "the environment": ("{{env.HOME}}", "The tests have no “env”"),
}


@pytest.mark.parametrize(("text", "message"), SLIPS.values(), ids=SLIPS)
def test_slips_in_a_prompt(project, editor, editor_api, rubric, text, message):
    uploaded(project, editor, TABLE)
    reply = editor_api.post("/api/v1/evals/", wanted(prompts=[{"name": "A", "text": text}]))
    assert reply.status_code == 400
    assert message in reply.json()["detail"]


def test_through_the_api(connected, project, editor, editor_api, rubric):
    uploaded(project, editor, TABLE)
    quote = editor_api.post("/api/v1/evals/", wanted(dry_run=True)).json()
    assert (quote["id"], quote["calls"], quote["judged"], connected.counts) == (None, 3, 3, {})

    run = work(Run.objects.get(pk=editor_api.post("/api/v1/evals/", wanted()).json()["id"]))

    assert summary_of(run).overall.counts == {"pass": 1, "fail": 2, "error": 0}
    assert connected.counts == {"writer": 3, "judge": 2}
    assert (run.trusted, run.setup.datasets, run.setup.rubrics) == (
        False,
        {"Support": 1},
        {"Reply": 1},
    )
    regrade = editor_api.post(f"/api/v1/runs/{run.pk}/regrades/", {"skipped": True}).json()
    work(Run.objects.get(pk=regrade["id"]))
    assert (regrade["judged"], connected.counts) == (1, {"writer": 3, "judge": 3})
    changes = editor_api.get(f"/api/v1/runs/{regrade['id']}/changes/").json()
    assert (changes["cells"], changes["newly"]) == (3, {"fail": 0, "pass": 0, "error": 0})


def test_uploaded_outputs_take_a_rubric(connected, project, editor, editor_client, rubric):
    file = Source(b"question,reference,output\nWhen?,day,good day\nWhen?,day,never\n", "o.csv")
    source = import_upload(project_id=project.pk, actor=editor, source=file, choices=Choices()).run
    url, sent = f"/runs/{source.pk}/regrade/", {"way": "rubric", "rubric": "Reply@1", "alone": "on"}
    unpriced = editor_client.post(url, sent | {"start": "1", "quote": "another"})
    assert (unpriced.status_code, Run.objects.count()) == (200, 1)

    editor_client.post(url, sent | {"start": "1", "quote": unpriced.context["quote"]})

    assert summary_of(work(source.regrades.get())).overall.counts["pass"] == 1
    assert connected.counts == {"judge": 1}


@pytest.mark.parametrize(("title", "warned"), [("reference", False), ("topic", True)])
def test_a_rubric_that_reads_a_missing_column_says_so_before_it_is_paid_for(
    connected, project, editor, editor_client, editor_api, rubric, title, warned
):
    file = Source(f"question,{title},output\nWhen?,day,good day\n".encode(), "o.csv")
    source = import_upload(project_id=project.pk, actor=editor, source=file, choices=Choices()).run
    page = editor_client.get(f"/runs/{source.pk}/regrade/").content.decode()
    assert ("reads “reference”" in page) == warned
    sent = {"rubric": "reply", "dry_run": True}
    quote = editor_api.post(f"/api/v1/runs/{source.pk}/regrades/", sent).json()
    assert any("“Reply” reads “reference”" in each for each in quote["warnings"]) == warned


@pytest.mark.parametrize("title", ["प्रश्न", "คำถามที่", "filter", "env", "not"])
def test_a_prompt_can_use_any_column(connected, project, editor, editor_api, title):
    [column] = uploaded(project, editor, f"{title}\nhello\n").latest.columns
    sent = wanted(prompts=[{"name": "A", "text": f"Say {{{{{column}}}}}"}])
    del sent["rubric"]
    run = work(Run.objects.get(pk=editor_api.post("/api/v1/evals/", sent).json()["id"]))
    assert Cell.objects.get(pk=run.first_id).prompt == "Say hello"


def test_a_runs_chat_and_tests_are_built_on(connected, project, editor_client):
    chat = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "{{answer}}"}]
    run = run_of(project, config(DAY) | {"prompts": [{"label": "Kind", "raw": json.dumps(chat)}]})
    url = f"/projects/{project.slug}/evals/new/"
    [prompt] = editor_client.get(url, {"run": run.pk}).context["prompts"]
    assert prompt.turns() == [("system", "Be kind."), ("user", "{{answer}}")]

    sent = {"run": run.pk, "prompt_name": "Kind", "connections": "writer"}
    sent |= {"role-1": ["system", "user"], "text-1": ['Say\r\n"hi".', "{{answer}}"]}
    version = editor_client.post(url, sent | {"copy": "1"}).context["version"]
    sent |= {"dataset": version.dataset_id, "name": "Again"}
    quote = editor_client.post(url, sent | {"price": "1"}).context["quote"]
    editor_client.post(url, sent | {"start": "1", "quote": quote})

    built = Run.objects.latest("pk")
    chat[0]["content"] = 'Say\n"hi".'
    assert (json.loads(built.setup.columns[0].prompt.raw), built.test_count) == (chat, 4)


def test_in_chromium(connected, visit, project, editor, rubric):
    def finish():
        page.wait_for_url("**/runs/**")
        return work(Run.objects.latest("pk"))

    page = visit(editor)
    page.get_by_role("link", name="Build an eval").first.click()
    file = {"name": "greetings.csv", "mimeType": "text/csv", "buffer": TABLE.encode()}
    page.get_by_label("Upload a table").set_input_files(file)
    page.get_by_text("3 tests").wait_for()
    for number, start in enumerate(["", "good "]):
        page.get_by_label(f"Text of prompt {number + 1}").fill(start)
        page.get_by_role("button", name="{{customer_question}}").nth(number).click()
    page.get_by_label("Name", exact=True).fill("Greetings")
    page.get_by_role("button", name="See the cost").click()
    page.get_by_text("6 outputs to write").wait_for()
    assert accessibility_faults(page) == []
    assert not {"yaml", "json", "llm-rubric"} & set(page.inner_text("main").lower().split())
    page.get_by_role("button", name="Run", exact=True).click()
    run = finish()
    assert [each.counts["pass"] for each in summary_of(run).columns] == [1, 2]

    connected.counts.clear()
    page.goto(page.url + "columns/1/edit/")
    page.get_by_label("Text of prompt").fill("good dawn, {{customer_question}}")
    page.get_by_role("button", name="See the cost").click()
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Run", exact=True).click()
    page.wait_for_url("**baseline=1*")
    wider = finish()
    assert [each.counts["pass"] for each in summary_of(wider).columns] == [1, 2, 3]
    assert connected.counts == {"writer": 3, "judge": 3}
    assert [str(each) for each in PromptVersion.objects.order_by("pk")] == [
        "Prompt A@1",
        "Prompt B@1",
        "Prompt B 2@1",
    ]

    rubric.rubric.refresh_from_db()
    rubric.rubric.draft["criteria"].pop()
    rubric.rubric.save()
    publish(actor=editor, rubric=rubric.rubric, reason="Kindness is optional", bar_moved=True)
    page.get_by_text("More", exact=True).click()
    page.get_by_role("link", name="Re-grade these outputs").click()
    page.get_by_text("No model call is needed.").wait_for()
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Re-grade").click()
    page.wait_for_url("**/changes/")
    finish()
    page.get_by_text("1 newly passes, 0 newly fail.").wait_for()
    assert accessibility_faults(page) == []
    site = page.url.partition("/runs/")[0]
    for path in ("/projects/default/datasets/", f"/suites/{run.suite_id}/health/"):
        page.goto(site + path)
        assert accessibility_faults(page) == []
    page.goto(f"{site}/projects/default/datasets/")
    page.get_by_role("link", name="greetings").click()
    page.get_by_label("expected_answer, 3").fill("night")
    page.keyboard.press("Control+Enter")
    page.get_by_text("Version 2").wait_for()
    assert accessibility_faults(page) == []
