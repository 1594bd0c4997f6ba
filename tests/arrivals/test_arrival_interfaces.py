"""REST and the command line give what the library gives."""

import json

from typer.testing import CliRunner

import rlengine as rl
from rholab.cli import cli
from rholab.display.arrivals import rates_table
from rholab.http.rendering import STATIC
from rlengine.arrivals import report
from rlengine.arrivals.reports import fit_data
from tests.support.arrivals import POOL

SAMPLE = STATIC / "samples" / "arrivals.csv"
FIELDS = {"servers": "4", "waiting": "2", "classes": json.dumps(POOL["classes"])}


def post(client, file=None, **fields):
    return client.post("/api/pool-fits", files={"file": file or SAMPLE.read_bytes()}, data=FIELDS | fields)


def test_rest(client):
    fit = rl.fit_pool(SAMPLE, **POOL)
    reply = post(client).json()
    assert reply == report(fit)

    session = client.post("/api/sessions", json={"task": reply["replay"]["task"]}).json()["id"]
    replay = post(client, session=session, policies='{"Ours": {"limits": [6, 5, 2]}}', held_out="1/3").json()["replay"]
    assert [each["name"] for each in replay["policies"]] == ["Ours", "Learned"]
    assert "other-rates" not in replay["notices"]

    assert "policies.Ours.limits" in post(client, policies='{"Ours": {"limits": [6]}}').json()["detail"]
    assert 'the field columns: {"class": "Tier"}' in post(client, b"time,Tier,service_time\n1,a,1").json()["detail"]


def test_the_command(tmp_path):
    money = ["--class", "Gold=30,4,10", "--class", "Silver=8,2", "--class", "Bronze=12,1"]
    arguments = ["fit-pool", str(SAMPLE), "--servers", "4", "--waiting", "2", *money]
    expected = report(rl.fit_pool(SAMPLE, **POOL))
    assert json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).stdout) == expected

    result = CliRunner().invoke(cli, [*arguments, "--limits", "5,6,3", "--save", str(tmp_path / "pool.json")])
    assert "Limits 5,6,3 would have earned" in result.stdout
    for words in ("Admit Bronze while fewer than 3 jobs are present.", "on Saturdays or Sundays"):
        assert words in " ".join(result.stdout.split())
    assert rl.read_task((tmp_path / "pool.json").read_bytes()) == expected["task"]


def test_lengths_of_time_are_shown_in_a_unit_that_suits_them():
    log = {"time": [0, 1, 2], "class": ["a", "b", "c"], "service_time": [0.005, 0.125, 36]}
    for unit, shown in {"hour": ["18 s", "7.5 min", "1.5 d"], None: ["0.005", "0.125", "36"]}.items():
        assert [row[-1] for row in rates_table(fit_data(rl.fit_pool(log, servers=1, unit=unit))).rows] == shown


def test_a_notebook_shows_names_as_text():
    fit = rl.fit_pool([{"time": n, "class": "<i>ab"[: 4 + n % 2], "service_time": 1} for n in range(40)], servers=1)
    for html in (fit._repr_html_(), fit.replay()._repr_html_()):
        assert "&lt;i&gt;ab" in html
        assert "<i>" not in html
