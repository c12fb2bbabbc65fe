"""The page, the API and the command line."""

import json
import subprocess
import sys

import click
import jsonschema
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict
from django.template.loader import render_to_string
from django.test import Client

from evalsite.cli import pushing
from evalsite.configs.plan import ConfigError
from evalsite.pages.matrix_view import MatrixView
from evalsite.runs.imports.previews import preview_of
from evalsite.runs.imports.sources import Source
from evalsite.runs.models import Run
from tests.fixtures.browser import accessibility_faults
from tests.model_server import ModelServer, Raw
from tests.runs.building import run_config
from tests.transfer.files import RULE, check, counts_of, document, import_, judge_error, result

TABLE = "Frage,Soll,Ist\nWo?,Bonn,Bonn\nWer?,Ada,Bob\n"
ROLES = {"input": "Frage", "reference": "Soll", "output": "Ist"}
CONFIG = {
    "description": "Pushed",
    "prompts": ["{{question}}"],
    "providers": ["echo"],
    "defaultTest": {"assert": [{"type": "contains", "value": "0"}]},
    "tests": [{"vars": {"question": f"Question {number}"}} for number in range(3)],
}


def test_the_api_previews_imports_and_exports(editor_api):
    def send(address, **fields):
        file = SimpleUploadedFile("a.csv", TABLE.encode())
        return Client(**editor_api.defaults).post(f"/api/v1/{address}", {"file": file, **fields})

    assert send("imports/preview/").json()["samples"]["Ist"] == ["Bonn", "Bob"]
    refused = send("imports/")
    assert (refused.status_code, refused.json()["faults"][0]["line"]) == (400, 1)
    assert "both" in send("imports/", input="Ist", output="Ist").json()["detail"]
    first, second = send("imports/", **ROLES), send("imports/", **ROLES)
    assert (first.status_code, second.status_code, second.json()) == (201, 200, first.json())
    assert first.json()["counts"] == {"pass": 1, "fail": 1, "error": 0}

    address = f"/api/v1/runs/{first.json()['id']}/export"
    reply = editor_api.get(f"{address}.csv?status=fail", headers={"Accept": "text/csv"})
    text = reply.getvalue().decode()
    assert reply.streaming and "Bob" in text and "Bonn" not in text
    assert reply["Content-Disposition"] == 'attachment; filename="a-run-1.csv"'
    assert editor_api.get(f"{address}.csv?status=so-so").status_code == 400
    assert editor_api.get(f"{address}.pdf").status_code == 404


@pytest.mark.parametrize(("text", "cause"), [('{"a":', "cut short"), ("{}", "holds no results")])
def test_a_preview_does_not_call_other_json_results(text, cause):
    with pytest.raises(ConfigError, match=cause):
        preview_of(Source(text.encode(), "a.json"))
    assert preview_of(
        Source(json.dumps(document([result([], True)])).encode(), "a.json")
    ).is_results


def test_the_schema_is_served_and_printed(client):
    served = client.get("/config-schema.json").json()
    command = [sys.executable, "-m", "evalsite", "schema"]
    assert json.loads(subprocess.check_output(command)) == served
    jsonschema.validate(CONFIG, served)


def test_importing_in_the_browser(visit, project, editor):
    page = visit(editor, f"/projects/{project.slug}/import/")
    page.get_by_label("File").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": TABLE.encode()}
    )
    page.get_by_role("button", name="Import").click()
    page.locator(":focus", has_text="Say which columns").and_(page.get_by_role("alert")).wait_for()
    assert accessibility_faults(page) == []
    for role, name in ROLES.items():
        page.get_by_label(name, exact=True).select_option(role)
    page.get_by_role("button", name="Import").click()
    page.wait_for_url("**/runs/*/")
    run = Run.objects.get()
    assert (counts_of(run), run.created_by) == ([1, 1, 0], editor)


def test_the_export_menu_follows_the_filters(project, viewer_client):
    run = import_(project, TABLE.replace("Frage,Soll,Ist", "input,expected,output"), "a.csv")
    view = MatrixView.parse(run, QueryDict("status=fail&from=1"))
    address = f"/runs/{run.pk}/export.md?status=fail"
    assert f'"{address}"' in render_to_string(
        "transfer/export_menu.html", {"run": run, "view": view}
    )
    assert b"0 passed, 1 failed" in viewer_client.get(address).getvalue()
    assert viewer_client.get(f"{address}&column=9").status_code == 400


def test_the_commands(installation):
    folder = installation.folder
    results = [result([check(RULE, n != 1)], n != 1, place=(n, 0)) for n in (0, 1)]
    (folder / "old.json").write_text(
        json.dumps(document([*results, result([judge_error()], False, place=(2, 0))]))
    )
    (folder / "promptfooconfig.json").write_text(json.dumps({**CONFIG, "outputPath": "out/a.md"}))

    imported = installation.run("import", "old.json")
    assert "1 passed, 1 failed, 1 error." in imported.stdout
    run_id = imported.stdout.split()[-1]
    printed = installation.run("export", "eval", run_id, "--filter", "status=fail").stdout
    assert [each["testIdx"] for each in json.loads(printed)["results"]["results"]] == [1]

    # promptfoo's file calls the judge's error a fail.
    installation.run("eval", "--filter-errors-only", "old.json", "-o", "again.jsonl")
    assert json.loads((folder / "again.jsonl").read_text())["vars"] == {"question": "Question 2"}
    installation.run("eval")
    assert "1 passed, 2 failed" in (folder / "out/a.md").read_text()
    refused = installation.run("import", "missing.csv")
    assert (refused.returncode, refused.stderr) == (1, "Error: There is no file “missing.csv”.\n")


def test_pushing_to_a_real_server(installation, live_server, transactional_db, editor_api):
    (installation.folder / "promptfooconfig.json").write_text(json.dumps(CONFIG))
    token = editor_api.defaults["HTTP_AUTHORIZATION"].split()[1]
    push = ("--push", live_server.url)

    assert "EVALSITE_TOKEN" in installation.run("eval", *push).stderr
    failed = installation.run("eval", "--no-write", *push, env={"EVALSITE_TOKEN": "wrong-token"})
    assert failed.returncode == 1 and "401" in failed.stderr and "wrong-token" not in failed.stderr
    advice = failed.stderr.partition("To try again: evalsite ")[2].split()
    replies = [installation.run(*advice, env={"EVALSITE_TOKEN": token}).stdout for _ in range(2)]
    run = Run.objects.get()
    assert replies == [f"Pushed: {live_server.url}/runs/{run.pk}/\n"] * 2
    assert (counts_of(run), run.trusted, run.created_by.username) == ([1, 2, 0], False, "eddie")

    assert installation.run("eval", *push, env={"EVALSITE_TOKEN": token}).returncode == 100
    assert [each.number for each in Run.objects.filter(version=run.version).order_by("pk")] == [
        1,
        2,
    ]


REPLIES = {
    "busy, then taken": ([503, Raw("", 429, {"Retry-After": "0"}), {"id": 7}], 3, None),
    "down for good": ([502], 6, "answered 502"),
    "refused": ([Raw({"detail": "No."}, 403)], 1, "403 Forbidden. No."),
    "moved": ([Raw("", 308, {"Location": "/elsewhere"})], 1, "points to /elsewhere"),
    "another site": ([Raw("<html>")], 1, "not an evalsite server's"),
}


@pytest.mark.parametrize(("replies", "tries", "cause"), REPLIES.values(), ids=REPLIES)
def test_a_push_is_tried_again_only_where_that_can_help(
    project, monkeypatch, capsys, replies, tries, cause
):
    monkeypatch.setattr(pushing, "PAUSES", (0.001,) * 5)
    run, bodies = run_config(CONFIG, project), []

    def answer(received):
        bodies.append(len(received.content))
        return replies[min(len(bodies), len(replies)) - 1]

    with ModelServer({}, routes={"/api/v1/imports/": answer}) as server:
        target = pushing.Server(server.url.removesuffix("/v1"), "a-token")
        if cause:
            with pytest.raises(click.ClickException, match=cause):
                pushing.push(run, target)
        else:
            pushing.push(run, target)
            assert capsys.readouterr().out.endswith("/runs/7/\n")
    assert bodies == [bodies[0]] * tries
