"""The river swim under ε-greedy, softmax, UCB and optimism."""

from typing import Any

import numpy as np

from rlengine import Run

from .measures import best_gain, greedy_gain, near
from .model import Claims, Demo, Facts, Invitation, Lesson, Question, buttons, right, wrong

RUNS, STEPS, HIGH_Q = 20, 100_000, 20
Q_LEARNING = {"algorithm": "q-learning", "gamma": 0.95, "epsilon": 0}
METHODS = buttons(
    "R-learning explores by",
    timid=("ε = 0.1", {"epsilon": 0.1}),
    random=("ε = 1", {"epsilon": 1}),
    softmax=("Softmax", {"exploration": "softmax"}),
    ucb=("UCB", {"exploration": "ucb"}),
)
STARTS = buttons(
    "With ε = 0",
    plain=("Q-learning", Q_LEARNING),
    high_q=("Q-learning, high Q", Q_LEARNING | {"initial_q": HIGH_Q}),
    relative=("R-learning, high Q", {"epsilon": 0, "initial_q": HIGH_Q}),
    high_rho=("R-learning, high ρ", {"epsilon": 0, "initial_rho": 1}),
)
_SWIMS = """
{{ show.settings(run) }}{{ show.world(run, layer="visits") }}
{{ show.figures((found ~ " of " ~ runs, "text", "runs end with the best policy"),
                (received|fixed, "reward", "received in a step, on average"), (best|fixed, "muted", "the best gain")) }}
"""


def methods(learner: dict[str, Any], seed: int) -> Facts:
    runs = [Run("river-swim", learner, each).step(STEPS) for each in range(seed * RUNS, (seed + 1) * RUNS)]
    best = best_gain("river-swim")
    return {
        "run": runs[0],
        "found": sum(near(greedy_gain(run.agent), best) for run in runs),
        "received": np.mean([run.agent.reward_rate or 0.0 for run in runs]),
    }


def optimism(learner: dict[str, Any], seed: int) -> Facts:
    return methods(learner, seed)


def facts() -> Facts:
    return {"runs": RUNS, "steps": STEPS, "best": best_gain("river-swim"), "high_q": HIGH_Q}


def claims(seed: int) -> Claims:
    best = facts()["best"]
    timid, random, softmax, ucb = (methods(option.value, seed) for option in METHODS.options.values())
    yield "A small ε never finds the prize", timid["found"] == 0
    yield "The others mostly do", min(each["found"] for each in (random, softmax, ucb)) > RUNS / 2
    yield "Acting at random receives almost nothing", random["received"] < best / 50
    yield "Softmax keeps paying for its exploring", best / 3 < softmax["received"] < 0.7 * best
    yield "UCB receives nearly the best gain", ucb["received"] > 0.9 * best
    plain, high_q, relative, high_rho = (optimism(option.value, seed) for option in STARTS.options.values())
    yield "Without optimism, or with a high relative Q, none finds it", plain["found"] == relative["found"] == 0
    for each in (high_q, high_rho):
        yield "Most optimists do, at little cost", each["found"] > RUNS / 2 and each["received"] > 0.9 * best


LESSON = Lesson(
    title="Ways to explore",
    summary="Random steps, softmax, a bonus for the untried, and optimism, on a river with a far prize.",
    facts=facts,
    parts=[
        """
        <p>Back to the river: a trifle at the left end, and the prize far upstream. R-learning needs exploration badly
        here, because its {{ see("rho", "ρ") }} settles on whatever it earns so far, and then nothing disappoints it.
        Each button makes {{ runs }} runs of {{ steps|count }} steps, and shows where the first of them went.</p>
        <ul>
          <li>With probability {{ see("epsilon", "ε") }}, take any action.</li>
          <li>{{ see("softmax", "Softmax") }} draws an action, and favours those with a higher Q.</li>
          <li>{{ see("ucb", "UCB") }} adds a bonus to each Q, which is larger the less its action has been tried.</li>
        </ul>
        """,
        Demo(
            methods,
            METHODS,
            Question(
                "A small ε never finds the prize. With ε = 1, every step is random. What happens?",
                wrong("It learns nothing", "An off-policy learner can learn from random steps, but they earn little."),
                right(
                    "It learns the best policy, and receives little", "Learning well and earning well are two things."
                ),
                wrong("It learns the best policy, and receives much", "It never acts on what it has learned."),
            ),
            _SWIMS
            + """
            {% if found %}{% call show.why() %}
              {% if run.learner.exploration == "softmax" %}
              While the values are close, it acts almost at random. As they part,
              it leans upstream. But its temperature stays the same, so it goes on paying for wrong turns.
              {% elif run.learner.exploration == "ucb" %}
              The bonus draws it to whatever it knows least, and shrinks with each
              try. So it explores with a purpose, and then almost stops.
              {% else %}A random walk reaches the prize now and then, which is enough to learn from. But the current
              keeps it downstream nearly all the time.{% endif %}
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if run.learner.epsilon == 1 %}{{ found }} runs end with the best policy, and they receive
            {{ received|fixed }} in a step.{% endif %}
            """,
            settled_at=["random"],
        ),
        """
        <h2>Optimism</h2>
        <p>A learner that expects too much is disappointed by whatever it tries, and so tries something else. It can
        explore with no random step at all. For Q-learning, start every Q at {{ high_q }}.</p>
        """,
        Demo(
            optimism,
            STARTS,
            Question(
                "Will the same high Q send R-learning upstream?",
                wrong("Yes", "Its values are relative, so a constant added to all of them changes nothing."),
                right("No", "Its values are relative, so a constant added to all of them changes nothing."),
            ),
            _SWIMS
            + """
            {% if run.learner.initial_q or run.learner.initial_rho %}{% call show.why() %}
              {% if run.learner.initial_rho %}
              Each step earns less than ρ, so the entry just tried falls behind the untried
              ones. That lasts until ρ has come down.
              {% elif found %}Discounting pulls each tried entry down from its high start, and the untried ones stay up.
              {% else %}With no discount, the high Q(s′) and the high Q(s, a) cancel in every δ. R-learning’s optimism
              belongs in ρ.{% endif %}
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if run.learner.initial_q and run.rho is not none %}{{ found }} of its runs end with the best policy.
            {% endif %}
            """,
            settled_at=["relative"],
        ),
        """
        <p>The study <a href="{{ root }}/experiments?study=exploration">Ways to explore</a> draws the learning curves,
        and lets you change the temperature and the bonus.</p>
        """,
    ],
    questions=[
        Question(
            "You count the rewards in cents in place of euros. Which setting must you change to explore as before?",
            wrong("ε", "It is a probability, and takes no notice of how large Q is."),
            right("The temperature, or UCB’s bonus", "Both are set against Q, so they have the unit of the reward."),
        )
    ],
    invitation=Invitation("Go back to the first steps of UCB, and see which bonus decided each.", "methods", "ucb"),
    claims=claims,
    sources=["second-edition", "mahadevan"],
)
