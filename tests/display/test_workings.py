"""What lies behind each learner's update: as data, in an entry's history, and on the page."""

import csv
import html
import json
import math
import re

import pytest
from typer.testing import CliRunner

import rlengine as rl
from rholab.cli import cli
from rholab.display.explanation import explain
from rholab.display.frame import Frame, View
from rholab.display.standalone import standalone_svg
from rlengine.runs.costs import cost_of_steps
from tests.support.server import new_session
from tests.support.tasks import row, table

CHAIN = table(row("a", "go", "b", 0), row("b", "go", "c", 0), row("c", "go", "d", 8, terminated=True))
STAY = table(row("s", "low", "s", 0), row("s", "high", "s", 1))
COIN = table(
    row("a", "go", "b", 4, probability=0.75),
    row("a", "go", "end", 0, probability=0.25, terminated=True),
    row("b", "go", "a", 2),
)
HALVES = {"algorithm": "q-learning", "alpha": 0.5, "gamma": 0.5}
FROM_1_AND_3 = HALVES | {"initial_q": {"s": {"low": 1, "high": 3}}}


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup)).split())


def frame(client, task, steps, learner, **query):
    key = new_session(client, task, steps, learner=learner)["id"]
    return text_of(client.get(f"/sessions/{key}/frame", params=query).text)


def test_softmax_shows_the_probabilities_that_it_drew_by(client):
    learner = FROM_1_AND_3 | {"exploration": "softmax", "temperature": 2}
    low, high = rl.workings(rl.Run(STAY, learner).step())["actions"]
    assert (low["probability"], high["probability"]) == pytest.approx((1 / (1 + math.e), math.e / (1 + math.e)))
    assert "temperature 2 action Q probability low 1.000 0.269 high 3.000 0.731" in frame(client, STAY, 1, learner)


@pytest.mark.parametrize(("per", "epsilon"), [("step", "0.3"), ("episode", "0.8"), ("visit", "0.8")])
def test_the_update_says_how_far_epsilon_has_fallen(client, per, epsilon):
    # Seven steps are two episodes and one step, which leads to b for the third time.
    learner = HALVES | {"epsilon": {"start": 1, "end": 0, "over": 10, "per": per}}
    assert f"ε is now {epsilon}." in frame(client, CHAIN, 7, learner)
    assert "ε is now" not in frame(client, CHAIN, 7, HALVES)


def test_sarsa_names_its_next_action_and_says_if_that_is_not_greedy():
    run, said = rl.Run(STAY, FROM_1_AND_3 | {"algorithm": "sarsa", "epsilon": 1, "alpha": 0.01}), set()
    for _ in range(20):
        afterword = explain(run.task, run.agent.learner, run.step().agent.recent[-1]).story.afterword
        said.add((afterword, run.step().last["action"]))
    assert said == {("Its next action a′ is high.", "high"), ("Its next action a′ is low, which is not greedy.", "low")}


def test_ucb_shows_each_bonus(client):
    learner = FROM_1_AND_3 | {"exploration": "ucb", "bonus": 2}
    run = rl.Run(STAY, learner).step(3)
    assert [each["bonus"] for each in rl.workings(run)["actions"]] == pytest.approx([2 * math.sqrt(math.log(2))] * 2)
    assert [each["bonus"] for each in rl.workings(run, 1)["actions"]] == [None, None]
    assert "untried ones go first, by lot" in frame(client, STAY, 1, learner)
    assert rl.workings(run.act("low"))["actions"] == []


@pytest.mark.parametrize(("more", "chosen_after"), [({}, 0), ({"time_limit": 1}, 1)])
def test_sarsa_chose_before_its_previous_update_unless_that_was_cut_off(more, chosen_after):
    run = rl.Run(STAY, FROM_1_AND_3 | {"algorithm": "sarsa", "exploration": "softmax"} | more).step(2)
    assert run.at(0).agents[0].q.tolist() != run.at(1).agents[0].q.tolist()
    assert [[each["q"] for each in rl.workings(run)["actions"]]] == run.at(chosen_after).agents[0].q.tolist()


def test_expected_sarsa_shows_its_weighted_sum(client):
    text = frame(client, STAY, 1, FROM_1_AND_3 | {"algorithm": "expected-sarsa", "epsilon": 0.5})
    assert "in s′ is 2.500 a′ π(a′ | s′) Q π × Q low 0.250 1.000 0.250 high 0.750 3.000 2.250" in text


def test_double_q_shows_the_table_that_its_delta_is_about():
    run, tables = rl.Run(table(row("s", "a", "s", 8)), HALVES | {"algorithm": "double-q"}), [0.0, 0.0]
    for _ in range(8):
        seen = rl.workings(run.step())
        picked = seen["table"] - 1
        assert seen["actions"][0]["tables"] == seen["next_actions"][0]["tables"] == tables
        delta, moved, _ = Frame(run, View()).sides[0].explanation.lines
        assert [term.value for term in delta.terms] == [8, 0.5, tables[1 - picked], tables[picked]]
        tables[picked] += (8 + tables[1 - picked] / 2 - tables[picked]) / 2
        assert moved.result.value == tables[picked]
        assert rl.entry_history(run, "s", "a")["last_table"] == picked + 1
    assert all(tables)


def test_value_iteration_shows_its_outcomes_and_nothing_of_acting(client):
    learner = {"algorithm": "value-iteration", "gamma": 0.5, "terminal_value": 4}
    run = rl.Run(COIN, learner).step(3)
    seen, history = rl.workings(run), rl.entry_history(run, "a", "go")
    assert [(each["probability"], each["value"]) for each in seen["outcomes"]] == [(0.75, 2), (0.25, 4)]
    assert (seen["sweep"], history["last_sweep"], history["read"]) == (2, 2, {"state": "b", "action": "go", "step": 2})
    text = frame(client, COIN, 3, learner)
    assert "Sweep 2, pair 1 of 2" in text
    assert "add up to 4.250" in text
    assert not re.search("choose|received|Visits|tried|agent|last episode|Per episode", text)


def test_a_trace_is_followed_to_the_step_whose_delta_it_carried(client):
    learner = HALVES | {"trace_decay": 0.5}
    run = rl.Run(CHAIN, learner).step(3)
    traces = [(each["state"], each["trace"], each["q_after"]) for each in rl.workings(run)["traces"]]
    assert traces == [("c", 1, 4), ("b", 0.25, 1), ("a", 0.0625, 0.25)]
    assert rl.workings(run, limit=1)["left_out"] == {"traces": 2}
    history = rl.entry_history(run, "a", "go")
    assert [history[f"last_{name}"] for name in ("by", "step", "delta", "trace")] == ["trace", 3, 8, 0.0625]
    assert "δ = 8.000, which reached it through its trace, e = 0.250" in frame(client, CHAIN, 3, learner, entry=1)


def test_why_follows_planning_updates_within_a_step_back_to_the_reward():
    run = rl.Run(CHAIN, HALVES | {"planning": 30}).step(3)
    planned, history, states = rl.workings(run)["planned"], rl.entry_history(run, "a", "go"), []
    while history["read"]:
        update = planned[history["last_planned"] - 1]
        assert (update["state"], update["q_after"]) == (history["state"], history["q"])
        history = rl.entry_history(run, **history["read"])
        assert history["q"] == update["next_value"]
        states.append(history["state"])
    assert states == ["b", "c"]
    assert rl.entry_history(run, "c", "go", planned=0)["q"] == 4


def test_planning_updates_are_opened_and_exported(client):
    key = new_session(client, CHAIN, 3, learner=HALVES | {"planning": 4})["id"]
    planned = client.get(f"/api/sessions/{key}/workings").json()["planned"]
    opened = text_of(client.get(f"/sessions/{key}/frame?planned=3.2&entry=2").text)
    assert f"Planning update 2 of 4 : it recalled that in {planned[1]['state']} ," in opened
    assert "Planning update" not in client.get(f"/sessions/{key}/frame?planned=3.2&step=2").text.replace("updates", "")
    assert client.get(f"/api/sessions/{key}/updates.json?planned=true&start=3").json()["updates"] == planned
    rows = csv.DictReader(client.get(f"/api/sessions/{key}/updates.csv?planned=true").text.splitlines())
    assert [each["step"] for each in rows] == [*"111122223333"]


def test_the_command_line_prints_the_workings():
    printed = CliRunner().invoke(cli, ["run", "maze", "-n", "1", "-l", "exploration=softmax,planning=2", "--workings"])
    seen = json.loads(printed.stdout)
    assert ([each["probability"] for each in seen["actions"]], len(seen["planned"])) == ([0.25] * 4, 2)


def test_a_time_limit_is_shown_as_a_cut(client):
    text = frame(client, CHAIN, 2, HALVES | {"time_limit": 2})
    assert "A time limit cut the episode off: s′ still counts, and a new one starts in a." in text
    notices = rl.evaluate(rl.Run(CHAIN, HALVES | {"time_limit": 2}), simulated=False)["notices"]
    assert "time_limit" in [each["code"] for each in notices]


@pytest.mark.parametrize("layer", ["q", "v"])
@pytest.mark.parametrize("task", ["access-control", "maze", "near-far", "Taxi-v4", {"kind": "pool"}])
def test_traces_and_planning_are_marked_on_every_kind_of_world(task, layer):
    def picture(learner):
        run = rl.Run(task, {"gamma": 0.99, "time_limit": 1000} | learner).step(12)
        return standalone_svg(Frame(run, View(layer=layer)).sides[0].world, ["caption"]).decode()

    assert "stroke-opacity" in picture({"algorithm": "sarsa", "trace_decay": 0.99})
    assert 'stroke-dasharray="0.1 7"' in picture({"algorithm": "q-learning", "planning": 50})


def test_long_lists_stay_short_on_the_page(client):
    many = table(*(row("s", f"a{number}", "s", number) for number in range(2000)))
    learner = HALVES | {"algorithm": "expected-sarsa", "exploration": "softmax", "planning": 1000, "trace_decay": 1}
    key = new_session(client, many, 9, learner=learner)["id"]
    markup = client.get(f"/sessions/{key}/frame").text
    assert markup.count('scope="row"') <= 16
    assert text_of(markup).count("1,997 more") == 2


@pytest.mark.parametrize(
    ("learner", "is_given"),
    [
        ({"algorithm": "sarsa"}, True),
        ({"algorithm": "expected-sarsa", "exploration": "ucb"}, True),
        ({"algorithm": "sarsa", "epsilon": {"start": 1, "end": 0, "over": 11}}, True),
        ({"algorithm": "sarsa", "epsilon": {"start": 1, "end": 0, "over": 10}}, False),
        ({"algorithm": "double-q"}, False),
    ],
)
def test_an_on_policy_learner_is_not_expected_at_the_optimum_while_it_explores(learner, is_given):
    notices = rl.evaluate(rl.Run(STAY, learner).step(10), simulated=False)["notices"]
    assert ("on_policy" in [each["code"] for each in notices]) == is_given


def test_the_limits_count_what_a_step_costs(make_client):
    client = make_client(max_steps=1000, max_replay_steps=1999)
    key = new_session(client, CHAIN, 1000, learner=HALVES)["id"]
    client.patch(f"/api/sessions/{key}", json={"learner": {"planning": 9}})
    assert client.post(f"/api/sessions/{key}/steps", json={"count": 101}).status_code == 422
    assert "Took 100 steps" in client.post(f"/sessions/{key}/steps?count=1000").text
    assert client.get(f"/api/sessions/{key}/reproduce.sh").text.count('{"count": 100}') == 11
    saved = client.get(f"/api/sessions/{key}/session.json").content
    refusal = client.post("/api/session-imports", files={"file": ("session.json", saved)})
    assert "steps replayed in one request" in refusal.text

    run = rl.Run(CHAIN, HALVES, rivals=[HALVES]).step(10).edit(learner={"planning": 9}).step(10)
    assert cost_of_steps(run, 5, 15) == 5 * (1 + 1) + 5 * (10 + 1)
