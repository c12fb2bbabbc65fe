"""A product manager's first hour, on a real server and worker.

With GUIDE_IMAGES=docs/images, it takes the guide's screenshots.
"""

import os
import re

import httpx
from playwright.sync_api import expect

from tests.fixtures.browser import accessibility_faults
from tests.model_server import ModelServer, verdict
from tests.rubrics.building import DAY, KIND, config, new_rubric, run_of

REPLIES = {
    "Where is my parcel?": "Sorry for the wait! It is in transit, and due on Friday.",
    "Can I change the size?": "Of course. Send them back, and I promise to post a new pair today.",
    "My card was charged twice.": "Sorry about that. I promise that we are looking into it now.",
    "退货的运费由谁承担？": "感谢您的咨询，退货运费由我们承担。",
    "Will it come before the party?": "Happy to help! I guarantee that it will be there by then.",
    "Do you ship to Norway?": "No.",
}
PEOPLE_FAIL = ("I guarantee", "No.")
JARGON = re.compile(r"yaml|json|llm-rubric|assert-set|not-says|word-count", re.IGNORECASE)


def writer(request):
    return next(reply for ticket, reply in REPLIES.items() if ticket in request.text)


def look(page, picture=None, **options):
    assert not JARGON.search(page.locator("main").inner_text())
    if picture and (folder := os.environ.get("GUIDE_IMAGES")):
        page.screenshot(path=f"{folder}/rubric-{picture}.png", caret="initial", **options)


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()


def editor_of(installation, server, models):
    token = installation.run("token", "admin").stdout.strip()
    for name in ("writer", "judge"):
        connection = {
            "name": name,
            "provider": f"openai:chat:gpt-4.1-{'mini' if name == 'judge' else 'nano'}",
            "base_url": models.provider(name)["config"]["apiBaseUrl"],
            "default_judge": name == "judge",
        }
        headers = {"Authorization": f"Bearer {token}"}
        url = f"{server.url}/api/v1/connections/"
        httpx.post(url, json=connection, headers=headers).raise_for_status()
    installation.run("user", "add", "pat", "--role", "editor")
    return re.search(r"http\S+", installation.run("user", "link", "pat").stdout)[0]


def test_from_a_spreadsheet_to_a_regrade(installation, page):
    expect.set_options(timeout=30_000)
    scripts = {"gpt-4.1-nano": writer, "gpt-4.1-mini": lambda it: verdict("\nNo.\n" not in it.text)}
    models = installation.enter_context(ModelServer(scripts))
    server = installation.serve()
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(editor_of(installation, server, models))

    press(page, "Rubrics", "link")
    press(page, "New rubric", "link")
    look(page)
    press(page, "Create the rubric")
    expect(page.get_by_text("There are no outputs to try it on yet")).to_be_visible()
    press(page, "Publish version 1", "link")
    page.get_by_label("Why this version?").fill("A first try.")
    page.get_by_role("button", name="Publish", exact=True).click()

    expect(page.get_by_text("Version 1 is published")).to_be_visible()
    press(page, "Use it in an eval", "link")
    sheet = "\n".join(["ticket", *REPLIES]).encode("utf-8-sig")
    table = {"name": "tickets.csv", "mimeType": "text/csv", "buffer": sheet}
    page.get_by_label("Upload a table").set_input_files(table)
    expect(page.get_by_text("6 tests")).to_be_visible()
    page.get_by_role("button", name="Remove").last.click()
    expect(page.get_by_label("Text of prompt 2")).to_be_hidden()
    page.get_by_label("Text of prompt 1").fill("Answer this customer: {{ticket}}")
    page.get_by_label("Name", exact=True).fill("Tickets")
    press(page, "See the cost")
    page.get_by_role("button", name="Run", exact=True).click()

    expect(page.get_by_text("Do you ship to Norway?").first).to_be_visible()
    expect(page.get_by_text("Edit the rubric")).to_be_visible()
    page.locator("main").get_by_role("link", name="Review", exact=True).click()
    press(page, "Draw the sample")
    press(page, "Start labelling", "link")
    for done in range(len(REPLIES)):
        expect(page.locator("#tally")).to_contain_text(f"{done} done")
        output = page.locator(".question:visible .answer").inner_text()
        page.keyboard.press("f" if any(words in output for words in PEOPLE_FAIL) else "p")
    expect(page.get_by_text("That was the last one")).to_be_visible()

    page.goto(f"{server.url}/runs/1/")
    press(page, "Edit the rubric", "link")
    expect(page.locator("#agreement")).to_contain_text("on 4 of 6")
    expect(page.locator(".output")).to_have_count(2)
    look(page, "editor")
    assert accessibility_faults(page) == []
    page.locator(".output").get_by_role("link", name="Makes no promises").first.click()
    page.locator(".criterion:target").get_by_label("Words or phrases").fill("I guarantee")
    expect(page.locator("#agreement")).to_contain_text("2 labelled outputs wait for the judge")
    press(page, "Ask the judge 2 calls, about $")
    risen = "on 6 of 6 labelled outputs (published version: 4)"
    expect(page.locator("#agreement")).to_contain_text(risen)
    expect(page.locator("#effect")).to_contain_text("2 newly pass, 0 newly fail")
    paid = models.counts.copy()

    press(page, "Publish version 2", "link")
    page.get_by_label("Why this version?").fill("A promise to act is fine; a guarantee is not.")
    page.get_by_label("No, the bar is the same").check()
    look(page, "publishing", clip=page.locator("#publishing").bounding_box())
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Publish", exact=True).click()
    press(page, "Re-grade run 1 with version 2")
    expect(page.get_by_text("2 newly pass, 0 newly fail")).to_be_visible()
    assert models.counts == paid


def test_cards_are_added_mended_and_moved_by_keyboard(visit, project, editor):
    rubric = new_rubric(project, DAY, KIND | {"weight": 0})
    run_of(project, config(DAY))
    page = visit(editor, rubric.get_absolute_url())
    page.get_by_text("Add a criterion").click()
    press(page, "Follows a pattern")
    expect(page.get_by_label("Pattern", exact=True)).to_be_focused()
    page.keyboard.type("(go")
    expect(page.locator(".criterion").last.locator(".errorlist").first).to_contain_text("pattern")
    page.keyboard.type("od)")
    page.keyboard.press("Alt+ArrowUp")
    page.keyboard.press("Alt+ArrowUp")
    expect(page.locator(".criterion").first.get_by_label("Pattern", exact=True)).to_be_visible()
    expect(page.locator(".criterion").first).to_contain_text("fails 2 of 4")
    expect(page.get_by_label("Pattern", exact=True)).to_be_focused()
    press(page.locator(".criterion").first, "fails 2 of 4", "link")
    expect(page.locator(".output")).to_contain_text(["bad day", "bad night"])
    page.get_by_role("link", name="See each criterion").first.press("Enter")
    expect(page.locator("#opened")).to_be_focused()
    page.locator("#opened").get_by_role("button", name="Should fail").first.press("Enter")
    expect(page.locator(".criterion").first).to_contain_text("Examples 1")
    expect(page.locator("#opened")).to_contain_text("Kept: should fail")

    page.get_by_text("Add a criterion").click()
    press(page, "Any of a group")
    page.get_by_label("A check to add").select_option(label="Matches the reference")
    press(page, "Add to the group")
    page.get_by_label("The right answer").focus()
    press(page.locator("#variables"), "answer")
    expect(page.locator("#saving")).to_have_text("Draft saved")
    criteria = project.rubrics.get().draft["criteria"]
    assert [each.get("value") for each in criteria] == ["(good)", ["day"], "Is kind", None]
    assert criteria[-1]["assert"] == [{"type": "auto-match", "value": "{{answer}}"}]
    assert accessibility_faults(page) == []
