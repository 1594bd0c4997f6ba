"""A student's program for the rest of a course: Expected Sarsa, Double Q, traces, planning and schedules."""

import math
import random

import numpy as np

import rlengine as rl

ALPHA, GAMMA, EPSILON, LAMBDA = 0.3, 0.9, 0.2, 0.8
STATES, ACTIONS, GOAL, LONGEST = 9, 3, 8, 25


def corridor(state, action, rng):
    """Go left, stay or go right, with a slip in one step of five. Each step costs 1, and the goal pays 10."""
    next_state = max(state + (action if rng.random() < 0.8 else rng.randrange(ACTIONS)) - 1, 0)
    return next_state, 10 if next_state == GOAL else -1


def probabilities(row, tries, exploration, epsilon=EPSILON):
    if exploration == "softmax":
        weights = np.exp((row - row.max()) / 2)
        return weights / weights.sum()
    if exploration == "ucb":
        row = np.array(
            [q + 3 * math.sqrt(math.log(tries.sum()) / n) if n else math.inf for q, n in zip(row, tries, strict=True)]
        )
    best = (row == row.max()) / np.sum(row == row.max())
    if exploration == "others" and best.max() == 1:  # Some books give all of ε to the actions that are not the best.
        return np.where(best, 1 - EPSILON, EPSILON / (ACTIONS - 1))
    return best if exploration == "ucb" else epsilon / ACTIONS + (1 - epsilon) * best


def train(
    meant=None,
    *,
    target="max",
    traces=None,
    planning=0,
    exploration="epsilon-greedy",
    alpha=lambda step, episode, visits: ALPHA,
    epsilon=lambda step: EPSILON,
    beta=None,
    slip=None,
    marks_limit=True,
    reports_planning=False,
    dtype=float,
    steps=800,
    seed=0,
):
    """The rows of its log, and its recording. With a `beta` it has a ρ in place of γ."""
    rng, rows, model = random.Random(seed), [], {}
    Q, other, E, tries = (np.zeros((STATES, ACTIONS), dtype) for _ in range(4))
    other = other if target == "double" and slip != "one table" else Q
    gamma, rho, episode, age = 1 if beta else GAMMA, 0.0, 0, 0
    recorder = rl.Recorder(lambda: (Q + other) / 2, rho=(lambda: rho) if beta else None, learner=meant)

    def choose(state):
        return rng.choices(range(ACTIONS), probabilities((Q + other)[state] / 2, tries[state], exploration))[0]

    def report(s, a, r, s2, truncated=False, **results):
        ends = {"terminated": s2 == GOAL} | ({"truncated": truncated} if marks_limit else {})
        rows.append({"state": s, "action": a, "reward": r, "next_state": s2} | ends | results)
        recorder.step(s, a, r, s2, **ends)

    def plan():
        for _ in range(planning):
            (s, a), (s2, r) = rng.choice(list(model.items()))
            delta = r + gamma * Q[s2].max() - Q[s, a]
            Q[s, a] += 0 if slip == "planning lost" else ALPHA * delta
            if reports_planning:
                report(s, a, r, s2, delta=delta, q_after=Q[s, a])

    s, a = 0, choose(0)
    for step in range(steps):
        s2, r = corridor(s, a, rng)
        age, size, model[s, a] = age + 1, alpha(step, episode, tries[s, a]), (s2, r)
        tries[s, a] += 1
        onward = 0 if beta and s2 == GOAL else s2
        a2 = choose(onward) if target == "taken" else None
        own, judge = (other, Q) if target == "double" and rng.random() < 0.5 else (Q, other)
        weights = probabilities(Q[onward], tries[onward], exploration, epsilon(step)) * (
            1.1 if slip == "weights" else 1
        )
        ahead = Q[onward, a2] if target == "taken" else judge[onward, own[onward].argmax()]
        delta = (
            r - rho + gamma * (weights @ Q[onward] if target == "expected" else ahead) - own[s, a] * (slip != "no q")
        )
        if traces:
            if (target == "max" and traces != "never cut" and Q[s, a] < Q[s].max()) or slip == "always cleared":
                E[:] = 0
            E[s] *= traces != "one for each state"
            E[s, a] = E[s, a] + 1 if traces == "accumulating" else 1
            Q += size * delta * E
            E *= LAMBDA * (1 if slip == "no gamma" else gamma)
        elif slip == "sets r" and s2 == GOAL:
            own[s, a] = r
        else:
            own[s, a] += size * delta
        if beta and Q[s, a] == Q[s].max():
            rho += beta(step, episode) * delta
        results = {"delta": delta, "q_after": own[s, a]} | ({"rho_after": rho} if beta else {})
        if not reports_planning:
            plan()
        report(s, a, r, s2, age == LONGEST and s2 != GOAL, **results)
        if reports_planning:
            plan()
        if s2 == GOAL or age == LONGEST:
            E *= slip == "never cleared" or bool(beta and s2 == GOAL)
            s2, a2, episode, age = 0, None, episode + 1, 0
        s, a = s2, choose(s2) if a2 is None else a2
    recorder.close()
    return rows, recorder.recording
