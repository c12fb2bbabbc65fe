import csv
import io
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from evalsite.configs.plan import ConfigError
from evalsite.configs.tables import read_table

CLEAN = 'q,code,__expected\n"Zoë, hi",007,a\nb,1234567890123456789,\n'
SEMICOLONS = "q;code;__expected\nZoë, hi;007;a\nb;1234567890123456789;\n"
SAVED_AS = {
    "clean": CLEAN,
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "a sep line": "sep=;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("a\n", "a\n,,\n\n"),
    "a title": "Tests, May\n\n" + SEMICOLONS,
    "a padded title": "Tests,,\n" + CLEAN,
    "header case": CLEAN.replace("q,code,__expected", "Q,Code ,__Expected"),
    "spaces after a closing quote": CLEAN.replace('",', '" ,').replace(",a\n", ',"a" \n'),
    "spaces after commas": 'q, code, __expected\n"Zoë, hi", 007, a\nb, 1234567890123456789\n',
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_however_it_was_saved(load, text):
    rows = load(
        "providers: [echo]\nprompts: ['{{q}}{{code}}']\ntests: t.csv", {"t.csv": text}
    ).tests
    assert [(row.vars["q"], row.vars["code"], len(row.assertions)) for row in rows] == [
        ("Zoë, hi", "007", 1),
        ("b", "1234567890123456789", 0),
    ]


def cells(data, name="t.csv", sheet=None):
    table = read_table(data, name, sheet)
    return [table.header, *(row for _, row in table.rows)]


@pytest.mark.parametrize("title", ["Bot answers, 4 Jan;;\n;;\n", "Bot answers\n", ""])
@pytest.mark.parametrize("name", ["Ticket no.", "gpt-4.1", "Correct?", "Is it polite?"])
def test_a_title_above_names_with_marks(title, name):
    table = [[name, "Question", "Reply"], ["7", "Where is it? I paid.", "On its way."]]
    assert cells((title + "\n".join(map(";".join, table))).encode()) == table


REFUSED = {
    "sentences with bare commas": (b"Question\nHi, sorry, why?\nOh, well, no.\n", "2: Column 2"),
    "too many fields": (b'a,b\n"1\n",2\n1,2,3\n', "t.csv:4: Column 3"),
    "one column with bare commas": (b"question\nhello, you\nbye, you\n", "t.csv:2: Column 2"),
    "an open quote": (b'a,b\n1,"2\n3,4\n', "t.csv:2: A quoted value"),
    "a repeated name": (b"a,a\n1,2\n", "Two columns"),
    "another encoding": ("a\nZoë".encode("cp1252"), "not UTF-8"),
    "copied from a chat": (b"```csv\na,b\n1,2\n```", "lines of ```"),
    "nothing": (b"\n", "empty"),
}


@pytest.mark.parametrize(("data", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(data, message):
    with pytest.raises(ConfigError, match=message):
        cells(data)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.lists(st.text('ab ,;\t"\n0', max_size=6), min_size=2, max_size=2), max_size=5),
    st.sampled_from(",;\t"),
)
def test_what_is_written_is_read(rows, delimiter):
    written = [["q", "code"], *(row for row in rows if "".join(row).strip())]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(written)
    assert cells(text.getvalue().encode()) == written


def workbook(value, number_format=None):
    book, data = Workbook(), io.BytesIO()
    book.active.title = "Easy"
    book.active.append(["easy"])
    sheet = book.create_sheet("Hard")
    sheet.append(["hard"])
    sheet.append([value])
    if number_format:
        sheet["A2"].number_format = number_format
    book.save(data)
    return data.getvalue()


SHOWN = [
    (0, None, "0"),
    (False, None, "FALSE"),
    (3.0, None, "3"),
    (0.1 + 0.2, None, "0.3"),
    (7, "000", "007"),
    (0.125, "0%", "13%"),
    (-1234.5, '"$"#,##0.00;("$"#,##0.00)', "($1,234.50)"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (5551234, "000-0000", "555-1234"),
    (date(2031, 4, 9), "mm-dd-yy", "2031-04-09"),
    (datetime(2031, 4, 9, 15, 5), "d mmm yyyy h:mm AM/PM", "9 Apr 2031 3:05 PM"),
    (timedelta(hours=26, minutes=3), "[h]:mm", "26:03"),
]


@pytest.mark.parametrize(("value", "number_format", "shown"), SHOWN)
def test_a_cell_is_read_as_the_sheet_shows_it(value, number_format, shown):
    assert cells(workbook(value, number_format), "t.xlsx", "Hard") == [["hard"], [shown]]


@pytest.mark.parametrize(
    ("data", "sheet", "message"),
    [
        (workbook(1), "Mild", "has “Easy” and “Hard”"),
        (workbook("=1+1"), "2", "A2 has no saved result"),
        (b"a,b", None, "not an XLSX workbook"),
    ],
    ids=["an unknown sheet", "an uncalculated formula", "no workbook"],
)
def test_refused_workbook(data, sheet, message):
    with pytest.raises(ConfigError, match=message):
        cells(data, "t.xlsx", sheet)
