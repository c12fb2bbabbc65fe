"""Which of a run's tests cannot fail, going by their definitions, so even where a cell errored."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from django.db.models import Q

from evalsite.reports.scans import Graders
from evalsite.runs.models import Definition, Run
from grading.assertions import compile_json
from grading.leniency import can_fail

_KEYS = ("weight", "threshold")
_ZERO = re.compile(r'"(?:weight|threshold)": "?(?:-|0(?!\.0*[1-9]))')


def graders_that_cannot_fail(run: Run, graders: Iterable[Graders]) -> set[Graders]:
    definitions = Definition.objects.filter(run=run)
    named = Q.create([("text__contains", f'"{key}":') for key in _KEYS], Q.OR)
    texts = definitions.filter(named).values_list("digest", "text")
    if not any(_ZERO.search(text) for _digest, text in texts.iterator()):
        return {each for each in graders if each[1] == "[]"}
    known = dict(definitions.values_list("digest", "text"))
    return {
        (settings, listed)
        for settings, listed in graders
        if not can_fail(
            [compile_json(known[each]) for each in json.loads(listed)], json.loads(known[settings])
        )
    }
