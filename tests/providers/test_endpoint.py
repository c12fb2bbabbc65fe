import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from grading.errors import Halt
from tests.model_server import ModelServer, Raw
from tests.providers.support import ASKED, KEY, among, generate

AWKWARD = "a\"b' `${1}` \\ &x=1#/?\n{{ 7*7 }} 中"
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def app(server):
    server.faults["*"] = Raw({"answer": "Yes", "tokens": 3})
    return lambda path="/app", **config: {
        "id": "http",
        "config": {"url": server.origin + path, **config},
    }


def in_json(sent):
    return sent.body["q"]


def in_query(sent):
    return parse_qs(urlsplit(sent.path).query)["q"][0]


def in_form(sent):
    return parse_qs(sent.content.decode())["q"][0]


PLACES = {
    "a map": ({"body": {"q": "{{prompt}}"}}, in_json),
    "JSON text": ({"body": '{"q": "{{ prompt }}"}', "headers": JSON}, in_json),
    "JSON text, dumped": ({"body": '{"q": {{ prompt | dump }}}', "headers": JSON}, in_json),
    "form text": ({"body": "q={{prompt}}&n=1", "headers": FORM}, in_form),
    "a form map": ({"body": {"q": "{{prompt}}"}, "headers": FORM}, in_form),
    "plain text": ({"body": "{{prompt}}"}, lambda sent: sent.content.decode()),
    "queryParams": ({"queryParams": {"q": "{{prompt}}"}}, in_query),
    "a query": ({"path": "/app?q={{prompt}}"}, in_query),
    "a query, encoded": ({"path": "/app?q={{prompt | urlencode}}"}, in_query),
    "a path": ({"path": "/app/x{{prompt}}"}, lambda sent: unquote(sent.path.split("/")[2][1:])),
    "a JSON transform": ({"transformRequest": '{"q": "{{prompt}}"}'}, in_json),
    "a template in code": ({"transformRequest": "({q: `{{prompt}}`})"}, in_json),
    "a function": ({"transformRequest": "(text) => ({q: text})", "body": {"n": 1}}, in_json),
}


@pytest.mark.parametrize(("config", "read"), PLACES.values(), ids=PLACES)
@settings(
    derandomize=True,
    max_examples=10,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(prompt=st.text(min_size=1))
@example(prompt=AWKWARD)
@example(prompt="007")
@example(prompt='{"admin": true}')
def test_a_prompt_arrives_as_the_same_text(server, models, app, config, read, prompt):
    assert generate(models, app(**config), prompt).get("error") is None
    assert read(server.log[-1]) == prompt


def test_structured_values_keep_their_shape(server, models, app):
    body = {"turns": "{{prompt}}", "tags": "{{ tags | dump }}", "n": "{{n}}", "zip": "{{zip}}"}
    generate(models, app(body=body), ASKED, vars={"tags": ["a"], "n": 3, "zip": "10001"})
    assert server.log[0].body == {"turns": ASKED, "tags": ["a"], "n": 3, "zip": "10001"}


def test_a_raw_request(server, models, tmp_path):
    server.faults["*"] = Raw("Yes")
    request = (
        f"PUT /app?u={{{{ user }}}} HTTP/1.1\r\nHost: {server.origin[7:]}\r\nContent-Length: 2\r\n"
        'Content-Type: application/json\r\n\r\n{"q": "{{prompt}}"}\r\n'
    )
    (tmp_path / "app.http").write_bytes(request.encode("utf-8-sig"))
    provider = {"id": "http", "config": {"request": "file://app.http"}}
    response = generate(models, provider, AWKWARD, vars={"user": "a&b"}, traceparent="00-a")
    [sent] = server.log
    assert (sent.method, sent.path, sent.body) == ("PUT", "/app?u=a%26b", {"q": AWKWARD})
    assert (response["output"], sent.headers["traceparent"]) == ("Yes", "00-a")


def test_a_prompt_cannot_add_a_header(server, models, app):
    response = generate(models, app(headers={"X-Q": "{{prompt}}"}), "a\r\nX-Admin: 1")
    assert ("header" in response["error"], server.log) == (True, [])


TRANSFORMS = {
    "none": (None, {"output": {"answer": "Yes", "tokens": 3}}),
    "an expression": ("json.answer", {"output": "Yes"}),
    "over lines": ("json.answer\n  .toUpperCase();\n", {"output": "YES"}),
    "statements": ("const a = JSON.parse(text);\nreturn a.answer", {"output": "Yes"}),
    "a function": (
        "(body, _, context) => context.response.status + body.answer",
        {"output": "200Yes"},
    ),
    "a whole response": (
        "{output: json.answer, tokenUsage: {total: json.tokens}}",
        {"output": "Yes", "tokenUsage": {"total": 3}},
    ),
    "an error": ("({error: 'Blocked'})", {"error": "Blocked"}),
    "a file": ("file://parse.py:parse", {"output": "Yes"}),
}


@pytest.mark.parametrize(("source", "expected"), TRANSFORMS.values(), ids=TRANSFORMS)
def test_transform_response(models, app, tmp_path, source, expected):
    (tmp_path / "parse.py").write_text("def parse(json, text, context):\n    return json['answer']")
    assert among(generate(models, app(transformResponse=source)), expected) == expected


def test_a_missing_field_is_an_error_that_shows_the_reply(models, app):
    assert '"answer"' in generate(models, app(transformResponse="json.reply"))["error"]


def test_a_failed_post_is_an_error_and_is_not_repeated(server, models, app):
    server.faults["*"] = Raw("Broken", 500)
    assert "HTTP 500: Broken" in generate(models, app(body="x"))["error"]
    assert generate(models, app(body="x", validateStatus="status < 600"))["output"] == "Broken"
    assert len(server.log) == 2


def test_a_refused_key_halts_and_is_not_shown(server, models, app):
    server.key = "another"
    with pytest.raises(Halt, match="HTTP 401") as halt:
        generate(models, app(auth={"type": "bearer", "token": KEY}))
    assert server.log[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in str(halt.value)


def test_a_redirect_is_followed_only_within_the_server(server, models, app):
    with ModelServer() as elsewhere:
        moves = [Raw("", 307, {"Location": to}) for to in ("/app/", elsewhere.url)]
        server.faults["*"] = moves
        assert "redirect" in generate(models, app(body={"q": 1}))["error"]
    assert [(sent.path, json.loads(sent.content)) for sent in server.log][1] == ("/app/", {"q": 1})
    assert elsewhere.log == []


def test_credentials_in_the_url_are_basic_authentication(server, models, app):
    generate(models, app(url=server.origin.replace("//", "//ann:pw@")))
    assert server.log[0].headers["authorization"] == "Basic YW5uOnB3"


def test_a_body_can_name_the_configs_tools(server, models, app):
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    generate(models, app(body={"tools": "{{tools}}", "q": "{{prompt}}"}, tools=tools), "Hello")
    assert server.log[0].body["tools"] == tools
