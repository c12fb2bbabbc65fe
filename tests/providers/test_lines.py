"""A connection is kept, opened again when the server has dropped it, and checked under TLS."""

import select
import socket
import ssl
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from evalsite.providers import lines
from evalsite.providers.contract import ProviderError
from evalsite.providers.transport import Outgoing, Transport
from tests.programs import wait_until


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Port", str(self.client_address[1]))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = body == b"then hang up"

    def do_CONNECT(self):
        self.server.tunnels.append(self.headers["Proxy-Authorization"])
        host, port = self.path.split(":")
        with socket.create_connection((host, int(port))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        self.close_connection = True

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tunnels, server.block_on_close = [], False
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def authority():
    lines._tls.cache_clear()
    yield trustme.CA()
    lines._tls.cache_clear()


@pytest.fixture
def send(authority, monkeypatch):
    for name in ("https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with serving(tls) as server, closing(Transport(retrying=False)) as transport:
        url = f"https://127.0.0.1:{server.server_port}/"
        send = lambda body: transport.send(Outgoing(url, {}, body, 10))  # noqa: E731
        send.idle = lambda: next(iter(transport._idle.values()))[0]
        yield send


@pytest.fixture
def trusted(authority, monkeypatch):
    with authority.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        yield


def test_an_unknown_certificate_is_refused(send):
    with pytest.raises(ProviderError, match="CERTIFICATE_VERIFY_FAILED"):
        send(b"secret")


def test_a_connection_is_kept_until_the_server_drops_it(send, trusted):
    bodies = [b"", b"x" * 3_000_000, b"then hang up"]
    replies = [send(body) for body in bodies]
    assert [reply.content for reply in replies] == bodies
    [port] = {reply.headers["x-port"] for reply in replies}
    wait_until(send.idle()._connection.has_expired)
    assert send(b"again").headers["x-port"] != port


def test_tls_goes_through_a_proxys_tunnel(send, trusted, monkeypatch):
    with serving() as proxy:
        monkeypatch.setenv("https_proxy", f"ann:key@127.0.0.1:{proxy.server_port}")
        assert [send(body).content for body in (b"one", b"two")] == [b"one", b"two"]
        assert proxy.tunnels == ["Basic YW5uOmtleQ=="]
