import html
import json
import re

import pytest
from typer.testing import CliRunner

from rholab.cli import cli
from rlengine import PRESETS, policy_csv, policy_python

LOOP = {"kind": "table", "rows": [{"state": "[b]<i>", "action": "[/go]", "next_state": "[b]<i>", "reward": 1e308}]}


def test_rest_answers(client):
    solved = client.post("/api/solutions", json={"task": "two-cycles", "gamma": 0.5, "critical_gamma": True}).json()
    assert (solved["policy"]["start"], solved["gain"]["start"]) == (["burst"], 3)
    assert solved["q"]["start"]["burst"] == pytest.approx(9 / (1 - 0.5**3))
    assert solved["critical_gamma"] == pytest.approx(0.724745)

    coin = client.post("/api/evaluations", json={"task": "two-traps", "policy": {"start": ["burst", "steady"]}}).json()
    assert (coin["gain"]["start"], len(coin["classes"])) == (pytest.approx(3.5), 2)

    compared = client.post("/api/policy-comparisons", json={"task": "waiting-line"}).json()
    two, three = (each for each in compared["policies"] if each["name"].startswith("Admit up to"))
    assert two["gain"] == pytest.approx(three["gain"])
    assert three["from_state"][-1] > two["from_state"][-1] + 5


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("solutions", {"task": "forest", "gamma": 1}, "gamma: at γ = 1"),
        ("solutions", {"task": "forest", "gamma": 2}, "gamma"),
        ("solutions", {"task": "forest", "terminal_value": 2}, "goes with gamma"),
        ("solutions", {"task": {"kind": "queue", "servers": 10**6}}, "the limit is"),
        ("solutions", {"task": LOOP, "gamma": 0.9}, "rewards are too large"),
        ("evaluations", {"task": "jobs", "policy": {"idle": []}}, "no action for state 'idle'"),
        ("evaluations", {"task": "jobs", "policy": {"idle": ["nap"]}}, "'nap' is not legal"),
        ("evaluations", {"task": "jobs", "policy": {"busy": ["long"]}}, "no state 'busy'"),
        ("policy-comparisons", {"task": LOOP}, "rewards are too large"),
    ],
)
def test_rest_refusals(client, path, body, cause):
    reply = client.post(f"/api/{path}", json=body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text


def test_the_page_opens_on_every_preset(client):
    for name, preset in PRESETS.items():
        assert f"Compare policies: {preset.title}" in client.get("/policies", params={"task": name}).text


def test_the_page_shows_a_past_step_to_a_watcher_and_keeps_the_id(client):
    session = client.post("/api/sessions", json={"task": "jobs"}).json()
    client.post(f"/api/sessions/{session['id']}/steps", json={"count": 5000})
    page = client.get(f"/sessions/{session['watch_id']}/policies?step=0").text
    assert session["id"] not in page
    assert page.split("Learned</span>")[1].split('<td data-heading="gain">')[1].startswith(f"{13 / 6:.6f}")
    assert client.get(f"/sessions/{session['id']}/policies?step=5001").status_code == 422


@pytest.mark.parametrize(
    "query", ["clicks=9999", "task=none", "state=x", "sent=true&class-1=0", "task=waiting-line&limits=a", "gamma=1"]
)
def test_the_page_refuses_bad_settings(client, query):
    assert client.get(f"/policies?{query}").status_code == 422


def test_the_command(client):
    def solve(*arguments):
        return CliRunner().invoke(cli, ["solve", *arguments])

    by_rest = client.post("/api/solutions", json={"task": "forest", "gamma": 0.9, "critical_gamma": True}).json()
    assert json.loads(solve("forest", "--gamma", "0.9", "--json").stdout) == by_rest
    assert "earns 10.000000 per step" in solve("jobs", "--per-decision").stdout
    assert "2.181413" in solve("access-control", "--compare").stdout
    assert "Q [/go]" in solve(json.dumps(LOOP).replace("1e+308", "1")).stdout
    refused = solve("forest", "--gamma", "1")
    assert (refused.exit_code, "not finite" in refused.stderr) == (2, True)


def test_rest_and_the_commands_agree_on_a_pool(client):
    def post(route, **fields):
        return client.post(f"/api/{route}", json={"task": "server-pool", **fields})

    def run(command, *arguments):
        return CliRunner().invoke(cli, [command, "server-pool", *arguments]).stdout

    rule = {"limits": [5, 6, 3]}
    assert post("evaluations", policy=rule).json()["start_gain"] == pytest.approx(40.132813)
    assert "policy.limits.0" in post("evaluations", policy={"limits": [-1, 1, 1]}).text
    solved = json.loads(run("solve", "--policy", "limits=5,6,3", "--vary", "load", "--no-critical-gamma", "--json"))
    assert solved["best_limits"] == post("limit-rules").json()
    assert solved["sensitivity"] == post("sensitivities", policy=rule).json()
    printed = run("solve", "--policy", "accept-all", "--vary", "service-time", "--no-critical-gamma")
    assert all(text in printed for text in ("Admit Gold whenever", "32.407706", "mean wait, Silver", "+30%"))
    source, table = policy_python("server-pool", {"limits": [6, 5, 2]}), policy_csv("server-pool", "best")
    assert run("ship", "--policy", "best-limits") == post("policy-exports", policy="best-limits").text == source
    assert run("ship", "--csv") == post("policy-exports", policy="best", format="csv").text == table


def test_a_learned_policy_downloads_without_the_sessions_key(client):
    session = client.post("/api/sessions", json={"task": "forest"}).json()
    client.post(f"/api/sessions/{session['id']}/steps", json={"count": 50})
    shown = client.get(f"/sessions/{session['id']}/policies?chosen=Learned").text
    link = html.unescape(re.search(r'href="([^"]*download=py)"', shown)[1])
    learned = client.get(f"/api/sessions/{session['id']}/policy.json").json()["policy"]
    assert session["id"] not in link
    assert client.get(link).text == policy_python("forest", learned)
    assert client.get(f"/api/sessions/{session['id']}/policy.py").text == policy_python("forest", learned)
