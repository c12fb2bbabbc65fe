from evalsite.reports.policies import read_policy
from evalsite.reports.stored_policies import save_policy
from tests.fixtures.browser import accessibility_faults
from tests.reports.building import case, rate, run_of

LONG = "<i>退货</i>" + "x" * 300


def test_an_admin_writes_a_policy_and_waives_its_decision(visit, project, admin):
    old, new = (
        run_of(
            project,
            [
                case(at, letter, description=LONG, metadata={"tier": LONG[:50]})
                for at, letter in enumerate(letters)
            ],
            tags={"items": LONG},
        )
        for letters in ("pppf", "pffe")
    )
    page = visit(admin, f"/suites/{new.suite_id}/gate/policy/")
    page.select_option("[name=form-0-metric]", label="Open disputes")
    page.fill("[name=form-0-limit]", "90%")
    page.check("[name=form-0-exact]")
    page.fill("[name=max_error_rate]", "0.3")
    page.fill("[name=reason]", "A first bar")
    page.click("text=Save as a new version")
    assert "choose “be at most”" in page.inner_text("[role=alert] >> visible=true")
    assert accessibility_faults(page) == []
    page.select_option("[name=form-0-metric]", "quality")
    page.click("text=Save as a new version")
    assert "quality: at least 0.9 (exact)" in page.inner_text(".demands")
    site = page.url.partition("/suites/")[0]
    page.goto(f"{site}/runs/{new.pk}/gate/")
    page.click("text=Check this run now")
    page.click("text=Waive this decision")
    page.fill("[name=reason]", LONG)
    page.click("button:text-is('Waive')")
    assert page.locator(".conclusion .row > .badge").all_inner_texts() == ["Fail", "Waived"]
    page.set_viewport_size({"width": 390, "height": 800})
    for path in (
        page.url,
        f"{site}/runs/{new.pk}/compare/?baseline={old.pk}",
        f"{site}/runs/{new.pk}/breakdown/",
        f"{site}/suites/{new.suite_id}/",
    ):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
        assert page.locator("main i").count() == 0
        assert accessibility_faults(page) == [], path


def test_the_form_gives_back_the_policy_that_it_showed(project, admin, admin_client):
    run = run_of(project, [case(0, "p", metadata={"tier": ["a, b", "客服"], "n": "1"})])
    wanted = [
        rate(1, exact=True, where={"tier": ["a, b", "客服"], "n": "1"}),
        {"metric": "quality", "max_drop": 0.00001},
    ]
    policy = read_policy(
        {"require": wanted, "dataset": ["a, b@1", "c@2"], "baseline": 7, "rounds": 2}
    )
    save_policy(suite=run.suite, actor=admin, policy=policy, reason="First")
    url = f"/suites/{run.suite_id}/gate/policy/"
    editor = admin_client.get(url).context["editor"]
    forms = [editor.form, editor.requirements.management_form, *editor.requirements]
    data = {
        field.html_name: field.value()
        for form in forms
        for field in form
        if field.value() is not None
    }
    assert admin_client.post(url, data | {"reason": "Again"}).status_code == 302
    assert run.suite.policies.count() == 1


def test_the_suite_shows_tags_the_baseline_and_where_the_config_changed(project, editor_client):
    runs = [run_of(project, letters) for letters in ("pf", "pf", "pp")]
    editor_client.post(f"/runs/{runs[0].pk}/pin/")
    editor_client.post(f"/runs/{runs[0].pk}/tags/", {"tags": "release = 1.2\r\nnightly"})
    page = editor_client.get(f"/suites/{runs[0].suite_id}/").text
    assert (page.count('class="mark"'), page.count(">Baseline<"), page.count(">release=1.2<")) == (
        1,
        1,
        1,
    )
    assert "95% interval 34.2% to 100%" in editor_client.get("/").text
    assert "(34% to 100%)" in editor_client.get(f"/runs/{runs[2].pk}/").text
