import re

import rlengine as rl
from benchmarks.tuning_tasks import chain, river
from rlengine.experiments import Limits
from tests.support.experiments import wait_for
from tests.support.server import new_session

LONG = {"task": river(20)}


def test_rest_gives_what_the_library_gives_and_a_session_takes_it(make_client):
    client, asked = make_client(max_tuning_updates=3_000_000), {"task": chain(12), "steps": 20_000, "seed": 3}
    started = client.post("/api/tunings", json=asked)
    assert (started.status_code, started.json()["result"]) == (202, None)
    done = wait_for(client, f"/api/tunings/{started.json()['id']}")
    assert (done["status"], done["progress"]) == ("done", 1)
    assert done["result"] == rl.tune(**asked, limits=Limits(3_000_000)).as_dict()
    assert client.post("/api/sessions", json={"task": chain(12), "learner": done["result"]["learner"]}).is_success

    refused = client.post("/api/tunings", json=asked | {"steps": 60_000})
    assert (refused.status_code, "past the limit of 49," in refused.text) == (422, True)
    assert client.get("/api/tunings/unknown").status_code == 404


def test_one_client_has_one_search_running_and_a_few_waiting_and_can_cancel(client):
    urls = [f"/api/tunings/{client.post('/api/tunings', json=LONG).json()['id']}" for _ in range(4)]
    assert client.post("/api/tunings", json=LONG).status_code == 429
    assert [client.get(url).json()["status"] for url in urls] == ["running", "queued", "queued", "queued"]
    for url in urls[:2]:
        assert client.delete(url).status_code == 204
    assert wait_for(client, urls[2], lambda found: found["progress"])["status"] == "running"
    assert [client.get(url).json()["status"] for url in urls] == ["cancelled", "cancelled", "running", "queued"]


def test_the_page_offers_a_search_only_where_the_policy_stays_poor(client):
    def offers(task, steps):
        key = new_session(client, task, steps)["id"]
        client.get(f"/sessions/{key}/truth?step={steps}")
        return "Find settings that work" in client.get(f"/sessions/{key}").text

    assert offers(chain(12), 50_000)
    assert not offers(chain(12), 1000)
    assert not offers("access-control", 50_000)


def test_the_page_takes_fewer_steps_to_keep_to_the_limit(make_client):
    client = make_client(max_tuning_updates=1_000_000)
    key = new_session(client, "jobs")["id"]
    assert re.search(r"for 10,000 steps each", client.post(f"/sessions/{key}/tunings", data={"side": 0}).text)
