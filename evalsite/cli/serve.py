"""`evalsite serve`: the site, and a worker beside it."""

from __future__ import annotations

import errno
import logging
import os
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from evalsite.cli.database import open_database
from evalsite.home import DEFAULT_PORT, record_address, site_url
from evalsite.operations import logs
from evalsite.operations.options import logs_json

if TYPE_CHECKING:
    from evalsite.accounts.models import User

logger = logging.getLogger(__name__)
logger.setLevel(logging.INFO)
LOOPBACK = "127.0.0.1"
EVERY_ADDRESS = {"0.0.0.0", "::", ""}

port_option = click.option(
    "-p",
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="The port to listen on; 0 picks a free one.",
)
host_option = click.option(
    "--host", default=LOOPBACK, show_default=True, help="The address to listen on."
)


@click.command()
@port_option
@host_option
@click.option("--no-worker", is_flag=True, help="Leave runs to `evalsite worker` processes.")
def serve(port: int, host: str, no_worker: bool) -> None:
    """Serve the site, with a worker that does its runs."""
    with open_site(host=host, port=port, worker=not no_worker) as site:
        site.serve()


@dataclass
class Site:
    listener: socket.socket

    def serve(self, *, user: User | None = None, next_path: str = "/") -> None:
        """Print a link that signs this user in, then answer requests until the process is ended."""
        from django.db import connections
        from django.urls import reverse

        from evalsite.wsgi import application

        _share_metrics(self.listener.getsockname()[1])
        reverse("health")  # Loads every view once, before the fork.
        if logs_json():
            logger.info("evalsite is serving. %s", _way_in(user, next_path))
        else:
            click.echo(f"evalsite is serving. Ctrl-C stops it.\n{_way_in(user, next_path)}")
        connections.close_all()
        _run_gunicorn(application, self.listener)


@contextmanager
def open_site(
    *, host: str = LOOPBACK, port: int = DEFAULT_PORT, worker: bool = True
) -> Iterator[Site]:
    """Take the port, migrate and start the worker. A caller may do more before `site.serve()`."""
    from django.conf import settings

    listener = _listen(host, port)
    open_database()
    name = LOOPBACK if host in EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(name)
    record_address(f"http://{name}:{listener.getsockname()[1]}")
    owner = os.getpid()
    command = [sys.executable, "-P", "-m", "evalsite.cli.tether", str(owner)]
    # In a group of its own, so that Ctrl-C reaches the worker once, by way of this process.
    tether = subprocess.Popen(command, process_group=0) if worker else None
    try:
        yield Site(listener)
    finally:
        if tether and os.getpid() == owner:  # Gunicorn's forks leave through here too.
            tether.terminate()
            tether.wait()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = (
                f"Port {port} is in use. Stop what is using it, or choose another with --port."
            )
        else:
            message = f"Cannot listen on {host}, port {port}: {error.strerror}."
        raise click.ClickException(message) from None


def _way_in(user: User | None, next_path: str) -> str:
    from evalsite.accounts.links import sign_in_link
    from evalsite.accounts.projects import DEFAULT_PROJECT, project_named
    from evalsite.accounts.users import first_admin

    user = user or first_admin(project_named(DEFAULT_PROJECT))
    # A team's server log must not hold a way into an account.
    if user.has_usable_password() or user.identities.exists():
        return f"Sign in at {site_url()}/sign-in/?next={next_path}"
    if logs_json():
        return f"To sign in, run: evalsite user link {shlex.quote(user.username)}"
    return f"Sign in as {user} (the link works once): {sign_in_link(user, site_url(), next_path)}"


def _share_metrics(port: int) -> None:
    """Each web process counts in a file there, and whichever is asked adds them up."""
    from django.conf import settings

    if settings.METRICS_TOKEN:
        folder = settings.HOME / "metrics" / f"{socket.gethostname()}-{port}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)


def _run_gunicorn(application: Any, listener: socket.socket) -> None:
    from gunicorn.app.base import BaseApplication

    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": os.environ.get("WEB_CONCURRENCY") or min(2 * (os.cpu_count() or 1), 4),
        "worker_class": "gthread",
        "threads": 8,
        "keepalive": 75,  # Longer than clients and proxies keep a connection, or they race its end.
        "graceful_timeout": 3,
        "limit_request_line": 8190,
        "loglevel": "warning",
        "on_starting": lambda server: logs.adopt(server.log.error_log),
        "control_socket_disable": True,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return application

    Server().run()
