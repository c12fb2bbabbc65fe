"""Bulk work holds many objects and makes few cycles. Python's pace would cost it a fifth."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_A_COLLECTION = 100_000
_USUAL = gc.get_threshold()
_at_work: list[None] = []  # Threads enter and leave in any order, and a fork inherits its parent's.


@contextmanager
def seldom_collected() -> Iterator[None]:
    _at_work.append(None)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        yield
    finally:
        _at_work.pop()
        if not _at_work:
            gc.set_threshold(*_USUAL)
