"""A suite's audit log, to read or to download."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice

from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from evalsite.pages.shell import PageRequest
from evalsite.pages.suites import enter_suite
from evalsite.review import audit
from evalsite.runs.exports.encoding import for_text, in_chunks
from evalsite.runs.exports.sheets import guarded
from evalsite.runs.models import IDS_A_RUN

_PAGE_SIZE = 100


@require_safe
def audit_log(request: PageRequest, suite_id: int) -> HttpResponse:
    suite = enter_suite(request, suite_id)
    try:
        found = audit.events(suite_id, request.GET.get("cursor", ""))
    except ValidationError as error:
        raise BadRequest from error
    page = list(islice(found, _PAGE_SIZE))
    named = suite.runs.filter(pk__in={event.cell // IDS_A_RUN for event in page})
    context = {
        "suite": suite,
        "events": page,
        "kept_runs": set(named.values_list("number", flat=True)),
        "older": next(found, None) and page[-1].cursor,
    }
    return render(request, "review/audit.html", context)


@require_safe
def audit_csv(request: PageRequest, suite_id: int) -> StreamingHttpResponse:
    enter_suite(request, suite_id)
    lines = in_chunks(chain([b"\xef\xbb\xbf"], _lines(suite_id)))
    saved_as = {"Content-Disposition": f'attachment; filename="audit-{suite_id}.csv"'}
    return StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8", headers=saved_as)


def _lines(suite_id: int) -> Iterator[bytes]:
    rows = ([getattr(event, name) for name in audit.FIELDS] for event in audit.events(suite_id))
    for row in chain([audit.FIELDS], rows):
        line = io.StringIO()
        csv.writer(line).writerow(guarded(for_text(str(value))) for value in row)
        yield line.getvalue().encode()


urlpatterns = [
    path("suites/<int:suite_id>/audit/", audit_log, name="audit"),
    path("suites/<int:suite_id>/audit.csv", audit_csv, name="audit-csv"),
]
