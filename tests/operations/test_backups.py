import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import msgspec
import pytest
from django.db import connection

from evalsite.operations import backups, tables
from tests.operations.driving import ON_SQLITE, manage, next_run_id, sql, succeed
from tests.operations.make_stored_database import CONFIG, OUTPUTS, SECRET
from tests.runs.building import run_config

ROOT = Path(__file__).parents[2]
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("cases/*/backup.zip"))
FUTURE = (
    "INSERT INTO django_migrations (app, name, applied) VALUES ('runs', '9999_x', '2030-01-01')"
)
SKIP_IDS = {  # Past those of the stored database.
    "sqlite": "UPDATE sqlite_sequence SET seq = 9 WHERE name = 'runs_run'",
    "postgresql": "SELECT setval(pg_get_serial_sequence('runs_run', 'id'), 9)",
}


def contents(path):
    with ZipFile(path) as archive:
        found = {}
        for name in set(archive.namelist()) - {"manifest.json"}:
            rows = msgspec.msgpack.decode(archive.read(name))
            found.setdefault(name.partition("/")[0], []).extend(map(repr, rows))
        return {table: sorted(rows) for table, rows in found.items()}


def rewritten(source, target, change):
    with ZipFile(source) as old, ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        change(members)
        for name, data in members.items():
            new.writestr(name, data)
    return target


@pytest.mark.parametrize("way", ["file", "backup"])
@pytest.mark.parametrize(
    "release", [None, *RELEASES], ids=lambda path: getattr(path, "name", "now")
)
def test_a_stored_database_opens(installation, stored_now, release, way):
    stored = release or stored_now
    installation.env["EVALSITE_SECRET_KEY"] = SECRET
    if way == "file":
        installation.env |= ON_SQLITE
        shutil.copy(stored / "evalsite.sqlite3", installation.home)
    else:
        assert succeed(installation, "restore", stored / "backup.zip").stderr == ""
    succeed(installation, "export", 1, "-o", "run.json")
    results = json.loads((installation.folder / "run.json").read_text())["results"]["results"]
    assert [each["response"]["output"] for each in results] == OUTPUTS
    assert [each["status"] for each in results] == ["pass"] * 4  # The last by an override.
    assert sql(installation, "SELECT verdict FROM review_label") == [("pass",)]
    assert "opens every stored key" in installation.run("doctor").stdout
    command = [sys.executable, "-m", "tests.operations.stored_contents", stored]
    checked = subprocess.run(
        command, cwd=ROOT, env=installation.env, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stderr


def test_there_and_back_changes_nothing(installation, stored_now, tmp_path):
    warning = succeed(installation, "restore", stored_now / "backup.zip").stderr
    assert "does not open the stored keys of: connection writer" in warning
    assert "secret-key" in succeed(installation, "backup", tmp_path / "there.zip").stdout
    assert (tmp_path / "there.zip").stat().st_mode & 0o077 == 0
    elsewhere = ON_SQLITE | {"EVALSITE_HOME": str(tmp_path / "home")}
    succeed(installation, "restore", tmp_path / "there.zip", env=elsewhere)
    succeed(installation, "backup", tmp_path / "back.zip", env=elsewhere)
    first, back = contents(stored_now / "backup.zip"), contents(tmp_path / "back.zip")
    assert first == contents(tmp_path / "there.zip") == back
    assert len(back["runs_cell"]) == 8


def test_a_restore_is_all_or_nothing(installation, stored_now, tmp_path):
    good = stored_now / "backup.zip"
    assert next_run_id(installation) == 1
    sql(installation, "CREATE TABLE someone_elses (id integer)")

    def later(members):
        members["manifest.json"] = members["manifest.json"].replace(b"0001_initial", b"9999_x", 1)

    def without_projects(members):
        members["accounts_project/000000.msgpack"] = msgspec.msgpack.encode([])

    def without_cells(members):
        del members["runs_cell/000000.msgpack"]

    (tmp_path / "cut").write_bytes(good.read_bytes()[:-200])
    for arguments, why in [
        ([good], "not empty"),
        ([tmp_path / "cut", "--force"], "not an evalsite backup, or is damaged"),
        ([rewritten(good, tmp_path / "later", later), "--force"], "later release"),
        ([rewritten(good, tmp_path / "keys", without_projects), "--force"], "foreign key"),
        ([rewritten(good, tmp_path / "part", without_cells), "--force"], "is missing"),
    ]:
        result = installation.run("restore", *arguments)
        assert result.returncode == 1
        assert why in result.stderr and "Traceback" not in result.stderr
        assert sql(installation, "SELECT output FROM runs_cell") == [("hi",)]
    assert next_run_id(installation) == 2
    sql(installation, SKIP_IDS[connection.vendor])
    succeed(installation, "restore", good, "--force")
    assert sql(installation, "SELECT count(*) FROM runs_cell") == [(8,)]
    assert sql(installation, "SELECT * FROM someone_elses") == []
    assert next_run_id(installation) == 10


def test_an_earlier_schema_is_saved_as_it_is_and_upgraded_later(installation):
    """Django's own history stands in for an earlier release: this table had a column more."""
    succeed(installation, "user", "add", "kim", "--role", "admin")
    manage(installation, "migrate", "contenttypes", "0001")
    count = "SELECT count(*) FROM django_migrations"
    [(earlier,)] = sql(installation, count)
    succeed(installation, "backup", "old.zip")
    assert sql(installation, count) == [(earlier,)]

    upgraded = succeed(installation, "token", "kim")
    [(present,)] = sql(installation, count)
    assert present > earlier
    if connection.vendor == "sqlite":
        [copy] = (installation.home / "backups").iterdir()
        assert str(copy) in upgraded.stderr
        with closing(sqlite3.connect(copy)) as before:
            assert before.execute(count).fetchone() == (earlier,)

    succeed(installation, "restore", "old.zip", "--force")
    assert sql(installation, count) == [(present,)]
    assert sql(installation, "SELECT username FROM accounts_user") == [("kim",)]


def test_a_later_database_is_refused(installation):
    sql(installation, FUTURE)
    for command in (["list"], ["serve", "--port", 0], ["backup", "b.zip"], ["doctor"]):
        result = installation.run(*command)
        assert result.returncode == 1
        assert "comes from a later release" in result.stderr + result.stdout
    assert list(installation.folder.iterdir()) == []


def test_a_backup_replaces_only_a_backup(installation):
    (installation.folder / "notes.txt").write_text("Mine")
    assert "is not a backup" in installation.run("backup", "notes.txt").stderr
    assert (installation.folder / "notes.txt").read_text() == "Mine"


def test_a_backup_is_of_one_moment(transactional_db, project, tmp_path, monkeypatch):
    def write_meanwhile():
        run_config(CONFIG, project)
        connection.close()

    def read(model, read=tables.read):
        if model._meta.db_table == "accounts_project":
            with ThreadPoolExecutor() as elsewhere:
                elsewhere.submit(write_meanwhile).result()
        return read(model)

    run_config(CONFIG, project)
    monkeypatch.setattr(tables, "read", read)
    saved = backups.back_up(tmp_path / "backup.zip").tables
    assert (saved["runs_run"].rows, saved["runs_cell"].rows, project.runs.count()) == (1, 4, 2)
