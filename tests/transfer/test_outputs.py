"""Importing a table of outputs."""

import io
import json

import openpyxl
import pytest

from evalsite.configs.plan import ConfigError
from evalsite.runs.imports.outputs import CHECKS, against_reference
from evalsite.runs.imports.roles import Role, guessed_roles
from evalsite.runs.models import Run
from evalsite.runs.summaries import summary_of
from tests.runs.building import run_config
from tests.transfer.files import cells_of, counts_of, import_

HEADERS = {
    "input,reference,output": "input reference output",
    "Question,Expected Answer,Model Output": "input reference output",
    "id,prompt,ground_truth,response_a,responseB,score": "tag input reference output output tag",
    "question,expected,gpt-4o,claude,category": "input reference output output tag",
    "question,answer,prediction": "input reference output",
    "question,answer": "input output",
    "question,answer,gpt-4o": "input reference output",
    "question,expected_output,actual_output,response time": "input reference output tag",
    "input,answer,reference,model": "input output reference tag",
    "query,context,output,owner,input_tokens": "input input output tag tag",
    "Frage,output": "input output",
    "编号,问题,参考答案,模型回答": "tag input reference output",
    "a,b": "ignore ignore",
}


@pytest.mark.parametrize(("header", "roles"), HEADERS.items())
def test_roles_are_told_from_names(header, roles):
    assert list(guessed_roles(header.split(",")).values()) == roles.split()


ROWS = [
    ["question", "expected", "old output", "new output"],
    ["Agent?", "007", "7", "007"],
    ["Order?", "1234567890123456789", "1234567890123456789", "1234567890123456780"],
    ["首都？", "北京", "上海", "北京"],
    ["Anything", "", "a", "b"],
]


def text_of(separator, end="\n"):
    return end.join(map(separator.join, ROWS)) + end


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ROWS:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAVED = {
    "plain": ("a.csv", text_of(",")),
    "by Excel in Europe": ("a.csv", "\ufeff" + text_of(";", "\r\n")),
    "a title and blank rows": ("a.csv", "Results for May\n\n" + text_of(",", "\n\n")),
    "tabs": ("a.tsv", text_of("\t")),
    "a workbook": ("a.xlsx", workbook()),
    "JSON lines": ("a.jsonl", "\r\n".join(map(json.dumps, RECORDS))),
    "a JSON list": ("a.json", RECORDS),
}


@pytest.mark.parametrize(("name", "content"), SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it(project, name, content):
    run = import_(project, content, name)
    assert [column.prompt_name for column in run.columns.all()] == ROWS[0][2:]
    cells = [stored.cell for stored in cells_of(run)]
    assert [cell.output for cell in cells] == [text for row in ROWS[1:] for text in row[2:]]
    assert "".join(cell.status[0] for cell in cells) == "fppffppp"
    assert summary_of(run).overall.counted("decided") == {"nobody": 2, "rules": 6}
    assert import_(project, text_of(","), "a.csv") == run


@pytest.mark.parametrize("check", ["auto-match", "equals"])
@pytest.mark.parametrize("text", ["{{ 6 * 7 }}", "{% oops", "file://notes.txt", "=A1", "a\ud800"])
def test_text_is_only_data(project, text, check):
    record = {"input": text, "reference": text, "output": text, "output 2": "42"}
    run = import_(project, json.dumps(record), "a.jsonl", standard=against_reference(check))
    same, other = cells_of(run)
    assert (same.cell.status, other.cell.status) == ("pass", "fail")
    assert (same.test.vars, same.cell.prompt) == ({"input": text, "reference": text}, text)


@pytest.mark.parametrize("check", CHECKS)
def test_each_offered_check_needs_only_a_reference(project, check):
    right, wrong = {"choice": "AB", "sql-equals": ("SELECT a FROM t", "SELECT b FROM t")}.get(
        check, ("12", "98")
    )
    text = f"input,reference,output\nq,{right},{right}\nq,{right},{wrong}"
    assert counts_of(import_(project, text, "a.csv", standard=against_reference(check))) == [
        1,
        1,
        0,
    ]


def test_chosen_roles_and_checks_make_another_run(project):
    text = "Frage,Soll,Ist,Id\nWo?,Bonn,Nicht Berlin sondern Bonn,t1"
    roles = {"frage": Role.INPUT, "SOLL": Role.REFERENCE, "Ist": Role.OUTPUT}
    exact, loose = (
        import_(project, text, "a.csv", roles=roles, standard=against_reference(check))
        for check in ("equals", "icontains")
    )
    assert (counts_of(exact), counts_of(loose)) == ([0, 1, 0], [1, 0, 0])
    assert cells_of(loose)[0].cell.row.key == "id:t1"


def test_inputs_are_named_as_in_a_dataset(project):
    titles = ["Order no.", "order_no", "Customer question", "reference"]
    record = dict(zip(titles, "abcd", strict=True)) | {"gold": "e", "output": "f"}
    run = import_(project, [record], "a.json", roles=dict.fromkeys(titles, Role.INPUT))
    names = ["order_no_input", "order_no", "customer_question", "reference_input", "reference"]
    assert cells_of(run)[0].test.vars == dict(zip(names, "abcde", strict=True))


def test_a_missing_output_is_an_error_and_an_empty_one_is_graded(project):
    records = [{"input": "q", "reference": "a", **more} for more in ({"output": ""}, {})]
    assert counts_of(import_(project, records, "a.json")) == [0, 1, 1]


def test_any_ideal_answer_will_do(project):
    records = [{"input": "q", "ideal": ["a", "b", "c"], "output": text} for text in "bd"]
    assert counts_of(import_(project, records, "a.json")) == [1, 1, 0]


SAMPLE = {"input": [{"role": "user", "content": "Capital?"}], "ideal": ["Paris", "paris"]}
REFUSED = {
    "unknown names": ("a.csv", "a,b\n1,2", {}, "Say which columns hold outputs: “a” or “b”"),
    "two references": ("a.csv", "gold,expected,output\n1,2,3", {}, "which one is the reference"),
    "no such column": ("a.csv", "a,b\n1,2", {"c": Role.OUTPUT}, "no column “c”. The table has"),
    "no rows": ("a.csv", "input,output\n", {}, "no rows"),
    "a late long row": ("a.csv", "input,output\n" + "1,2\n" * 300 + "1,2,3", {}, "a.csv:302"),
    "not a record": ("a.jsonl", '{"output": 1}\n[1]', {}, "a.jsonl:2: Each record must be a map"),
    "tests": ("a.jsonl", json.dumps(SAMPLE), {}, "under `tests` in a config"),
}


@pytest.mark.parametrize(("name", "text", "roles", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_cause(project, name, text, roles, cause):
    with pytest.raises(ConfigError, match=cause):
        import_(project, text, name, roles=roles)
    assert not Run.objects.exists()


def test_openai_evals_samples_run_as_tests(project, tmp_path):
    (tmp_path / "samples.jsonl").write_text(json.dumps(SAMPLE))
    config = {"prompts": ["Paris.", "Rome."], "providers": ["echo"], "tests": "samples.jsonl"}
    assert counts_of(run_config(config, project, folder=tmp_path)) == [1, 1, 0]
