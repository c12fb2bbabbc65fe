"""An installation of its own, driven from outside: by its commands, and over HTTP."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.fixtures.servers import postgresql_cluster, redis, running
from tests.programs import free_port, wait_until

EVALSITE = str(Path(sys.executable).with_name("evalsite"))
PANEL = {"HX-Request": "true"}


class Timing(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float  # The peak of the largest process.
    printed: str

    def __str__(self) -> str:
        return f"{self.wall:8.2f} s{self.cpu:8.2f} s CPU{self.mebibytes:7,.0f} MiB"


def timed(command: list[str], folder: Path, environment: dict[str, str]) -> Timing:
    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) not in (0, 100, 101):
        sys.exit(f"{' '.join(command)} could not run:\n{printed}")
    return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed)


class Installation(ExitStack):
    """On SQLite, or as a `team` has it: PostgreSQL, with its default settings, and Redis."""

    def __init__(self, *, team: bool = False) -> None:
        super().__init__()
        self.database = "PostgreSQL" if team else "SQLite"
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.env = os.environ | {"EVALSITE_HOME": str(self.folder / "home")}
        if team:
            database, broker = free_port(), free_port()
            self.enter_context(self.enter_context(postgresql_cluster(database, durable=True))())
            self.enter_context(redis(broker))
            self.env |= {
                "EVALSITE_DATABASE_URL": f"postgresql://postgres@127.0.0.1:{database}/postgres",
                "EVALSITE_BROKER_URL": f"redis://127.0.0.1:{broker}/0",
                "EVALSITE_SECRET_KEY": os.urandom(32).hex(),
            }
        self.run("user", "add", "ada", "--role", "admin")
        self.token = self.run("token", "ada").printed.strip()

    def run(self, *arguments: object) -> Timing:
        return timed([EVALSITE, *map(str, arguments)], self.folder, self.env)

    def run_python(self, source: str) -> Timing:
        opening = "from evalsite.cli.database import open_database; open_database()"
        return timed([sys.executable, "-c", f"{opening}\n{source}"], self.folder, self.env)

    @contextmanager
    def started(self, *arguments: object, **options: object) -> Iterator[subprocess.Popen]:
        command = [EVALSITE, *map(str, arguments)]
        with running(command, cwd=self.folder, env=self.env, **options) as process:
            yield process

    def serve(self, *arguments: str) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.enter_context(self.started("serve", "--port", port, *arguments))
        self.api = self._client("/api/v1/", {"Authorization": f"Bearer {self.token}"})
        wait_until(self._is_serving)

    def _is_serving(self) -> bool:
        try:
            return self.api.get(f"{self.url}/healthz").is_success
        except httpx.TransportError:
            return False

    def browser(self, name: str = "ada", role: str = "") -> httpx.Client:
        """Signed in, and ready to send forms. With a `role`, the person is new."""
        said = self.run("user", *(["add", name, "--role", role] if role else ["link", name]))
        client = self._client("", {})
        client.get(re.search(r"http\S+/sign-in/\S+", said.printed)[0], follow_redirects=True)
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        return client

    def _client(self, path: str, headers: dict[str, str]) -> httpx.Client:
        client = httpx.Client(base_url=self.url + path, headers=headers, timeout=600)
        return self.enter_context(client)

    def wait_for(self, run_id: int, state: str = "done") -> None:
        while self.api.get(f"runs/{run_id}/").json().get("state") != state:
            time.sleep(0.2)


class Reviewer:
    def __init__(self, browser, sample_id):
        self._browser, self._url = browser, f"/review/{sample_id}/"
        self._page = browser.get(self._url).text

    def label(self):
        item, *behind = re.findall(r'data-item="([^"]+)"', self._page)
        label = {"item": item, "verdict": "pass", "has": behind}
        reply = self._browser.post(self._url, data=label, headers={"Accept": "application/json"})
        self._page = reply.raise_for_status().json()["html"]
        return reply


@contextmanager
def mock_model(latency_ms: int) -> Iterator[str]:
    script = Path(__file__).with_name("mock_llm.py")
    command = [sys.executable, script, "--port=0", f"--latency-ms={latency_ms}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def milliseconds(send: Callable[[], httpx.Response]) -> float:
    started = time.perf_counter()
    send().raise_for_status()
    return 1000 * (time.perf_counter() - started)


def report(name: str, times: Iterable[float]) -> None:
    ordered = sorted(times)
    p95 = ordered[-(len(ordered) // 20 + 1)]
    figures = f"median {statistics.median(ordered):6,.0f} ms   p95 {p95:6,.0f} ms"
    print(f"  {name:42}{figures}   of {len(ordered):,}", flush=True)
