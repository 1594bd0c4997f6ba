"""The compiled ways into the loop.

Each `take_steps(…)` here is the same call. It is compiled once for each branch, and within a branch the compiler
knows some of the rule's switches and drops their tests. That makes the usual learners about 1.6 times as fast.
"""

from rlengine.arrays import NONE, Floats
from rlengine.compiled import compiled, inlined, subroutine, with_fixed_types
from rlengine.learning.discounting import remembered_powers
from rlengine.learning.exploration import Method
from rlengine.learning.giving_way import STEPS_BETWEEN_OFFERS, give_way
from rlengine.learning.loop import Debugging, Memory, take_steps
from rlengine.learning.own_code import mirror_all
from rlengine.learning.reference import LARGEST
from rlengine.learning.rule import AfterEnd, RhoError, RhoRule, Rule, Target
from rlengine.learning.schedules import Per, Schedule, has_end
from rlengine.learning.simulation import PAIRS_IN_CACHE
from rlengine.learning.stopping import Status
from rlengine.tasks.sampling import Sampler


@compiled
def learn(rule: Rule, sampler: Sampler, memory: Memory, count: int, last_episode: int) -> int:
    """Take `count` simulated steps in place, as fast as can be, and return a `Status`.

    It stops early when the run's episode number `last_episode`, from 1, has ended. That may be NONE.
    """
    powers, status = remembered_powers(_powers_used(rule, count)), Status.FINISHED.value
    for done in range(0, count, STEPS_BETWEEN_OFFERS):
        if done:
            give_way()
        status = _take_bare_steps(rule, sampler, memory, powers, min(count - done, STEPS_BETWEEN_OFFERS), last_episode)
        if status != Status.FINISHED.value:
            break
    if rule.own.update:
        mirror_all(rule.own, sampler, memory.table)
    return status


@compiled
def learn_watched(rule: Rule, sampler: Sampler, memory: Memory, count: int, debugging: Debugging) -> int:
    """Like `learn`, with a journal, a breakpoint, and perhaps recorded transitions."""
    powers = remembered_powers(_powers_used(rule, count))
    is_usual = _has_usual_settings(rule, memory) and not rule.own.update
    if is_usual and not _plans(memory) and rule.target <= Target.NEXT_ACTION and not len(debugging.journal.options):
        return take_steps(rule, sampler, memory, powers, count, NONE, debugging)
    status = take_steps(rule, sampler, memory, powers, count, NONE, debugging)
    if rule.own.update:
        mirror_all(rule.own, sampler, memory.table)
    return status


call_learn, call_learn_watched = with_fixed_types(learn), with_fixed_types(learn_watched)
"""The same two, for calls from Python."""


@subroutine
def _take_bare_steps(
    rule: Rule, sampler: Sampler, memory: Memory, powers: Floats, count: int, last_episode: int
) -> int:
    if _has_usual_settings(rule, memory):
        if rule.own.update:
            if rule.target == Target.MAXIMUM and not _plans(memory):
                return take_steps(rule, sampler, memory, powers, count, last_episode, None)
        elif _plans(memory):
            if rule.target == Target.MAXIMUM:
                return take_steps(rule, sampler, memory, powers, count, last_episode, None)
        elif rule.target <= Target.NEXT_ACTION:
            if len(memory.table.entries) <= PAIRS_IN_CACHE and _learns_average_reward(rule):
                if _is_plain_r_learning(rule):
                    return take_steps(rule, sampler, memory, powers, count, last_episode, None)
                return take_steps(rule, sampler, memory, powers, count, last_episode, None)
            return take_steps(rule, sampler, memory, powers, count, last_episode, None)
        elif rule.rho_rule == RhoRule.NONE and rule.after_end == AfterEnd.TERMINAL_VALUE:
            if rule.target == Target.EXPECTATION:
                return take_steps(rule, sampler, memory, powers, count, last_episode, None)
            if rule.target == Target.OTHER_TABLE:
                return take_steps(rule, sampler, memory, powers, count, last_episode, None)
    return take_steps(rule, sampler, memory, powers, count, last_episode, None)


@inlined
def _powers_used(rule: Rule, count: int) -> int:
    return count * (1 + rule.planning) if rule.timed and rule.gamma != 1 else 0


@inlined
def _plans(memory: Memory) -> bool:
    return len(memory.model.shelves) != 0


@inlined
def _has_usual_settings(rule: Rule, memory: Memory) -> bool:
    return (
        rule.exploration.method == Method.EPSILON_GREEDY
        and not rule.has_traces
        and not len(memory.table.matches)
        and not rule.time_limit
        and rule.reference != LARGEST
        and _is_usual(rule.alpha, Per.VISIT)
        and _is_usual(rule.beta, Per.STEP)
        and _is_usual(rule.exploration.amount, Per.STEP)
    )


@inlined
def _is_usual(schedule: Schedule, per: Per) -> bool:
    return schedule.per == per and not has_end(schedule)


@inlined
def _learns_average_reward(rule: Rule) -> bool:
    return (
        rule.after_end == AfterEnd.RESTART
        and rule.rho_rule == RhoRule.LEARNED
        and rule.gamma == 1
        and not rule.beta_follows_alpha
    )


@inlined
def _is_plain_r_learning(rule: Rule) -> bool:
    """Whether it is R-learning with δ reused, or Differential Q, on steps that all last 1."""
    return (
        rule.target == Target.MAXIMUM
        and rule.rho_error == RhoError.REUSED
        and not rule.timed
        and not rule.measures_time_scale
    )
