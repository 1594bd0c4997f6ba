"""A learner's settings pass whole through its form, a set-up link and the command line."""

import html
import re

import pytest

from rholab.commands.options import read_learner_option
from rlengine.learning.learner import load_learner
from tests.editors.test_forms import Fields
from tests.support.server import new_session

LINEAR = {"start": 1.0, "end": 0.1, "over": 500.0, "per": "episode"}
LEARNERS = [
    {"algorithm": "sarsa", "epsilon": LINEAR, "trace_decay": 0.9, "time_limit": 200},
    {"algorithm": "double-q", "exploration": "ucb", "bonus": 2.5, "planning": 5},
    {"exploration": "softmax", "temperature": {"start": 30.0, "factor": 0.999, "end": 0.0}, "eta": 0.5},
    {"alpha": {"start": 0.3, "half_at": 0.1, "per": "visit"}, "beta": {"start": 0.3, "half_at": 9.0, "per": "visit"}},
    {"algorithm": "rvi-q", "reference": "max"},
    {"algorithm": "value-iteration", "gamma": 0.5, "terminal_value": 2.0},
]


def form_of(client, key):
    return Fields(client.get(f"/sessions/{key}/dialogs/learner").text).values


def learner_after(client, reply):
    assert reply.status_code == 200, reply.text
    return client.get(f"/api{reply.url.path}").json()["learner"]


@pytest.mark.parametrize("learner", LEARNERS)
def test_nothing_is_lost_in_the_form_or_a_setup_link(client, learner):
    session = new_session(client, "cliff", learner=learner | {"algorithm": learner.get("algorithm", "r-learning")})
    key, form = session["id"], form_of(client, session["id"])
    assert session["learner"].items() >= learner.items()
    assert learner_after(client, client.post(f"/sessions/{key}/restarts", data=form)) == session["learner"]

    assert client.post(f"/sessions/{key}/edits", data=form).status_code == 200
    assert client.get(f"/api/sessions/{key}/interventions").json() == {"interventions": []}

    link = re.search(r'/start\?[^"]+', client.get(f"/sessions/{key}/dialogs/share").text)[0]
    setup = Fields(client.get(html.unescape(link)).text).values
    assert learner_after(client, client.post("/sessions", data=setup)) == session["learner"]


def test_an_emptied_field_switches_its_setting_off(client):
    more = {"exploration": "ucb", "trace_decay": 0.5, "planning": 3, "time_limit": 9}
    key = new_session(client, "maze", 20, learner={"algorithm": "q-learning", **more})["id"]
    emptied = {f"learner.{name}": "" for name in more} | {"learner.exploration": "epsilon-greedy"}
    frame = client.post(f"/sessions/{key}/edits", data=form_of(client, key) | emptied).text
    assert "UCB → ε-greedy" in frame
    assert "time limit 9 → no time limit" in frame
    assert not client.get(f"/api/sessions/{key}").json()["learner"].keys() & more


def test_a_schedule_that_lacks_a_number_is_refused_by_name(client):
    key = new_session(client, "maze")["id"]
    reply = client.post(f"/sessions/{key}/edits", data=form_of(client, key) | {"learner.epsilon.shape": "linear"})
    assert reply.json()["detail"] == "ε, over: the linear schedule needs this"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        (
            "sarsa,epsilon=1,epsilon.end=0.1,epsilon.over=500,epsilon.per=episode,trace_decay=0.9,time_limit=200",
            LEARNERS[0],
        ),
        ("double-q,exploration=ucb,bonus=2.5,planning=5,time_limit=none", LEARNERS[1]),
        ("exploration=softmax,temperature.start=30,temperature.factor=0.999,eta=0.5", LEARNERS[2]),
        ("alpha.per=visit,alpha=0.3/0.1,beta=0.3/9,beta.per=visit", LEARNERS[3]),
        ("rvi-q,reference.state=3,reference.action=1", LEARNERS[4] | {"reference": {"state": "3", "action": "1"}}),
    ],
)
def test_the_command_line_takes_every_setting(text, meant):
    assert load_learner(read_learner_option(text)).settings() == load_learner(meant).settings()
