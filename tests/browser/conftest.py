import os

import pytest

from tests.browser import driver


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.browser)
        if "server" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.xdist_group("server"))  # so that only one is warmed
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def browser():
    if driver.chromium_path() is None:
        reason = "needs Chromium on the PATH or in WORKBENCH_CHROMIUM"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with driver.chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def server():
    """The whole dashboard, shared by the tests. `server.url` has no trailing slash."""
    with driver.dashboard() as started:
        yield started
        assert "Traceback" not in started.log, started.log


@pytest.fixture
def visit(browser):
    """Makes visitors, and fails the test if any met a console error or an outside request."""
    visitors = []

    def make(**window):
        visitors.append(driver.Visitor(browser, **window))
        return visitors[-1]

    yield make
    faults = [fault for visitor in visitors for fault in visitor.faults]
    for visitor in visitors:
        visitor.close()
    assert not faults
