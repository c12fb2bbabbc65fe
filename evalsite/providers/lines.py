"""One connection to a server, for one call at a time. The first call imports this.

It drives httpcore, httpx's engine, without the pool: that spends as much on a call as HTTP does.
"""

from __future__ import annotations

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

_CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 30


class Line(httpcore.SyncBackend):
    """It follows no redirect, keeps no cookie and logs no URL."""

    def __init__(self, url: httpx.URL, proxy: httpcore.Proxy | None) -> None:
        self.deadline = 0.0
        self._origin, self._proxy = _target(url).origin, proxy
        self._tls = _tls(url.scheme == "https")
        self._connection = self._connect()

    @contextmanager
    def ask(
        self, method: str, url: httpx.URL, headers: dict[str, str], content: bytes, seconds: float
    ) -> Iterator[httpcore.Response]:
        connection = self._connection
        if isinstance(connection, httpcore.HTTPConnection) and (
            not connection.is_available() or connection.has_expired()
        ):
            connection.close()
            self._connection = connection = self._connect()
        self.deadline = time.monotonic() + seconds
        with connection.stream(
            method,
            _target(url),
            headers=[(name.encode(), value.encode()) for name, value in headers.items()],
            content=content if content or method in ("POST", "PUT", "PATCH") else None,
            extensions={"timeout": {"connect": min(seconds, _CONNECT_SECONDS)}},
        ) as response:
            yield response

    def close(self) -> None:
        self._connection.close()

    def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        return _Stream(super().connect_tcp(*arguments, **options), self)

    def _connect(self) -> httpcore.HTTPConnection | httpcore.ConnectionPool:
        shared: Any = {"keepalive_expiry": _IDLE_SECONDS, "network_backend": self}
        if self._proxy:
            return httpcore.ConnectionPool(self._tls, self._proxy, **shared)
        return httpcore.HTTPConnection(self._origin, self._tls, **shared)


class _Stream(httpcore.NetworkStream):
    """Sends a request in one piece, and holds the whole exchange to the line's deadline.

    httpcore times each read by itself, so a server that drips its reply could hold it for ever.
    """

    def __init__(self, stream: httpcore.NetworkStream, line: Line) -> None:
        self._stream, self._line = stream, line
        self._unsent = b""

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent += buffer

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent:
            request, self._unsent = self._unsent, b""
            with suppress(httpcore.WriteError):  # The server may have said why it hung up.
                self._stream.write(request, self._time_left())
        return self._stream.read(max_bytes, self._time_left())

    def start_tls(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        return _Stream(self._stream.start_tls(*arguments, **options), self._line)

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def _time_left(self) -> float:
        if (left := self._line.deadline - time.monotonic()) <= 0:
            raise httpcore.ReadTimeout
        return left


def proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
        return None
    proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    tls = _tls(True) if proxy.url.scheme == "https" else None
    return httpcore.Proxy(_target(proxy.url), proxy.raw_auth, ssl_context=tls)


def _target(url: httpx.URL) -> httpcore.URL:
    return httpcore.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
    )


@lru_cache(maxsize=2)
def _tls(needed: bool) -> ssl.SSLContext:
    """Loading certificates takes 20 ms, so plain HTTP gets a context that trusts none."""
    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
