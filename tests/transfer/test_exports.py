"""Every format, and the way back from those that have one."""

import csv
import io
import json
import re
from collections import Counter
from xml.etree import ElementTree

import html5lib
import msgspec
import openpyxl
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evalsite.accounts.projects import project_named
from evalsite.configs.plan import ConfigError
from evalsite.runs import rollups
from evalsite.runs.adjudications import adjudicate, history_of
from evalsite.runs.exports import files, sections, sheets
from evalsite.runs.filters import Filter
from evalsite.runs.models import Run
from evalsite.runs.summaries import summary_of
from grading.yamltext import load_yaml
from tests.model_server import ModelServer, verdict
from tests.runs.building import planned_run, run_config
from tests.transfer.files import cells_of, counts_of, exported, import_

STATUSES = ("pass", "fail", "error")


def strict_json(data):
    return json.loads(data.decode(), parse_constant=pytest.fail)


def from_results(results):
    return [(each["status"], each["response"].get("output")) for each in results]


def from_lines(header, *lines):
    return [(line[header.index("status")], line[header.index("output")]) for line in lines]


def from_xlsx(data):
    sheet = openpyxl.load_workbook(io.BytesIO(data)).active
    assert not [cell for row in sheet for cell in row if cell.data_type == "f" or cell.hyperlink]
    return from_lines(*sheet.values)


def from_junit(data):
    root = ElementTree.fromstring(data)
    tags = {"failure": "fail", "error": "error"}
    cells = [
        (tags.get(case[0].tag, "pass"), case.findtext("system-out"))
        for case in root.iter("testcase")
    ]
    found = Counter(status for status, _ in cells)
    assert [int(root.get(name)) for name in ("tests", "failures", "errors")] == [
        len(cells),
        found["fail"],
        found["error"],
    ]
    return cells


def page_of(text):
    page = html5lib.parse(text, namespaceHTMLElements=False)
    assert not [each for each in page.iter() if each.tag in ("script", "img", "a", "link", "em")]
    return page


def from_markdown(data):
    page = page_of(MarkdownIt().enable("table").render(data.decode()))
    rows = page.findall(".//table")[-1].findall("tbody/tr")
    return [(row[3].text, "\n".join(row[5].itertext())) for row in rows]


def from_html(data):
    cells = page_of(data.decode()).findall(".//td[b]")
    return [(cell.find("b").get("class"), cell.findtext("p")) for cell in cells]


# Each gives the status and output of every cell, read by a parser that is not the exporter's.
READERS = {
    "json": lambda data: from_results(strict_json(data)["results"]["results"]),
    "jsonl": lambda data: from_results(map(strict_json, data.splitlines())),
    "yaml": lambda data: from_results(load_yaml(data.decode())["results"]["results"]),
    "csv": lambda data: from_lines(*csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))),
    "xlsx": from_xlsx,
    "xml": from_junit,
    "md": from_markdown,
    "html": from_html,
}


def config_of(outputs, **more):
    tests = [{"vars": {"n": n}, "providerOutput": output} for n, output in enumerate(outputs)]
    checks = {"assert": [{"type": "contains", "value": "good", "metric": "quality"}]}
    return {"prompts": ["a"], "providers": ["echo"], "defaultTest": checks, "tests": tests, **more}


def override(cell, actor, *verdicts):
    for revision, each in enumerate(verdicts):
        adjudicate(
            cell_id=cell.pk, actor=actor, verdict=each, note=f"说明 {revision}", revision=revision
        )


@pytest.fixture
def mixed(project, editor):
    """Two columns of: a pass, a fail, a fail that a person passed, and an error."""
    config = config_of(["good", "bad", "odd", "good"], prompts=["a", "b"])
    config["tests"][3]["assert"] = [{"type": "llm-rubric", "value": "No judge is set up"}]
    run = run_config(config, project)
    for stored in cells_of(run)[4:6]:
        override(stored.cell, editor, "pass")
    return run


FILTERS = {
    "whole": (None, [4, 2, 2]),
    "by status": (Filter(status="fail"), [0, 2, 0]),
    "one column": (Filter(hide=(0,)), [2, 1, 1]),
    "by text": (Filter(q="odd", column=1), [1, 0, 0]),
    "nothing": (Filter(q="nowhere"), [0, 0, 0]),
}


@pytest.mark.parametrize(("wanted", "counts"), FILTERS.values(), ids=FILTERS)
def test_every_format_has_the_same_counts(mixed, wanted, counts):
    for ending, read in READERS.items():
        found = Counter(status for status, _ in read(exported(mixed, ending, wanted)))
        assert [found[status] for status in STATUSES] == counts, ending
    summary = strict_json(exported(mixed, "json", wanted))["results"]
    assert [summary["stats"][name] for name in ("successes", "failures", "errors")] == counts
    names = ("testPassCount", "testFailCount", "testErrorCount")
    assert [sum(each["metrics"][name] for each in summary["prompts"]) for name in names] == counts
    for ending in ("md", "html"):
        assert (
            "{} passed, {} failed, {} error".format(*counts)
            in exported(mixed, ending, wanted).decode()
        )


TEXTS = [
    '[PASS] a,"b"\nc',
    "我们明天去北京 🙂",
    "007",
    "1e3",
    "<script>alert(1)</script> ]]> *a* | [b](http://b.example) ![c](c) &amp; \\",
    "<r><t>&</t></r>",
    "https://a.example",
]
FORMULAS = ["=1+1", "+cmd|' /C x'!A0", "- an item", "@SUM(A1)", "\t=1", " =1", "'=1", "{=1}"]


@pytest.mark.parametrize("ending", READERS)
def test_text_survives(project, ending):
    run = run_config(config_of(TEXTS), project)
    assert READERS[ending](exported(run, ending)) == [("fail", text) for text in TEXTS]


def test_no_text_becomes_a_formula(project):
    run = run_config(config_of(FORMULAS), project)
    assert [text for _, text in READERS["xlsx"](exported(run, "xlsx"))] == FORMULAS
    shown = [text for _, text in READERS["csv"](exported(run, "csv"))]
    assert not [text for text in shown if re.match(r"\s*[-+=@]", text)]


@settings(derandomize=True)
@given(st.text("'=+-@ \t\r\n1.a"))
def test_the_guard_against_formulas_can_be_undone(text):
    assert sheets.unguarded(sheets.guarded(text)) == text


@pytest.mark.parametrize("ending", READERS)
def test_a_file_is_valid_whatever_the_output(project, ending):
    config = config_of(["a\0b\ud800c\x1b\uffff", {"n": float("nan"), "\ud800": 1}])
    config["tests"][0]["vars"] = {"\ud800": float("inf")}
    (_, text), _ = READERS[ending](exported(run_config(config, project), ending))
    assert text[:5] == ("a\0b\ud800c" if "json" in ending else "a\ufffdb\ufffdc")


def test_a_workbook_says_what_does_not_fit(project, monkeypatch):
    monkeypatch.setattr(sheets, "_MOST_EXCEL_ROWS", 3)
    data = exported(run_config(config_of(["🙂" * 20_000, "b", "c"]), project), "xlsx")
    first, second = (from_lines(*each.values) for each in openpyxl.load_workbook(io.BytesIO(data)))
    assert first[0][1].endswith("🙂… [3,667 more characters do not fit in a cell]")
    assert [first[1], *second] == [("fail", "b"), ("fail", "c")]


def test_junit_does_not_pass_an_unfinished_run(project):
    assert from_junit(exported(planned_run(config_of(["good"]), project), "xml")) == [
        ("error", None)
    ]


def test_json_is_what_scripts_for_promptfoo_read(project):
    members = [{"type": "contains", "value": word} for word in ("go", "no")]
    config = config_of(["good"], description="Scripted")
    config["tests"][0] |= {
        "metadata": {"tier": 1},
        "assert": [{"type": "assert-set", "assert": members}],
    }
    run = run_config(config, project)
    written = strict_json(exported(run, "json"))
    (result,) = written["results"]["results"]
    assert (written["evalId"], written["config"]["description"]) == (str(run.pk), "Scripted")
    plain = ("success", "score", "failureReason", "namedScores", "vars", "metadata")
    assert [result[key] for key in plain] == [False, 0.75, 1, {"quality": 1}, {"n": 0}, {"tier": 1}]
    components = [
        (c["assertion"]["type"], c["pass"]) for c in result["gradingResult"]["componentResults"]
    ]
    assert components == [
        ("contains", True),
        ("assert-set", False),
        ("contains", True),
        ("contains", False),
    ]
    assert result["tokenUsage"]["total"] == 0 and result["testCase"]["assert"][0]["value"] == "good"


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
def test_verdicts_and_text_come_back(project, editor, ending):
    config = config_of([*TEXTS, *FORMULAS, "good", "-5", " a\r\nb "], prompts=["a", "=b"])
    config["tests"][0]["assert"] = [{"type": "javascript", "value": "output.no.such"}]
    config["tests"][0]["threshold"] = 0.5
    run = run_config(config, project)
    override(cells_of(run)[2].cell, editor, "pass")

    def facts(run):
        cells = (each.cell for each in cells_of(run))
        return [(c.status, c.machine_status, c.error_kind, c.score, c.output) for c in cells]

    back = import_(project, exported(run, ending), f"run.{ending}")
    assert facts(back) == facts(run)
    assert [column.prompt_name for column in back.columns.all()] == ["a", "=b"]


def test_a_spreadsheet_may_save_our_csv_again(project):
    text = "Row;Column;Status;Machine status;Score;Output\r\n1;1;PASS;fail;0,25;Hi\r\n"
    cell = cells_of(import_(project, text, "a.csv"))[0].cell
    assert (cell.status, cell.machine_status, cell.score) == ("pass", "fail", 0.25)
    with pytest.raises(ConfigError, match=":2: `score` must be a number"):
        import_(project, text.replace("0,25", "1,250"), "a.csv")


def everything_in(run):
    def cell_facts(stored):
        own = ("id", "run_id", "row_id", "adjudication_id", "_state")
        kept = ("verdict", "note", "created_at", "sight", "standard", "cause", "overrules")
        steps = list(history_of(stored.cell.pk).values_list(*kept, "replaces__note"))
        fields = {name: value for name, value in vars(stored.cell).items() if name not in own}
        row = stored.cell.row
        place = (row.test_index, row.repeat, row.key, row.columns, row.vars)
        return fields, place, stored.test.as_written(), [each[1:] for each in stored.results], steps

    columns = list(run.columns.values_list("key", "prompt_name", "prompt", "derived_metrics"))
    sizes = (run.suite.name, run.test_count, run.row_count, run.cell_count, run.version.source)
    facts = (run.tags, run.git_commit, run.git_branch, run.setup.funnel, run.finished_at)
    return (
        sizes,
        facts,
        columns,
        summary_of(run).marks,
        [cell_facts(each) for each in cells_of(run)],
    )


def test_our_json_imports_whole(transactional_db, project, editor, admin, tmp_path):
    (tmp_path / "note.txt").write_text("good, from a file")
    rules = [{"type": "equals", "value": "x", "weight": 0, "metric": "m{{n}}"}]
    steps = {"type": "fallback", "assert": [{"type": "contains", "value": w} for w in "ab"]}
    with ModelServer({"judge": verdict(True), "down": 400}) as server:
        config = config_of(["good", "bad\0", {"good": 1}], prompts=["a {{n}}", "b"])
        judge = {"type": "llm-rubric", "value": "Is kind", "provider": server.provider("judge")}
        config["defaultTest"]["assert"] += [judge, *rules, steps]
        config["tests"] += [
            {"vars": {"n": ["x", "y"]}, "options": {"transform": "output + ' good'"}, "id": "t"},
            {"vars": {"n": "file://note.txt"}, "prompts": ["a {{n}}"], "metadata": {"tier": "a"}},
            {"provider": server.provider("down"), "assert": [{"type": "max-score"}]},
            {"options": {"transform": "output.no.such"}},
            {
                "providerOutput": "good a",
                "assert": [{**judge, "provider": server.provider("down")}],
            },
        ]
        config |= {
            "evaluateOptions": {"repeat": 2},
            "evalsite": {"funnel": True},
            "tags": {"a": "b"},
        }
        config |= {
            "derivedMetrics": [{"name": "twice", "value": "quality * 2"}],
            "description": "All",
        }
        run = run_config(config, project, folder=tmp_path)
    Run.objects.filter(pk=run.pk).update(git_commit="abc123", git_branch="main")
    run.refresh_from_db()
    assert summary_of(run).overall.counted("error").keys() == {"check", "grader", "provider"}
    cells = [each.cell for each in cells_of(run)]
    override(cells[0], editor, "pass", "fail", "undo")
    override(cells[1], admin, "fail", "undo")
    one_check = {"position": 0, "cause": "grader_wrong", "verdict": "fail", "note": ""}
    adjudicate(cell_id=cells[2].pk, actor=editor, revision=0, **one_check)

    data = exported(run, "json")
    back = import_(project_named("elsewhere"), data)
    assert everything_in(back) == everything_in(run)
    assert rollups.drift(back) == {}
    assert (back.trusted, back.setup.trusted, back.version.trusted) == (False, False, False)
    assert str(tmp_path).encode() not in data
    scores = json.loads(data)["results"]["prompts"][0]["metrics"]["namedScores"]
    assert scores["twice"] == 2 * scores["quality"] != run.columns.first().derived_metrics["twice"]
    twice_removed = import_(project, exported(back, "json"))
    for each in (back, twice_removed):
        assert {str(step.actor) for step in history_of(each.first_id)} == {"eddie (imported)"}


def test_part_of_a_run_does_not_pass_for_the_whole(mixed, project):
    part = import_(project, exported(mixed, "json", Filter(status="pass", column=1)))
    assert (counts_of(part), part.filtered, part.columns.get().prompt) == ([2, 0, 0], True, "b")
    Run.objects.filter(pk=mixed.pk).update(state="cancelled")
    mixed.refresh_from_db()
    assert import_(project, exported(mixed, "json")).state == "stopped"


class Note(msgspec.Struct):
    cell: int
    text: str


arrived = []


def export_section(excerpt):
    return [Note(stored.cell.pk, "hello") for _, stored in excerpt.cells()][:1]


def import_section(arrival, records):
    notes = (msgspec.convert(record, Note) for record in records)
    arrived[:] = [(arrival.cell_id(note.cell), note.text) for note in notes]


def test_a_registered_section_rides_along(mixed, project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sections, "_modules", dict(sections._modules))
        sections.register("notes", __name__)
        data = exported(mixed, "json")
        with pytest.raises(ConfigError, match="section “notes” cannot be read"):
            import_(project, data.replace(b'"hello"', b"7"))
        assert Run.objects.count() == 1
        assert [(import_(project, data).first_id, "hello")] == arrived
    assert "“notes” is unknown" in import_(project_named("older"), data).warnings[0]


def test_yaml_holds_what_json_does(project):
    odd = ["no", "NULL", "~", "0o7", "a: b", " a", "", "a\x85b\u2028c\x7f\n", "😀", "k" * 2000]
    values = {text: text for text in odd} | {"n": [1e-7, 1e22, 10**30, 1, 1.0, True, None, {}, []]}
    run = run_config(config_of(["good"]) | {"tests": [{"metadata": {"odd": values}}]}, project)
    expected = strict_json(exported(run, "json"))["results"]
    for load in (load_yaml, yaml.safe_load):
        assert repr(load(exported(run, "yaml").decode())["results"]) == repr(expected)


def test_an_export_that_fails_leaves_no_part_of_a_file(mixed, monkeypatch, tmp_path):
    def broken(*_):
        yield b"row,column\n"
        raise OSError

    monkeypatch.setattr(files, "stream", broken)
    with pytest.raises(OSError):
        files.write_file(mixed, tmp_path / "run.csv")
    assert list(tmp_path.iterdir()) == []
