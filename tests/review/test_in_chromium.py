from playwright.sync_api import expect

from evalsite.accounts.links import sign_in_link
from evalsite.accounts.users import add_user
from evalsite.review import sampling
from evalsite.review.models import Label
from evalsite.review.plans import Plan
from evalsite.runs.models import Adjudication
from evalsite.runs.summaries import summary_of
from tests.fixtures.browser import accessibility_faults
from tests.review.suite import cases, graded

SHOWN = ".question:not([hidden])"


def answer(page):
    """False once there is nothing left for this person."""
    page.wait_for_selector(f"{SHOWN}, #end")
    if not page.locator(SHOWN).count():
        return False
    page.keyboard.press("p" if "true" in page.locator(f"{SHOWN} .given").inner_text() else "f")
    return True


def test_from_labels_to_the_next_run(visit, browser, live_server, project, reviewer, editor):
    run = graded(project, cases(30))
    sample = sampling.draw(run=run, actor=editor, plan=Plan(size=30))
    first = visit(reviewer)
    with browser.new_context(viewport={"width": 390, "height": 800}) as phone:
        second = phone.new_page()
        second.goto(sign_in_link(add_user("rita", "reviewer", project), live_server.url, "/"))
        for page in (first, second):
            page.keyboard.press("r")
            page.wait_for_selector(SHOWN)
            assert accessibility_faults(page) == []
        while any([answer(first), answer(second)]):
            pass
    assert Label.objects.count() == len({each.item_id for each in Label.objects.all()}) == 30

    page = visit(editor, sample.get_absolute_url())
    expect(page.get_by_text("People pass 50% of these cells.")).to_be_visible()
    assert accessibility_faults(page) == []
    page.goto(f"{live_server.url}/runs/{run.pk}/disputes/")
    assert accessibility_faults(page) == []
    for _ in range(6):
        with page.expect_navigation():
            page.keyboard.press("p" if page.locator(".said .badge.pass").count() else "f")
    expect(page.get_by_text("Nothing left to decide")).to_be_visible()
    assert list(Adjudication.objects.values_list("cause", flat=True)) == ["grader_wrong"] * 6

    again = graded(project, cases(30))
    assert summary_of(again).overall.counted("decided")["people"] == 6
    page.goto(f"{live_server.url}/runs/{again.pk}/?overridden=1")
    expect(page.get_by_text("Inherited from run 1")).to_have_count(6)
    page.goto(f"{live_server.url}/runs/{run.pk}/")
    expect(page.locator("#corrected-0")).to_contain_text("People: 50%")


def test_notes_marks_undo_and_a_server_that_does_not_answer(visit, project, reviewer, editor):
    sample = sampling.draw(run=graded(project, cases(3)), actor=editor, plan=Plan())
    page = visit(reviewer, f"/review/{sample.pk}/")
    output = page.locator(f"{SHOWN} .answer").inner_text()
    page.keyboard.type("1nA pity\nf")
    expect(page.locator("#tally")).to_have_text("1 done, 2 left")
    page.keyboard.press("z")
    expect(page.locator(f"{SHOWN} .answer")).to_have_text(output)
    expect(page.locator(f"{SHOWN} textarea")).to_have_value("A pity")

    page.route("**/review/*/", lambda route: route.abort())
    page.keyboard.press("u")
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    expect(page.locator("#tally")).to_have_text("1 done, 2 left")
    page.unroute("**/review/*/")
    page.problems.clear()
    page.keyboard.press("r")
    while answer(page):
        pass
    expect(page.get_by_text("That was the last one")).to_be_visible()
    kept = Label.objects.standing().order_by("pk").first()
    assert (kept.verdict, kept.note, list(kept.marks.values())) == ("unsure", "A pity", ["fail"])


def test_overruling_a_check_from_the_matrix(visit, project, editor):
    run = graded(project, cases(1))
    page = visit(editor, f"/runs/{run.pk}/?cell={run.first_id}")
    page.get_by_role("button", name="Overrule to fail").click()
    expect(page.locator(f"#c{run.first_id} .verdict")).to_contain_text("Fail Overridden")
    expect(page.get_by_text("Overruled: fail")).to_be_visible()
