"""Rows by the thousand: written ten times as fast as by the ORM, and read twice as fast."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, starmap
from operator import attrgetter, itemgetter
from typing import Any, Literal, NamedTuple, TypeVar

from django.db import connection, models

from evalsite.fields import (
    AnyTextField,
    JsonTextField,
    holds_escape,
    need_no_escape,
    restored,
    restored_json,
)

Conflict = Literal["fail", "ignore", "replace", "add"]
M = TypeVar("M", bound=models.Model)
_ROWS_A_STATEMENT = 40
_ROWS_AT_ONCE = 200  # So few stay in the processor's cache while they are converted.


class Prepared(NamedTuple):
    """Rows as the database takes them. Making them needs no transaction."""

    model: type[models.Model]
    fields: list[models.Field]  # Less those that are null throughout, which are slow to pass.
    values: list[Any]  # Of one row after another.


def insert(
    model: type[models.Model], rows: Sequence[Sequence[Any]], conflict: Conflict = "fail"
) -> None:
    """Each row has a value for each field, in the model's order."""
    insert_prepared(prepared(model, rows), conflict)


def prepared(
    model: type[models.Model], rows: Sequence[Sequence[Any]], ready: Container[str] = ()
) -> Prepared:
    """The fields named in `ready` are already as the database takes them."""
    everything = _fields(model)
    values, width = list(chain.from_iterable(rows)), len(everything)
    fields: list[models.Field] = []
    for field in everything:
        place = slice(len(fields), None, width)
        if field.null and values[place].count(None) == len(rows):
            del values[place]
            width -= 1
            continue
        fields.append(field)
        if field.name in ready:
            continue
        is_text = isinstance(field, AnyTextField)
        if isinstance(field, JsonTextField) or (is_text and not need_no_escape(values[place])):
            values[place] = map(field.get_prep_value, values[place])
    return Prepared(model, fields, values)


def _restored(model: type[models.Model], rows: list[Any]) -> Iterable[Any]:
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    changed = False
    for place, (field, values) in enumerate(zip(_fields(model), columns, strict=True)):
        if isinstance(field, JsonTextField) and any(values):
            columns[place], changed = [text and restored_json(text) for text in values], True
        elif isinstance(field, AnyTextField) and holds_escape("".join(filter(None, values))):
            columns[place], changed = [text and restored(text) for text in values], True
    return zip(*columns, strict=True) if changed else rows


def insert_prepared(rows: Prepared, conflict: Conflict = "fail") -> None:
    model, fields, values = rows
    if not values:
        return
    names, width = ", ".join(f'"{field.column}"' for field in fields), len(fields)
    table = f'"{model._meta.db_table}"'
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql" and conflict == "fail":
            copy = cursor.copy(f"COPY {table} ({names}) FROM STDIN")
            with connection.wrap_database_errors, copy as stream:
                for row in _cut(values, width):
                    stream.write_row(row)
            return
        slots, clause = f"({', '.join(['%s'] * width)})", _on_conflict(model, table, conflict)
        # SQLite is half as fast with a row to a statement. PostgreSQL refuses a key twice in one.
        size = _ROWS_A_STATEMENT if connection.vendor == "sqlite" else 1
        whole = len(values) - len(values) % (size * width)
        for count, some in ((size, values[:whole]), (1, values[whole:])):
            if some:
                sql = f"INSERT INTO {table} ({names}) VALUES {', '.join([slots] * count)} {clause}"
                cursor.executemany(sql, _cut(some, count * width))


def _cut(values: list[Any], length: int) -> list[list[Any]]:
    return [values[start : start + length] for start in range(0, len(values), length)]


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
            rows += _restored(wanted.model, some)
    # Sorted here: given many stretches of keys and an order, SQLite scans the whole table.
    return sorted(rows, key=itemgetter(0))


def emptied(wanted: models.QuerySet[M], names: Container[str]) -> models.QuerySet[M, Any]:
    """For `fetch`: the maps in these fields are not read, and come back empty."""
    fields = wanted.model._meta.concrete_fields
    read = (models.Value("{}") if field.name in names else field.attname for field in fields)
    return wanted.values_list(*read)


def stream(wanted: models.QuerySet[Any, Any]) -> Iterator[Any]:
    """Any number of rows as the database has them, with no field's decoding."""
    # Few enough to be freed before they set off the garbage collector, unless each is a round trip.
    size = _ROWS_AT_ONCE if connection.vendor == "sqlite" else 10 * _ROWS_AT_ONCE
    with connection.chunked_cursor() as cursor:
        cursor.execute(*wanted.query.sql_with_params())
        while rows := cursor.fetchmany(size):
            yield from rows


def fetch_objects(wanted: models.QuerySet[M, Any]) -> list[M]:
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
