"""Sites of both sizes. A team's has a PostgreSQL and a Redis that its test may restart."""

import shutil
import signal
from contextlib import ExitStack, contextmanager

import pytest

from tests.faults.sites import Site
from tests.fixtures.installation import Installation
from tests.fixtures.servers import postgresql_cluster, redis
from tests.programs import free_port


class Server(ExitStack):
    def __init__(self, serving):
        super().__init__()
        self._serving = serving
        self.enter_context(serving())

    @contextmanager
    def down(self):
        self.close()
        try:
            yield
        finally:
            self.enter_context(self._serving())


class Team(ExitStack):
    def __init__(self, root):
        super().__init__()
        import psycopg

        self.port, self._queue_port, self._count = free_port(), free_port(), 0
        serving = self.enter_context(postgresql_cluster(self.port))
        # SIGQUIT is its stop with no checkpoint, so it starts again as after a crash.
        self.postgresql = self.enter_context(Server(lambda: serving(signal.SIGQUIT)))
        self.redis = self.enter_context(Server(lambda: redis(self._queue_port)))
        self.url = f"postgres://postgres@127.0.0.1:{self.port}"
        self.connect = lambda: psycopg.connect(f"{self.url}/postgres", autocommit=True)
        migrated = Installation(root).run("list", env=self.new_database("template0"))
        assert migrated.returncode == 0, migrated.stderr

    def new_database(self, template="site_1"):
        self._count += 1
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE site_{self._count} TEMPLATE {template}")
        return {
            "EVALSITE_DATABASE_URL": f"{self.url}/site_{self._count}",
            "EVALSITE_BROKER_URL": f"redis://127.0.0.1:{self._queue_port}/{self._count}",
        }


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    with Team(tmp_path_factory.mktemp("team")) as made:
        yield made


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    template = Installation(tmp_path_factory.mktemp("template"))
    assert template.run("list").returncode == 0
    return template.home


@pytest.fixture
def site(request, tmp_path_factory):
    """On SQLite and files, unless the test asks for `team` or is marked `both_sizes`."""
    with Site(tmp_path_factory.mktemp("site")) as made:
        if "team" in request.fixturenames or getattr(request, "param", "") == "team":
            made.env |= request.getfixturevalue("team").new_database()
        else:
            shutil.copytree(request.getfixturevalue("migrated_home"), made.home, dirs_exist_ok=True)
        yield made
        for log in sorted(made.logs.iterdir()):  # pytest shows these if the test failed.
            print(f"--- {log.name}\n{log.read_text()[-3000:]}")
