"""Uploaded outputs, from before they are checked to after they are graded with a rubric."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from evalsite.cli.report import print_report
from evalsite.reports import formats, webhooks
from evalsite.reports.announcements import announce_run
from evalsite.reports.comparisons import compare_runs
from evalsite.reports.models import Delivery
from evalsite.runs.exports.excerpts import Excerpt
from evalsite.runs.exports.reports import as_html, as_markdown
from evalsite.runs.models import Run
from evalsite.runs.regrading import changes
from tests.pages.reading import words
from tests.reports.building import gate, rate
from tests.review.suite import draw, label, override
from tests.rubrics.building import DAY, new_rubric
from tests.runs.building import work

PLAIN = "Question,Output\nHi,good day\nBye,good night\nHey,bad day\n"
WITH_REFERENCE = "Ticket,Topic,Question,Expected answer,Output\n1,a,Hi,Hello,good day\n2,a,Yo,,x\n"


def upload(api, table, **roles):
    sent = {"file": SimpleUploadedFile("bot.csv", table.encode()), **roles}
    return Run.objects.get(pk=Client(**api.defaults).post("/api/v1/imports/", sent).json()["id"])


def graded_as_offered(client, run):
    url = f"/runs/{run.pk}/regrade/"
    offered = client.get(url).context
    client.post(url, offered["form"].data | {"start": "1", "quote": offered["quote"]})
    return work(run.regrades.get())


def test_unchecked_outputs_have_no_pass_rate(project, editor_api, editor_client):
    rubric, run = new_rubric(project, DAY), upload(editor_api, PLAIN)
    pages = {
        "/": "3 unchecked",
        f"/suites/{run.suite_id}/": "3 unchecked",
        f"/runs/{run.pk}/": "– 3 unchecked",
        f"/runs/{run.pk}/breakdown/": "Nothing was checked in run 1",
        f"/rubrics/{rubric.pk}/preview/?run={run.pk}": "2 pass, 1 fails.",
    }
    for url, phrase in pages.items():
        text = words(editor_client.get(url))
        assert phrase in text and "100%" not in text, url

    graded = graded_as_offered(editor_client, run)
    changes = words(editor_client.get(f"/runs/{graded.pk}/changes/"))
    assert "2 pass, 1 fails." in changes and "before" not in changes.lower()
    compared = words(editor_client.get(f"/runs/{graded.pk}/compare/"))
    assert "Nothing was checked in run 1" in compared and "100%" not in compared
    assert "Unchecked run 1 good night Fail run 2" in compared
    assert "Failing since" not in words(editor_client.get(f"/cells/{graded.first_id + 1}/"))
    trend = editor_client.get(f"/suites/{run.suite_id}/").context["trend"]
    assert [point.run for point in trend] == [graded.pk]


def test_nothing_checked_is_said_in_place_of_a_rate_everywhere(
    project, admin, editor_api, editor_client, capsys
):
    new_rubric(project, DAY)
    run = upload(editor_api, PLAIN)
    graded = graded_as_offered(editor_client, run)
    webhooks.set_webhook(project_id=project.pk, actor=admin, url="http://127.0.0.1:1/unsent")
    announce_run(run)
    print_report(run)
    texts = {
        "html": b"".join(as_html(Excerpt(run))).decode().partition("<body>")[2],
        "markdown": b"".join(as_markdown(Excerpt(run))).decode(),
        "terminal": capsys.readouterr().out,
        "webhook": Delivery.objects.get().body,
        "re-grade": changes.as_markdown(changes.changes_of(graded)),
        "comparison": formats.comparison_text(compare_runs(run, graded).comparison),
        "gate": formats.gate_text(gate(run, rate(0.5))),
    }
    for name, text in texts.items():
        assert re.search("nothing (was )?checked", text, re.IGNORECASE), name
        assert not re.search(r"100(\.0)?%|1\.00 \||did before|worse", text), name
    assert "| unchecked |  | good day |" in texts["markdown"]
    assert "On 3 stored outputs from run 1: 2 pass, 1 fails." in texts["re-grade"]

    api = Client(**editor_api.defaults)
    read = api.get(f"/api/v1/runs/{run.pk}/").json()
    assert (read["pass_rate"], read["counts"]["pass"]) == (None, 3)
    assert api.get(f"/api/v1/runs/{run.pk}/breakdown/").json()["columns"][0]["pass_rate"] is None
    trend = api.get(f"/api/v1/suites/{run.suite_id}/trend/").json()["results"]
    assert [point["run"] for point in trend] == [graded.pk]


def test_one_override_makes_no_pass_rate(editor_api, editor_client):
    run = upload(editor_api, PLAIN)
    override(editor_api, run, "fail")
    text = words(editor_client.get(run.get_absolute_url()))
    assert "– 2 unchecked" in text and "67%" not in text


def test_unchecked_passes_are_counted_beside_a_pass_rate(editor_api, editor_client):
    upload(editor_api, WITH_REFERENCE)
    assert "50% 1 of 2 1 unchecked" in words(editor_client.get("/"))


def test_the_newest_rubric_replaces_the_match_with_the_reference(
    project, editor_api, editor_client
):
    new_rubric(project, DAY | {"value": ["noon"]}, name="Accuracy")
    new_rubric(project, DAY)
    graded = graded_as_offered(editor_client, upload(editor_api, WITH_REFERENCE))
    assert graded.setup.rubrics == {"Tone": 1}
    cell = words(editor_client.get(f"/cells/{graded.first_id}/"))
    assert "Why the graders passed it: Tone" in cell and "as a new column" not in cell


def test_slices_start_on_a_tag_that_tests_share(editor_api, editor_client):
    run = upload(editor_api, WITH_REFERENCE, tag=["Ticket", "Topic"])
    assert editor_client.get(f"/runs/{run.pk}/breakdown/").context["key"] == "metadata.Topic"


def test_labels_lead_to_the_rubric_and_outlast_a_regrade(project, editor_api, editor_client):
    rubric = new_rubric(project, DAY | {"type": "not-says", "value": ["bad", "awful"]})
    graded = graded_as_offered(editor_client, upload(editor_api, PLAIN))
    failed = words(editor_client.get(f"/cells/{graded.first_id + 2}/"))
    assert "That is not allowed. Not allowed “bad”, “awful”" in failed

    label(editor_api, draw(editor_api, graded, size=3), "pass")
    page = editor_client.get(graded.samples.get().get_absolute_url())
    assert "People pass 100% of these cells. The graders are too harsh" in words(page)
    assert not re.search(r"(\d+%) (to|and) \1", words(page))
    assert f"{rubric.get_absolute_url()}?run={graded.pk}&amp;show=mismatches" in page.text
    again = graded_as_offered(editor_client, graded)
    assert "What the labels showed in run 2" in words(editor_client.get(again.get_absolute_url()))


@pytest.mark.parametrize(("table", "value"), [(WITH_REFERENCE, "{{reference}}"), (PLAIN, None)])
def test_a_new_match_starts_with_the_reference(project, editor_api, editor_client, table, value):
    rubric, run = new_rubric(project, DAY), upload(editor_api, table)
    editor_client.post(f"/rubrics/{rubric.pk}/criteria/", {"kind": "reference", "run": run.pk})
    assert project.rubrics.get().draft["criteria"][-1].get("value") == value
