"""Run until, edits, entry histories, side by side, and divergence."""

import numpy as np
import pytest

import rlengine as rl
from tests.support.tasks import ACTING_ALGORITHMS, outcomes, random_table, row, table, updates_of

TASK = random_table(2)


def greedy_sets(run):
    return [moment.agents[0].policy.tolist() for moment in run.walk(range(run.steps + 1))]


CONDITIONS = [
    ({"when": "rho_moves"}, lambda update: update["rho_after"] != update["rho_before"]),
    ({"when": "gate_shut"}, lambda update: not update["rho_updated"]),
    ({"when": "delta_above", "bound": 1.5}, lambda update: abs(update["delta"]) > 1.5),
    ({"when": "visit", "state": "s1"}, lambda update: "s1" in (update["next_state"], update["restart_state"])),
    ({"when": "visit", "state": "end"}, lambda update: update["next_state"] == "end"),
    (
        {"when": "visit", "state": "s0", "action": TASK["rows"][0]["action"]},
        lambda update: (update["state"], update["action"]) == ("s0", TASK["rows"][0]["action"]),
    ),
    ({"when": "reward"}, lambda update: update["reward"] != 0),
    ({"when": "reward", "bound": 1}, lambda update: update["reward"] >= 1),
    ({"when": "episode_ends"}, lambda update: update["terminated"]),
    ({"when": "greedy_changes"}, lambda update: update["greedy_changed"]),
]


@pytest.mark.parametrize(("condition", "holds"), CONDITIONS, ids=[str(each) for each, _ in CONDITIONS])
@pytest.mark.parametrize("alpha", [0.3, 1])
def test_until_stops_at_each_step_that_a_scan_finds(condition, holds, alpha):
    learner = {"alpha": alpha, "beta": 0 if alpha == 1 and "greedy" in condition["when"] else 0.1, "epsilon": 0.4}
    whole = rl.Run(TASK, learner).step(150)
    greedy = greedy_sets(whole)
    expected = [
        update["step"]
        for update in updates_of(whole)
        if holds(update | {"greedy_changed": greedy[update["step"]] != greedy[update["step"] - 1]})
    ]
    assert 0 < len(expected) < 150

    run, live, past = rl.Run(TASK, learner), [], [0]
    while (stopped := run.until(condition, within=150 - run.steps)).met:
        assert stopped.step == run.steps
        live.append(stopped.step)
    while (stopped := whole.until(condition, within=150 - past[-1], start=past[-1])).met:
        past.append(stopped.step)
    assert live == past[1:] == expected
    assert rl.snapshot(run) == rl.snapshot(whole)


def test_until_says_why_it_stopped():
    assert rl.Run("worked-example").until("reward") == (True, 1, "Stopped after 1 step: a reward arrives.")
    stopped = rl.Run("forest").until("episode_ends", within=200_000)
    assert stopped == (False, 200_000, "Ran 200,000 steps waiting until an episode ends, and that never happened.")


def test_until_goes_on_past_the_history_and_can_watch_a_rival():
    run = rl.Run("maze", rivals=[{"algorithm": "q-learning", "epsilon": 1}]).step(5)
    stopped = run.until({"when": "episode_ends", "side": 1}, start=2)
    assert [each["step"] for each in updates_of(run, 1) if each["terminated"]] == [stopped.step]
    assert [agent.step for agent in run.head.agents] == [stopped.step] * 2


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("rho_moves", "until.when: q-learning has no ρ"),
        ("gate_shut", "until.when: q-learning has no gate"),
        ("delta_above", "until.bound: delta_above needs a bound"),
        ({"when": "reward", "state": "old"}, "until.state: reward takes no state"),
        ({"when": "visit", "state": "ancient"}, "until.state: no state 'ancient'"),
        ({"when": "reward", "side": 1}, "side: "),
    ],
)
def test_a_condition_that_cannot_be_met_is_refused(condition, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Run("forest", "q-learning").until(condition)


def test_an_edit_is_in_force_from_the_next_step():
    run = rl.Run("worked-example").act("B").edit(learner={"alpha": 0.5, "gate": "none"}, q={"T": {"back": 2}}, rho=0.4)
    assert (run.last["alpha"], run.last["gate"]) == (0.1, "after")
    last = run.step().last
    assert (last["alpha"], last["gate"], last["delta"]) == (0.5, "none", pytest.approx(0 - 0.4 + 5.4 - 2))


def test_an_edit_of_the_task_is_in_force_from_the_next_step():
    run = rl.Run("access-control").step(1000).edit(task={"release": 0}).step(1000)
    assert [run.task_at(step).spec.release for step in (999, 1000, 2000)] == [0.06, 0, 0]
    assert run.updates(1, 1000)["reward"].sum() > 1000
    assert run.updates(1001)["reward"].sum() <= 8 * 10


@pytest.mark.parametrize("name", rl.PRESETS)
def test_a_tasks_own_table_can_be_sent_back_as_an_edit(name):
    plain, edited = rl.Run(name).step(200), rl.Run(name).step(200)
    edited.edit(task=edited.task.as_table())
    assert outcomes(edited.task) == outcomes(plain.task)
    assert updates_of(edited.step(500)) == updates_of(plain.step(500))


def test_rvi_reads_rho_off_the_table_after_an_edit():
    run = rl.Run("worked-example", "rvi-q")
    assert run.edit(add_to_q=1).rho == pytest.approx((4 + 6 + 7) / 3)
    assert run.edit(learner={"reference": {"state": "S", "action": "B"}}).rho == 6
    with pytest.raises(rl.InputError, match="rho: rvi-q has no ρ of its own"):
        run.edit(rho=1)


def test_an_entrys_history_leads_to_the_entry_that_it_read():
    run = rl.Run("worked-example").act("B").step().act("A")
    history = rl.entry_history(run, "T", "back")
    assert (history["last_step"], history["visits"], history["last_delta"]) == (2, 1, pytest.approx(-1.2 + 5.4 - 6))
    assert (history["steps"], history["values"]) == ([0, 2, 3], pytest.approx([6, 5.82, 5.82]))
    assert history["read"] == {"state": "S", "action": "B", "step": 1}
    assert rl.entry_history(run, **history["read"])["q"] == 5.4
    untried = rl.entry_history(run, "S", "A", step=2)
    assert (untried["last_step"], untried["read"], untried["values"]) == (None, None, [3, 3])


def test_an_update_that_ends_an_episode_read_no_entry():
    run = rl.Run(table(row("s", "a", "end", terminated=True)), "q-learning").step()
    assert rl.entry_history(run, "s", "a")["read"] is None


def test_an_entrys_history_shows_edits():
    run = rl.Run("worked-example").act("B").step().edit(q={"S": {"B": 50}}).act("A")
    history = rl.entry_history(run, "S", "B")
    assert (history["steps"], history["values"], history["edited_at"]) == ([0, 1, 2, 3], [5, 5.4, 50, 50], 2)
    assert rl.entry_history(run, "T", "back")["edited_at"] is None
    assert rl.entry_history(run.step().act("B"), "S", "B")["edited_at"] is None


@pytest.mark.parametrize("step", [3000, 140_000, 9_000_000])
def test_a_long_history_is_thinned_and_true(step):
    run = rl.Run("forest", rivals=[{"algorithm": "q-learning", "epsilon": 1}]).step(step + 100)
    history = rl.entry_history(run, "old", "wait", step, side=1)
    assert 64 <= len(history["steps"]) <= 450
    assert (history["steps"][0], history["steps"][-1]) == (0, step)
    for at, value in list(zip(history["steps"], history["values"], strict=True))[::20]:
        assert rl.snapshot(run, run.at(at))["rivals"][0]["q"]["old"]["wait"] == value


def test_rivals_that_act_for_themselves_equal_runs_of_their_own():
    learners = ["r-learning", "q-learning", "differential-sarsa", "rvi-q"]
    together = rl.Run(TASK, learners[0], 7, rivals=learners[1:]).step(5000)
    for side, learner in enumerate(learners):
        assert together.updates(side=side).tobytes() == rl.Run(TASK, learner, 7).step(5000).updates().tobytes()


@pytest.mark.parametrize("leader", ["r-learning", "differential-sarsa"])
@pytest.mark.parametrize("follower", ["q-learning", "centered-q", "rvi-q"])
def test_a_rival_on_shared_transitions_learns_as_if_it_had_been_steered(leader, follower):
    shared, steered = rl.Run(TASK, leader, rivals=[follower], shared=True).step(100), rl.Run(TASK, follower)
    for update in updates_of(shared):
        steered.act(update["action"])
    assert [each | {"choice": "manual"} for each in updates_of(shared, 1)] == updates_of(steered)


@pytest.mark.parametrize("shared", [False, True])
def test_it_says_where_two_conventions_first_part(shared):
    run = rl.Run("access-control", rivals=[{"gate": "before"}], shared=shared).step(5000)
    differs = run.updates()["rho_after"] != run.updates(side=1)["rho_after"]
    parted = int(np.argmax(differs)) + 1
    assert [run.at(step).parted_at for step in (parted - 1, parted, 5000)] == [None, parted, parted]
    assert rl.Run("access-control", rivals=[{}], shared=shared).step(5000).head.parted_at is None


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ({"rivals": ["differential-sarsa"], "shared": True}, "rivals.0.algorithm: differential-sarsa is on-policy"),
        ({"rivals": [{}] * 4}, "rivals: at most 4"),
        ({"shared": True}, "shared: there are no rivals"),
    ],
)
def test_impossible_sides_are_refused(sides, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Run("forest", **sides)


@pytest.mark.parametrize("algorithm", ACTING_ALGORITHMS)
def test_a_run_that_overflows_stops_at_its_last_finite_step(algorithm):
    spec = table(row("s", "a", "s", 1e307), row("s", "b", "s", 2e307))
    whole, single = rl.Run(spec, algorithm).step(100_000), rl.Run(spec, algorithm)
    while not single.diverged:
        single.step()
    assert whole.diverged
    assert 0 < whole.steps < 18
    assert rl.snapshot(whole) == rl.snapshot(single) == rl.snapshot(single.step(5).act("a"))
    assert np.isfinite([*whole.q.ravel(), *whole.updates()["delta"], whole.rho or 0]).all()
    assert single.until("episode_ends").text == "Stopped after 0 steps: the run diverged."


def test_a_diverging_rival_stops_all_and_an_edit_lets_them_go_on():
    run = rl.Run("jobs", rivals=[{"algorithm": "differential-q", "beta": 1, "epsilon": 1}]).step(100_000)
    last = run.steps
    assert run.diverged
    assert [agent.step for agent in run.head.agents] == [last, last]
    run.edit(side=1, learner={"beta": 0.01}, rho=0, q={"idle": {"quick": 0, "long": 0}}).step(1000)
    assert (run.diverged, run.steps) == (False, last + 1000)


def test_a_chosen_action_that_overflows_leaves_no_trace_in_the_history():
    run = rl.Run(table(row("s", "a", "s"), row("s", "b", "s", 1e308))).act("b").act("b")
    assert (run.diverged, run.steps, len(run.history.interventions)) == (True, 1, 1)


@pytest.mark.parametrize("algorithm", ["r-learning", "rvi-q", "sarsa"])
def test_the_last_update_is_the_last_of_the_list(algorithm):
    run = rl.Run("frozen-lake", {"algorithm": algorithm, "time_limit": 5})
    latest = [run.step().last for _ in range(60)]
    assert latest == [update for batch in run.replay() for update in batch]
    assert all((each["restart_state"] is not None) == (each["terminated"] or each["truncated"]) for each in latest)
