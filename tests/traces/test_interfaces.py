"""Checks and imports through REST and the command line."""

import json
import runpy

import pytest
from typer.testing import CliRunner

from rholab.cli import cli
from rholab.http.rendering import STATIC

SAMPLE, DIFFERING = STATIC / "samples/log.csv", STATIC / "samples/log-that-differs.csv"
LEARNER = '{"alpha": 0.1, "beta": 0.01}'
WORKED = b"State;Action;Reward;Next state;rho_after\nS;A;4;T;1\n\nS;B;4;T;1,18\n"
OFFLINE = b"state,action,reward,next_state\ns,a,8,s\n"
TASK_ROWS = b"state,action,next_state\ns,a,s\ns,b,s\n"


def post(client, file, task_file=None, **fields):
    files = {"file": ("log.csv", file)} | ({"task": task_file} if task_file else {})
    return client.post("/api/trace-checks", files=files, data={"learner": "{}"} | fields)


def test_the_sample_is_what_its_lines_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(STATIC / "samples/write_log.py")
    assert (tmp_path / "log.csv").read_text() == SAMPLE.read_text()


@pytest.mark.parametrize("task", ["worked-example", '"worked-example"'])
def test_a_mismatch_through_rest(client, task):
    reply = post(client, WORKED, task=task).json()
    assert (reply["rows"], reply["matches"]) == (2, False)
    assert reply["first_mismatch"] == {"row": 2, "column": "rho_after", "expected": pytest.approx(1.2), "found": 1.18}
    assert "rho_error=recomputed" in [each["code"] for each in reply["explained_by"]]


def test_offline_learning_with_a_task_from_a_file(client):
    learner = '{"algorithm": "q-learning", "alpha": 0.5, "gamma": 0}'
    reply = post(client, OFFLINE, ("task.csv", TASK_ROWS), learner=learner, passes="2").json()
    assert (reply["matches"], reply["q"]) == (None, {"s": {"a": 6, "b": 0}})
    assert reply["uncovered"] == [{"state": "s", "action": "b"}]


@pytest.mark.parametrize(
    ("file", "fields", "detail"),
    [
        (OFFLINE, {"learner": "{"}, "learner: it is not valid JSON"),
        (OFFLINE, {"learner": '{"gamma": 0.9}'}, "learner.gamma: r-learning has no such setting"),
        (OFFLINE, {"task": "mace"}, "task: "),
        (OFFLINE, {"task": "{"}, "task: it is not valid JSON"),
        (OFFLINE, {"seed": "1"}, "seed: unknown field"),
        (OFFLINE, {"passes": "0"}, "passes: "),
        (OFFLINE, {"passes": "11"}, "passes: 11 is past the limit of 10"),
        (OFFLINE + b"s,a,8,s\n" * 2, {}, "file: it has more than the limit of 2 rows"),
        (WORKED, {"passes": "2"}, "passes: a log with results is checked in one pass"),
        (b"", {}, "file: it is empty"),
    ],
)
def test_refusals_name_the_field(make_client, file, fields, detail):
    reply = post(make_client(max_steps=10, max_trace_rows=2), file, **fields)
    assert reply.status_code == 422
    assert reply.json()["detail"].startswith(detail)


def test_an_imported_task_starts_a_session(client):
    task = client.post("/api/task-imports", files={"file": ("task.csv", TASK_ROWS)}).json()["task"]
    assert client.post("/api/sessions", json={"task": task}).json()["q"] == {"s": {"a": 0, "b": 0}}


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"state,action,next_state,probability\ns,a,s,0.9", "state 's', action 'a' sum to 0.9"),
        (b"S....\n....G", "9 states, and the limit is 5"),
        (b"..G", "there is no start"),
        (b'{"task":' + b"[" * 5000, "nesting"),
    ],
)
def test_an_import_that_is_no_task_is_refused(make_client, file, cause):
    reply = make_client(max_states=5).post("/api/task-imports", files={"file": ("task", file)})
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_the_page_keeps_names_as_text(client):
    page = client.post("/check", files={"file": ("<i>.csv", OFFLINE.replace(b"s,a", b"<b>x,a"))}).text
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("log", "status", "said"),
    [
        (SAMPLE.read_bytes(), 0, "The log matches R-learning"),
        (DIFFERING.read_bytes(), 1, "Explained by rho_error=recomputed:"),
        (OFFLINE, 3, "add --learn"),
        (b"state,action\n", 2, "the header lacks reward, next_state"),
        (b"state,action,reward,next_state,terminated,delta\ns,a,1,t,1,1\n", 3, "Row 1 cannot be checked"),
        (SAMPLE.read_bytes().replace(b"delta,q_after,rho_after", b"dleta,qq,rr"), 3, "'dleta'"),
        (b"state,action,reward,next_state,q_after\ns,a,0,s,0\n", 3, "no result that was checked shows any learning"),
    ],
    ids=["match", "mismatch", "no results", "bad input", "no verdict", "misspelt columns", "Q never moved"],
)
def test_the_command_serves_a_grader(tmp_path, log, status, said):
    (path := tmp_path / "log.csv").write_bytes(log)
    result = CliRunner().invoke(cli, ["check", str(path), "--learner", LEARNER])
    assert result.exit_code == status
    assert said in result.output


def test_the_command_learns_only_when_asked(tmp_path):
    (path := tmp_path / "log.csv").write_bytes(OFFLINE)
    result = CliRunner().invoke(cli, ["check", str(path), "--learner", LEARNER, "--learn"])
    assert (result.exit_code, "ρ = 0.0800" in result.output) == (0, True)
    assert CliRunner().invoke(cli, ["check", str(DIFFERING), "--learner", LEARNER, "--learn"]).exit_code == 1


def test_an_impossible_transition_reaches_every_interface(client, tmp_path):
    log, said = b"state,action,reward,next_state,delta\nS,A,9,T,11\n", "never pays 9, only 4"
    reply = post(client, log, task="worked-example").json()
    assert (reply["verdict"], said in reply["findings"][0]["text"]) == ("faulty", True)
    assert said in client.post("/check", files={"file": ("log.csv", log)}, data={"preset": "worked-example"}).text
    (path := tmp_path / "log.csv").write_bytes(log)
    result = CliRunner().invoke(cli, ["check", str(path), "--task", "worked-example"])
    assert (result.exit_code, said in result.output) == (1, True)


def test_the_command_prints_what_rest_replies(client):
    result = CliRunner().invoke(cli, ["check", str(DIFFERING), "--learner", LEARNER, "--json"])
    assert (result.exit_code, json.loads(result.stdout)) == (
        1,
        post(client, DIFFERING.read_bytes(), learner=LEARNER).json(),
    )


@pytest.mark.parametrize(("command", "is_offered"), [("check", False), ("run", True)])
def test_the_help_offers_an_own_rule_only_where_it_is_taken(command, is_offered):
    assert ("file.py:rule" in CliRunner().invoke(cli, [command, "--help"]).output) == is_offered
