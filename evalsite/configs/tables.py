"""The one reader of CSV, TSV and XLSX. Every cell is text, as the person who saved it saw it."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from evalsite.configs.files import reading, refuse_code_fence
from evalsite.configs.findings import refusal
from evalsite.configs.plan import Fault, Place
from grading.phrases import counted, quoted

Row = tuple[int, list[str]]

WORKBOOK_ENDINGS = (".xlsx", ".xlsm")
TABLE_ENDINGS = (".csv", ".tsv", *WORKBOOK_ENDINGS)
MAX_CELL_SIZE = 20_000_000
MAX_COLUMNS = 2_000
_DELIMITERS = ",;\t|"
_SAMPLE_LINES, _SAMPLE_ROWS, _MOST_TITLE_ROWS = 200, 30, 6
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")


@dataclass
class Table:
    name: str
    line: int  # Of the header.
    header: list[str]
    # Streamed, and each as long as the header. Blank rows are left out. Raises ConfigError.
    rows: Iterator[Row]
    notes: list[Fault]  # What was passed over. Whole once `rows` has been read.


def read_table(data: bytes | Path, name: str, sheet: str | None = None) -> Table:
    """`name` tells the format by its ending. `sheet` is a name, or a number from 1.

    Raises ConfigError.
    """
    ending = Path(name).suffix.lower()
    if ending in _OTHER_WORKBOOKS:
        raise refusal(Place(name), f"{ending} files are not supported. Save it as .xlsx or .csv.")
    if ending in WORKBOOK_ENDINGS:
        from evalsite.configs.workbooks import sheet_rows

        rows = _filled(sheet_rows(data, name, sheet))
    else:
        rows = _filled(_text_rows(data, name))
    start = list(islice(rows, _SAMPLE_ROWS))
    if not start:
        raise refusal(Place(name), "This table is empty.")
    titles = _title_rows(start)
    notes = [
        Fault(Place(name, line), f"{quoted(' '.join(cells).strip())} is read as a title, not data.")
        for line, cells in start[:titles]
    ]
    line, cells = start[titles]
    if len(cells) > MAX_COLUMNS:
        raise refusal(Place(name, line), f"A table may have {MAX_COLUMNS:,} columns at most.")
    names = [cell.strip() for cell in cells]
    header = [each for each in names if each]
    if repeated := [each for each, count in Counter(header).items() if count > 1]:
        raise refusal(Place(name, line), f"Two columns are named {quoted(repeated[0])}.")
    body = _fitted(chain(start[titles + 1 :], rows), names, name, notes)
    return Table(name, line, header, body, notes)


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(cell.strip() for cell in row[1]))


def _fitted(rows: Iterable[Row], names: list[str], file: str, notes: list[Fault]) -> Iterator[Row]:
    width = max(index for index, name in enumerate(names) if name) + 1
    unnamed = [index for index in range(width) if not names[index]]
    noted: set[int] = set()
    line, cells = 0, [""]
    for line, cells in rows:
        for index in range(width, len(cells)):
            if cells[index].strip():
                raise refusal(
                    Place(file, line),
                    f"Column {index + 1} of this row holds {quoted(cells[index], 30)}, but the "
                    f"header has {counted(width, 'column')}. Name that column, put quotes around "
                    "a value that holds the separator, or remove any title above the header.",
                )
        cells = cells[:width] + [""] * (width - len(cells))
        for index in reversed(unnamed):
            if cells.pop(index).strip() and index not in noted:
                noted.add(index)
                note = f"Column {index + 1} has no name, so it is left out."
                notes.append(Fault(Place(file, line), note))
        yield line, cells
    if cells[0].strip().lower() in ("total", "totals", "grand total", "sum", "average"):
        note = f"The last row, {quoted(cells[0])}, is read as data. Remove it if it is a summary."
        notes.append(Fault(Place(file, line), note))


def _width(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _looks_like_header(cells: list[str]) -> bool:
    """Names are short. One such as “Is it polite?” reads as a sentence, but most do not."""
    names = [cell.strip() for cell in cells if cell.strip()]
    marked = [name for name in names if re.search("[.?!]", name)]
    if marked and any(cell.startswith(" ") for cell in cells):  # One sentence, cut at its commas.
        return False
    sentences = sum(len(name.split()) > 2 for name in marked)
    are_short = all(re.fullmatch(r"[^\W\d].{0,60}|#", name) for name in names)
    return are_short and sentences * 2 < len(names)


def _title_rows(rows: list[Row]) -> int:
    """How many rows stand above the header: those much narrower than the table below them."""
    first = rows[0][1]
    title = next(cell.strip() for cell in first if cell.strip())
    could_be_name = _width(first) > 1 or title.isidentifier()
    if any(cell.strip().startswith("__") for cell in first):
        return 0
    for index, (line, cells) in enumerate(rows[1 : _MOST_TITLE_ROWS + 1], 1):
        set_apart = line > rows[index - 1][0] + 1 and "\n" not in "".join(rows[index - 1][1])
        wider = _width(cells) > max(_width(above) for _, above in rows[:index])
        below = [row for _, row in rows[index + 1 :]]
        if not below or not _looks_like_header(cells):
            continue
        if wider and any(cell.strip().startswith("__") for cell in cells):
            return index
        if wider and all(not "".join(row[len(cells) :]).strip() for row in below):
            as_wide = sum(len(row) == len(cells) for row in below) * 2 > len(below)
            narrow = all(_width(above) == 1 for _, above in rows[:index])
            if as_wide and (set_apart or (narrow and not (could_be_name and title.islower()))):
                return index
        lone_name = _width(cells) == 1 and "".join(cells).strip().isidentifier()
        if set_apart and lone_name and not could_be_name and max(map(_width, below)) == 1:
            return index
    return 0


def _text_rows(data: bytes | Path, name: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_SIZE))
    with reading(name):
        stream = io.BytesIO(data) if isinstance(data, bytes) else data.open("rb")
        with io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as lines:
            start = list(islice(lines, _SAMPLE_LINES))
            refuse_code_fence("".join(start[:1]), Place(name, 1))
            if start and "\0" in start[0]:
                raise refusal(Place(name), "This file is not UTF-8 text. Save it as “CSV UTF-8”.")
            if start and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', start[0], re.I)):
                start[0], delimiter = "\n", declared[1]
            else:
                choices = "\t" + _DELIMITERS if name.lower().endswith(".tsv") else _DELIMITERS
                delimiter = max(choices, key=lambda each: _fit(start, each))
            # A header typed as `a, b, c` shows that the space belongs to the separator.
            header = next((line for line in start if delimiter in line), "")
            spaced = 0 < header.count(delimiter + " ") == header.count(delimiter)
            spaced = spaced and _fit(start, delimiter)[0]
            yield from _parsed(chain(start, lines), delimiter, spaced, name)


def _parsed(lines: Iterable[str], delimiter: str, spaced: bool, name: str) -> Iterator[Row]:
    written: list[str] = []  # The lines of the row that is being read.

    def noted(text: str) -> str:
        written.append(text)
        return text

    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    padded = re.compile(rf'(?<![^{re.escape(delimiter)}])( *+"(?:[^"]++|"")*+") *')
    rows, line = read(map(noted, lines)), 1
    try:
        while True:
            try:
                cells = next(rows, None)
            except csv.Error:  # Spaces after a closing quote are invisible, and mean nothing.
                cells = next(read([padded.sub(r"\1", "".join(written))]))
            if cells is None:
                return
            yield line, cells
            line = rows.line_num + 1
            written.clear()
    except csv.Error as error:
        problem = (
            f"A cell may hold {MAX_CELL_SIZE // 1_000_000} MB at most."
            if "field limit" in str(error)
            else "A quoted value in this row does not end at its closing quote. Put quotes "
            'around the whole value, and write each quote inside it twice ("").'
        )
        raise refusal(Place(name, line), problem) from error


def _fit(lines: list[str], delimiter: str) -> tuple[bool, float, int, int]:
    """How well a separator explains the start of a file: the higher the better."""
    parsed = csv.reader(lines, delimiter=delimiter)
    try:
        rows = list(islice(_filled((parsed.line_num, cells) for cells in parsed), _SAMPLE_ROWS))
    except csv.Error:
        rows = []
    titles = _title_rows(rows) if rows else 0
    table = [cells for _, cells in rows[titles:]]
    if not table or len(table[0]) < 2:
        return False, 0, 0, 0
    as_wide = sum(len(cells) == len(table[0]) for cells in table)
    return True, as_wide / len(table), -titles, len(table[0])
