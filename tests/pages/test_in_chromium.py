import re

import pytest
from playwright.sync_api import expect

from evalsite.runs.adjudications import adjudicate
from tests.fixtures.browser import accessibility_faults
from tests.pages.suite import TESTS, config, sample_run
from tests.runs.building import planned_run, work

pytestmark = pytest.mark.usefixtures("transactional_db")


def old_column(page):
    return page.locator("#headers th").nth(1)


def test_filter_open_and_override_by_mouse(visit, editor, admin, run):
    page = visit(editor, run.get_absolute_url())
    page.get_by_role("link", name="Columns differ").click()
    expect(page.locator("#rows th")).to_have_count(2)
    cell = page.locator(f"#c{run.cell_id(1, 0)}")
    cell.click()
    page.get_by_label("Your verdict").fill("The check is too strict")
    page.get_by_role("button", name="Override to pass").click()
    expect(old_column(page)).to_contain_text("75% 6 of 8")
    expect(cell).to_contain_text("grader: fail")
    expect(page.locator("#history")).to_contain_text("The check is too strict")
    assert accessibility_faults(page) == []

    page.reload()
    expect(page.locator("#panel")).to_contain_text("eddie set this to pass")
    adjudicate(cell_id=run.cell_id(1, 0), actor=admin, verdict="fail", note="", revision=1)
    page.get_by_label("Your verdict").fill("Second thoughts")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#override")).to_contain_text("ada set this cell to fail")
    expect(page.get_by_label("Your verdict")).to_have_value("Second thoughts")
    expect(old_column(page)).to_contain_text("62% 5 of 8")
    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()


def test_search_open_and_override_by_keyboard(visit, editor, run):
    page = visit(editor, run.get_absolute_url())
    press, panel = page.keyboard.press, page.locator("#panel")
    press("/")
    page.keyboard.type("only")
    expect(page.locator("#rows th")).to_have_count(2)
    expect(page).to_have_url(re.compile(r"\?q=only$"))
    for key in ("Escape", "j", "j", "l", "Enter"):
        press(key)
    expect(panel.locator("h2")).to_have_text("Only old new")
    press("h")
    expect(panel.locator("h2")).to_have_text("Only old old")
    press("k")
    expect(panel.locator("h2")).to_have_text("Only new old")
    press("n")
    page.keyboard.type("pdf is fine")
    press("Escape")
    press("p")
    expect(old_column(page)).to_contain_text("75% 6 of 8")
    expect(page.locator("td.chosen")).to_contain_text("“pdf is fine” eddie")
    expect(page.get_by_label("Your verdict")).to_have_value("")
    press("z")
    expect(old_column(page)).to_contain_text("62% 5 of 8")
    press("Escape")
    expect(panel).to_be_hidden()
    press("d")
    expect(page.locator("#rows ins")).to_have_text(["new", "new"])
    expect(page).to_have_url(re.compile(r"\?q=only&diff=1$"))
    press("d")
    expect(page.locator("#rows ins")).to_have_count(0)
    press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Open the cell")


def test_rows_load_on_scroll_and_fill_in_live(visit, editor, project):
    run = planned_run(config(TESTS[:4] * 15), project, local=False)
    page = visit(editor, run.get_absolute_url())
    expect(page.locator("#run-state")).to_contain_text("Waiting for a worker")
    for row in ("#r23", "#r47"):  # In one step: a poll may redraw the row at any moment.
        page.locator(row).evaluate("row => document.getElementById(row.id).scrollIntoView()")
    expect(page.locator("td.absent")).to_have_count(120)
    expect(page.locator("#headers")).to_be_in_viewport()
    review = page.locator("#run-actions").get_by_role("link", name="Review")
    expect(review).to_have_count(0)
    work(run)
    expect(review).to_have_count(1)
    expect(page.locator("#rows td[id]")).to_have_count(120)
    expect(old_column(page)).to_contain_text("50% 30 of 60")
    expect(page.locator("#run-state")).to_be_hidden()


def test_choosing_columns_and_opening_a_prompt(visit, viewer, run):
    page = visit(viewer, f"/runs/{run.pk}/?status=fail")
    page.locator("#layout summary").first.click()
    page.get_by_label("Baseline: new").check()
    page.get_by_role("checkbox", name="new").uncheck()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#rows td[id]")).to_have_count(2)
    page.locator("#headers").get_by_role("link", name="old", exact=True).click()
    expect(page.locator("#panel del")).to_have_text("new")
    page.locator("#rows td[id]").first.click()
    expect(page.locator("#panel")).to_contain_text("Why the graders failed it")
    expect(page.locator("#override")).to_have_count(0)


def test_the_other_pages_are_accessible(visit, editor, project, run, live_server):
    sample_run(project)
    page = visit(editor)
    for path in ["/", "/projects/default/runs/new/", f"/suites/{run.suite_id}/"]:
        page.goto(live_server.url + path)
        assert accessibility_faults(page) == [], path


def test_a_phone_shows_every_link_of_the_top_bar(visit, editor, run):
    page = visit(editor, f"/runs/{run.pk}/disputes/")
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    for link in page.locator(".top-bar nav a, .tabs [aria-current]").all():
        expect(link).to_be_in_viewport(ratio=0.95)
