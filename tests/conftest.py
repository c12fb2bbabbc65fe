import os
import re

import pytest

from tests.programs import TEAM, needs

pytest_plugins = [
    "tests.fixtures.browser",
    "tests.fixtures.installation",
    "tests.fixtures.people",
    "tests.fixtures.servers",
]

DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "installation_template"}
SAME_ON_BOTH = ("tests/cli/test_config_cases.py", "tests/docs/", "tests/locale/")
RUBY_ASSERTION = re.compile(r"'type': '(not-)?ruby'")


@pytest.fixture(autouse=True, scope="session")
def no_heartbeat_inside_a_transaction():
    """Its thread could neither see nor lock a run that a test's own transaction holds."""
    from django.db import connection

    from evalsite.runs.leases import Leases

    keep = Leases.keep
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Leases, "keep", lambda *args: connection.in_atomic_block or keep(*args))
        yield


def pytest_sessionstart():
    # Django has its settings by now. A subprocess must load the product's, not the tests'.
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)


def pytest_unconfigure():
    from tests.settings import temporary_home

    temporary_home.cleanup()


def pytest_collection_modifyitems(config, items):
    if TEAM:
        config.hook.pytest_deselected(items=[item for item in items if not may_differ(item)])
        items[:] = filter(may_differ, items)
    for item in items:
        case = item.callspec.params.get("case") if hasattr(item, "callspec") else None
        if RUBY_ASSERTION.search(repr(case)):
            item.add_marker(needs("ruby"))


def may_differ(item):
    """On PostgreSQL. What a browser does, and whom a page refuses, are the same there."""
    if item.nodeid.startswith(SAME_ON_BOTH):
        return False
    visitor = item.callspec.params.get("visitor") if hasattr(item, "callspec") else None
    if "browser" in item.fixturenames or visitor not in (None, "admin"):
        return False
    return bool(item.get_closest_marker("django_db") or DATABASE_FIXTURES & set(item.fixturenames))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return forbid_skip_in_ci((yield))


def forbid_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report
