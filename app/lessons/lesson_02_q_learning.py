"""Q-learning: its two forms, how credit travels, and what it converges to, live and from a log."""

from collections import Counter
from typing import Any

import numpy as np

from rlengine import Run, exact, load_task
from rlengine.arrays import Floats
from rlengine.learning.updates import Update
from rlengine.traces import learn_from

from .measures import last_update, near, q_of
from .model import SEED, Claims, Demo, Facts, Invitation, Lesson, Question, buttons, counts, right, wrong

GAMMA = 0.9
CORRIDOR = {"kind": "grid", "title": "Corridor", "map": ["S...G"]}
PATIENT = {"algorithm": "q-learning", "gamma": GAMMA, "alpha": {"start": 1.0, "half_at": 20}, "epsilon": 1.0}
STEPS, HIGH_Q = 2_000_000, 100
SHORT_LOG, LONG_LOG = 100, 20_000


def credit(walks: int, seed: int) -> Facts:
    run = Run(CORRIDOR, {"algorithm": "q-learning", "gamma": GAMMA, "alpha": 0.5}, seed)
    for _ in range(walks * len(run.task.table.states)):
        run.act("right")
    return {"run": run, "credited": int(np.count_nonzero(q_of(run.agent)))}


def _by_pair(*columns: Floats) -> list[tuple[Any, ...]]:
    table = load_task("forest").table
    names = (", ".join(table.pair_names(pair)) for pair in range(table.pair_count))
    return list(zip(names, *columns, strict=True))


def behaviour(changes: dict[str, Any] | None, seed: int) -> Facts:
    run = Run("forest", PATIENT | (changes or {}), seed).step(0 if changes is None else STEPS)
    learned, true = q_of(run.agent), exact.solve("forest", GAMMA).q
    return {"run": run, "rows": _by_pair(learned, true), "error": np.abs(learned - true).max()}


def _q_star_of(log: list[Update]) -> Floats:
    """For the task in which each outcome is exactly as frequent as in the log, in the order of the forest's pairs."""
    table = load_task("forest").table
    tries = Counter((each["state"], each["action"]) for each in log)
    seen = Counter((each["state"], each["action"], each["next_state"], each["reward"]) for each in log)
    rows = [
        {"state": state, "action": action, "next_state": landed, "reward": reward}
        | {"probability": times / tries[state, action]}
        for (state, action, landed, reward), times in seen.items()
    ]
    own = exact.solve({"kind": "table", "start": table.states[0], "rows": rows}, GAMMA)
    return own.q[[own.table.pair_number(*table.pair_names(pair)) for pair in range(table.pair_count)]]


def recorded(reading: tuple[int, bool], seed: int) -> Facts:
    length, repeatedly = reading
    log = [update for batch in Run("forest", PATIENT, seed).step(length).replay() for update in batch]
    reader = learn_from(log, PATIENT, "forest", passes=STEPS // length if repeatedly else 1).agent
    learned, own, true = q_of(reader), _q_star_of(log), exact.solve("forest", GAMMA).q
    errors = {"from_own": np.abs(learned - own).max(), "from_true": np.abs(learned - true).max()}
    return {"rows": _by_pair(learned, own, true), "length": length, "repeatedly": repeatedly, **errors}


BEHAVIOURS = buttons(
    f"Learn for {STEPS:,} steps",
    start=("Before", None),
    random=("At random", {}),
    greedy=("Mostly greedy", {"epsilon": 0.3}),
    high=(f"At random, from Q = {HIGH_Q}", {"initial_q": HIGH_Q}),
    never=("Never exploring", {"epsilon": 0.0}),
)


def facts() -> Facts:
    return {"cells": credit(0, SEED)["run"].task.table.states, "short_log": SHORT_LOG}


def claims(seed: int) -> Claims:
    yield "Each walk credits one more entry", all(credit(walks, seed)["credited"] == walks for walks in range(5))
    run = credit(2, seed)["run"]
    update = last_update(run)
    alpha = update["alpha"] or 0.0
    blend = (1 - alpha) * update["q_before"] + alpha * update["reward"]
    yield "Both forms agree, and the end is worth nothing", near(update["q_after"], blend)
    yield "The goal has no entries", update["terminated"] and update["next_state"] not in run.task.table.states
    errors = {key: behaviour(option.value, seed)["error"] for key, option in BEHAVIOURS.options.items()}
    yield "Any exploring behaviour and start reach Q*", max(errors["random"], errors["greedy"], errors["high"]) < 0.3
    yield "Without exploring it does not", errors["never"] > 3
    best = exact.solve("forest", GAMMA)
    targets = best.table.reward + GAMMA * best.table.best(best.q)[best.table.next_state]
    yield (
        "Q* is the mean of its own targets",
        near(np.bincount(best.table.row_pair, best.table.probability * targets), best.q),
    )
    late = Run("forest", PATIENT | {"alpha": 0.1}, seed).step(200_000).updates(190_000)
    yield "With a constant α, Q keeps jittering", late["q_after"][late["pair"] == 0].std() > 0.1
    short, long = (recorded((length, True), seed) for length in (SHORT_LOG, LONG_LOG))
    yield "A replayed log gives its own Q*", max(short["from_own"], long["from_own"]) < 0.1
    yield "That is not the task's Q*", short["from_true"] > 10 * short["from_own"]
    yield "A longer log comes closer", long["from_true"] < short["from_true"]


LESSON = Lesson(
    title="Q-learning",
    summary="An old value corrected by new information, and when that leads to the truth.",
    facts=facts,
    parts=[
        """
        <p>Q-learning has no ρ. It discounts instead: a reward is worth {{ see("gamma", "γ") }} times as much for each
        step that it is delayed. Each step gives a <em>target</em>, r + γ max Q(s′, ·), and the old value moves a share
        {{ see("alpha", "α") }} of the way there. Books write that in two forms, which are the same sum:</p>
        {% call show.formula() %}Q ← Q + α (target − Q)<br>Q ← (1 − α) Q + α target{% endcall %}
        <p>In this corridor only the step into the goal pays. Each cell shows the {{ see("q", "Q") }} of its four moves.
        The goal has none: a final state ends the {{ see("episode") }}, and is never updated.</p>
        """,
        Demo(
            credit,
            counts("Walks from S straight to the goal", 0, 1, 2, 3, 4),
            Question(
                "After one walk to the goal, which entries will have changed?",
                wrong("All those along the way", "The earlier steps were updated before the reward was seen."),
                right("Only the last step’s", "The earlier steps were updated before the reward was seen."),
            ),
            """
            {{ show.settings(run) }}{{ show.world(run, outlined=true) }}{{ show.update(run) }}
            {% if value %}{% set u = run.last %}{% call show.why() %}
              An update looks one step ahead, so credit travels back one cell a walk: it has reached {{ credited }} of
              {{ cells|length }}. In the second form, the update above is (1 − {{ u.alpha|plain }}) ×
              {{ u.q_before|plain(4) }} + {{ u.alpha|plain }} × {{ (u.q_before + u.delta)|plain }} =
              {{ u.q_after|plain(4) }}.
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if value == 1 %}This one walk has changed {{ credited }} entry.{% endif %}
            """,
            settled_at=["1"],
        ),
        """
        <h2>Where it ends up</h2>
        <p>The owner of a forest can cut it or wait, and a fire may come. Someone who knew the odds could average the
        target over all outcomes, and put that average in the table. Doing so again and again is
        {{ see("value-iteration", "value iteration") }}, and it gives the true values, {{ see("q", "Q*") }}.</p>
        <p>The learner never sees the odds. Each of its targets is one <em>sample</em> of that average. Its α
        {{ see("schedule", "decays") }}, or shrinks as the updates add up, and that does the averaging.</p>
        """,
        Demo(
            behaviour,
            BEHAVIOURS,
            Question(
                "Which learner will fail to find Q*?",
                wrong(
                    "The one that acts at random",
                    "Random moves try every action, which is all that it needs.",
                    evidence="""
                    {% if value == {} %}This learner acts at random, and comes within
                    {{ error|fixed(2) }} of Q*.{% endif %}
                    """,
                ),
                wrong(
                    "The one that starts far too high",
                    "A bad start does no lasting harm.",
                    evidence="""
                    {% if run.learner.initial_q %}This learner starts far too high, and comes within
                    {{ error|fixed(2) }} of Q*.{% endif %}
                    """,
                ),
                right("The one that never explores", "All the others find Q*."),
            ),
            """
            {{ show.settings(run) }}
            {% call show.beside() %}{{ show.world(run) }}{{ show.table(("state, action", "learned Q", "Q*"), rows) }}
            {% endcall %}
            {% if run.steps %}{% call show.why() %}The largest error is {{ error|fixed(2) }}.
              {% if not run.learner.epsilon %}An action that looks worse is never tried again, so its entry is never
              corrected.
              {% elif run.learner.initial_q %}Initial values are arbitrary: each update keeps only a part of the old
              value, and the start fades.
              {% else %}The target uses the <em>best</em> next action, whatever is really done next. So any behaviour
              will do that keeps trying every action in every state.{% endif %}
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if not run.learner.epsilon %}This learner never explores, and is still {{ error|fixed(2) }} away from
            Q*.{% endif %}
            """,
            settled_at=["random", "high", "never"],
        ),
        """
        <h2>From a log</h2>
        <p>Q-learning is {{ see("off-policy") }}: it learns about the greedy policy while it behaves in another way. So
        the steps can just as well be someone else’s, read from a log. An endless log would lead to the same Q*. A real
        one ends.</p>
        """,
        Demo(
            recorded,
            buttons(
                "Recorded steps",
                once=(f"{SHORT_LOG}, read once", (SHORT_LOG, False)),
                short=(f"{SHORT_LOG}, over and over", (SHORT_LOG, True)),
                long=(f"{LONG_LOG:,}, over and over", (LONG_LOG, True)),
            ),
            Question(
                "Will reading a short log over and over lead to the forest’s Q*?",
                wrong("Yes, with enough passes", "More passes add no new information."),
                right("No, to something else", "More passes add no new information."),
            ),
            """
            {{ show.table(("state, action", "learned Q", "the log’s Q*", "the forest’s Q*"), rows) }}
            {% if repeatedly %}{% call show.why() %}
              The learner solves a forest in which fires are exactly as frequent as in these {{ length|count }} steps.
              It finds that forest’s Q*, which is up to {{ from_true|fixed(2) }} away from the real one. Only more data
              closes the gap.
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if repeatedly and length == short_log %}After all those passes, the log’s Q* is still up to
            {{ from_true|fixed(2) }} away from the forest’s.{% endif %}
            """,
            settled_at=["short"],
        ),
    ],
    questions=[
        Question(
            "Every action keeps being tried, but α stays constant. What does Q do in the forest?",
            wrong("It settles on Q*", "Each fire would still knock it by the same share. To settle, α must decay."),
            right(
                "It keeps jittering around Q*",
                "To settle, α must decay: slowly enough that its sum is infinite, and fast enough that the sum of its "
                "squares is not.",
            ),
        )
    ],
    invitation=Invitation(
        "Choose <em>right</em> at every step. How many walks does it take until the credit reaches S?",
        "credit",
        "0",
    ),
    claims=claims,
    sources=["watkins-dayan"],
)
