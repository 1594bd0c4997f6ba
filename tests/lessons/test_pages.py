import html
import re
from contextlib import closing
from pathlib import Path
from urllib.parse import urldefrag

import anyio
import pytest

from rholab.http.guards import CONTENT_SECURITY_POLICY
from rholab.lessons import LESSONS, find_lessons
from rholab.lessons.model import Demo, Invitation, Lesson, Question, counts, right, wrong
from rholab.lessons.serving import texts_of
from rholab.settings import Settings
from rholab.work.workers import Workers

PROJECT = Path(__file__).parents[2]
HTML = {"accept": "text/html"}


def addresses(slug):
    yield f"/lessons/{slug}"
    for name, demo in LESSONS[slug].demos.items():
        yield from (f"/lessons/{slug}/{name}?{name}={key}" for key in demo.control.options)


def words(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def test_reading_everything_stores_nothing_and_every_link_arrives(make_client):
    client = make_client(max_sessions=1)
    links = set()
    for address in ("/lessons", "/glossary", "/sources", *(each for slug in LESSONS for each in addresses(slug))):
        reply = client.get(address)
        assert reply.status_code == 200, address
        links |= set(re.findall(r'href="(/(?:lessons|glossary|sources)[^"]*)"', reply.text))
        assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', reply.text)
    assert len(links) > 40
    for path, anchor in map(urldefrag, links):
        assert f'id="{anchor or "main"}"' in client.get(path).text, (path, anchor)
    assert client.post("/api/sessions", json={"task": "jobs"}).status_code == 201


def test_every_term_that_a_template_links_is_in_the_glossary(client):
    sources = " ".join(path.read_text() for path in (PROJECT / "templates").rglob("*.html"))
    linked = set(re.findall(r"""\bterm\(root, ["']([\w-]+)["']""", sources))
    assert linked <= set(re.findall(r'<div id="([\w-]+)"', client.get("/glossary").text))


def test_the_worked_example_reads_as_worked_by_hand(client):
    assert "Why 1.2 and not 1.18?" in words(client.get("/lessons/one-update"))
    assert "rises to 3.6, which is still below 5" in words(client.get("/lessons/one-update?branch=a"))


@pytest.mark.parametrize("slug", LESSONS)
def test_a_lesson_ends_in_the_workbench(client, slug):
    action = re.findall(r'<form class="open" method="post" action="([^"]+)"', client.get(f"/lessons/{slug}").text)[-1]
    reply = client.post(action)
    assert reply.status_code == 200
    assert reply.url.path.startswith("/sessions/")


def test_each_reader_gets_a_run_of_their_own_in_the_state_shown(client):
    first = client.post("/lessons/one-update/branch/sessions?branch=b").url.path
    assert client.post(f"/api{first}/steps", json={"count": 5}).json()["step"] == 6
    second = client.post("/lessons/one-update/branch/sessions?branch=b").url.path
    snapshot = client.get(f"/api{second}").json()
    assert (snapshot["step"], snapshot["rho"]) == (1, 1.2)


def test_lessons_may_be_framed_and_the_workbench_may_not(client):
    for address in ("/lessons", "/lessons/one-update", "/lessons/one-update?embed=1"):
        headers = client.get(address).headers
        assert "x-frame-options" not in headers
        policy = set(headers["content-security-policy"].split("; "))
        assert policy ^ set(CONTENT_SECURITY_POLICY.split("; ")) == {"frame-ancestors 'none'"}
    workbench = client.post("/lessons/one-update/branch/sessions")
    assert "frame-ancestors 'none'" in workbench.headers["content-security-policy"]


def test_the_embedded_view_has_no_navigation(client):
    assert "<nav" in client.get("/lessons/one-update").text
    assert "<nav" not in client.get("/lessons/one-update?embed=1").text


def test_links_keep_to_the_sub_path(make_client, client):
    client.get("/lessons/measure-it-yourself")
    text = make_client(root_path="/lab").get("/lab/lessons/measure-it-yourself").text
    assert {link[:5] for link in re.findall(r'(?:href|src|action|hx-get)="(/[^"]*)"', text)} == {"/lab/"}


@pytest.mark.parametrize(
    ("method", "address", "status", "cause"),
    [
        ("GET", "/lessons/nothing", 404, "no such lesson; choose from one-update"),
        ("GET", "/lessons/one-update/nothing", 404, "no such demo; choose from branch, order"),
        ("GET", "/lessons/one-update?branch=c", 422, "branch: choose from start, a, b"),
        ("GET", "/lessons/not-gamma-one/growth?growth=99999999999", 422, "growth: choose from 0, 1000"),
        ("GET", "/lessons/average-or-discounted?prizes=0.905", 422, "choose from 0.8 to 0.99, in steps of 0.01"),
        ("POST", "/lessons/one-update/branch/sessions?branch=c", 422, "branch: choose from"),
        ("POST", "/lessons/saying-no/rules/sessions", 404, "no run to open"),
    ],
)
def test_a_wrong_address_names_the_cause(client, method, address, status, cause):
    reply = client.request(method, address, headers=HTML)
    assert reply.status_code == status
    assert cause in words(reply)


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("average-or-discounted/prizes?prizes=0.90", "0.9"),
        ("average-or-discounted/prizes?prizes=,9", "0.9"),
        ("not-gamma-one/growth?growth=10,000", "10000"),
        ("one-update/branch?branch=Take+B", "b"),
    ],
)
def test_an_address_may_write_a_state_in_another_way(client, address, key):
    assert f'data-shown="{key}"' in client.get(f"/lessons/{address}").text


def test_a_class_that_presses_at_once_shares_one_run(tmp_path):
    calls = []

    def doubled(value, _seed):
        calls.append(value)
        return {"twice": 2 * value}

    demo = Demo(doubled, counts("n", 1, 21), Question("?", right("a", ""), wrong("b", "")), "{{ twice }}", "")
    lesson = Lesson("", "", dict, [demo], [], Invitation("", "doubled", "1"), lambda _: iter(()))
    shown = []

    async def press(workers):
        texts = await texts_of(workers, lesson, "")
        shown.append((await texts.outcome(workers, demo, "21")).html)

    async def whole_class(workers):
        async with anyio.create_task_group() as readers:
            for _ in range(100):
                readers.start_soon(press, workers)

    with closing(Workers(Settings(data=tmp_path))) as workers:
        anyio.run(whole_class, workers)
    assert (shown, calls) == (["42"] * 100, [21])


def test_the_documented_file_is_all_that_a_new_lesson_takes(client, tmp_path, monkeypatch):
    example = re.search(r"```py\n(.*?)```", (PROJECT / "app/lessons/README.md").read_text(), re.DOTALL)[1]
    (tmp_path / "lesson_99_new_one.py").write_text(example)
    monkeypatch.setattr("rholab.lessons.__path__", [str(tmp_path)])
    monkeypatch.setitem(LESSONS, "new-one", find_lessons()["new-one"])
    assert all(holds for _, holds in LESSONS["new-one"].claims(0))
    assert "/lessons/new-one" in client.get("/lessons").text
    assert [client.get(address).status_code for address in addresses("new-one")] == [200] * 3
