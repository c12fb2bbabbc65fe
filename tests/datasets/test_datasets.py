import json

import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalsite.configs.library import NotStored
from evalsite.datasets import editing, lookup
from evalsite.datasets.editing import Conflict, Edit, NewTest
from evalsite.datasets.models import Dataset
from evalsite.runs import control
from evalsite.runs.building.sources import add_cell, read_upload
from evalsite.runs.models import Cell
from tests.runs.building import work

TABLE = "question,reference\nTwo and two?,4\nCapital of Peru?,Lima\n"


def uploaded(project, actor, text=TABLE, file="tests.csv", name="Support"):
    upload = read_upload(text.encode(), file)
    return editing.create_dataset(
        project_id=project.pk, actor=actor, name=name, columns=upload.columns, tests=upload.tests
    )


def variables(project, reference):
    return [test["vars"] for test in lookup.tests_of(project.pk, reference)[2]]


def edit_of(dataset, position, **cells):
    version = dataset.latest
    entry = version.entries.get(position=position)
    return Edit(position, editing.revision_of(entry, version.columns), cells)


FILES = {
    "titles become variables": (
        "t.csv",
        "Customer question;Order no.;2024\nHi;7;x\n",
        [{"customer_question": "Hi", "order_no": "7", "column_2024": "x"}],
    ),
    "titles that a template has its own use for": (
        "t.csv",
        "env,none,re\u0301ponse\na,b,c\n",
        [{"column_env": "a", "column_none": "b", "réponse": "c"}],
    ),
    "vowel signs": ("t.csv", "प्रश्न,คำถามที่\na,b\n", [{"प्रश्न": "a", "คำถามที่": "b"}]),
    "vowel signs in titles of several words": (
        "t.csv",
        "ग्राहक का नाम,ग्राहकी का नाम,ชื่อ ลูกค้า\na,b,c\n",
        [{"ग्राहक_का_नाम": "a", "ग्राहकी_का_नाम": "b", "ชื่อ_ลูกค้า": "c"}],
    ),
    "signs that no name may hold": ("t.csv", "Area m²,Q①\na,b\n", [{"area_m2": "a", "q1": "b"}]),
    "one column under two spellings": (
        "t.jsonl",
        '{"My q": "a", "my_q": "a"}\n{"my-q": "b"}\n',
        [{"my_q": "a"}, {"my_q": "b"}],
    ),
    "a byte-order mark and Chinese": ("t.csv", "\ufeff问题\n你好\n", [{"问题": "你好"}]),
    "flat records keep their types": (
        "t.jsonl",
        '{"q": 1}\n\n{"q": "b", "tags": {"a": 1}}\n',
        [{"q": 1, "tags": ""}, {"q": "b", "tags": {"a": 1}}],
    ),
    "tests as a config writes them": (
        "t.json",
        '[{"vars": {"q": "a"}, "assert": [{"type": "is-json"}]}]',
        [{"q": "a"}],
    ),
}


@pytest.mark.parametrize(("file", "text", "expected"), FILES.values(), ids=FILES)
def test_uploads(project, editor, file, text, expected):
    uploaded(project, editor, text, file)
    assert variables(project, "support") == expected


REFUSALS = {
    "no tests": ("t.csv", "question\n", "no tests"),
    "another format": ("t.docx", "x", "Save the tests as"),
    "a row too wide": ("t.csv", "a,b\n1,2,3\n", "t.csv:2"),
    "two titles, one name": ("t.csv", "my q,my-q\n1,2\n", "would have the same name"),
    "a bad threshold": ("t.csv", "q,__threshold\na,1\nb,high\n", "Test 2: A threshold"),
    "a script": ("t.jsonl", '{"vars": {}, "options": {"transform": "1"}}', "cannot hold “options”"),
}


@pytest.mark.parametrize(("file", "text", "message"), REFUSALS.values(), ids=REFUSALS)
def test_refused_uploads(project, editor, file, text, message):
    with pytest.raises(ValidationError, match=message):
        uploaded(project, editor, text, file)
    assert not Dataset.objects.exists()


def test_the_api_tells_what_it_passed_over_in_a_file(project, editor, editor_api):
    file = SimpleUploadedFile("t.csv", b"question,,reference\nHi,lost,Hello\n")
    reply = editor_api.generic(
        "POST",
        f"/api/v1/datasets/{uploaded(project, editor).pk}/files/",
        encode_multipart(BOUNDARY, {"file": file}),
        MULTIPART_CONTENT,
    )
    assert reply.json()["warnings"] == ["t.csv:2: Column 2 has no name, so it is left out."]


def test_a_used_version_never_changes(project, editor):
    dataset = uploaded(project, editor)
    editing.edit_tests(dataset=dataset, actor=editor, edits=[edit_of(dataset, 1, reference="four")])
    first = list(lookup.tests_of(project.pk, "SUPPORT")[2])
    assert (dataset.latest_number, first[0]["vars"]["reference"]) == (1, "four")

    editing.edit_tests(dataset=dataset, actor=editor, edits=[edit_of(dataset, 1, reference="IV")])
    editing.add_tests(
        dataset=dataset, actor=editor, tests=[NewTest({"question": "New?", "topic": "x"})]
    )

    assert list(lookup.tests_of(project.pk, "support@1")[2]) == first
    _, number, second = lookup.tests_of(project.pk, "support")
    second = list(second)
    assert (number, len(second), second[0]["vars"]["reference"]) == (2, 3, "IV")
    assert second[0]["id"] == first[0]["id"]
    for reference, message in {"suport": "Did you mean", "support@3": "Its latest is 2"}.items():
        with pytest.raises(NotStored, match=message):
            lookup.tests_of(project.pk, reference)


def test_two_editors(project, editor, admin):
    dataset = uploaded(project, editor)
    mine, other_cell = edit_of(dataset, 1, reference="mine"), edit_of(dataset, 1, question="Sum?")
    removal = Edit(1, mine.revision, deletes=True)
    editing.edit_tests(
        dataset=dataset, actor=admin, edits=[edit_of(dataset, 1, reference="theirs")]
    )
    for stale in (mine, removal):
        with pytest.raises(Conflict):
            editing.edit_tests(
                dataset=dataset, actor=editor, edits=[edit_of(dataset, 2, reference="x"), stale]
            )
    editing.edit_tests(dataset=dataset, actor=editor, edits=[other_cell])
    assert variables(project, "support") == [
        {"question": "Sum?", "reference": "theirs"},
        {"question": "Capital of Peru?", "reference": "Lima"},
    ]


def test_the_page_keeps_what_was_typed_in_a_conflict(project, editor_client, admin):
    dataset = uploaded(project, admin)
    sent = {
        "revision-1": edit_of(dataset, 1).revision,
        "1:question": "Two and two?",
        "1:reference": "mine",
    }
    editing.edit_tests(
        dataset=dataset, actor=admin, edits=[edit_of(dataset, 1, reference="theirs")]
    )

    reply = editor_client.post(dataset.get_absolute_url(), sent)

    (_, box), _ = (line.boxes for line in reply.context["lines"])
    assert (reply.status_code, box.text, box.theirs) == (409, "mine", "theirs")
    editor_client.post(
        dataset.get_absolute_url(), sent | {"revision-1": reply.context["lines"][0].revision}
    )
    assert variables(project, "support")[0]["reference"] == "mine"


def test_pages_cost_the_same_at_any_size(
    project, editor, editor_client, django_assert_max_num_queries
):
    dataset = uploaded(project, editor, "q\n" + "".join(f"test {n}\n" for n in range(1, 3001)))
    for query, first in {"after=2900": "2901", "before=3001": "2976", "q=T+1234": "1234"}.items():
        with django_assert_max_num_queries(14):
            lines = editor_client.get(f"{dataset.get_absolute_url()}?{query}").context["lines"]
        assert lines[0].key == first


steps = st.tuples(st.sampled_from(["add", "edit", "remove", "use", "replace"]), st.text(max_size=3))


@settings(max_examples=20, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(steps, max_size=10))
def test_versions_follow_a_list(project, editor, steps):
    Dataset.objects.all().delete()
    dataset, texts, used = uploaded(project, editor, "q\nfirst\n"), ["first"], {}
    owner = {"dataset": dataset, "actor": editor}
    for step, text in steps:
        text, entry = text.encode().hex(), dataset.latest.entries.first()
        if step == "use":
            used[lookup.tests_of(project.pk, "support")[1]] = list(texts)
        elif step in ("add", "replace"):
            save = editing.add_tests if step == "add" else editing.replace_tests
            save(**owner, columns=["q"], tests=[NewTest({"q": text})])
            texts = [*texts, text] if step == "add" else [text]
        elif entry:
            edit = edit_of(dataset, entry.position, q=text)
            edit.deletes = step == "remove"
            editing.edit_tests(**owner, edits=[edit])
            texts[:1] = [] if edit.deletes else [text]
    assert dataset.latest.test_count == len(texts)
    for number, expected in {**used, dataset.latest_number: texts}.items():
        assert [each["q"] for each in variables(project, f"support@{number}")] == expected


def test_a_cell_becomes_a_test(project, editor, editor_client):
    dataset = uploaded(project, editor, "question,Expected,__expected\n{{ 1 + 1 }},2,contains: 2\n")
    config = {"prompts": ["{{question}}"], "providers": ["echo"]}
    for tests, count in (("dataset:support@1", 1), ([{"vars": {"question": "New?"}}], 2)):
        text = json.dumps(config | {"tests": tests})
        cell = Cell.objects.get(
            pk=work(control.start_run(project=project, actor=editor, text=text)).first_id
        )
        editor_client.post(f"/cells/{cell.pk}/keep/", {"dataset": dataset.pk, "reference": "Fixed"})
        assert variables(project, "support")[count - 1 :] == [
            {"question": cell.output, "Expected": "Fixed"}
        ]
    assert variables(project, "support")[0]["question"] == "{{ 1 + 1 }}"


def test_a_cell_corrects_only_a_test_with_just_its_inputs(project, editor):
    dataset = uploaded(project, editor, "Q,lang,expected\nhi,fr,bonjour\nhi,,hullo\n")
    config = {"prompts": ["{{q}}"], "providers": ["echo"], "tests": [{"vars": {"q": "hi"}}]}
    run = work(control.start_run(project=project, actor=editor, text=json.dumps(config)))
    cell = Cell.objects.get(pk=run.first_id)
    add_cell(cell=cell, dataset=dataset, actor=editor, reference="hello")
    assert [each["expected"] for each in variables(project, "support")] == ["bonjour", "hello"]


def test_the_api(editor_api):
    made = editor_api.post("/api/v1/datasets/", {"name": "Support", "tests": [{"q": "a\0"}]}).json()
    url = f"/api/v1/datasets/{made['id']}"
    [test] = editor_api.get(f"{url}/tests/").json()["results"]
    for text, status in (("b", 200), ("c", 409)):
        edits = {"edits": [{"position": 1, "revision": test["revision"], "cells": {"q": text}}]}
        assert editor_api.patch(f"{url}/tests/", edits).status_code == status
    file = {"file": SimpleUploadedFile("t.csv", TABLE.encode()), "replace": True}
    replaced = editor_api.post(
        f"{url}/files/", encode_multipart(BOUNDARY, file), content_type=MULTIPART_CONTENT
    ).json()
    assert (replaced["version"], replaced["columns"]) == (2, ["question", "reference"])
    assert editor_api.get(f"{url}/tests/?version=1").json()["results"][0]["cells"] == {"q": "b"}


DOWNLOADS = {
    "csv": 'q,__expected\n=1+1,contains: 2\n"- a\n- 你好",\n-5,\n',
    "jsonl": '{"vars": {"q": [1, {"a": null}]}, "assert": [{"type": "is-json"}], "id": 7}\n',
}


@pytest.mark.parametrize(("ending", "text"), DOWNLOADS.items(), ids=DOWNLOADS)
def test_a_download_uploads_to_the_same_tests(project, editor, editor_api, ending, text):
    dataset = uploaded(project, editor, text, f"t.{ending}")
    reply = editor_api.get(f"/api/v1/datasets/{dataset.pk}/versions/1.{ending}")
    saved = b"".join(reply.streaming_content).decode()
    assert "\n=" not in saved
    uploaded(project, editor, saved, f"t.{ending}", "Copy")
    first, again = (list(lookup.tests_of(project.pk, name)[2]) for name in ("support", "copy"))
    assert first == again


def test_a_used_name_never_comes_to_mean_other_tests(project, editor, editor_api):
    url = f"/api/v1/datasets/{uploaded(project, editor).pk}/"
    before = variables(project, "support@1")
    assert editor_api.delete(url).status_code == 400
    assert editor_api.patch(url, {"name": "Help", "archived": True}).json()["name"] == "Help"
    assert variables(project, "support@1") == variables(project, "help@1") == before
    assert lookup.tests_of(project.pk, "support")[0] == "Support"  # A gate may pin that name.
    for name, message in (("support", "former name"), ("help", "archived")):
        with pytest.raises(ValidationError, match=message):
            uploaded(project, editor, name=name)
    assert editor_api.patch(url, {"name": "Support"}).json()["archived"]


def test_an_unused_dataset_leaves_no_trace(project, editor, editor_client):
    url = f"/datasets/{uploaded(project, editor).pk}/change/"
    editor_client.post(url, {"name": "Help"})
    kept = uploaded(project, editor, name="Support")
    editor_client.post(url, {"delete": "1"})
    assert list(Dataset.objects.all()) == [kept]
