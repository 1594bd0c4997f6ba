"""Independent answers: rational arithmetic on a discount so close to 1 that its limit can be read off."""

import itertools
from fractions import Fraction

import numpy as np

from rlengine import load_task


def table_from(*rows, start=None):
    """Rows as (state, action, next_state, probability, reward, duration, terminated), cut short at will."""
    names = ("state", "action", "next_state", "probability", "reward", "duration", "terminated")
    named = [dict(zip(names, (*map(str, row[:3]), *row[3:]), strict=False)) for row in rows]
    return load_task({"kind": "table", "start": start, "rows": named}).table


def random_table(seed, durations=False, episodes=False, rare=False):
    """Few outcomes and few rewards, so that ties, periods, transient states and several classes are all common."""
    draw = np.random.default_rng(seed)
    count, rows = draw.integers(2, 6), []
    for state in range(count):
        for action in range(draw.integers(1, 3)):
            unlikely = 10.0 ** -draw.integers(3, 25) if rare else 0.25
            for chance in [[1], [1], [0.5, 0.5], [unlikely, 1 - unlikely]][3 if rare else draw.integers(4)]:
                target = draw.integers(state * (draw.random() < 0.5), count)
                lasts = int(draw.integers(1, 4)) if durations else 1
                ends = bool(episodes and draw.random() < 0.2)
                rows.append((state, action, target, chance, int(draw.integers(-1, 3)), lasts, ends))
    return table_from(*rows, start={"0": 0.5, "1": 0.5})


def every_policy(table):
    for pairs in itertools.product(*itertools.starmap(range, itertools.pairwise(table.pair_start))):
        yield np.isin(np.arange(table.pair_count), pairs)


def reachable_by_powers(table):
    links = np.eye(len(table.all_states))
    links[table.pair_state[table.row_pair[~table.terminated]], table.next_state[~table.terminated]] = 1
    count = len(table.states)
    return table.start @ np.linalg.matrix_power(links, count)[:count, :count] > 0


def discounted(table, policy, gamma, restarts=False):
    """Gauss-Jordan elimination in fractions."""
    count = len(table.states)
    system = np.array([[Fraction(row == column) for column in range(count + 1)] for row in range(count)])
    for pair in np.flatnonzero(policy):
        state, rows = table.pair_state[pair], range(table.row_start[pair], table.row_start[pair + 1])
        whole = sum(Fraction(table.probability[row]) for row in rows) * sum(
            map(Fraction, policy[table.pair_state == state].tolist())
        )
        for row in rows:
            chance = Fraction(table.probability[row]) * Fraction(policy[pair].item()) / whole
            system[state, -1] += chance * Fraction(table.reward[row])
            kept = chance * Fraction(gamma) ** int(table.duration[row])
            if not table.terminated[row]:
                system[state, table.next_state[row]] -= kept
            elif restarts:
                system[state, :-1] -= [kept * Fraction(share) for share in table.start]
    for pivot in range(count):
        system[pivot] /= system[pivot, pivot]
        for row in range(count):
            if row != pivot and system[row, pivot]:
                system[row] -= system[row, pivot] * system[pivot]
    return system[:, -1]


def gain_and_bias(table, policy):
    """V = gain / (1 − γ) + bias + O(1 − γ). The bias is meant for tables without durations."""
    small = Fraction(1, 10**200)
    near, nearer = (discounted(table, policy, 1 - step, restarts=True) for step in (small, small / 2))
    gain = (nearer - near) * small
    return gain.astype(float), (near - gain / small).astype(float)


def walk(reach, *, choices=()):
    """Rows of a walk on −reach…reach that is drawn to 0, with ends that pay 0 and 1 for ever."""
    yield from ((0, "go", side, 0.5) for side in (-1, 1))
    yield from choices
    for place in range(1, reach):
        for side in (-1, 1):
            yield side * place, "go", side * (place - 1), 0.9
            yield side * place, "go", side * (place + 1), 0.1
    yield from ((-reach, "go", -reach, 1, 0), (reach, "go", reach, 1, 1))
