"""Forms, drafts, versions and files."""

from contextlib import suppress

import pytest
from django.core.exceptions import ValidationError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalsite.calibration.demo import seed_rubric
from evalsite.runs.standards import standard_key
from evalsite.suites import drafts
from evalsite.suites.contents import fingerprint, obstacles, well_formed
from evalsite.suites.criterion_forms import filled_in, form_of
from evalsite.suites.publishing import publish
from evalsite.suites.rubric_files import as_yaml, from_yaml, import_rubric
from evalsite.suites.rubric_templates import templates
from evalsite.suites.rubrics import as_assertion
from grading import registry
from grading.assertions import compile_assertion
from tests.rubrics.building import DAY, KIND, config, new_rubric, redraft, run_of

HTMX = {"HX-Request": "true"}
NOT_PARAMETERS = ("output", "vars", "response", "spans", "test", "judge")
CHECKS = [each for each in registry.declarations() if each.kind != "comparison"]


def texts_of(criterion):
    return {field.name: field.text for part in form_of(criterion).walk() for field in part.fields}


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_every_check_has_a_form_that_can_write_its_example(check):
    spec = {"type": check.name} | {
        k: v for k, v in check.example.items() if k not in NOT_PARAMETERS
    }
    assert filled_in(spec, texts_of(spec)) == spec
    for field in form_of(spec).fields:
        if field.text and field.widget != "flag":
            assert texts_of(filled_in(spec, {field.name: field.text + " "})) == texts_of(spec)


TYPED = {
    "lines": ({"type": "says"}, {"value": "a, b\r\n\r\n 退款 "}, {"value": ["a, b", "退款"]}),
    "one variable": ({"type": "says"}, {"value": "{{words}}"}, {"value": "{{words}}"}),
    "a limit": ({"type": "word-count"}, {"value.max": "50"}, {"value": {"max": 50}}),
    "the opposite": ({"type": "is-refusal"}, {"type": "on"}, {"type": "not-is-refusal"}),
    "a scale": (KIND, {"config.scale": "bad\ngood"}, {"config": {"scale": ["bad", "good"]}}),
    "fields": (
        {"type": "is-json", "value": {"type": "object"}},
        {"value.required": "name\ndate"},
        {"value": {"type": "object", "required": ["name", "date"]}},
    ),
}


@pytest.mark.parametrize(("spec", "typed", "expected"), TYPED.values(), ids=TYPED)
def test_what_is_typed_becomes_an_assertion(spec, typed, expected):
    assert filled_in(spec, typed) == spec | expected


FAULTS = {
    "empty": ({"type": "llm-rubric"}, "value", "Fill this in."),
    "a pattern": ({"type": "regex", "value": "(a"}, "value", "pattern"),
    "a schema": ({"type": "is-json", "value": {"type": "strng"}}, "value", "schema"),
    "a number": ({"type": "latency", "threshold": "soon"}, "threshold", "This must be a number"),
    "a file": ({"type": "equals", "value": "file://x.txt"}, "value", "names a file"),
    "a member": (
        {"type": "assert-set", "assert": [DAY, {"type": "says"}]},
        "assert.1.value",
        "Fill",
    ),
}


@pytest.mark.parametrize(("spec", "name", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_explained_beside_its_field(spec, name, words):
    [field] = [it for part in form_of(spec).walk() for it in part.fields if it.error]
    assert (field.name, words in field.error) == (name, True), field.error


@pytest.mark.parametrize("key", templates())
def test_a_template_can_be_published_as_it_is(key):
    assert obstacles(well_formed(templates()[key].content)) == []


ODD = st.sampled_from(
    [None, "", "x", "{{", "退\0", -1, 0, 0.5, True, [], ["x"], [{}], {}, {"max": "x"}]
)
TYPES = st.sampled_from([each.name for each in CHECKS] + ["assert-set", "fallback"] * 20 + ["?"])
KEYS = ["value", "threshold", "weight", "metric", "required", "config", "provider", "examples"]
ODD_CHECKS = st.recursive(
    st.builds(
        lambda kind, rest: {"type": kind} | rest,
        TYPES,
        st.dictionaries(st.sampled_from(KEYS), ODD, max_size=3),
    ),
    lambda inner: st.builds(
        lambda it, members: it | {"assert": members}, inner, st.lists(inner, max_size=2) | ODD
    ),
    max_leaves=3,
)


def test_no_draft_breaks_the_editor(project, editor_client):
    rubric = new_rubric(project, DAY)
    run_of(project, config(answers=["good day"]))

    @settings(
        derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.lists(ODD_CHECKS, min_size=4, max_size=4))
    def opens(criteria):
        kept = []
        for criterion in criteria:
            with suppress(ValidationError):
                redraft(rubric, *kept, criterion)
                kept.append(criterion)
        for page in ("", "preview/", "publish/"):
            assert (
                editor_client.get(f"/rubrics/{rubric.pk}/{page}", headers=HTMX).status_code == 200
            )

    opens()


def test_a_template_is_named_for_you(project, editor_client):
    for _ in range(2):
        editor_client.post("/projects/default/rubrics/new/", {"start": "safety"})
    assert sorted(each.name for each in project.rubrics.all()) == ["Safety", "Safety 2"]


def test_the_demo_is_seeded_once(project, admin):
    assert seed_rubric(project, admin) == seed_rubric(project, admin)
    assert len(project.rubrics.get().latest.content["criteria"]) == 5


def test_two_editors_never_overwrite_each_other(project, editor_client, admin_client):
    rubric = new_rubric(project, DAY, KIND)
    seen = {it["id"]: drafts.criterion_fingerprint(it) for it in rubric.draft["criteria"]}

    def save(client, card, value, **more):
        data = {"seen": seen[card], "value": value, **more}
        return client.post(f"/rubrics/{rubric.pk}/criteria/{card}/", data, headers=HTMX)

    def values():
        return [each["value"] for each in project.rubrics.get().draft["criteria"]]

    assert save(editor_client, "day", "noon").status_code == 200
    assert save(admin_client, "kind", "Is warm").status_code == 200
    refused = save(admin_client, "day", "dusk")
    assert (refused.status_code, values()) == (409, [["noon"], "Is warm"])
    assert list(refused.context["theirs"].values()) == ["noon"]
    assert save(admin_client, "day", "dusk", action="remove").status_code == 409
    save(admin_client, "day", "dusk", overwrite=refused.context["overtaken"].current)
    assert values() == [["dusk"], "Is warm"]


STANDARDS = {
    "a rewording": ([DAY, KIND | {"value": "Is nice"}], {}, False, True),
    "a higher bar": ([DAY, KIND | {"value": "Is nice"}], {}, True, False),
    "a bar that moved in the guidance": ([DAY, KIND], {"guidance": "Be strict"}, True, False),
    "a weight and an order": ([KIND | {"weight": 3}, DAY], {}, False, True),
    "a new criterion, whatever is said": ([DAY, KIND, {"type": "is-json"}], {}, False, False),
}


@pytest.mark.parametrize(("criteria", "more", "moved", "same"), STANDARDS.values(), ids=STANDARDS)
def test_earlier_verdicts_apply_unless_the_bar_moved(project, criteria, more, moved, same):
    rubric = new_rubric(project, DAY, KIND)
    redraft(rubric, *criteria, **more)
    publish(actor=None, rubric=rubric, reason="Why", bar_moved=moved)
    keys = {standard_key([compile_assertion(as_assertion(it))]) for it in rubric.versions.all()}
    assert (len(keys) == 1) == same


def test_a_version_shows_its_changes_and_can_be_restored(project, editor_client):
    rubric = new_rubric(project, KIND)
    redraft(rubric, KIND | {"value": "Is <b>nice</b>"}, threshold=0.5)
    publish(actor=None, rubric=rubric, reason="Why", bar_moved=False)
    page = editor_client.get(f"/rubrics/{rubric.pk}/versions/2/").text
    assert "Is <del>kind</del><ins>&lt;b&gt;nice&lt;/b&gt;</ins>" in page
    editor_client.post(f"/rubrics/{rubric.pk}/versions/1/", {"seen": fingerprint(rubric.draft)})
    assert project.rubrics.get().draft == rubric.versions.get(number=1).content


UNPUBLISHABLE = {
    "no reason": ([KIND], " ", "why"),
    "no change": ([DAY], "Why", "Nothing has changed"),
    "a fault": ([{"type": "regex", "value": "("}], "Why", "not finished"),
    "nothing can fail": ([DAY | {"weight": 0}], "Why", "can fail an output"),
}


@pytest.mark.parametrize(("criteria", "reason", "words"), UNPUBLISHABLE.values(), ids=UNPUBLISHABLE)
def test_what_cannot_be_published(project, criteria, reason, words):
    rubric = new_rubric(project, DAY)
    redraft(rubric, *criteria)
    with pytest.raises(ValidationError, match=words):
        publish(actor=None, rubric=rubric, reason=reason, bar_moved=False)


TEXTS = st.text(st.characters(codec="utf-8")) | st.sampled_from(
    ["no", "1e3", "0o7", "null", "True", " a\n b \n\n", "a: b", "2024-01-01", "<<"]
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(TEXTS, TEXTS, st.floats(0, 1))
def test_yaml_loses_nothing(one, other, number):
    example = {"output": other, "pass": False, "teach": True, "vars": {one: [other, number]}}
    criterion = {"name": one, "type": "says", "value": [one, other], "examples": [example]}
    content = well_formed({"guidance": other, "threshold": number, "criteria": [criterion]})
    assert from_yaml(as_yaml("名字", content)) == ("名字", content)


def test_a_file_keeps_ids_by_name_and_spares_unpublished_edits(project):
    rubric = new_rubric(project, DAY)
    text = "\ufeffname: tone\r\ncriteria: [{name: Says day, type: says, value: %s}]"
    import_rubric(actor=None, project_id=project.pk, text=text % "noon", replace=False)
    rubric.refresh_from_db()
    assert rubric.draft["criteria"] == [DAY | {"value": "noon"}]
    with pytest.raises(ValidationError, match="not published"):
        import_rubric(actor=None, project_id=project.pk, text=text % "dusk", replace=False)


A, B, C = ({"type": "says", "value": word} for word in "abc")
LONG = {"type": "word-count", "value": {"max": 9}}
REWRITTEN = {
    "the same, with no names": ([A, B], [A, B], [0, 1]),
    "reordered": ([A, B], [B, A], [1, 0]),
    "one reworded": ([A, B, LONG], [LONG, C, B], [2, 0, 1]),
    "one put in front": ([A], [B, A], [None, 0]),
    "one name twice": ([A | {"name": "X"}, B | {"name": "X"}],) * 2 + ([0, 1],),
    "renamed": ([A | {"name": "X"}], [A | {"name": "Y"}], [0]),
    "another in its place": ([A | {"name": "X"}], [B | {"name": "Y"}], [None]),
}


@pytest.mark.parametrize(("before", "after", "expected"), REWRITTEN.values(), ids=REWRITTEN)
def test_a_file_with_no_ids_keeps_each_criterions_own(project, before, after, expected):
    def imported(criteria):
        text = as_yaml("Tone", {"criteria": criteria})
        rubric = import_rubric(actor=None, project_id=project.pk, text=text, replace=True)
        return [each["id"] for each in rubric.draft["criteria"]]

    places = {each: place for place, each in enumerate(imported(before))}
    assert [places.get(each) for each in imported(after)] == expected


SLIPS = {
    "a misspelt key": (A | {"wieght": 3}, "no “wieght”. Did you mean `weight`"),
    "examples in the singular": (A | {"example": []}, "Did you mean `examples`"),
    "in a group": ({"type": "assert-set", "assert": [A | {"examples": []}]}, "no “examples”"),
    "a webhook": ({"type": "webhook", "value": "http://localhost/"}, "never in a rubric"),
}


@pytest.mark.parametrize(("criterion", "words"), SLIPS.values(), ids=SLIPS)
def test_a_slip_in_a_file_is_not_published(project, criterion, words):
    with pytest.raises(ValidationError, match=words):
        new_rubric(project, criterion)


def test_a_file_may_leave_a_setting_blank_or_quote_a_number():
    content = well_formed(from_yaml("name: Tone\njudge:\nguidance:\nthreshold: '0.7'")[1])
    assert content == {"threshold": 0.7, "judge": "", "guidance": "", "criteria": []}
