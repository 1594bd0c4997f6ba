"""The Dyna maze: traces and planning carry one reward further than one step."""

from typing import Any

import numpy as np

from rlengine import Run

from ..display.charts import SIDE_COLOURS, Chart, Series
from .measures import each_episode, q_of
from .model import Claims, Demo, Facts, Invitation, Lesson, Question, buttons, right, wrong

RUNS, EPISODES, SETTLED = 100, 30, 10
PLAIN = {"algorithm": "q-learning", "alpha": 0.1, "epsilon": 0.1}
TRACES, PLANNING = PLAIN | {"trace_decay": 0.9}, PLAIN | {"planning": 50}
LEARNERS = buttons("Q-learning", plain=("One step", PLAIN), traces=("Traces", TRACES), planning=("Planning", PLANNING))


def first_reward(learner: dict[str, Any], seed: int) -> Facts:
    steps = int(each_episode("maze", [learner], "steps", 1, 1, seed)[0, 0])
    run = Run("maze", learner, seed).step(steps)
    return {"run": run, "moved": np.count_nonzero(q_of(run.agent))}


def shortcuts(learner: dict[str, Any], seed: int) -> Facts:
    options = list(LEARNERS.options.values())
    shown = options[: [option.value for option in options].index(learner) + 1]
    steps = each_episode("maze", [option.value for option in shown], "steps", RUNS, EPISODES, seed)
    # The first episode is a random walk for all of them.
    series = [
        Series(each.label, colour, row[1:]) for each, colour, row in zip(shown, SIDE_COLOURS, steps, strict=False)
    ]
    return {
        "chart": Chart(f"Steps in an episode, mean of {RUNS} runs", np.arange(2.0, EPISODES + 1), series, "episode"),
        "rows": [(each.label, row[1], row[2], row[-SETTLED:].mean()) for each, row in zip(shown, steps, strict=True)],
    }


def facts() -> Facts:
    return {"trace_decay": TRACES["trace_decay"], "planning": PLANNING["planning"], "settled": SETTLED}


def claims(seed: int) -> Claims:
    plain, traces, planning = (first_reward(option.value, seed) for option in LEARNERS.options.values())
    yield "All three walk the same first episode", plain["run"].steps == traces["run"].steps == planning["run"].steps
    yield "One step moves one entry, and traces move many", plain["moved"] == 1 and traces["moved"] > 20
    yield "Planning has moved few by then", planning["moved"] < traces["moved"] / 3
    plain_row, traces_row, planning_row = shortcuts(PLANNING, seed)["rows"]
    yield "Both shorten the third episode tenfold", 10 * max(traces_row[2], planning_row[2]) < plain_row[2]
    yield "Planning is ahead from the second episode on", bool(np.less(planning_row[1:], traces_row[1:]).all())


LESSON = Lesson(
    title="Spreading credit",
    summary="Traces and planning carry a reward back through a maze in a few episodes.",
    facts=facts,
    parts=[
        """
        <p>This maze pays 1 at the goal, and nothing elsewhere. Every Q starts at 0, so the first
        {{ see("episode") }} is a random walk, and only its last step is a surprise. Plain Q-learning credits that one
        step. There are two ways to make more of it:</p>
        <ul>
          <li>With {{ see("trace", "traces") }}, each {{ see("delta", "δ") }} also moves the entries that were tried
          before, less by {{ see("lambda", "γλ") }} for each step back.
          Here λ = {{ trace_decay }}.</li>
          <li>With {{ see("planning") }}, the learner remembers what each action led to. After every real step it draws
          {{ planning }} of these memories at random, and learns from them again.</li>
        </ul>
        """,
        Demo(
            first_reward,
            LEARNERS,
            Question(
                "The goal has just been reached for the first time. Which has changed more entries of Q?",
                right("Traces", "They reach back along the whole path at once, and planning has only just begun."),
                wrong("Planning", "Until this step, every memory that it drew paid 0 and led to 0."),
            ),
            """
            {{ show.settings(run) }}{{ show.world(run, layer="policy") }}
            {{ show.figures((moved, "text", "entries have moved" if moved > 1 else "entry has moved")) }}
            {% if run.learner.trace_decay or run.learner.planning %}{% call show.why() %}
              {% if run.learner.planning %}
              Only the memories of steps near the goal have anything to teach yet, and few draws
              hit them. The tinted entries are this step’s draws. Traces move many more entries at this moment.
              {% else %}The one δ has gone back along the path, fading as it went. It credits the detours too.
              {% endif %}
            {% endcall %}{% endif %}
            """,
            evidence="{% if run.learner.planning %}Planning has moved only {{ moved }}.{% endif %}",
            settled_at=["planning"],
        ),
        """
        <h2>The episodes that follow</h2>
        <p>Planning goes on with every step of the next episode, wherever the learner is.</p>
        """,
        Demo(
            shortcuts,
            LEARNERS,
            Question(
                "Traces have a head start. Which ends up with the shorter episodes?",
                wrong("Traces", "They strengthen the path that was walked, detours and all."),
                right("Planning", "It joins pieces of different walks into a shorter path."),
            ),
            """
            {{ show.chart(chart) }}
            {{ show.table(("steps in", "the second", "the third", "the last " ~ settled), rows, places=1) }}
            {% if rows[1:] %}{% call show.why() %}
              {% if rows[2:] %}Its updates carry value back along every step that it remembers, so the shortest
              known way wins. The price is work: {{ planning }} more updates for each real one.
              {% else %}One success marks a way from far back, so episodes shorten at once. One-step learning moves the
              credit back about one step in an episode.{% endif %}
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if rows[2:] %}With planning the last episodes take {{ rows[2][3]|fixed(1) }} steps, and with traces
            {{ rows[1][3]|fixed(1) }}.{% endif %}
            """,
            settled_at=["planning"],
        ),
        """
        <p>R-learning takes both settings too. The study <a href="{{ root }}/experiments?study=dyna-maze">Planning in
        the maze</a> compares amounts of planning.</p>
        """,
    ],
    questions=[
        Question(
            "Real steps are slow and costly, and computing is cheap. What gets more out of each step?",
            right("More planning", "It learns from the same steps again, and needs no new ones."),
            wrong("A larger ε", "That spends real steps on random actions."),
        )
    ],
    invitation=Invitation("Step on from the first reward, and watch planning spread it.", "first-reward", "planning"),
    claims=claims,
    sources=["second-edition"],
)
