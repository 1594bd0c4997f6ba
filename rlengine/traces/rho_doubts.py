"""When a ρ that was learned offline cannot be trusted, and why.

A learner that acts tries whatever looks best, and so corrects its errors. One that reads a log cannot. Its ρ is
therefore set against the best gain: that of the task or, without it, that of the model which the log's own counts give.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rlengine import exact
from rlengine.arrays import Bools
from rlengine.evaluation.answers import solution
from rlengine.inputs import listing
from rlengine.learning.agent import Agent
from rlengine.learning.rule import RhoError
from rlengine.tasks.table import build_table
from rlengine.tasks.task import Task
from rlengine.traces.transitions import TransitionArrays

_TOLERANCE = 0.1
"""How far ρ may be from the best gain, as a share of that gain or, if it is near 0, of the rewards' size."""
_FEW_TRIES, _SMALL_SHARE = 5, 0.1
"""A pair is hardly tried with fewer tries than this, or than this share of its state's most tried pair."""


class RhoDoubt(NamedTuple):
    code: str
    text: str


def rho_doubts(agent: Agent, rows: TransitionArrays, latest: Sequence[float], task: Task | None) -> list[RhoDoubt]:
    """Return the reasons not to trust the agent's ρ. There are none if it is near the best gain and has settled.

    `rows` are the transitions that it learned from, and `latest` is ρ at some points in the last quarter of that.
    `task` is given only if the log is known to come from it.
    """
    rho = agent.rho
    if rho is None:
        return []
    if not agent.rule.timed:
        rows = rows._replace(duration=np.ones(len(rows.pair)))
    try:
        best = _best_gain(rows, task, agent.rule.timed)
    except exact.Unsolvable as refusal:
        return [RhoDoubt("rho-unsupported", f"ρ = {rho:.4g} was not set against the best gain: {refusal.cause}.")]
    tolerance = _TOLERANCE * max(abs(best or 0), np.abs(rows.reward).sum() / rows.duration.sum() / 2)
    tries = np.bincount(rows.pair, minlength=len(agent.entries))
    moved = max(latest) - min(latest)
    unsettled = RhoDoubt(
        "rho-unsettled",
        f"ρ has not settled: it was between {min(latest):.4g} and {max(latest):.4g} in the last quarter of the "
        "updates. Use more passes, or step sizes that decay.",
    )
    opening = f"Do not trust ρ = {rho:.4g}"

    if best is None:
        text = f"{opening}: no transition leads back to a state that the log has been in, so it shows no long run."
        return [RhoDoubt("rho-unsupported", text)]
    table, is_tried = agent.task.table, tries >= _FEW_TRIES
    if abs(rho - best) > tolerance:
        source = "On this task" if task else "By the log's own transitions, rewards and durations,"
        claim = "no policy earns more than" if rho > best else "the best policy earns"
        doubts = [RhoDoubt("rho-off", f"{opening}. {source} {claim} {best:.4g}.")]
        lagging = agent.policy & (~is_tried | (tries < _SMALL_SHARE * table.best(tries)[table.pair_state]))
        if _share_of_rows(rows, table.best(lagging)) > 0.005 and not agent.learner.traits.on_policy:
            doubts.append(_untried(agent, rows, lagging, task))
        doubts += _about_the_rule(agent, rows)
        if moved > tolerance / 4:
            doubts.append(unsettled)
        elif len(doubts) == 1:
            text = "Q has not reached the values that these rows imply. Try more passes, or other step sizes."
            doubts.append(RhoDoubt("rho-unsettled", text))
        return doubts

    doubts = [unsettled] if moved > 2 * tolerance else []
    shows_a_choice = np.bincount(table.pair_state, is_tried) > 1
    if (
        task is None
        and _share_of_rows(rows, shows_a_choice) < 0.01
        and _share_of_rows(rows, table.best(~is_tried)) > 0.5
    ):
        text = (
            f"ρ = {rho:.4g} may be far from the best gain: the log hardly ever tries a second action in a state, so it "
            "cannot show what other policies would earn. Give the task, or a log that explores more."
        )
        doubts.append(RhoDoubt("rho-unsupported", text))
    return doubts


def _best_gain(rows: TransitionArrays, task: Task | None, timed: bool) -> float | None:
    """None if the log has no cycle of states."""
    with exact.optional_work():
        return solution(task, timed=timed).start_gain if task else _best_gain_by_counts(rows)


def _best_gain_by_counts(rows: TransitionArrays) -> float | None:
    """Solve the model that the log's counts give, among the states that reach each other and hold most rows."""
    count = int(max(rows.state.max(), rows.resume_state.max())) + 1
    links, first, times = np.unique(rows.pair * count + rows.resume_state, return_index=True, return_counts=True)
    pair, state, next_state = links // count, rows.state[first], links % count
    _, group = connected_components(coo_array((times, (state, next_state)), (count, count)), connection="strong")
    if not (inside := group[state] == group[next_state]).any():
        return None
    inside &= group[state] == np.bincount(group[state[inside]], times[inside]).argmax()
    pair, state, next_state, times = (array[inside] for array in (pair, state, next_state, times))
    states, tries = np.unique(state), np.bincount(rows.pair)[pair]
    table = build_table(
        states=list(map(str, states)),
        actions=list(map(str, range(pair.max() + 1))),
        start=np.full(len(states), 1 / len(states)),
        state=np.searchsorted(states, state),
        action=pair,
        next_state=np.searchsorted(states, next_state),
        probability=times / np.bincount(pair, times)[pair],
        reward=np.bincount(rows.pair, rows.reward)[pair] / tries,
        duration=np.bincount(rows.pair, rows.duration)[pair] / tries,
    )
    return exact.solve(table).start_gain


def _share_of_rows(rows: TransitionArrays, states: Bools) -> float:
    """The share of the rows that lead to one of these states."""
    return float(states[rows.resume_state].mean())


def _untried(agent: Agent, rows: TransitionArrays, pairs: Bools, task: Task | None) -> RhoDoubt:
    table = agent.task.table
    visits = np.bincount(rows.resume_state, minlength=len(table.states))[table.pair_state] * pairs
    most_read = np.argsort(-visits, kind="stable")[: np.count_nonzero(visits)]
    named = listing(("({}: {})".format(*table.pair_names(pair)) for pair in most_read), 3)
    advice = "Use a log that explores more." if task else "If they are not legal there, give the task."
    return RhoDoubt(
        "rho-untried",
        f"Pairs that the log never or hardly tries are greedy, such as {named}. Their Q lags behind the others, "
        f"and through max Q(s′, ·) that error goes into ρ. {advice}",
    )


def _about_the_rule(agent: Agent, rows: TransitionArrays) -> Iterator[RhoDoubt]:
    traits = agent.learner.traits
    if traits.on_policy:
        own = rows.reward.sum() / rows.duration.sum()
        text = f"{traits.title} is on-policy: its ρ follows what the log's own behaviour earns, which is {own:.4g}."
    elif traits.discounts and agent.learner.gamma < 1:
        text = f"{traits.title} discounts, so its ρ only centres the values, and need not be any policy's gain."
    elif agent.rule.rho_error == RhoError.REWARD:
        text = "With rho_error reward, ρ is a mean of the rewards in the states that the log's behaviour led to."
    elif traits.gated and agent.learner.gate != "none" and (agreeing := agent.policy[rows.pair].mean()) < 0.8:
        text = (
            f"{traits.title} moves ρ on greedy actions only, and the log's behaviour takes them in {agreeing:.0%} of "
            "its rows. Differential Q and RVI Q learn ρ from every row."
        )
    else:
        return
    yield RhoDoubt("rho-rule", text)
