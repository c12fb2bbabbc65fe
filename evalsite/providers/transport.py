"""HTTP for many threads, with limits and retries. httpx is imported by the first call."""

from __future__ import annotations

import json
import re
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from evalsite.providers.contract import ProviderError, Unusable
from evalsite.providers.pacing import LONGEST_WAIT, Pace, wait_before_retry

if TYPE_CHECKING:
    import ssl

    import httpx

LARGEST_REPLY = 32 * 2**20
_CONNECT_SECONDS = 10.0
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


class _Connection:
    """httpx times each read by itself, so a server that drips its reply could hold it for ever."""

    def __init__(self, transport: httpx.HTTPTransport) -> None:
        self.transport, self.close = transport, transport.close
        self.deadline = 0.0

    def trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            stream = details["return_value"]
            stream.read = partial(self._read_in_time, stream.read)

    def _read_in_time(
        self, read: Callable[..., bytes], max_bytes: int, timeout: Any = None
    ) -> bytes:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return read(max_bytes, left)


def json_bytes(value: Any) -> bytes:
    """In ASCII, so that a lone surrogate travels as its escape."""
    return json.dumps(value, separators=(",", ":")).encode()


class Transport:
    """Lends each call a connection of its own: one shared httpx pool collapses under load."""

    def __init__(self, *, retrying: bool = True) -> None:
        self._retrying = retrying
        self._lock = threading.Lock()
        self._proxy_for = lru_cache(maxsize=256)(_proxy_for)
        self._idle: dict[tuple[str, bytes], list[_Connection]] = {}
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
        import httpx

        idle = self._idle.setdefault((url.scheme, url.netloc), [])
        try:
            connection = idle.pop()
        except IndexError:
            with self._lock:  # So that the certificates load once.
                connection = _Connection(_connect(url, self._proxy_for(url)))
        server = url.netloc.decode()
        try:
            return _exchange(connection, url, outgoing)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise _Unreachable(f"Could not connect to {server}: {error}", sent=False) from None
        except (httpx.TimeoutException, TimeoutError):
            raise ProviderError(f"{server} did not answer within {outgoing.timeout:g} s.") from None
        except httpx.LocalProtocolError:  # Its message would quote the header, which may be a key.
            raise ProviderError("A header holds a character that HTTP does not allow.") from None
        except httpx.HTTPError as error:
            raise _Unreachable(f"The connection to {server} broke: {error}", sent=True) from None
        finally:
            if self._closed.is_set():
                connection.close()
            else:
                idle.append(connection)


def _may_pass(reply: Incoming | _Unreachable, outgoing: Outgoing) -> bool:
    if isinstance(reply, _Unreachable):
        return outgoing.repeatable or not reply.sent
    if reply.status == 429:
        return not reply.quota_is_spent
    return outgoing.repeatable and reply.status in _PASSING_FAULTS


def _exchange(connection: _Connection, url: httpx.URL, outgoing: Outgoing) -> Incoming:
    import httpx

    seconds = outgoing.timeout
    timeouts = {"connect": min(seconds, _CONNECT_SECONDS), "read": seconds, "write": seconds}
    headers = [(name.encode(), value.encode()) for name, value in outgoing.headers.items()]
    if url.userinfo and "authorization" not in outgoing.headers:
        credentials = b64encode(f"{url.username}:{url.password}".encode())
        headers.append((b"authorization", b"Basic " + credentials))
    request = httpx.Request(
        outgoing.method,
        url,
        headers=headers,
        content=outgoing.content or None,
        extensions={"timeout": timeouts, "trace": connection.trace},
    )
    started = time.monotonic()
    connection.deadline = started + seconds
    response = connection.transport.handle_request(request)
    content = bytearray()
    try:
        packing = response.headers.get("content-encoding", "").lower()
        if "," in packing or packing in ("br", "zstd"):  # A few bytes of these unpack to any size.
            raise ProviderError(f"The reply is packed as “{packing[:40]}”. Only gzip is read.")
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > LARGEST_REPLY:
                raise ProviderError(f"The reply is larger than {LARGEST_REPLY >> 20} MB.")
    finally:
        response.close()
    latency_ms = round((time.monotonic() - started) * 1000)
    declared = "charset" in response.headers.get("content-type", "")
    charset = (declared and response.encoding) or "utf-8"
    return Incoming(response.status_code, response.headers, bytes(content), latency_ms, charset)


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


def _proxy_for(url: httpx.URL) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _connect(url: httpx.URL, proxy: str | None) -> httpx.HTTPTransport:
    """A bare transport follows no redirect, keeps no cookie and logs no URL."""
    import httpx

    limits = httpx.Limits(max_connections=1, keepalive_expiry=30)
    return httpx.HTTPTransport(_tls(url.scheme == "https"), limits=limits, proxy=proxy)


@lru_cache(maxsize=2)
def _tls(needed: bool) -> ssl.SSLContext:
    """Loading certificates takes 20 ms, so plain HTTP gets a context that trusts none."""
    import ssl

    import httpx

    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
