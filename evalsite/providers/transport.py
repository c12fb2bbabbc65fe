"""HTTP for many threads, with limits and retries. httpx is imported by the first call."""

from __future__ import annotations

import json
import re
import threading
import time
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from evalsite.providers.contract import ProviderError, Unusable
from evalsite.providers.pacing import LONGEST_WAIT, Pace, wait_before_retry

if TYPE_CHECKING:
    import httpx

    from evalsite.providers.lines import Line

LARGEST_REPLY = 32 * 2**20
_RETRIES_WHEN_THROTTLED = 8  # Their waits outlast a per-minute limit.
_RETRIES_WHEN_BROKEN = 3
_PASSING_FAULTS = frozenset({408, 500, 502, 503, 504, 520, 522, 524, 529})
_SPENT_QUOTA = re.compile(rb"insufficient_quota|insufficient (balance|credits)|PerDay", re.I)


class Outgoing(Struct):
    url: str
    headers: Mapping[str, str]
    content: bytes
    timeout: float
    method: str = "POST"
    lane: str = ""  # Calls in one lane share a rate limit. The default is the server.
    max_retries: int | None = None
    repeatable: bool = True  # False if a call that reached the server may have had effects.


class Incoming(Struct):
    status: int
    headers: Mapping[str, str]
    content: bytes
    latency_ms: int
    charset: str = "utf-8"

    @property
    def text(self) -> str:
        return self.content.decode(self.charset, "replace")

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def quota_is_spent(self) -> bool:
        return self.status == 402 or (
            self.status == 429 and bool(_SPENT_QUOTA.search(self.content))
        )


class _Unreachable(ProviderError):
    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


def json_bytes(value: Any) -> bytes:
    """In ASCII, so that a lone surrogate travels as its escape."""
    return json.dumps(value, separators=(",", ":")).encode()


class Transport:
    """Lends each call a connection of its own: one shared httpx pool collapses under load."""

    def __init__(self, *, retrying: bool = True) -> None:
        self._retrying = retrying
        self._lock = threading.Lock()
        self._proxies: dict[tuple[str, bytes], Any] = {}
        self._idle: dict[tuple[str, bytes], list[Line]] = {}
        self._paces: dict[Any, Pace] = {}
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        for idle in list(self._idle.values()):
            while idle:
                idle.pop().close()

    def send(self, outgoing: Outgoing) -> Incoming:
        """The last attempt's reply, whatever its status. Raises ProviderError if there is none."""
        url = parse_url(outgoing.url)
        lane = (url.netloc, outgoing.lane)
        pace = self._paces.get(lane) or self._paces.setdefault(lane, Pace())
        retries = {True: 0, False: 0}  # By whether the call was throttled.
        while True:
            reply = self._paced(pace, url, outgoing)
            if not (self._retrying and _may_pass(reply, outgoing)):
                pace.record(answered=True)
                break
            throttled = isinstance(reply, Incoming) and reply.status == 429
            allowed = outgoing.max_retries
            if allowed is None:
                allowed = _RETRIES_WHEN_THROTTLED if throttled else _RETRIES_WHEN_BROKEN
            headers = reply.headers if isinstance(reply, Incoming) else {}
            wait = wait_before_retry(headers, retries[throttled], 0.5 if throttled else 0.2)
            spent = retries[throttled] >= allowed or pace.is_down or wait > LONGEST_WAIT
            if spent or self._closed.wait(wait):
                pace.record(answered=False)
                break
            retries[throttled] += 1
        if isinstance(reply, _Unreachable):
            raise reply
        return reply

    def _paced(self, pace: Pace, url: httpx.URL, outgoing: Outgoing) -> Incoming | _Unreachable:
        throttled = False
        pace.enter()
        try:
            reply = self._attempt(url, outgoing)
        except _Unreachable as error:
            return error
        else:
            throttled = reply.status == 429
            return reply
        finally:
            pace.leave(throttled=throttled)

    def _attempt(self, url: httpx.URL, outgoing: Outgoing) -> Incoming:
        import httpcore
        import httpx

        idle = self._idle.setdefault((url.scheme, url.netloc), [])
        try:
            line = idle.pop()
        except IndexError:
            line = self._new_line(url)
        server = url.netloc.decode()
        try:
            return _exchange(line, url, outgoing)
        except (httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError) as error:
            raise _Unreachable(f"Could not connect to {server}: {error}", sent=False) from None
        except httpcore.TimeoutException:
            raise ProviderError(f"{server} did not answer within {outgoing.timeout:g} s.") from None
        except httpcore.LocalProtocolError:  # Its message would quote the header: maybe a key.
            raise ProviderError("A header holds a character that HTTP does not allow.") from None
        except (httpcore.NetworkError, httpcore.ProtocolError, httpx.DecodingError) as error:
            raise _Unreachable(f"The connection to {server} broke: {error}", sent=True) from None
        finally:
            if self._closed.is_set():
                line.close()
            else:
                idle.append(line)

    def _new_line(self, url: httpx.URL) -> Line:
        from evalsite.providers.lines import Line, proxy_for

        with self._lock:  # So that the certificates load once.
            if (origin := (url.scheme, url.netloc)) not in self._proxies:
                self._proxies[origin] = proxy_for(url)
            return Line(url, self._proxies[origin])


def _may_pass(reply: Incoming | _Unreachable, outgoing: Outgoing) -> bool:
    if isinstance(reply, _Unreachable):
        return outgoing.repeatable or not reply.sent
    if reply.status == 429:
        return not reply.quota_is_spent
    return outgoing.repeatable and reply.status in _PASSING_FAULTS


def _exchange(line: Line, url: httpx.URL, outgoing: Outgoing) -> Incoming:
    import httpx

    sent = {"host": url.netloc.decode(), **outgoing.headers}
    if url.userinfo and "authorization" not in sent:
        credentials = b64encode(f"{url.username}:{url.password}".encode())
        sent["authorization"] = f"Basic {credentials.decode()}"
    started, content = time.monotonic(), bytearray()
    with line.ask(outgoing.method, url, sent, outgoing.content, outgoing.timeout) as response:
        received = httpx.Headers(response.headers)
        headers, chunks = dict(received.items()), response.iter_stream()
        if packing := headers.get("content-encoding", "").lower():
            if "," in packing or packing in ("br", "zstd"):  # A few bytes unpack to any size.
                raise ProviderError(f"The reply is packed as “{packing[:40]}”. Only gzip is read.")
            chunks = httpx.Response(200, headers=received, content=chunks).iter_bytes()
        for chunk in chunks:
            content += chunk
            if len(content) > LARGEST_REPLY:
                raise ProviderError(f"The reply is larger than {LARGEST_REPLY >> 20} MB.")
    latency_ms = round((time.monotonic() - started) * 1000)
    charset = _charset(headers.get("content-type", ""))
    return Incoming(response.status, headers, bytes(content), latency_ms, charset)


@lru_cache(maxsize=64)
def _charset(content_type: str) -> str:
    import httpx

    return httpx.Response(200, headers={b"content-type": content_type.encode()}).encoding or "utf-8"


@lru_cache(maxsize=256)
def parse_url(text: str) -> httpx.URL:
    import httpx

    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise Unusable(f"The URL is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise Unusable(f"“{text.partition('?')[0]}” is not an http:// or https:// URL.")
    return url
