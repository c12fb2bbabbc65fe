"""The pages as forms and links, with no script."""

import re

from evalsite.accounts.projects import project_named
from evalsite.review.estimates import column_estimates
from evalsite.review.models import Label, Sample
from evalsite.runs.rollups import drift
from evalsite.runs.summaries import summary_of
from tests.pages.reading import words
from tests.review.suite import SAYS_YES, cases, cell_of, draw, graded, judged, label, override
from tests.transfer.files import exported, import_

TWO = ("A {{text}}", "B {{text}}")


def text_of(client, url, sent=None, status=200):
    reply = client.get(url) if sent is None else client.post(url, sent, follow=True)
    assert reply.status_code == status
    return reply.content.decode()


def test_every_kind_of_sample_is_drawn_labelled_and_read(project, editor_client):
    run = graded(project, cases(3), prompts=TWO)
    kinds = {
        "estimate": ("pass", "People pass <b>100%</b> of these cells."),
        "practice": ("fail", "Everyone's answers"),
        "pairs": ("tie", "No clear preference"),
    }
    for kind, (verdict, finding) in kinds.items():
        text_of(editor_client, f"/runs/{run.pk}/review/", {"kind": kind, "a": 0, "b": 1})
        sample = Sample.objects.get(kind=kind)
        page = text_of(editor_client, url := f"/review/{sample.pk}/")
        while item := re.search(r'data-item="(\w+)"', page):
            page = text_of(editor_client, url, {"item": item[1], "verdict": verdict})
        assert "That was the last one" in page
        assert finding in text_of(editor_client, sample.get_absolute_url())
    wrong = f"/samples/{Sample.objects.earliest('pk').pk}/cells/?graded=fail&people=pass"
    assert "2 labelled cells" in text_of(editor_client, wrong)
    assert "6 labelled blind" in text_of(editor_client, f"/runs/{run.pk}/review/")
    assert "2 open disputes" in text_of(editor_client, "/")
    assert "Labelled" in text_of(editor_client, f"/suites/{run.suite_id}/audit/")


def test_the_forecast_follows_the_form(project, editor_client):
    url = f"/runs/{graded(project, cases(100)).pk}/review/forecast/?kind=estimate&amount="
    assert "every cell: about 100 labels" in text_of(editor_client, f"{url}100&unit=percent")
    assert "from 40 labels and 20 min" in text_of(editor_client, f"{url}20&raters=2")


def test_twins_are_decided_together_and_undone_together(project, editor_client, editor_api):
    run = graded(project, cases(1), prompts=["{{text}}", "{{ text }}"])
    label(editor_api, draw(editor_api, run))
    url = f"/runs/{run.pk}/disputes/?cell={run.first_id}"
    assert "while you had it open" in text_of(
        editor_client, url, {"verdict": "fail", "revision": 7}, 409
    )
    page = text_of(
        editor_client, url, {"verdict": "fail", "revision": 0, "cause": "rubric_unclear"}
    )
    assert ("Nothing left" in page, cell_of(run, column=1).adjudication.cause) == (
        True,
        "rubric_unclear",
    )
    text_of(editor_client, re.search(r'action="(\S+/undo/)"', page)[1], {})
    assert (run.disputes.open().count(), drift(run)) == (2, {})


def test_the_panel_overrules_one_check_and_the_matrix_decides_many(project, editor_client):
    run = graded(project, cases(4))
    page = text_of(editor_client, f"/cells/{run.first_id}/", {"verdict": "fail 0", "revision": 0})
    assert "Overruled: fail" in page
    url = f"/runs/{run.pk}/decisions/?status=fail"
    assert url in text_of(editor_client, f"/runs/{run.pk}/?status=fail")
    assert "3 cells are set to pass" in text_of(
        editor_client, url, {"verdict": "pass", "expected": 3}
    )
    assert summary_of(run).overall.counts["pass"] == 4


def test_any_text_is_shown_and_kept(project, editor_api, reviewer_api, reviewer_client):
    run = graded(project, [{"vars": {"text": "<b>退货\x00"}, "assert": [SAYS_YES]}])
    sample = draw(editor_api, run)
    assert "&lt;b&gt;退货" in text_of(reviewer_client, sample.replace("/api/v1/samples", "/review"))
    label(reviewer_api, sample, "pass", note="很好 😀")
    assert Label.objects.get().note == "很好 😀"


def test_a_review_travels_with_its_run(project, editor_api, reviewer_api):
    run = graded(project, cases(20), prompts=TWO)
    label(reviewer_api, draw(editor_api, run, size=15), most=25)
    first = run.disputes.earliest("pk").cell
    override(editor_api, run, "pass", first.row_index, first.column_index)
    copy = import_(project_named("elsewhere"), exported(run, "json"))

    def figures(each):
        rates = [estimate.rate for estimate in column_estimates(each)]
        return rates, each.disputes.open().count(), each.disputes.decided().count(), drift(each)

    assert figures(copy) == figures(run)


def test_the_top_bar_counts_what_waits(project, editor_api, editor_client, reviewer_api):
    run = graded(project, cases(120))
    disputes = f"/projects/{project.slug}/disputes/"
    assert "Review Disputes Default" in words(editor_client.get(disputes)).title()
    sample = draw(editor_api, run, size=101)
    assert "Review 99+ Disputes" in words(editor_client.get("/"))
    label(reviewer_api, sample, lambda asked: "fail" if "yes" in asked["output"] else "pass", 3)
    assert "Review 98 Disputes 3" in words(editor_client.get("/"))
    assert "to-decide" not in editor_client.get(sample.replace("/api/v1/samples", "/review")).text
    assert editor_client.get(disputes).url == f"/runs/{run.pk}/disputes/"


def test_a_queue_has_one_length_on_the_matrix_and_its_own_page(project, editor_client):
    run = graded(project, [judged(0.6)], prompts=TWO)
    matrix = words(editor_client.get(f"/runs/{run.pk}/?waiting=look"))
    assert "1 of 1 test Open the queue of 2 cells" in matrix
    assert "Needs a look 2" in matrix
    assert "Needs a look 2" in words(editor_client.get(f"/runs/{run.pk}/disputes/?queue=look"))
