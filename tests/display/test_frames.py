"""What a frame of the workbench says, where no browser is needed to tell."""

from contextlib import closing

import pytest

import rlengine as rl
from rholab.display.traces import CheckView
from rholab.sessions.session import Session
from rholab.sessions.store import SessionStore
from rholab.settings import Settings
from rholab.storage.database import Database
from rlengine.files.exports import updates_csv
from tests.support.server import new_session


def frame(client, key, **query):
    return " ".join(client.get(f"/sessions/{key}/frame", params=query).text.split())


def test_a_given_name_heads_the_workbench_beside_its_task(client):
    key = new_session(client, "forest")["id"]
    assert "<h1>Forest management</h1>" in frame(client, key)
    client.put(f"/api/sessions/{key}/name", json={"name": "Week <3>"}).raise_for_status()
    assert "<h1>Week &lt;3&gt; <small>Forest management</small></h1>" in frame(client, key)
    assert "<title>Week &lt;3&gt;" in client.get(f"/sessions/{key}").text


def test_an_edit_keeps_its_old_values_across_a_restart(make_client, tmp_path):
    session = Session(rl.Run("worked-example").edit(rho=2, q={"S": {"B": -1}}).step(3_000_000))
    with closing(Database(tmp_path)) as database:
        SessionStore(database, Settings(data=tmp_path)).add(session)
    assert "Q(S, B) 5 → −1; ρ 1 → 2" in frame(make_client(data=tmp_path), session.id)


@pytest.mark.parametrize("task", ["access-control", "maze", "forest", "Taxi-v4"])
def test_every_picture_explains_its_plus_once(client, task):
    session = new_session(client, task)
    assert frame(client, session["id"]).count("⁺ just larger") == 1
    assert "⁺" not in frame(client, session["id"], layer="visits")
    assert "⁺ just larger" in client.get(f"/api/sessions/{session['id']}/world.svg").text


def test_a_state_with_one_action_is_not_explored(client):
    key = new_session(client, "worked-example", 2, learner={"epsilon": 1})["id"]
    assert "could only take" in frame(client, key)
    assert frame(client, key).count("explored") == 1  # In the log, for the first step.


@pytest.mark.parametrize(("at_start", "ending"), [("right", ", yet does as well from the start."), ("left", ".")])
def test_a_policy_that_differs_only_off_its_path_does_as_well(client, at_start, ending):
    q = {"0,0": {"left": 1}, "0,1": {at_start: 1}}
    learner = {"algorithm": "q-learning", "gamma": 0.9, "initial_q": q}
    key = new_session(client, {"kind": "grid", "map": [".SG"], "step_reward": -1}, learner=learner)["id"]
    client.get(f"/sessions/{key}/truth")
    assert f"at this γ{ending}" in frame(client, key)


def test_a_checked_log_calls_the_reference_by_its_label():
    learner = {"algorithm": "rvi-q", "alpha": 0.1, "reference": {"state": "0 free, class 4", "action": "reject"}}
    log = "".join(updates_csv(rl.Run("access-control", learner).step(50).replay())).encode()
    assert "ρ = Q(0 free, pays 8, reject)" in CheckView(rl.check_log(log, learner, "access-control")).chips


def test_the_experiment_form_calls_the_reference_by_a_label_that_a_sweep_may_change(client):
    fields = {"algorithm": "rvi-q", "reference.state": "0 free, pays 8", "reference.action": "reject"}
    form = {"task": "access-control", "runs": 2, "steps": 10, "sweep.0": "reward_shift", "values.0": "0, 5"}
    started = client.post("/experiments", data=form | {f"learners.0.{name}": fields[name] for name in fields})
    assert started.status_code == 200, started.text
    again = client.get("/experiments", params={"like": started.url.path.split("/")[-1]})
    assert 'value="0 free, pays 8"' in again.text
