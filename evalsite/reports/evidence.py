"""Whether a run is whole enough to judge. A shortfall is never the product's fault."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from evalsite.datasets import names
from evalsite.reports import wording
from evalsite.reports.phrases import gettext as _
from evalsite.reports.policies import Policy, pinned_version
from evalsite.reports.shapes import Shortfall
from evalsite.reports.sheets import Sheet, counted
from evalsite.runs.models import Run
from evalsite.suites import rubrics


def shortfalls(
    sheet: Sheet, policy: Policy, columns: Sequence[int], *, machine: bool
) -> list[Shortfall]:
    found = [*_of_the_run(sheet), *_of_the_pins(sheet.run, policy)]
    if sheet.run.state == Run.State.DONE:  # Until then, these would only repeat that it is not.
        found += [each for at in columns for each in _of_a_column(sheet, policy, at, machine)]
    return found


def _of_the_run(sheet: Sheet) -> Iterator[Shortfall]:
    run = sheet.run
    if run.state != Run.State.DONE:
        under_way = run.state in Run.ACTIVE and not run.interrupted
        yield Shortfall(
            "unfinished",
            _("The run has not finished: %(done)s of %(cells)s are graded.")
            % {
                "done": f"{run.cell_count - sheet.missing_cells:,}",
                "cells": wording.cells(run.cell_count),
            },
            _("Wait for it to end.") if under_way else _("Resume it."),
        )
    elif sheet.missing_cells or sheet.stray_cells:
        yield Shortfall(
            "cells",
            _("Of %(cells)s planned, %(missing)d are missing; %(stray)d others are there.")
            % {
                "cells": wording.cells(run.cell_count),
                "missing": sheet.missing_cells,
                "stray": sheet.stray_cells,
            },
            _("Run the suite again."),
        )
    if run.filtered:
        text = _("The run covers only part of the suite.")
        yield Shortfall("filtered", text, _("Run the suite with no filter."))


def _of_the_pins(run: Run, policy: Policy) -> Iterator[Shortfall]:
    """A pin names a version as a config does, so `support-reply` is “Support reply”."""
    titles = {"dataset": _("dataset"), "rubric": _("rubric")}
    for kind, pins, versions, slug_of in (
        ("dataset", policy.dataset, run.setup.datasets, names.slug_of),
        ("rubric", policy.rubric, run.setup.rubrics, rubrics.slug_of),
    ):
        by_slug = {slug_of(name): number for name, number in versions.items()}
        for pin in pins:
            name, number = pinned_version(pin)
            used = by_slug.get(slug_of(name))
            if used != number:
                words = {"kind": titles[kind], "pin": pin, "used": f"{name}@{used}"}
                text = (
                    _("The policy pins the %(kind)s %(pin)s, and the run used %(used)s.")
                    if used
                    else _("The policy pins the %(kind)s %(pin)s, which the run did not use.")
                )
                yield Shortfall(kind, text % words, _("Run the suite with %s.") % pin)


def _of_a_column(sheet: Sheet, policy: Policy, column: int, machine: bool) -> Iterator[Shortfall]:
    name = wording.short(sheet.names[column]) if len(sheet.names) > 1 else _("The run")
    tests = counted(sheet.series(column, machine=machine))
    if tests.total() < (least := max(1, policy.min_tests)):
        words = {"name": name, "tests": wording.tests(tests.total()), "least": f"{least:,}"}
        yield Shortfall(
            "min_tests",
            _("%(name)s has %(tests)s, and the policy asks for %(least)s.") % words,
            _("Add %s. Repeats count as one.") % wording.tests(least - tests.total()),
        )
    errors = sum(tally.errors * n for tally, n in tests.items())
    cells = sum(tally.cells * n for tally, n in tests.items())
    if errors > policy.max_error_rate * cells + 1e-9:
        words = {
            "name": name,
            "graded": f"{cells - errors:,}",
            "cells": wording.cells(cells),
            "rate": wording.amount(errors / cells, share=True, near=policy.max_error_rate),
            "most": wording.limit(policy.max_error_rate, share=True),
        }
        text = _(
            "%(name)s has %(graded)s of %(cells)s graded: %(rate)s are errors, "
            "and the policy allows %(most)s."
        )
        yield Shortfall("max_error_rate", text % words, _("Retry the errors."))
    if unchecked := sheet.unchecked(column, machine=machine):
        words = {"name": name, "cells": wording.cells(unchecked)}
        yield Shortfall(
            "unchecked",
            _("%(name)s has %(cells)s that no assertion could have failed.") % words,
            _("Give every test an assertion that can fail: mind weights and thresholds of 0."),
        )
