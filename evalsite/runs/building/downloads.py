"""A dataset's version as a file that can be uploaded again."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from itertools import chain

from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.datasets.lookup import entries_in
from evalsite.datasets.models import DatasetVersion
from evalsite.runs.exports.encoding import for_text, in_chunks, json_bytes
from evalsite.runs.exports.sheets import guarded
from grading.jsontext import as_text


def _as_csv(version: DatasetVersion) -> Iterator[bytes]:
    yield "\ufeff".encode()  # Without it, Excel does not take the file for UTF-8.
    rows = (
        [as_text(cells.get(column, "")) for column in version.columns]
        for _position, cells, _extras in entries_in(version)
    )
    for row in chain([version.columns], rows):
        line = io.StringIO()
        csv.writer(line).writerow(map(guarded, row))
        yield for_text(line.getvalue()).encode()


def _as_json_lines(version: DatasetVersion) -> Iterator[bytes]:
    """Unlike a table, it keeps the types of values and each test's own checks."""
    for _position, cells, extras in entries_in(version):
        variables = {column: cells.get(column, "") for column in version.columns}
        yield json_bytes({"vars": variables, **(extras or {})}) + b"\n"


FORMATS = {
    "csv": ("text/csv; charset=utf-8", _as_csv),
    "jsonl": ("application/x-ndjson", _as_json_lines),
}


def download(*, version: DatasetVersion, actor: User, ending: str) -> StreamingHttpResponse:
    require(actor, version.dataset.project_id, Ability.VIEW)
    if ending not in FORMATS:
        raise Http404
    content_type, write = FORMATS[ending]
    stem = slugify(version.dataset.name, allow_unicode=True) or "tests"
    disposition = content_disposition_header(True, f"{stem}-{version.number}.{ending}")
    return StreamingHttpResponse(
        in_chunks(write(version)),
        content_type=content_type,
        headers={"Content-Disposition": disposition},
    )
