import pytest

from evalsite.providers.contract import Connection, ProviderError
from evalsite.providers.hosts import HOSTS
from evalsite.providers.models import connection_fault, probe
from grading.errors import GraderError, Halt
from tests.model_server import ModelServer, Raw
from tests.providers.support import KEY, PICTURE, WEATHER, ask, generate


@pytest.fixture
def connection(server):
    server.key = KEY
    return Connection("main", "openai:chat:m", server.url, KEY)


@pytest.fixture
def elsewhere():
    with ModelServer() as running:
        yield running
    assert running.log == []


@pytest.mark.parametrize("name", ["connection:main", "main", "openai:chat:m", "openai:m"])
def test_a_connection_is_named_and_takes_generation_settings(server, connection, open_models, name):
    models = open_models(trusted=False, connections=[connection])
    provider = {"id": name, "config": {"temperature": 1, "tools": [WEATHER]}}
    prompt = [{"role": "user", "content": [{"type": "text", "text": "Hi"}, PICTURE]}]
    assert generate(models, provider, prompt, config={"max_tokens": 5})["output"] == "Hi"
    assert (server.log[0].body["temperature"], server.log[0].body["max_tokens"]) == (1, 5)


def test_an_untrusted_config_reaches_nothing_else(
    server, connection, elsewhere, open_models, tmp_path, monkeypatch
):
    url, ran = elsewhere.url, tmp_path / "ran"
    (tmp_path / "app.py").write_text(f"open({str(ran)!r}, 'w')")
    (tmp_path / "app.js").write_text(f"require('fs').writeFileSync({str(ran)!r}, '')")
    (tmp_path / "tools.json").write_text("[]")
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NAME", "main")
    ids = ["openai:chat:other", "openai:responses:m", url, "http", "file://app.py", "python:app.py"]
    ids += ["app.js", f"exec:touch {ran}", "connection:other", "{{ env.NAME }}"]
    settings = {
        **dict.fromkeys(["apiBaseUrl", "apiHost", "apiEndpoint", "url", "region"], url),
        **dict.fromkeys(["apiKey", "apiKeyEnvar", "organization", "apiVersion"], "NAME"),
        **{name: {"model": "other"} for name in ["passthrough", "extra_body", "headers", "mcp"]},
        "model": "other",
        "models": ["other"],
        "data_sources": [{"endpoint": url}],
        "previous_response_id": "resp_1",
        "maxRetries": 10**6,
        "tools": [{"type": "mcp", "server_url": url}],
        "systemInstruction": {"parts": [{"fileData": {"fileUri": url}}]},
    }
    attempts = [({"id": name}, name.removeprefix("connection:")) for name in ids]
    attempts += [
        ({"id": "main", "config": {name: value}}, name) for name, value in settings.items()
    ]
    attempts += [
        ({"id": "main", "config": {"tools": [{"urlContext": {}}]}}, "tools"),
        ({"id": "main", "config": {"functions": "file://tools.json"}}, "file://tools.json"),
        ({"id": "main", "config": {"response_format": "file://app.js"}}, "file://app.js"),
        ({"id": "main", "env": {"OPENAI_BASE_URL": url}}, "env"),
    ]
    untrusted = open_models(trusted=False, connections=[connection])
    trusted = open_models(connections=[connection])
    for provider, named in attempts:
        assert f"“{named}”" in untrusted.fault(provider)
        with pytest.raises(Halt):
            generate(untrusted, provider)
        if "config" in provider:
            with pytest.raises(Halt):
                generate(untrusted, "main", config=provider["config"])
        for models in (untrusted, trusted):
            with pytest.raises(GraderError):
                ask(models, provider, trusted=models is untrusted)
    for part in (
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "image_url", "image_url": f"file://{tmp_path}/tools.json"},
        {"image_url": url},
        {"type": "video_url", "video_url": {"url": url}},
        {"type": "image", "source": {"type": "url", "url": url}},
        {"type": "file", "file": {"file_id": "file-1"}},
    ):
        turns = [{"role": "user", "content": [part]}]
        assert "only text" in generate(untrusted, "main", turns)["error"]
        with pytest.raises(GraderError, match="only text"):
            ask(untrusted, "main", content=turns)
    assert (
        "names a file" in generate(untrusted, {"id": "echo", "transform": "file://app.js"})["error"]
    )
    assert (server.log, ran.exists()) == ([], False)


def test_a_trusted_config_cannot_send_a_connections_key_elsewhere(
    connection, elsewhere, open_models
):
    variables = {"OPENAI_API_HOST": elsewhere.origin, "OPENAI_BASE_URL": elsewhere.url}
    models = open_models(connections=[connection], variables=variables)
    assert generate(models, "connection:main")["output"] == "Hi"
    with pytest.raises(Halt, match="apiBaseUrl"):
        generate(models, "connection:main", config={"apiBaseUrl": elsewhere.url})


def test_a_connection_borrows_no_key_from_the_environment(server, open_models, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    generate(open_models(connections=[Connection("main", "openai:m", server.url)]), "main")
    assert "authorization" not in server.log[0].headers


def test_a_redirect_is_not_followed(server, connection, elsewhere):
    server.faults["m"] = Raw("", 307, {"Location": elsewhere.url + "/chat/completions"})
    with pytest.raises(ProviderError, match="redirect"):
        probe(connection)


def test_the_probe_reports_an_answer_or_the_cause(server, connection):
    server.replies["m"] = "ready"
    assert probe(connection).endswith("“ready”")
    assert probe(Connection("e", "openai:embedding:e", server.url, KEY)).startswith("It answered")
    with pytest.raises(ProviderError, match="was refused") as raised:
        probe(Connection("main", "openai:m", server.url, "sk-wrong-123456"))
    assert "sk-wrong" not in str(raised.value)
    with pytest.raises(ProviderError, match="no API key"):
        probe(Connection("main", "anthropic:claude"))


def test_only_a_hosted_model_can_be_a_connection():
    assert {connection_fault(host.example) for host in HOSTS.values()} == {None}
    for provider_id in ("exec:ls", "file://a.py", "http://127.0.0.1", "echo", "openai:chat", ""):
        assert connection_fault(provider_id)


def test_the_probe_does_not_keep_an_admin_waiting(server, connection):
    server.faults["m"] = 429
    with pytest.raises(ProviderError, match="rate-limited"):
        probe(connection)
    assert len(server.log) == 1
