"""Rows by the thousand: written ten times as fast as by the ORM, and read twice as fast."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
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
_ROWS_AT_ONCE = 200  # So few stay in the processor's cache while they are converted.


def insert(
    model: type[models.Model], rows: Sequence[Sequence[Any]], conflict: Conflict = "fail"
) -> None:
    """Each row has a value for each field, in the model's order."""
    insert_prepared(model, prepared(model, rows), conflict)


def prepared(model: type[models.Model], rows: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    """As the database takes them. This needs no transaction."""
    stretches = (rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE))
    return [*chain.from_iterable(_by_column(model, each, _to_store) for each in stretches)]


def _by_column(
    model: type[models.Model],
    rows: Sequence[Sequence[Any]],
    convert: Callable[[models.Field, Sequence[Any]], Iterable[Any]],
) -> Iterable[Any]:
    columns = zip(_fields(model), zip(*rows, strict=True), strict=True)
    return zip(*starmap(convert, columns), strict=True)


def _to_store(field: models.Field, values: Sequence[Any]) -> Iterable[Any]:
    if isinstance(field, JsonTextField):
        is_plain = values.count(None) == len(values)
    else:
        is_plain = not isinstance(field, AnyTextField) or needs_no_escape(_joined(values))
    return values if is_plain else map(field.get_prep_value, values)


def _from_store(field: models.Field, values: Sequence[Any]) -> Iterable[Any]:
    if isinstance(field, JsonTextField) and any(values):
        return [text and restored_json(text) for text in values]
    if isinstance(field, AnyTextField) and holds_escape(_joined(values)):
        return [text and restored(text) for text in values]
    return values


def _joined(texts: Iterable[str | None]) -> str:
    return "".join(filter(None, texts))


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
    rows: list[Any] = []
    with connection.cursor() as cursor:
        cursor.execute(*wanted.query.sql_with_params())
        while some := cursor.fetchmany(_ROWS_AT_ONCE):
            rows += _by_column(wanted.model, some, _from_store)
    # Sorted here: given many stretches of keys and an order, SQLite scans the whole table.
    return sorted(rows, key=itemgetter(0))


def stream(wanted: models.QuerySet[Any, Any]) -> Iterator[Any]:
    """Any number of rows as the database has them, with no field's decoding."""
    # Few enough to be freed before they set off the garbage collector, unless each is a round trip.
    size = _ROWS_AT_ONCE if connection.vendor == "sqlite" else 10 * _ROWS_AT_ONCE
    with connection.chunked_cursor() as cursor:
        cursor.execute(*wanted.query.sql_with_params())
        while rows := cursor.fetchmany(size):
            yield from rows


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
