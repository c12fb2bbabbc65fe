import json
import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evalsite.accounts.connections import save_connection
from evalsite.pages import suites
from evalsite.runs.models import Run
from tests.pages.reading import words
from tests.pages.suite import BROKEN, TESTS, case, config, sample_run
from tests.runs.building import planned_run, run_config, work

NEW = "/projects/default/runs/new/"
FAULTY = "prompts: [hi]\r\nproviders: [echo]\r\ntests:\r\n  - assert:\r\n    - type: contians\r\n"


def typed(response):
    return unescape(re.search(r"<textarea.*?>\n(.*)</textarea>", response.text, re.DOTALL)[1])


def test_the_starter_config_runs_and_can_be_run_again(editor_client):
    starter = typed(editor_client.get(NEW))
    response = editor_client.post(NEW, {"config": starter.replace("\n", "\r\n")})
    run = work(Run.objects.get())
    assert (response.url, run.state, run.trusted) == (f"/runs/{run.pk}/", "done", False)
    assert typed(editor_client.get(f"{NEW}?version={run.version_id}")) == starter


def test_the_starter_config_names_the_projects_connection(admin, admin_client, project):
    model = {"provider": "openai:chat:m", "base_url": "http://127.0.0.1:9/v1"}
    save_connection(actor=admin, project_id=project.pk, name="ours", default_judge=True, **model)
    assert admin_client.post(NEW, {"config": typed(admin_client.get(NEW))}).status_code == 302
    assert "ours" in Run.objects.get().columns.first().provider_name


@pytest.mark.parametrize("uploaded", [False, True])
def test_a_fault_shows_its_line_and_keeps_the_text(editor_client, uploaded):
    file = SimpleUploadedFile("a.yaml", FAULTY.encode("utf-8-sig"))
    response = editor_client.post(NEW, {"upload": file} if uploaded else {"config": FAULTY})
    assert response.status_code == 422
    assert "Line 5:" in words(response)
    assert typed(response) == FAULTY
    assert not Run.objects.exists()


def test_a_file_that_is_not_text_is_refused(editor_client):
    response = editor_client.post(NEW, {"upload": SimpleUploadedFile("a.yaml", b"\xff\xfe\0")})
    assert "not UTF-8" in words(response)


def test_cancel_resume_retry_and_delete(editor_client, project):
    run = planned_run(json.dumps(config()), project, local=False)

    def act(name):
        return words(editor_client.post(f"/runs/{run.pk}/{name}/", follow=True))

    assert "Cancel this run before you delete it." in act("delete")
    assert "Cancelled" in act("cancel")
    assert "Waiting for a worker" in act("resume")
    work(run)
    assert "Waiting for a worker" in act("retry")
    work(run)
    assert "Run 1 is deleted." in act("delete")
    assert not Run.objects.exists()


def test_a_retry_that_needs_files_shows_the_command(
    transactional_db, editor_client, project, tmp_path
):
    (tmp_path / "model.py").write_text("def call_api(*_): return {'error': 'Down'}")
    broken = config([case("", "x", BROKEN)], providers=["file://model.py"])
    run = run_config(broken, project, folder=tmp_path)
    assert "Provider error" in words(editor_client.get(f"/runs/{run.pk}/?cell={run.first_id}"))
    assert f"evalsite retry {run.pk}" in words(editor_client.post(f"/runs/{run.pk}/retry/"))
    assert editor_client.get(f"{NEW}?version={run.version_id}").status_code == 404


def test_home_shows_each_suites_latest_rate_and_trend(viewer_client, reviewer_client, project, run):
    sample_run(project, TESTS[:2])
    text = words(viewer_client.get("/"))
    assert "Support 2 tests × 2 columns 75% 3 of 4 95% interval 19.8% to 97.3%" in text
    assert "62%, 75% – Run 2" in text
    assert "Support" not in words(reviewer_client.get("/"))


def test_a_suites_runs_and_versions_are_paged(viewer_client, project, monkeypatch):
    monkeypatch.setattr(suites, "PAGE_SIZE", 2)
    runs = [sample_run(project, TESTS[:size]) for size in (1, 2, 3)]
    url = f"/suites/{runs[0].suite_id}/"
    for path, noun in ((url, "Run"), (url + "versions/", "Version")):
        first, last = viewer_client.get(path), viewer_client.get(path + "?before=2")
        assert re.findall(rf">{noun} (\d)<", first.text + last.text) == ["3", "2", "1"]
        assert "?before=2" in first.text
        assert "?before" not in last.text
    assert "<ins>" in viewer_client.get(url + "versions/2/?changes").text
