"""Short names for content, and when two contents are the same."""

import json
from functools import lru_cache
from hashlib import blake2b
from typing import Any

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


@lru_cache(maxsize=4096)
def number_digest(text: str) -> int:
    # A mark's name comes back through a URL, where a lone surrogate has become "?".
    hashed = blake2b(text.encode(errors="replace"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


def content_key(value: Any) -> str:
    """The same for equal JSON, whatever the order of its keys."""
    return blake2b(_canonical(value).encode(), digest_size=16).hexdigest()


def same_json(one: Any, other: Any) -> bool:
    """As `==`, but true is not 1 and false is not 0, since a template prints them otherwise."""
    if one is other or one != other:
        return one is other
    if isinstance(one, dict):
        return all(type(value) is str or same_json(value, other[key]) for key, value in one.items())
    if isinstance(one, list):
        return all(map(same_json, one, other))
    return isinstance(one, bool) == isinstance(other, bool)
