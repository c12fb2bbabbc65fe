"""Django's own messages are translated already, which shows what language a reply is in."""

import pytest
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import translation

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
CASES = {
    "no preference": ({}, None, "en"),
    "the browser's": (CHINESE, None, "zh-hans"),
    "one that is not offered": ({"Accept-Language": "de"}, None, "en"),
    "a choice": ({}, "zh-hans", "zh-hans"),
    "a choice against the browser's": (CHINESE, "en", "en"),
}


@pytest.mark.parametrize(("headers", "chosen", "language"), CASES.values(), ids=CASES)
def test_a_signed_out_page_is_in_the_readers_language(db, client, headers, chosen, language):
    if chosen:
        back = client.post("/language/", {"language": chosen}, headers={"Referer": "/sign-in/"})
        assert back.url == "/sign-in/"
    page = client.get("/sign-in/", headers=headers).text
    assert f'<html lang="{language}">' in page
    assert ("密码" in page, 'action="/language/"' in page) == (language == "zh-hans", True)
    assert translation.get_language() == "en"  # For whatever the thread does next.


def test_the_api_answers_in_english(admin_api):
    reply = admin_api.post("/api/v1/tokens/", {}, headers=CHINESE)
    assert "This field is required" in reply.json()["detail"]


def test_chinese_groups_digits():
    with translation.override("zh-hans"):
        assert intcomma(1234567) == "1,234,567"
