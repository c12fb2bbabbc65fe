import subprocess
import sys

import pytest

from evalsite.configs.plan import ProviderSpec
from grading.errors import Halt
from tests.model_server import Raw
from tests.providers.support import KEY, WEATHER, Store, ask, generate


def test_echo_is_free_unstored_and_loads_no_http_client(open_models):
    store = Store()
    response = generate(open_models(store=store), "echo", "{{ x }}")
    assert (response["output"], response["cost"], store.shared, store.own) == ("{{ x }}", 0, {}, {})
    code = "import sys, evalsite.providers.models; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


PROMPTS = {
    "JSON turns": ('[{"role": "system", "content": "a"}]', [{"role": "system", "content": "a"}]),
    "YAML turns": ("- role: user\n  content: a", [{"role": "user", "content": "a"}]),
    "a list of numbers": ("[1, 2]", None),
    "an empty list": ("[]", None),
    "a bracketed tag": ("[INST] hello", None),
    "a lone surrogate and a NUL": ("a\ud83d\0", None),
}


@pytest.mark.parametrize(("prompt", "turns"), PROMPTS.values(), ids=PROMPTS)
def test_only_a_list_of_turns_is_a_conversation(server, models, prompt, turns):
    assert "error" not in generate(models, server.provider("m"), prompt)
    assert server.log[0].body["messages"] == (turns or [{"role": "user", "content": prompt}])


COSTS = {
    "listed": ("gpt-4.1-mini", {}, (10 * 0.4 + 5 * 1.6) / 1e6),
    "unknown": ("home-made", {}, None),
    "one rate": ("gpt-4.1-mini", {"cost": 0.1}, 1.5),
    "two rates": ("home-made", {"inputCost": 0.1, "outputCost": 1}, 6),
    "free": ("gpt-4.1-mini", {"cost": 0}, 0),
}


@pytest.mark.parametrize(("model", "config", "cost"), COSTS.values(), ids=COSTS)
def test_cost(server, models, model, config, cost):
    provider = server.provider(model, **config)
    assert generate(models, provider).get("cost") == pytest.approx(cost)
    assert models.estimate_cost(ProviderSpec(**provider), "x" * 36, 5) == pytest.approx(cost)


def test_the_prompts_config_is_laid_over_the_providers(server, models):
    provider = server.provider("m", temperature=1, seed=3)
    generate(models, provider, config={"temperature": 0.5, "transform": "output"})
    assert (server.log[0].body["temperature"], server.log[0].body["seed"]) == (0.5, 3)


def test_a_transform_applies_after_the_cache(server, open_models):
    models, provider = open_models(store=Store()), server.provider("m")
    assert generate(models, provider | {"transform": "output + vars_"})["error"]
    assert generate(models, provider | {"transform": "output.toUpperCase()"})["output"] == "HI"
    assert len(server.log) == 1


def test_tools_see_vars_and_are_described_without_the_key(server, models):
    tool = {"type": "function", "function": {"name": "{{ tool }}"}}
    provider = server.provider("m", tools=[tool, WEATHER], apiKey=KEY)
    generate(models, provider, vars={"tool": "clock"})
    assert [t["function"]["name"] for t in server.log[0].body["tools"]] == ["clock", "weather"]
    assert models.describe(ProviderSpec(**provider))["config"] == {
        "apiBaseUrl": server.url,
        "tools": [tool, WEATHER],
    }


def test_a_schema_makes_the_output_an_object(server, models):
    provider = server.provider("m", response_format={"type": "json_schema", "json_schema": {}})
    assert generate(models, provider, '{"a": 1}')["output"] == {"a": 1}


def test_the_key_and_url_come_from_the_environment(server, open_models):
    server.key = KEY
    models = open_models(variables={"OPENAI_BASE_URL": server.url + "/", "MINE": f" {KEY}\n"})
    assert generate(models, {"id": "openai:m", "config": {"apiKeyEnvar": "MINE"}})["output"] == "Hi"
    assert generate(models, {"id": "openai:m", "env": {"OPENAI_API_KEY": KEY}})["output"] == "Hi"


def test_an_echoed_key_is_blanked_but_a_made_up_one_is_a_word(server, open_models):
    store = Store()
    models = open_models(store=store)
    server.replies["m"] = lambda sent: sent.headers["authorization"]
    assert KEY not in generate(models, server.provider("m", apiKey=KEY))["output"]
    assert KEY not in str(store.shared)
    assert generate(models, server.provider("m", apiKey="ollama"), "?")["output"] == "Bearer ollama"


FAULTS = {
    "a slip": ("opnai:gpt-4o", "Did you mean “openai:gpt-4o”?"),
    "only a model": ("gpt-4o", "An id looks like"),
    "an unsupported vendor": ("replicate:a/b", "“replicate” providers are not supported"),
    "an unsupported kind": ("openai:realtime:x", "“openai:realtime” is not supported"),
    "spoken replies": ({"id": "openai:m", "config": {"audio": {"voice": "a"}}}, "“audio”"),
    "a Go file": ("file://main.go", "exec: COMMAND"),
    "an unsupported setting": ({"id": "openai:m", "config": {"mcp": {"a": 1}}}, "“mcp”"),
    "no model": ("openai:chat", "names no model"),
    "no key": ("anthropic:claude-x", "Set ANTHROPIC_API_KEY"),
    "a named variable unset": ({"id": "vllm:m", "config": {"apiKeyEnvar": "NO_SUCH"}}, "NO_SUCH"),
    "no host": ("azure:chat:mine", "AZURE_API_HOST"),
    "a URL with no scheme": ({"id": "vllm:m", "config": {"apiBaseUrl": "host:80"}}, "http://"),
    "no file": ("file://gone.py:go", "“gone.py” is not in"),
    "a template unset": ({"id": "vllm:m", "config": {"apiKey": "{{ env.NO_SUCH }}"}}, "NO_SUCH"),
    "no id": ({"id": ""}, "needs an “id”"),
    "no command": ("exec: ./gone --now", "“./gone” was not found"),
    "no URL": ("https", "needs a “url”"),
    "no connection": ("connection:gone", "not a model connection"),
    "not a writer": ({"id": "vllm:embedding:e"}, "wrong kind"),
}


@pytest.mark.parametrize(("provider", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_known_before_any_call(models, provider, words):
    assert words in models.fault(provider)
    with pytest.raises(Halt, match=words.replace("?", r"\?")):
        generate(models, provider)


def test_a_cached_reply_keeps_its_cost_and_ignores_key_and_trace(server, open_models):
    store = Store()
    first = generate(open_models(store=store), server.provider("gpt-4o", apiKey=KEY), cell="1")
    again = server.provider("gpt-4o", apiKey=KEY[::-1])
    second = generate(open_models(store=store), again, traceparent="00-a-b-01", cell="2")
    assert (second, first["cached"], len(server.log)) == (first | {"cached": True}, False, 1)


def test_anything_that_shapes_the_reply_misses_the_cache(server, open_models):
    models = open_models(store=Store())
    generate(models, server.provider("m"))
    generate(models, server.provider("m"), "Other")
    generate(models, server.provider("m"), repeat=1)
    generate(models, server.provider("n"))
    generate(models, server.provider("m", temperature=1))
    generate(models, server.provider("m", headers={"x-variant": "b"}))
    generate(models, server.provider("m", apiBaseUrl=server.origin + "/v2"))
    assert len(server.log) == 7


@pytest.mark.parametrize("failure", [400, {"content": None}])
def test_an_error_is_never_cached(server, open_models, failure):
    models = open_models(store=Store())
    server.replies["m"] = [failure, "Mended"]
    assert "error" in generate(models, server.provider("m"))
    assert generate(models, server.provider("m"))["output"] == "Mended"


@pytest.mark.parametrize("cells", [("1", "2"), ("", "")])
def test_without_the_cache_a_reply_serves_only_its_own_call_after_a_crash(
    server, open_models, cells
):
    store = Store()
    server.replies["m"] = ["One", "Two", "Three"]
    for _ in ("run", "resumed"):
        models = open_models(store=store, cache=False)
        outputs = [generate(models, server.provider("m"), cell=cell)["output"] for cell in cells]
        assert outputs == ["One", "Two"]
    assert store.shared == {}


@pytest.mark.parametrize(("config", "shared"), [({}, 0), ({"cache": True}, 1)])
def test_an_app_is_cached_only_if_it_asks(server, open_models, config, shared):
    store = Store()
    server.routes["/app"] = Raw("Hi")
    generate(open_models(store=store), {"id": server.origin + "/app", "config": config})
    assert (len(store.shared), len(store.own)) == (shared, 1 - shared)


def test_a_judges_reply_is_cached_once_kept_by_repeat_and_seat(server, open_models):
    models, judge = open_models(store=Store()), server.provider("j")
    ask(models, judge)
    unkept = ask(models, judge)
    unkept.keep()
    cached = [ask(models, judge, **extra).cached for extra in ({}, {"seat": 1}, {"repeat": 1})]
    assert (unkept.cached, cached) == (False, [True, False, False])


def test_an_answer_that_only_looks_like_a_key_reaches_the_checks_whole(server, models):
    leak = 'Use {"password": "hunter2"} or sk-abcdefghijklmnop1234'
    assert generate(models, server.provider("m", apiKey=KEY), leak)["output"] == leak


def test_one_prompt_cannot_halt_the_run(server, models):
    def quoting(sent):
        return Raw({"detail": f"Bad input: {sent.text}"}, 400)

    server.replies["m"] = [quoting, "Fine", Raw("Blocked by the firewall", 403)]
    responses = [generate(models, server.provider("m"), "Invalid API key?") for _ in range(3)]
    assert ["error" in response for response in responses] == [True, False, True]
