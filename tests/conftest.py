import gc
import itertools
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import hypothesis
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from rholab.main import create_app
from rholab.settings import Settings
from tests.support.server import Server

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("seeded")
expect.set_options(timeout=20_000)
# The tests start many Python processes. Without cached bytecode, each spends seconds on compiling its imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# The shell draws the same pages for half the processor time. With neither, Playwright uses the one that it installed.
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
AXE = Path(__file__).parent / "vendor/axe-core/axe.min.js"


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full garbage collection walks through all imports.


@pytest.fixture
def make_client(tmp_path):
    """`make_client(max_steps=10)`: the app in this process, on a new data folder unless `data` names one."""
    folders = (tmp_path / f"data{number}" for number in itertools.count())
    with ExitStack() as stack:

        def make(**settings):
            app = create_app(Settings(**{"data": next(folders), **settings}))
            return stack.enter_context(TestClient(app, base_url="http://localhost"))

        yield make


@pytest.fixture
def client(make_client):
    return make_client()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server for all tests that do not stop it."""
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright keeps an event loop running, and other tests start their own."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def make_page(browser, server):
    """`make_page(color_scheme="dark")`: a new browser profile. Script errors and policy violations fail the test."""
    faults = []

    def note_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with ExitStack() as stack:

        def make(**options):
            defaults = {"base_url": server.url, "viewport": {"width": 1440, "height": 900}}
            page = stack.enter_context(browser.new_context(**defaults | options)).new_page()
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", note_console)
            return page

        yield make
    assert faults == []


@pytest.fixture
def page(make_page):
    return make_page()


@pytest.fixture(scope="session")
def serious_faults():
    """`serious_faults(page)`: what axe-core finds that is serious or critical."""
    source = AXE.read_text()

    def find(page):
        page.evaluate(source)
        violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        return [
            (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        ]

    return find
