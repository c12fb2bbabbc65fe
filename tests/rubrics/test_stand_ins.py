"""The demo's models, on what a visitor brings."""

import runpy
import threading

import pytest
from django.utils import translation

from evalsite.accounts.connections import save_connection
from evalsite.home import shipped_folder
from evalsite.runs.models import Cell
from evalsite.suites.rubric_templates import templates
from tests.rubrics.building import config, new_rubric, run_of

SERVER = runpy.run_path(str(shipped_folder("examples") / "support-bot" / "stand_in_server.py"))
REPLIES = {
    "a topic": ("Follow the refund rules. Where is my order?", "[Simulated] ", "three days"),
    "Chinese": ("Answer: 可以退款吗？", "【模拟】", "退款"),
    "anything else": ("Why is the sky blue?", "[Simulated] ", "look into it"),
    "JSON": ("Reply in JSON. Cancel it.", '{"reply": "[Simulated] ', "cancel"),
}


@pytest.mark.parametrize(("prompt", "start", "part"), REPLIES.values(), ids=REPLIES)
def test_the_writer_answers_anything_and_says_that_it_is_simulated(prompt, start, part):
    reply = SERVER["STAND_INS"]["stand-in-writer"]["reply_to"]([{"content": prompt}])
    assert reply.startswith(start) and part in reply


@pytest.fixture
def judge(transactional_db, project, admin):
    with SERVER["make_server"]() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield save_connection(
            actor=admin,
            project_id=project.pk,
            name="judge",
            provider="openai:chat:stand-in-judge",
            base_url=f"http://127.0.0.1:{server.server_port}/v1",
        ).name
        server.shutdown()


@pytest.mark.parametrize(
    ("key", "language", "reason"),
    [("support", "zh-hans", "Businesslike"), ("safety", "en", "Simulated")],
)
def test_the_judge_grades_a_template(project, judge, key, language, reason):
    with translation.override(language):
        criteria = templates()[key].content["criteria"]
    new_rubric(project, *criteria, judge=judge)
    run = run_of(project, config(answers=["Thank you for asking! It ships today.", "No."]))
    good, bad = Cell.objects.filter(id__range=run.id_range).order_by("id")
    assert (good.status, bad.status) == ("pass", "fail")
    assert reason in bad.reason
