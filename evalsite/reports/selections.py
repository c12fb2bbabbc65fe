"""Tests chosen by their metadata or vars."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from django.core.exceptions import ValidationError

from evalsite.fields import restored_json
from evalsite.reports.pairing import no_such
from evalsite.reports.phrases import gettext as _
from evalsite.reports.scans import rows_of
from evalsite.reports.sheets import Sheet
from evalsite.runs import bulk
from grading.jsontext import as_text

_KEYS_SUGGESTED = 200


def values_of(value: Any) -> list[str]:
    """A list is several tags."""
    listed = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(as_text(each) for each in listed if each is not None))


def _comparable(value: Any) -> set[str]:
    """A tag typed as `Critical` or `critical ` must not slip out of a requirement."""
    return {text.strip().casefold() for text in values_of(value)}


def field_of_tests(sheet: Sheet, field: str) -> Iterator[dict[str, Any]]:
    """Each test's `metadata` or `vars`, in the sheet's order."""
    texts = (text for (text,) in bulk.stream(rows_of(sheet.run).values_list(field)))
    wanted = set(sheet.first_rows)
    return (restored_json(text) for row, text in enumerate(texts) if row in wanted)


class Selections:
    """A key is looked for in metadata, then in vars. `strict` wants it in some test.

    It wants each value of a list too, since the others would hide a misspelt one.
    """

    def __init__(self, sheet: Sheet, *, strict: bool) -> None:
        self.sheet, self._strict = sheet, strict
        self._values = cache(self._read_values)

    def chosen(self, where: Mapping[str, Any]) -> list[bool]:
        """For each test, whether it matches."""
        matches = []
        for key, given in where.items():
            wanted, values = _comparable(given), self._values(key)
            if self._strict and len(wanted) > 1 and (absent := wanted.difference(*values)):
                words = {"key": key, "value": min(absent)}
                raise ValidationError(_("No test has “%(value)s” as its “%(key)s”.") % words)
            matches.append([not wanted.isdisjoint(each) for each in values])
        return list(map(all, zip(*matches, strict=True)))

    def _read_values(self, key: str) -> list[set[str]]:
        found: dict[int, set[str]] = {}
        others: set[str] = set()
        for field in ("metadata", "vars"):
            if len(found) == len(self.sheet.keys):
                break
            for at, test in enumerate(field_of_tests(self.sheet, field)):
                if key in test and at not in found:
                    found[at] = _comparable(test[key])
                elif not found and len(others) < _KEYS_SUGGESTED:
                    others.update(test)
        if self._strict and not found:
            raise no_such(_("No test has “%s” in its metadata or vars.") % key, key, sorted(others))
        return [found.get(at, set()) for at in range(len(self.sheet.keys))]
