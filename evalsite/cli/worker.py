from __future__ import annotations

import os
import signal
import socket
import threading
import warnings

import click

from evalsite.cli.database import open_database

_PREVIEWS_AT_ONCE = 4
_NICENESS = 10  # Runs give way to pages and previews on the same machine, where someone is waiting.


@click.command()
@click.option(
    "--processes",
    type=click.IntRange(1),
    default=max(2, min(8, os.cpu_count() or 2)),
    show_default=True,
    help="How many runs, or parts of one, it works on at once.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="warning",
    show_default=True,
    help="The least that Celery logs.",
)
def worker(processes: int, log_level: str) -> None:
    """Grade queued runs and rubrics' previews. `evalsite serve` starts one by itself."""
    # Celery would run Django's checks, which import every page, and warn about being root.
    os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
    os.environ.setdefault("C_FORCE_ROOT", "1")
    warnings.filterwarnings("ignore", "You're running the worker with superuser")
    open_database()
    from django.db import connection

    from evalsite.areas import modules_of
    from evalsite.queue import PREVIEWS, RUNS, app

    modules_of("evalsite.tasks")
    connection.close()
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    command = ["--quiet", "worker", f"-l{log_level}", *alone]
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        os.setsid()  # Ctrl-C must reach the other only, or it would be told twice.
        ours.close()
        _when_closed(theirs, signal.SIGKILL)
        try:
            app.steps["worker"].clear()  # Sweeping is the other's job.
            app.worker_main([*command, f"-Q{PREVIEWS}", "-Pthreads", f"-c{_PREVIEWS_AT_ONCE}"])
        finally:
            os._exit(1)
    theirs.close()
    os.nice(_NICENESS)
    os.register_at_fork(after_in_child=ours.close)
    _when_closed(ours, signal.SIGTERM)
    app.worker_main([*command, f"-Q{RUNS}", f"-c{processes}"])


def _when_closed(line: socket.socket, ending: signal.Signals) -> None:
    """The two end together, however either ends, so that whatever restarts one restarts both."""

    def watch() -> None:
        line.recv(1)
        os.kill(os.getpid(), ending)

    threading.Thread(target=watch, daemon=True).start()
