import codecs
import json
from pathlib import Path

import pytest

import rlengine as rl
from rlengine.files.session_file import load_session, save_session, session_bytes
from tests.exports.samples import awkward_run, queue_run, whole_history

SAMPLE = Path(__file__).parent / "fixtures/session-1.json"


def upload(client, whole):
    return client.post("/api/session-imports", files={"file": json.dumps(whole).encode()})


def test_the_stored_sample_replays_bit_for_bit():
    """Every release must pass this with the files as they are."""
    run = load_session(SAMPLE)
    found = [{"state": each.state, "rho": each.rho, "q": each.entries["q"].tolist()} for each in run.head.agents]
    assert found == json.loads(SAMPLE.with_name("session-1-result.json").read_text())
    assert run.steps == 1 + 500 + 1 + 250 + 1000 + 1


@pytest.mark.parametrize(
    "make",
    [
        awkward_run,
        queue_run,
        lambda: queue_run().fork(501).act("reject").step(5),
        lambda: rl.Run("cliff", rivals=["rvi-q"], shared=True).act("up").step(99),
        lambda: rl.Run("worked-example"),
    ],
)
def test_a_saved_run_comes_back_with_its_history_and_goes_on_alike(make, tmp_path):
    run = make()
    save_session(run, tmp_path / "session.json")
    opened = load_session(tmp_path / "session.json")
    assert opened.history.interventions == run.history.interventions
    assert whole_history(opened.step(50)) == whole_history(run.step(50))


def test_many_chosen_actions_come_back_with_the_recent_steps_of_every_moment(tmp_path):
    run, seen = rl.Run("access-control"), {}
    for number in range(600):
        seen[run.steps] = run.agent.recent.tobytes()
        run.act("reject").step(number % 3)
    save_session(run, tmp_path / "session.json")
    opened = load_session(tmp_path / "session.json")
    assert opened.agent.recent.tobytes() == run.agent.recent.tobytes()
    for step in list(seen)[250:310:3]:  # A bookmark is left at the 256th action.
        assert opened.at(step).agents[0].recent.tobytes() == seen[step]


def test_a_diverged_run_stays_diverged(tmp_path):
    rows = [{"state": "S", "action": "go", "next_state": "S", "reward": 1e307}]
    run = rl.Run({"kind": "table", "rows": rows}, {"algorithm": "q-learning", "gamma": 1, "alpha": 1}).step(100)
    save_session(run, tmp_path / "session.json")
    opened = load_session(tmp_path / "session.json")
    assert (opened.diverged, opened.steps) == (True, 17)  # 18e307 is past the largest float.

    (tmp_path / "longer.json").write_text(json.dumps(json.loads(session_bytes(run)) | {"step": 50}))
    with pytest.raises(rl.InputError, match="overflows after step 17"):
        load_session(tmp_path / "longer.json")


def test_another_server_opens_it_and_it_holds_no_keys(client, make_client, address_of):
    address = address_of(awkward_run())
    before = client.get(address).json()
    data = client.get(f"/api/sessions/{before['watch_id']}/session.json").content
    assert before["id"].encode() not in data
    assert before["watch_id"].encode() not in data

    other = make_client(max_steps=7)
    opened = other.post("/api/session-imports", files={"file": codecs.BOM_UTF8 + data}).json()
    assert opened | {"id": before["id"], "watch_id": before["watch_id"]} == before
    assert other.get(f"/api/sessions/{opened['id']}/updates").json() == client.get(f"{address}/updates").json()


@pytest.mark.parametrize(
    ("changes", "detail"),
    [
        ({"version": 3, "novelty": 1}, "format version 3, and this rholab reads up to version 2"),
        ({"format": "other"}, "not a session file"),
        ({"setup": {"task": {"kind": "queue", "servers": 10**6}}}, "setup.task: it would have 4,000,004 states"),
        ({"step": 10**15}, "steps replayed in one request"),
        ({"step": 600}, "beyond the last step"),
        ({"interventions": [{"step": 0, "action": "fly"}]}, "interventions.0.action: 'fly' is not legal"),
        (
            {"interventions": [{"step": 0, "edit": {}}, {"step": 0, "action": "reject"}, {"step": 5, "action": "fly"}]},
            "interventions.2.action: 'fly' is not legal",
        ),
        ({"interventions": [{"step": 0}]}, "either an action or an edit"),
        ({"interventions": [{"step": 3, "action": "reject"}] * 2}, "already reached step 4"),
        ({"interventions": [{"step": 0, "edit": {"task": {"servers": 10**6}}}]}, "the limit is 50,000"),
        ({"interventions": [{"step": 0, "edit": {"rho": 1}}] * 11}, "limit of 10 chosen actions and edits"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause_and_stores_nothing(make_client, changes, detail):
    client, sample = make_client(max_sessions=1, max_interventions=10), json.loads(SAMPLE.read_text())
    reply = upload(client, sample | changes)
    assert reply.status_code == 422
    assert detail in reply.json()["detail"]
    assert upload(client, sample).status_code == 201
