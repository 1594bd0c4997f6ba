"""The cliff: Q-learning learns the best path, and the Sarsas learn a path that suits their own exploring."""

import numpy as np

from rlengine import Run, load_task
from rlengine.evaluation.assessment import Assessment
from rlengine.learning.algorithms import ALGORITHMS

from ..display.charts import SIDE_COLOURS, Chart, Series
from .measures import each_episode
from .model import Claims, Demo, Facts, Invitation, Lesson, Question, buttons, right, wrong

RUNS, EPISODES, LAST, SMOOTHED, STEPS = 50, 500, 100, 10, 100_000
EPSILON = 0.1
WALKERS = ("q-learning", "sarsa", "expected-sarsa")
EPSILONS = buttons("ε", usual=(f"{EPSILON}", EPSILON), wild=("0.3", 0.3), calm=("0.001", 0.001))


def cliff(algorithm: str, seed: int) -> Facts:
    shown = WALKERS[: WALKERS.index(algorithm) + 1]
    returns = each_episode("cliff", [{"algorithm": name} for name in shown], "return", RUNS, EPISODES, seed)
    curves = returns.reshape(len(shown), -1, SMOOTHED).mean(axis=2)[:, 1:]  # The first point would dwarf the others.
    series = [Series(ALGORITHMS[name].title, SIDE_COLOURS[side], curves[side]) for side, name in enumerate(shown)]
    episodes = np.arange(2.0 * SMOOTHED, EPISODES + 1, SMOOTHED)
    return {
        "run": Run("cliff", algorithm, seed).step(STEPS),
        "chart": Chart(f"Reward received in an episode, mean of {RUNS} runs", episodes, series, "episode"),
        "received": returns[-1, -LAST:].mean(),
        "off_policy": returns[0, -LAST:].mean(),
    }


def caution(epsilon: float, seed: int) -> Facts:
    run = Run("cliff", {"algorithm": "expected-sarsa", "epsilon": epsilon}, seed).step(STEPS)
    return {"run": run, "steps": Assessment(run.agent).greedy_steps}


def _visits_at_the_edge(run: Run) -> int:
    table = run.task.table
    return int(run.agent.entries["visits"][table.pair_state == table.state_number("2,5")].sum())


def facts() -> Facts:
    shortest = round(-(Assessment(Run("cliff").agent).optimal_value or 0))
    fall = load_task("cliff").table.reward.min()
    return {"shortest": shortest, "fall": round(-fall), "epsilon": EPSILON, "last": LAST}


def claims(seed: int) -> Claims:
    shortest, (q, sarsa, expected) = facts()["shortest"], (cliff(name, seed) for name in WALKERS)
    yield "The preset explores as the text says", q["run"].learner.epsilon == EPSILON
    yield "Q-learning finds the shortest path", Assessment(q["run"].agent).greedy_steps == shortest
    yield "Yet it receives the least", q["received"] + 10 < sarsa["received"] < expected["received"]
    yield "Sarsa is far less often at the edge", 4 * _visits_at_the_edge(sarsa["run"]) < _visits_at_the_edge(q["run"])
    usual, wild, calm = (caution(option.value, seed)["steps"] for option in EPSILONS.options.values())
    yield "The more Expected Sarsa explores, the wider its berth", wild > usual > calm == shortest


LESSON = Lesson(
    title="On-policy and off-policy",
    summary="Q-learning finds the best path along a cliff, and keeps falling off it.",
    facts=facts,
    parts=[
        """
        <p>Each {{ see("episode") }} is a walk from the bottom left to the goal. A step costs 1. A step over the cliff
        costs {{ fall }}, and sends you back. The shortest path takes {{ shortest }} steps, along the edge. Every
        learner here explores, with {{ see("epsilon", "ε") }} = {{ epsilon }}. Each expects something else of its
        next step:</p>
        <ul>
          <li>{{ see("q-learning", "Q-learning") }} expects its best action. It learns about a policy that it does not
          follow, so it is {{ see("off-policy") }}.</li>
          <li>{{ see("sarsa", "Sarsa") }} reads the action that it really takes next, random or not. It is
          on-policy.</li>
          <li>{{ see("expected-sarsa", "Expected Sarsa") }} reads the mean over what it might do next.</li>
        </ul>
        <p>The picture counts how often one run took each action.</p>
        """,
        Demo(
            cliff,
            buttons("Learner", **{name: (ALGORITHMS[name].title, name) for name in WALKERS}),
            Question(
                "Q-learning has found the shortest path. Will Sarsa receive more or less in an episode?",
                right("More", "Q-learning’s random steps take it over the edge."),
                wrong("Less", "Q-learning’s random steps take it over the edge."),
            ),
            """
            {{ show.settings(run) }}{{ show.world(run, layer="visits") }}
            {{ show.figures((received|fixed(1), "reward", "received, mean of the last " ~ last ~ " episodes"),
                            (off_policy|fixed(1), "muted", "Q-learning receives")) }}
            {{ show.chart(chart) }}
            {% if value != "q-learning" %}{% call show.why() %}
              {% if value == "sarsa" %}When a random step falls, Sarsa blames the step that led to the edge too. So its
              visits move inland, where a slip costs little.
              {% else %}It counts the chance of a fall in every update, and need not wait for one to happen. It receives
              more still.{% endif %}
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if value == "sarsa" %}Sarsa receives {{ received|fixed(1) }}, and Q-learning {{ off_policy|fixed(1) }}.
            {% endif %}
            """,
            settled_at=["sarsa"],
        ),
        """
        <h2>The best path for whom?</h2>
        <p>Neither is wrong. Q-learning finds what is best once the exploring stops, and an on-policy learner what is
        best while it goes on. Here is Expected Sarsa’s {{ see("greedy") }} policy.</p>
        """,
        Demo(
            caution,
            EPSILONS,
            Question(
                "What becomes of its path if it hardly ever explores?",
                wrong("It still keeps away from the edge", "Its caution is only the price of its own random steps."),
                right("It moves to the edge", "Its caution is only the price of its own random steps."),
            ),
            """
            {{ show.settings(run) }}{{ show.world(run, layer="policy") }}
            {{ show.figures((steps|fixed(0), "text", "steps on its greedy path"),
                            (shortest, "muted", "on the shortest")) }}
            {% if value != epsilon %}{% call show.why() %}
              {% if value > epsilon %}With more random steps, even the middle row is a risk.
              {% else %}A fall is now so rare that the detour costs more. At ε = 0 its update is Q-learning’s.
              {% endif %}
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if value < epsilon %}Its path now takes {{ steps|fixed(0) }} steps, the fewest there are.{% endif %}
            """,
            settled_at=["calm"],
        ),
        """
        <p>The study <a href="{{ root }}/experiments?study=cliff-walking">On-policy and off-policy on the cliff</a>
        repeats the first comparison on many more runs, with intervals.</p>
        """,
    ],
    questions=[
        Question(
            "A robot learns in a simulator, and will then run with no exploring. Which learner suits it?",
            right("Q-learning", "Falls in the simulator cost nothing, and only the greedy policy will be used."),
            wrong("Sarsa", "It would keep a margin for random steps that the robot will never take."),
        )
    ],
    invitation=Invitation(
        "Step through Expected Sarsa’s updates, and read the mean that each one takes.", "caution", "usual"
    ),
    claims=claims,
    sources=["second-edition"],
)
