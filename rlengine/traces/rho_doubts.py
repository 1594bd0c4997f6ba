"""When a ρ that was learned offline cannot be trusted, and why.

A learner that acts tries whatever looks best, and so corrects its errors. One that reads a log cannot. Its ρ is
therefore set against the best gain: that of the task or, without it, that of the model which the log's own counts give.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from rlengine import exact
from rlengine.arrays import Bools
from rlengine.evaluation.answers import solution
from rlengine.inputs import listing
from rlengine.learning.agent import Agent
from rlengine.learning.rule import RhoError
from rlengine.pauses import pause
from rlengine.tasks.task import Task
from rlengine.traces.transitions import TransitionArrays

_TOLERANCE = 0.1
"""How far ρ may be from the best gain, as a share of that gain or, if it is near 0, of the rewards' size."""
_TOLERANCE_ABOVE = 0.03
"""The same for a ρ above the best gain, which promises what no policy can earn."""
_FEW_TRIES, _SMALL_SHARE = 5, 0.1
"""A pair is hardly tried with fewer tries than this, or than this share of its state's most tried pair."""
_MOST_WORK, _WORK_OF_A_SWEEP = 50_000_000, 20_000
"""Counted in outcomes that value iteration reads. That is about a tenth of a second."""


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
    opening = f"Do not trust ρ = {rho:.4g}"
    solved = _solved_gain(task, agent.rule.timed)
    if (bounds := solved or _gain_by_counts(rows)) is None:
        text = f"{opening}: no transition leads back to a state that the log has been in, so it shows no long run."
        return [RhoDoubt("rho-unsupported", text)]
    nearest = min(max(rho, bounds[0]), bounds[1])
    scale = max(abs(nearest), np.abs(rows.reward).sum() / rows.duration.sum() / 2)
    tolerance = _TOLERANCE * scale
    tries = np.bincount(rows.pair, minlength=len(agent.entries))
    moved = max(latest) - min(latest)
    unsettled = RhoDoubt(
        "rho-unsettled",
        f"ρ has not settled: it was between {min(latest):.4g} and {max(latest):.4g} in the last quarter of the "
        "updates. Use more passes, or step sizes that decay.",
    )

    table, is_tried = agent.task.table, tries >= _FEW_TRIES
    if not -tolerance <= rho - nearest <= _TOLERANCE_ABOVE * scale:
        source = "On this task" if solved else "By the log's own transitions, rewards and durations,"
        claim = "no policy earns more than" if rho > nearest else "the best policy earns at least"
        doubts = [RhoDoubt("rho-off", f"{opening}. {source} {claim} {nearest:.4g}.")]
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


def _solved_gain(task: Task | None, timed: bool) -> tuple[float, float] | None:
    """The task's best gain as both of its bounds, if that is quick to find."""
    if task and not task.is_large:
        with suppress(exact.Unsolvable), exact.optional_work():
            gain = solution(task, timed=timed).start_gain
            return gain, gain
    return None


def _gain_by_counts(rows: TransitionArrays) -> tuple[float, float] | None:
    """Bound the best gain of the model that the log's counts give. None if the log has no cycle of states.

    The model keeps to the states that reach each other and hold the most rows. For any values V, the best gain lies
    between the least and the greatest of the states' max (r + V(s′) − V(s)) / τ (Odoni, 1969). So value iteration can
    stop after a fixed amount of work, where an exact solution of a large model could take minutes.
    """
    count = int(max(rows.state.max(), rows.resume_state.max())) + 1
    ones = np.ones(len(rows.pair))
    _, group = connected_components(csr_array((ones, (rows.state, rows.resume_state)), (count, count)), True, "strong")
    if not (inside := group[rows.state] == group[rows.resume_state]).any():
        return None
    inside &= group[rows.state] == np.bincount(group[rows.state[inside]]).argmax()
    pair, state_of = rows.pair[inside], np.zeros(rows.pair.max() + 1, np.int64)
    state_of[rows.pair] = rows.state
    tried = np.flatnonzero(times := np.bincount(pair))
    leads_to = csr_array((1 / times[pair], (pair, rows.resume_state[inside])), (len(times), count))[tried]
    tries, state = np.bincount(rows.pair)[tried], state_of[tried]
    reward, duration = (np.bincount(rows.pair, each)[tried] / tries for each in (rows.reward, rows.duration))

    states, first_pairs = np.unique(state, return_index=True)
    values, step = np.zeros(count), 0.9 * duration.min()
    for _ in range(_MOST_WORK // (leads_to.nnz + _WORK_OF_A_SWEEP) + 1):
        pause()
        rates = np.maximum.reduceat((reward + leads_to @ values - values[state]) / duration, first_pairs)
        if np.ptp(rates) <= 1e-5 * np.abs(rates).max():
            break
        values[states] += step * rates
    return float(rates.min()), float(rates.max())


def _share_of_rows(rows: TransitionArrays, states: Bools) -> float:
    """The share of the rows that lead to one of these states."""
    return float(states[rows.resume_state].mean())


def _untried(agent: Agent, rows: TransitionArrays, pairs: Bools, task: Task | None) -> RhoDoubt:
    """Name the greedy but hardly tried `pairs` that the updates read most often."""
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
