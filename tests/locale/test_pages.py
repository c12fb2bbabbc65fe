import pytest
from django.urls import reverse
from django.utils import translation

from evalsite.review.wording import demand_of
from evalsite.runs.adjudications import StaleVerdict, adjudicate
from evalsite.runs.models import Adjudication, Cell
from evalsite.suites.kinds import other_kinds
from grading.assertions import compile_assertion
from tests.runs.building import run_config

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9"}
CONFIG = {
    "prompts": ["{{text}}"],
    "providers": ["echo"],
    "tests": [{"vars": {"text": "hello"}, "assert": [{"type": "contains", "value": "bye"}]}],
}


@pytest.fixture
def run(project):
    return run_config(CONFIG, project)


@pytest.mark.parametrize("how", ["the switch", "the browser's language"])
def test_a_page_is_in_chinese_and_user_text_stays_text(run, editor, editor_client, how):
    editor.username = "<i>eddie</i>"
    editor.save()
    adjudicate(cell_id=run.first_id, actor=editor, verdict="pass", note="", revision=0)
    if how == "the switch":
        editor_client.post("/language/", {"language": "zh-hans"})
    headers = {} if how == "the switch" else CHINESE
    page = editor_client.get(reverse("cell", args=[run.first_id]), headers=headers).text
    assert "&lt;i&gt;eddie&lt;/i&gt; 将其判为通过。" in page
    assert "评分器的判定：未通过。" in page
    assert "<i>eddie" not in page


def test_the_api_stays_in_english(db, client):
    reply = client.get("/api/v1/runs/", headers=CHINESE | {"Authorization": "Bearer unknown"})
    message = "This token is unknown, revoked or expired."
    assert reply.json()["detail"] == message
    with translation.override("zh-hans"):
        assert translation.gettext(message) != message


def test_stored_records_stay_in_english(project, editor):
    with translation.override("zh-hans"):
        run = run_config(CONFIG, project)
        adjudicate(
            cell_id=run.first_id, actor=editor, verdict="pass", note="", revision=0, position=0
        )
    assert Adjudication.objects.get().criterion == "Must contain “bye”"
    english = run_config(CONFIG, project)
    ours, theirs = (Cell.objects.get(pk=each.first_id) for each in (run, english))
    assert ours.reason == theirs.reason and "The output" in ours.reason


def test_a_refusal_names_verdicts_in_chinese(run, editor):
    decision = {"cell_id": run.first_id, "actor": editor, "note": "", "revision": 0}
    adjudicate(verdict="pass", **decision)
    with (
        translation.override("zh-hans"),
        pytest.raises(StaleVerdict, match=r"判为通过.*判定：通过"),
    ):
        adjudicate(verdict="fail", **decision)


def test_what_a_check_declares_is_translated():
    with translation.override("zh-hans"):
        assert other_kinds()["check:contains"].title == "必须包含…"
        pattern = compile_assertion({"type": "not-regex", "value": "a+"})
        assert demand_of(pattern, "a+") == ("不得匹配正则表达式“a+”", "")
