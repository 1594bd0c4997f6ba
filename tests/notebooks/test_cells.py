"""The workbench in a cell, and the guards that stay as they are for everyone else."""

import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import IPython.display
import pytest
from playwright.sync_api import expect

import rholab
import rlengine as rl
from rholab.client import showing
from rholab.storage.folder_lock import frame_key_in, make_frame_key, serving
from tests.support.server import new_session

KEY = "a-key-that-is-long-enough"
NO_STORAGE = """for (const name of ["localStorage", "sessionStorage"]) {
  Object.defineProperty(window, name, { get() { throw new DOMException("Access is denied", "SecurityError"); } });
}"""


@pytest.fixture
def cell(monkeypatch):
    """`cell(shown, **options)`: the HTML that `rholab.show` puts in a notebook's cell."""
    outputs = []
    monkeypatch.setattr(showing, "in_notebook", lambda: True)
    monkeypatch.setattr(showing.webbrowser, "open", pytest.fail)
    monkeypatch.setattr(IPython.display, "publish_display_data", outputs.append)

    def show(shown, **options):
        assert rholab.show(shown, **options) == outputs[-1]["text/plain"]
        return outputs[-1]["text/html"]

    return show


@pytest.fixture
def other_site(tmp_path):
    """An address that serves `tmp_path`. To a browser, localhost and 127.0.0.1 are different sites."""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=[0.02]).start()
        yield f"http://localhost:{site.server_port}"
        site.shutdown()


def may_be_framed(reply):
    return "frame-ancestors" not in reply.headers["content-security-policy"]


def test_the_workbench_works_in_a_cell_and_in_no_other_frame(cell, server, browser, other_site, tmp_path, monkeypatch):
    monkeypatch.setenv("RHOLAB_DATA", str(server.data))
    html = cell(rl.Run("access-control").step(500))
    plain = re.search('href="(.*?)"', html)[1]
    (tmp_path / "index.html").write_text(f'<!doctype html>{html}<iframe id="plain" src="{plain}"></iframe>', "utf-8")
    with browser.new_context(viewport={"width": 1100, "height": 900}) as context:
        context.add_init_script(NO_STORAGE)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        with page.expect_console_message(lambda message: "frame-ancestors 'none'" in message.text):
            page.goto(other_site)
        expect(page.frame_locator("#plain").locator("#workbench")).to_have_count(0)

        workbench = page.frame_locator("[title=rholab]")
        workbench.get_by_role("button", name="Step", exact=True).click()
        expect(workbench.locator(".position b")).to_have_text("501")
        workbench.get_by_role("button", name="Share", exact=True).click()
        expect(workbench.get_by_label("Watch link")).to_have_value(re.compile(f"^{server.url}/watch/"))
        page.keyboard.press("Escape")
        workbench.get_by_role("link", name="Glossary").click()
        expect(workbench.get_by_role("heading", name="Glossary")).to_be_visible()
        assert faults == []


def test_a_server_that_gave_no_key_gets_a_link_and_no_frame(cell, server, tmp_path, monkeypatch):
    monkeypatch.setenv("RHOLAB_DATA", str(tmp_path))
    for key in ("", KEY):
        monkeypatch.setenv("RHOLAB_FRAME_KEY", key)
        html = cell(rl.Run("worked-example"), server=server.url)
        assert ("<iframe" in html, f'href="{server.url}/sessions/' in html) == (False, True)
        assert "RHOLAB_FRAME_KEY" in html


@pytest.mark.parametrize("root", ["", "/rl"])
def test_a_key_lifts_the_guard_on_framing_and_no_other(make_client, root):
    client, framed = make_client(frame_key=KEY, root_path=root), f"{root}/framed/{KEY}"
    session = new_session(client, "worked-example")["id"]
    page = client.get(f"{framed}/sessions/{session}")
    assert may_be_framed(page)
    assert f'"{framed}/static/js/workbench.js"' in page.text
    assert "HttpOnly; SameSite=Lax" in page.headers["set-cookie"]
    assert KEY not in client.get(f"{framed}/api/sessions/{session}/reproduce.sh").text

    assert not may_be_framed(client.get(f"{root}/sessions/{session}"))
    for wrong in (KEY[:-1], f"{KEY}x", "é", ""):
        refused = client.get(f"{root}/framed/{wrong}/sessions/{session}")
        assert (refused.status_code, may_be_framed(refused)) == (404, False)
    step = partial(client.post, f"{framed}/api/sessions/{session}/steps", json={"count": 1})
    senders = ({}, {"sec-fetch-site": "cross-site"}, {"origin": "http://localhost:1"}, {"host": "rholab.example"})
    assert [step(headers=headers).status_code for headers in senders] == [200, 403, 403, 403]


def test_a_server_has_no_key_until_its_owner_makes_one_and_forgets_it_at_a_restart(make_client, tmp_path):
    client = make_client(data=tmp_path)
    assert frame_key_in(tmp_path) is None
    assert client.get("/framed/None/").status_code == 404
    make_frame_key(tmp_path)
    path = f"/framed/{frame_key_in(tmp_path)}/"
    make_frame_key(tmp_path)
    assert may_be_framed(client.get(path))
    with serving(tmp_path, "http://localhost"):
        assert client.get(path).status_code == 404
