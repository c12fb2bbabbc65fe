"""Rows by the thousand: written ten times as fast as by the ORM, and read twice as fast."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, starmap
from operator import attrgetter, itemgetter
from typing import Any, Literal, TypeVar

from django.db import connection, models

from evalsite.fields import (
    AnyTextField,
    JsonTextField,
    holds_escape,
    needs_no_escape,
    restored,
    restored_json,
)

Conflict = Literal["fail", "ignore", "replace", "add"]
M = TypeVar("M", bound=models.Model)
_ROWS_A_STATEMENT = 40


def insert(
    model: type[models.Model], rows: Sequence[Sequence[Any]], conflict: Conflict = "fail"
) -> None:
    """Each row has a value for each field, in the model's order."""
    insert_prepared(model, prepared(model, rows), conflict)


def prepared(model: type[models.Model], rows: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    """As the database takes them. This needs no transaction."""
    values: list[Iterable[Any]] = list(zip(*rows, strict=True))
    for index, field in enumerate(_fields(model) if rows else ()):
        if isinstance(field, JsonTextField) or (
            isinstance(field, AnyTextField)
            and not needs_no_escape("".join(filter(None, values[index])))
        ):
            values[index] = map(field.get_prep_value, values[index])
    return list(zip(*values, strict=True))


def insert_prepared(
    model: type[models.Model], rows: list[Sequence[Any]], conflict: Conflict = "fail"
) -> None:
    if not rows:
        return
    fields = _fields(model)
    names = ", ".join(f'"{field.column}"' for field in fields)
    table = f'"{model._meta.db_table}"'
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql" and conflict == "fail":
            copy = cursor.copy(f"COPY {table} ({names}) FROM STDIN")
            with connection.wrap_database_errors, copy as stream:
                for row in rows:
                    stream.write_row(row)
            return
        slots, clause = f"({', '.join(['%s'] * len(fields))})", _on_conflict(model, table, conflict)
        # SQLite is half as fast with a row to a statement. PostgreSQL refuses a key twice in one.
        size = _ROWS_A_STATEMENT if connection.vendor == "sqlite" else 1
        whole = len(rows) - len(rows) % size
        grouped = [[*chain(*rows[start : start + size])] for start in range(0, whole, size)]
        for values, sets in ((", ".join([slots] * size), grouped), (slots, rows[whole:])):
            if sets:
                cursor.executemany(f"INSERT INTO {table} ({names}) VALUES {values} {clause}", sets)


def insert_objects(
    model: type[models.Model], objects: Iterable[models.Model], conflict: Conflict = "fail"
) -> None:
    insert(model, values_of(model, objects), conflict)


def values_of(model: type[models.Model], objects: Iterable[models.Model]) -> list[Sequence[Any]]:
    return list(map(attrgetter(*(field.attname for field in _fields(model))), objects))


def fetch(wanted: models.QuerySet[Any]) -> list[Any]:
    """Each row's values, in the model's order, by rising key. It may hold no dates or booleans."""
    model: type[models.Model] = wanted.model
    with connection.cursor() as cursor:
        cursor.execute(*wanted.query.sql_with_params())
        # Sorted here: given many stretches of keys and an order, SQLite scans the whole table.
        rows = sorted(cursor.fetchall(), key=itemgetter(0))
    values: list[Any] = list(zip(*rows, strict=True))
    for index, field in enumerate(_fields(model) if rows else ()):
        if isinstance(field, JsonTextField):
            values[index] = [text and restored_json(text) for text in values[index]]
        elif isinstance(field, AnyTextField) and holds_escape("".join(filter(None, values[index]))):
            values[index] = [text and restored(text) for text in values[index]]
    return list(zip(*values, strict=True))


def fetch_objects(wanted: models.QuerySet[M]) -> list[M]:
    return list(starmap(wanted.model, fetch(wanted)))


@cache
def _fields(model: type[models.Model]) -> list[models.Field]:
    return list(model._meta.concrete_fields)


def _on_conflict(model: type[models.Model], table: str, conflict: Conflict) -> str:
    if conflict == "fail":
        return ""
    if conflict == "ignore":
        return "ON CONFLICT DO NOTHING"
    keys = [f'"{field.column}"' for field in model._meta.pk_fields]
    others = [name for field in _fields(model) if (name := f'"{field.column}"') not in keys]
    change = "{0} = {1}.{0} + excluded.{0}" if conflict == "add" else "{0} = excluded.{0}"
    changes = ", ".join(change.format(name, table) for name in others)
    return f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
