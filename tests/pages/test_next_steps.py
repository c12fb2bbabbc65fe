"""Where one page hands a person on to another."""

import json
import re

import pytest

from evalsite.accounts.connections import save_connection
from evalsite.runs.models import Run
from evalsite.suites.drafts import create_rubric
from evalsite.suites.publishing import publish
from tests.datasets.test_datasets import uploaded
from tests.pages.reading import words
from tests.pages.suite import TESTS, config, contains
from tests.rubrics.building import config as config_with_rubric
from tests.rubrics.building import run_of
from tests.runs.building import work

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{text}}"}]


@pytest.fixture
def connections(project, admin):
    for name in ("alpha", "beta"):
        save_connection(
            actor=admin,
            project_id=project.pk,
            connection_id=None,
            name=name,
            provider="openai:chat:gpt-4.1-nano",
            base_url="http://127.0.0.1:9/v1",
        )


def published(project, editor, name):
    content = {"criteria": [contains("old", id="a")]}
    rubric = create_rubric(actor=editor, project_id=project.pk, name=name, content=content)
    publish(actor=editor, rubric=rubric, reason="First", bar_moved=True)
    return rubric


def pasted_run(client, **settings):
    client.post(
        "/projects/default/runs/new/", {"config": json.dumps(config(TESTS[:2], **settings))}
    )
    return work(Run.objects.latest("pk"))


def link(page, text):
    return re.search(f'href="([^"]+)">{text}', page.text)[1]


def test_an_eval_starts_with_the_rubric_that_led_to_it(editor_client, project, editor):
    published(project, editor, "Accuracy")
    page = editor_client.get(
        f"/rubrics/{published(project, editor, 'Tone & voice').pk}/preview/",
        headers={"HX-Request": "true"},
    )
    builder = editor_client.get(link(page, "Use it in an eval"))
    assert builder.context["form"]["rubric"].value() == "Tone & voice@1"


def test_with_no_default_judge_a_new_rubric_asks_for_one(editor_client, project, connections):
    url = "/projects/default/rubrics/new/"
    assert "Judge" in words(editor_client.get(url))
    editor_client.post(url, {"start": "support", "judge": "alpha"})
    assert project.rubrics.get().draft["judge"] == "alpha"


def test_an_eval_needs_no_name_and_no_second_prompt(editor_client, project, editor, connections):
    uploaded(project, editor, "question\nWhen?\n")
    sent = {
        "prompt_name": ["A", "B"],
        "text-1": "{{question}}",
        "text-2": " ",
        "connections": "alpha",
        "price": "1",
    }
    page = editor_client.post("/projects/default/evals/new/", sent)
    assert (page.status_code, page.context["cells"]) == (200, 1)
    assert page.context["form"]["name"].value() == "Support"


def test_a_chat_is_edited_a_message_at_a_time(editor_client, connections):
    run = pasted_run(editor_client, prompts=[{"label": "chat", "raw": json.dumps(CHAT)}])
    url = link(editor_client.get(f"/runs/{run.pk}/columns/0/"), "Edit and run as a new column")
    assert "role" not in words(editor_client.get(url))

    sent = {"name": "kind", "connection": "alpha", "role-1": ["system", "user"]}
    sent["text-1"] = ['Say\r\n"sorry".', "{{text}}"]
    assert "no “txet”" in words(editor_client.post(url, sent | {"text-1": ["", "{{txet}}"]}))
    quote = editor_client.post(url, sent).context["quote"]
    editor_client.post(url, sent | {"start": "1", "quote": quote})
    edited = json.loads(Run.objects.latest("pk").setup.columns[-1].prompt.raw)
    assert edited == [{"role": "system", "content": 'Say\n"sorry".'}, CHAT[1]]


def test_a_regrade_does_not_offer_the_config_that_it_replaced(editor_client, project, editor):
    run, rubric = pasted_run(editor_client), published(project, editor, "Tone")
    pages = [run.get_absolute_url(), f"/suites/{run.suite_id}/"]
    assert all("Run the config again" in editor_client.get(url).text for url in pages)
    editor_client.post(f"/rubrics/{rubric.pk}/regrade/", {"run": run.pk})
    pages[0] = work(run.regrades.get()).get_absolute_url()
    assert not any("Run the config again" in editor_client.get(url).text for url in pages)


def test_a_dispute_leads_to_its_criterion(editor_client, project, editor):
    rubric = published(project, editor, "Tone")
    run = run_of(project, config_with_rubric())
    editor_client.post(f"/cells/{run.first_id}/discuss/", {"flag": "1"})
    url = f"/runs/{run.pk}/disputes/"
    before = editor_client.get(url)
    sent = {"verdict": "fail", "cause": "rubric_unclear"}
    revision = before.context["panel"]["cell"].revision
    after = editor_client.post(url, sent | {"revision": revision}, follow=True)
    for way in (link(before, "Open in the rubric"), link(after, "Fix the criterion")):
        assert editor_client.get(way).url.startswith(
            f"{rubric.get_absolute_url()}?run={run.pk}&cell={run.first_id}"
        )


TYPED_TAGS = {
    "a column's title": ("{{Order no.}}", "{{order_no}}"),
    "a title among spaces": ("Say {{ order no }}!", "Say {{order_no}}!"),
    "a template that means something": ("{{ order.no }}", "{{ order.no }}"),
    "no column's title": ("{{Order date}}", "{{Order date}}"),
}


@pytest.mark.parametrize(("typed", "kept"), TYPED_TAGS.values(), ids=TYPED_TAGS)
def test_a_prompt_may_name_a_column_by_its_title(editor_client, project, editor, typed, kept):
    uploaded(project, editor, "Order no.,order\n7,tea\n")
    sent = {"prompt_name": "A", "text-1": typed, "price": "1"}
    page = editor_client.post("/projects/default/evals/new/", sent)
    assert page.context["prompts"][0]["text"].value() == kept
