"""Value iteration, one pair to a step. It samples nothing: it sets each entry to the mean target of all its outcomes.

It reads the values of the sweep before, so k sweeps give the books' Q_k.
"""

from rlengine.arrays import NONE, Floats
from rlengine.compiled import signed, subroutine
from rlengine.learning.discounting import power
from rlengine.learning.q_table import QTable, entry_of, max_q, ranking_of, set_q
from rlengine.learning.records import Choice, QUpdate, Transition
from rlengine.learning.rule import Rule
from rlengine.tasks.sampling import Sampler


@subroutine
def next_in_sweep(sampler: Sampler, table: QTable, step: int, state: int) -> Transition:
    """The step's pair, with its mean reward and duration, and its likeliest next state."""
    pair = (step - 1) % len(table.entries)
    first = signed(sampler.spans[pair].first)
    one = sampler.outcomes[sampler.slots[first].own_outcome]
    reward, duration, likeliest = one.reward, one.duration, first
    for row in range(first, first + sampler.spans[pair].count):
        probability, outcome = sampler.probabilities[row], sampler.outcomes[sampler.slots[row].own_outcome]
        # Summing the differences from one outcome keeps the mean of equal numbers exact.
        reward += probability * (outcome.reward - one.reward)
        duration += probability * (outcome.duration - one.duration)
        likeliest = row if probability > sampler.probabilities[likeliest] else likeliest
    return Transition(
        step=step,
        state=state,
        pair=pair,
        choice=Choice.SWEEP.value,
        reward=reward,
        duration=duration,
        next_state=signed(sampler.slots[likeliest].own_next),
        terminated=False,
        truncated=False,
        resume_state=state if pair + 1 < ranking_of(table, state).end else (state + 1) % len(table.rankings),
        next_pair=NONE,
    )


@subroutine
def back_up(rule: Rule, sampler: Sampler, table: QTable, powers: Floats, transition: Transition) -> QUpdate:
    """Set Q(s, a) to Σ p (r + γ^τ V(s′)). What it records fits δ = r + discount × next_value − Q, with α = 1."""
    state, pair = transition.state, transition.pair
    if pair == 0:
        for each in range(len(table.rankings)):
            table.swept_values[each] = max_q(table, each)

    first, discount, discounted_value = signed(sampler.spans[pair].first), 0.0, 0.0
    for row in range(first, first + sampler.spans[pair].count):
        slot = sampler.slots[row]
        outcome = sampler.outcomes[slot.own_outcome]
        weight = sampler.probabilities[row] * power(rule.gamma, outcome.duration if rule.timed else 1.0, powers)
        discount += weight
        discounted_value += weight * (rule.terminal_value if outcome.terminated else table.swept_values[slot.own_next])

    q, best_before, q_after = entry_of(table, pair).q, max_q(table, state), transition.reward + discounted_value
    set_q(table, state, pair, q_after)
    next_value = discounted_value / discount if discount else 0.0
    return QUpdate(
        tau=transition.duration if rule.timed else 1.0,
        discount=discount,
        next_value=next_value,
        next_pair=NONE,
        delta=q_after - q,
        alpha=1.0,
        q_before=q,
        q_after=q_after,
        best_before=best_before,
        best_after=max_q(table, state),
        next_value_after=next_value,
        picked_table=0,
    )
