"""One replay of a log, by a learner that follows the rule or that makes a known mistake."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rlengine.arrays import NONE, Bools, Floats, Ints, Records
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.learning.q_table import rank_all
from rlengine.learning.records import UPDATE
from rlengine.learning.rule import AfterEnd, RhoError, Target
from rlengine.learning.schedules import Schedule, Shape
from rlengine.pauses import pause
from rlengine.traces.comparison import OVERFLOW, ReplayState, TraceOptions, compare_rows
from rlengine.traces.legal_actions import ActionSets
from rlengine.traces.ties import Ties
from rlengine.traces.tolerance import DRIFT, RHO, PrintedResults
from rlengine.traces.transitions import NumberedLog, TransitionArrays

_EXACT_INPUTS = np.zeros((0, 0))
_ROWS_BETWEEN_PAUSES, _ENTRIES_BETWEEN_PAUSES = 65_536, 16_000_000


class Mistake(NamedTuple):
    """A mistake in the code that no setting of a learner can express. The defaults stand for none."""

    after_end: Literal["state-reached", "restart-state", "zero"] | None = None
    """What the target reads after the end of an episode, in place of what the algorithm declares."""
    time_limit_ends: bool = False
    sarsa_target: bool = False
    rho_follows_reward: bool = False
    tie_not_greedy: bool = False
    traces_outlive_episodes: bool = False


NO_MISTAKE = Mistake()


class Hypothesis(NamedTuple):
    """A full account of how a log may have been made."""

    learner: Learner
    actions: ActionSets
    mistake: Mistake = NO_MISTAKE
    input_error: Floats | None = None
    """If the code used more digits of the rewards and durations than it printed: how far off each may be."""
    reversed_gates: frozenset[int] = frozenset()
    """The rows of the open ties at which the code's gate went against the rule's."""
    traces_accumulate: bool = False
    """The rule's traces are replacing ones, but code whose traces accumulate is right too."""
    epsilon_lags: bool = False
    """Expected Sarsa's target has the ε of the next step, but code that uses this step's is right too."""


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """How far the log's results agree with a hypothesis."""

    hypothesis: Hypothesis
    agent: Agent
    """The learner, as it was when the replay stopped."""
    transitions: TransitionArrays
    """What it learned from. Where the log lacks an a′, this has the one that fitted the results best."""
    row: int
    """The row that stopped it, from 0, or the number of rows if none did."""
    reason: int
    """The result column that differs there, or `OVERFLOW`, or NONE."""
    update: Records
    """That row's update, as one `UPDATE`."""
    ties: Ties

    @property
    def unchecked(self) -> Bools:
        """The rows whose restart state or a′ the log does not give."""
        return self.transitions.incomplete

    @property
    def fits(self) -> bool:
        return self.reason == NONE

    @property
    def overflowed(self) -> bool:
        return self.reason == OVERFLOW


def replay(hypothesis: Hypothesis) -> Replay:
    """Learn from the log's transitions for as long as its results agree with the hypothesis."""
    agent, transitions = prepare(hypothesis)
    entries_per_row = hypothesis.actions.numbered.task.table.most_actions
    if agent.rule.target == Target.NEXT_ACTION:
        # A missing a′ is filled in, by trying the update with each action.
        transitions, entries_per_row = transitions._replace(next_pair=transitions.next_pair.copy()), entries_per_row**2
    printed, count = _printed_results(hypothesis), len(transitions.state)
    ties = Ties.before_replay(hypothesis.reversed_gates, exact_ties_too=hypothesis.mistake.tie_not_greedy)
    drifts, update = np.zeros(1, DRIFT), np.zeros(1, UPDATE)
    drifts["largest_q"], drifts["rho_per_q"] = abs(agent.rankings["best"][0]), 1 / agent.learner.fixed_time_scale
    state = ReplayState(agent.q_table, agent.cursor, drifts, np.zeros(len(agent.entries)), ties, update)
    options = TraceOptions(hypothesis.traces_accumulate, hypothesis.mistake.traces_outlive_episodes)

    at_once = min(_ROWS_BETWEEN_PAUSES, 1 + _ENTRIES_BETWEEN_PAUSES // entries_per_row)
    for first in range(0, count, at_once):
        pause()
        row, reason = compare_rows(agent.rule, options, transitions, printed, state, first, min(first + at_once, count))
        if reason != NONE:
            break
    # Code that does not know its last a′ may have done anything there, and no later row depends on it.
    if reason == NONE or (row == count - 1 and transitions.incomplete[row] and reason != OVERFLOW):
        row, reason = count, NONE
    elif update["truncated"][0]:
        numbered = hypothesis.actions.numbered
        update["truncated"], update["resume_state"] = numbered.log.truncated[row], numbered.restart_states[row]
    return Replay(hypothesis, agent, transitions, row, reason, update, ties)


def prepare(hypothesis: Hypothesis) -> tuple[Agent, TransitionArrays]:
    """An agent at step 0 whose rule has the hypothesis's mistake, and the transitions as that rule needs them."""
    actions, mistake = hypothesis.actions, hypothesis.mistake
    agent = Agent(actions.numbered.task, hypothesis.learner, 0)
    if actions.has_untried is not None:
        agent.rankings["end"] -= ~actions.has_untried
        rank_all(agent.q_table)
    # A log has durations of its own if its task lists only the legal actions, or has no durations.
    if actions.numbered.has_durations and agent.learner.clock == "time":
        agent.rule = agent.rule._replace(timed=True, measures_time_scale=agent.learner.has_auto_time_scale)
        agent.reset_time_scale()
    if hypothesis.epsilon_lags:
        exploration = agent.rule.exploration
        agent.rule = agent.rule._replace(exploration=exploration._replace(amount=_one_step_later(exploration.amount)))
    if mistake.sarsa_target:
        agent.rule = agent.rule._replace(target=Target.NEXT_ACTION.value)
    if mistake.rho_follows_reward:
        agent.rule = agent.rule._replace(rho_error=RhoError.REWARD.value)
    if mistake.after_end:
        agent.rule = agent.rule._replace(after_end=AfterEnd.RESTART.value)
    if mistake.after_end or mistake.time_limit_ends:
        return agent, _transitions_for(agent, actions.numbered, mistake)
    shared, key = actions.numbered.by_rule, (agent.rule.target, agent.rule.after_end)
    if key not in shared:
        shared[key] = _transitions_for(agent, actions.numbered, NO_MISTAKE)
    return agent, shared[key]


def _one_step_later(schedule: Schedule) -> Schedule:
    """The schedule whose value at n + 1 is this one's at n."""
    start, length = schedule.start, schedule.length
    if schedule.shape == Shape.LINEAR:
        return schedule._replace(start=start + (start - schedule.end) / length, length=length + 1)
    if schedule.shape == Shape.EXPONENTIAL:
        return schedule._replace(start=start / schedule.factor, length=length + 1)
    return schedule._replace(start=start * length / (length - 1), length=length - 1) if length > 1 else schedule


def _printed_results(hypothesis: Hypothesis) -> PrintedResults:
    log = hypothesis.actions.numbered.log
    print_error = log.print_error
    if not hypothesis.learner.traits.has_rho and "rho_after" in log.results:
        print_error = print_error.copy()
        print_error[RHO] = np.inf
    input_error = _EXACT_INPUTS if hypothesis.input_error is None else hypothesis.input_error
    return PrintedResults(log.found, print_error, input_error)


def _transitions_for(agent: Agent, numbered: NumberedLog, mistake: Mistake) -> TransitionArrays:
    """The log's transitions, with the s′ and a′ that the agent's rule will read."""
    rows, state_count = numbered.transitions, len(agent.rankings)
    ended = rows.terminated | numbered.log.truncated if mistake.time_limit_ends else rows.terminated
    reads_restart = agent.rule.after_end == AfterEnd.RESTART
    if ended.any():
        after_end = _state_after_end(agent, numbered, mistake)
        if not reads_restart:
            # The target will not read this state, so the log need not give it.
            after_end = np.where(after_end == NONE, rows.state, after_end)
        rows = rows._replace(terminated=ended, resume_state=np.where(ended, after_end, rows.next_state))

    if agent.rule.target == Target.NEXT_ACTION:
        next_pair = numbered.next_pairs(rows.resume_state)
        # Where no a′ was chosen, the last pair serves: it is the added final state's, or else it is not read.
        next_pair[(rows.resume_state == state_count) | (ended & (not reads_restart))] = len(agent.entries) - 1
        rows = rows._replace(next_pair=next_pair)
    return rows.with_incomplete_marked()


def _state_after_end(agent: Agent, numbered: NumberedLog, mistake: Mistake) -> Ints:
    """For each row, the state that stands for s′ if the row is an end."""
    next_state, initial_q = numbered.transitions.next_state, agent.learner.initial_q
    if mistake.after_end == "state-reached":
        final_state = _add_final_state(agent, 0.0 if isinstance(initial_q, dict) else initial_q)
        return np.minimum(next_state, final_state)
    if mistake.after_end == "zero":
        return np.full_like(next_state, _add_final_state(agent, 0.0))
    return numbered.restart_states


def _add_final_state(agent: Agent, value: float) -> int:
    """Give the agent one more state, with one entry that holds `value` and that no row updates. Returns its number."""
    table = agent.q_table
    entries, rankings = (np.resize(each, len(each) + 1) for each in (table.entries, table.rankings))
    agent.memory = agent.memory._replace(table=table._replace(entries=entries, rankings=rankings))
    agent.entries["q"][-1] = value
    agent.rankings["first"][-1], agent.rankings["end"][-1] = len(agent.entries) - 1, len(agent.entries)
    rank_all(agent.q_table)
    return len(agent.rankings) - 1
