"""Behind nginx, set up as the docs say: TLS and a sub-path, and also plain HTTP."""

import os
import re
import shutil
import ssl
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from tests.conftest import CHROMIUM
from tests.support.server import free_port, new_session

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
DOCS = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
NAME = "rl.example"

pytestmark = pytest.mark.skipif(not NGINX, reason="it needs nginx")


@pytest.fixture
def behind_nginx(start_server, tmp_path):
    """`behind_nginx(tls=…, strips=…)`: a client for the sub-path, which reaches it by `NAME`."""
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)

    def start(tls, strips):
        server, port = start_server(root_path="/rholab", allowed_hosts=NAME), free_port()
        location = re.search(r"```nginx\n(.*?)```", DOCS, re.DOTALL)[1]
        location = location.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}{'/' if strips else ''}")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        listen = (
            f"listen 127.0.0.1:{port} {'ssl' if tls else ''}; ssl_certificate {certificate}; ssl_certificate_key {key};"
        )
        (tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {} "
            f"http {{ access_log access.log; {folders} server {{ {listen}\n{location} }} }}"
        )
        nginx = stack.enter_context(subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]))
        stack.callback(nginx.terminate)
        client = httpx2.Client(
            base_url=f"{'https' if tls else 'http'}://127.0.0.1:{port}/rholab",
            headers={"host": f"{NAME}:{port}"},
            verify=ssl.create_default_context(cafile=certificate),
            timeout=60,
        )
        stack.enter_context(client)
        while nginx.poll() is None:
            with suppress(httpx2.ConnectError):
                client.get("/healthz").raise_for_status()
                return client
            time.sleep(0.02)
        raise RuntimeError((tmp_path / "error.log").read_text())

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("strips", [False, True])
def test_the_api_and_every_link_stay_under_the_sub_path(behind_nginx, tmp_path, strips):
    client = behind_nginx(tls=True, strips=strips)
    session = new_session(client, "maze", steps=20)
    assert len(client.get(f"/api/sessions/{session['id']}/updates.csv").text.splitlines()) == 21
    assert client.get("/openapi.json").json()["servers"] == [{"url": "/rholab"}]
    assert client.post("/sessions", data={"preset": "maze"}).headers["location"].startswith("/rholab/sessions/")
    assert client.get("/docs/").headers["location"] == f"https://{client.headers['host']}/rholab/docs"
    assert (
        client.post("/api/sessions", json={"task": "maze"}, headers={"origin": "https://a.example"}).status_code == 403
    )
    assert client.get("/", headers={"host": "a.example"}).status_code == 403

    links = set()
    for path in (
        "/",
        "/docs",
        "/lessons",
        "/experiments",
        "/check",
        f"/sessions/{session['id']}",
        f"/watch/{session['watch_id']}",
    ):
        text = client.get(path).raise_for_status().text
        links |= set(re.findall(r'\b(?:href|src|action|formaction|hx-(?:get|post|delete)|data-url)="(/[^"]*)"', text))
    assert [link for link in links if not link.startswith("/rholab/")] == []
    files = [link.removeprefix("/rholab") for link in links if "/static/" in link]
    assert len(files) > 5
    assert [path for path in files if client.get(path).status_code != 200] == []
    assert session["id"] not in "".join(path.read_text() for path in tmp_path.glob("*.log"))


def test_each_share_link_opens_under_the_sub_path(behind_nginx, browser):
    client = behind_nginx(tls=False, strips=False)
    root = str(client.base_url)
    session = new_session(client, "maze", steps=20, seed=7)["id"]
    spec = {"task": "worked-example", "learners": [{}], "runs": 2, "steps": 10}
    experiment = client.post("/api/experiments", json=spec).json()["id"]
    strays = []

    def open_page(url):
        """In a new profile, as someone who is sent a link."""
        page = stack.enter_context(browser.new_context()).new_page()
        page.on("response", lambda reply: (reply.status >= 400 or root not in reply.url) and strays.append(reply.url))
        page.goto(url)
        return page

    def link(page, label):
        expect(page.get_by_label(label)).to_have_value(re.compile(f"^{re.escape(root)}"))
        return page.get_by_label(label).input_value()

    with ExitStack() as stack:
        owner = open_page(f"{root}sessions/{session}")
        owner.get_by_role("button", name="Share").click()
        watcher = open_page(link(owner, "Watch link"))
        expect(watcher.locator(".position b")).to_have_text("20")
        client.post(f"/api/sessions/{session}/steps", json={"count": 5})
        expect(watcher.locator(".position b")).to_have_text("25")

        student = open_page(link(owner, "Set-up link"))
        student.get_by_role("button", name="Start this session").click()
        student.wait_for_url(f"{root}sessions/*")
        student.get_by_role("button", name="Step", exact=True).click()
        expect(student.locator(".position b")).to_have_text("1")
        expect(student.locator(".heading")).to_contain_text("seed 7")

        owner.goto(f"{root}experiments/{experiment}")
        reader = open_page(link(owner, "Read-only link"))
        expect(reader.get_by_text("This is a read-only link.")).to_be_visible()
        expect(reader.locator(".chart canvas").first).to_be_visible()
    assert strays == []


@pytest.mark.parametrize("tls", [True, False])
def test_a_browser_learns_through_it_and_another_sites_form_is_refused(behind_nginx, browser, tls):
    url = behind_nginx(tls=tls, strips=False).base_url
    # By a name that is not localhost, since over plain HTTP a browser then sends fewer headers.
    named = browser.browser_type.launch(
        executable_path=CHROMIUM, args=["--host-resolver-rules=MAP *.example 127.0.0.1"]
    )
    with closing(named):
        page, failed = named.new_page(ignore_https_errors=True), []
        page.on("response", lambda reply: reply.status >= 400 and failed.append(reply.url))
        page.goto(str(url.copy_with(host=NAME)))
        page.get_by_role("button", name="R-learning").first.click()
        page.wait_for_url(re.compile("/rholab/sessions/"))
        with page.expect_response(re.compile("/steps")) as stepped:
            page.get_by_role("button", name="Step", exact=True).click()
        assert (stepped.value.status, failed) == (200, [])

        page.goto(str(url.copy_with(host="other.example", path="/")))  # nginx's own page.
        action = url.copy_with(host=NAME).join("sessions")
        page.set_content(f'<form method=post action="{action}"><button name=preset value=maze>Go</button></form>')
        page.get_by_role("button").click()
        expect(page.get_by_text("another site's page cannot change anything")).to_be_visible()
