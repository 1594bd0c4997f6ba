"""Transitions from a task: the learner chooses an action, and the task's table draws the outcome."""

from rlengine.arrays import NONE, Records
from rlengine.compiled import compiled, inlined, prefetch, signed, unsigned
from rlengine.learning.cursor import Cursor
from rlengine.learning.draws import Bits, choice_bits, is_below, key_of, mix, pick, untaken_bits, world_bits
from rlengine.learning.exploration import Decision, explore
from rlengine.learning.own_code import OVERFLOWED, TROUBLE, mirror, own_choice
from rlengine.learning.q_table import QTable, ranking_of
from rlengine.learning.records import Transition
from rlengine.learning.rule import Rule, Target, next_decision
from rlengine.tasks.sampling import Sampler

PAIRS_IN_CACHE = 8192
"""A task with more pairs than this does not fit in the processor's cache."""


@compiled
def begin(cursors: Records, rule: Rule, sampler: Sampler, seed: int) -> None:
    """Seed a blank cursor, the only one in `cursors`, and draw its start state."""
    cursor: Cursor = cursors[0]
    cursor.key, cursor.pending = key_of(seed), NONE
    cursor.state = 0 if rule.target == Target.ALL_OUTCOMES else _draw_start(sampler, world_bits(cursor.key, 0))


@inlined
def simulate(rule: Rule, sampler: Sampler, table: QTable, cursor: Cursor, step: int, state: int) -> Transition:
    """Act in `state`, and see what happens."""
    if cursor.pending == NONE:
        decision = Decision(state, step - 1, cursor.episodes, NONE)
        pair, choice = _choose(rule, sampler, table, decision, choice_bits(cursor.key, step))
    else:
        pair, choice = cursor.pending, cursor.pending_choice

    bits = world_bits(cursor.key, step)
    next_state, reward, duration, terminated = _draw_outcome(sampler, pair, bits)
    truncated = rule.time_limit != 0 and step - cursor.ended_step >= rule.time_limit and not terminated
    resume_state = _draw_start(sampler, bits) if terminated or truncated else next_state
    if len(table.entries) > PAIRS_IN_CACHE:
        _prefetch_state(sampler, table, resume_state)

    happened = (step, state, pair, choice, reward, duration, next_state, terminated, truncated, resume_state)
    next_pair = NONE
    if rule.target == Target.NEXT_ACTION:
        # As in the book, a′ is chosen before the update.
        decision = next_decision(cursor, Transition(*happened, NONE))
        bits = untaken_bits(cursor.key, step) if truncated else choice_bits(cursor.key, step + 1)
        next_pair, cursor.pending_choice = _choose(rule, sampler, table, decision, bits)
    return Transition(*happened, next_pair)


@inlined
def _choose(rule: Rule, sampler: Sampler, table: QTable, decision: Decision, bits: Bits) -> tuple[int, int]:
    if rule.own.update:
        if not mirror(rule.own, sampler, table, decision.state):
            table.own[TROUBLE] = OVERFLOWED
        if rule.own.choose:
            return own_choice(rule.own, sampler, table, decision.state)
    return explore(rule.exploration, table, decision, bits)


@inlined
def _draw_outcome(sampler: Sampler, pair: int, bits: Bits) -> tuple[int, float, float, bool]:
    """The alias method: pick one of the pair's slots, and then one of the slot's two rows."""
    span = sampler.spans[unsigned(pair)]
    slot = sampler.slots[unsigned(span.first + pick(bits, span.count))]
    # A mask in place of a branch, which the processor could not predict.
    other = signed(is_below(bits, slot.keep)) - 1
    next_state = slot.own_next ^ ((slot.own_next ^ slot.other_next) & other)
    outcome = sampler.outcomes[unsigned(slot.own_outcome ^ ((slot.own_outcome ^ slot.other_outcome) & other))]
    return signed(next_state), outcome.reward, outcome.duration, outcome.terminated


@inlined
def _draw_start(sampler: Sampler, bits: Bits) -> int:
    bits, span = mix(bits), sampler.spans[-1]
    slot = sampler.slots[unsigned(span.first + pick(bits, span.count))]
    return signed(slot.own_next if is_below(bits, slot.keep) else slot.other_next)


@inlined
def _prefetch_state(sampler: Sampler, table: QTable, state: int) -> None:
    """Fetch what a state's first few pairs need, all at once. Waiting for each in turn takes three times as long."""
    pair = ranking_of(table, state).first
    for ahead in (0, 2, 3):
        prefetch(table.entries, pair + ahead)
    for ahead in range(0, 13, 3):
        prefetch(sampler.slots, sampler.spans[pair].first + ahead)
