"""Versions of R-learning on the same transitions, and the relatives that come with proofs."""

from typing import Any

from rlengine import Run
from rlengine.evaluation.run_curves import curve_of

from ..display.charts import SIDE_COLOURS, Chart, Series
from .measures import best_gain, greedy_gain, near
from .model import Claims, Demo, Facts, Invitation, Lesson, Question, buttons, counts, right, wrong

STEPS = 500_000
SUCCESSORS = ("differential-q", "rvi-q")
RIVALS = buttons(
    "Against the default",
    same=("The default", {}),
    before=("Gate before", {"gate": "before"}),
    none=("No gate", {"gate": "none"}),
    recomputed=("δ recomputed", {"rho_error": "recomputed"}),
)


def conventions(rival: dict[str, Any], seed: int) -> Facts:
    run = Run("access-control", seed=seed, rivals=[rival], shared=True).step(STEPS)
    parted_at = run.head.parted_at
    return {"run": run.fork(parted_at or 1), "parted_at": parted_at, "ends": [each.rho for each in run.head.agents]}


def successors(steps: int, seed: int) -> Facts:
    run = Run("access-control", seed=seed, rivals=SUCCESSORS, shared=True).step(steps)
    agents = run.head.agents
    series = [
        Series(agent.learner.traits.title, colour, [point.rho for point in curve_of(agent)])
        for agent, colour in zip(agents, SIDE_COLOURS, strict=False)
    ]
    rows = [(agent.learner.traits.title, agent.rho, greedy_gain(agent)) for agent in agents]
    return {
        "run": run,
        "rows": rows,
        "chart": Chart("Each learner’s ρ", [point.step for point in curve_of(run.agent)], series, "step"),
    }


def facts() -> Facts:
    return {"best": best_gain("access-control"), "steps": STEPS, "family": ("r-learning", *SUCCESSORS)}


def claims(seed: int) -> Claims:
    best = facts()["best"]
    same, *others = (conventions(option.value, seed) for option in RIVALS.options.values())
    yield "One convention gives one run", same["parted_at"] is None
    yield "Each other one parts early", all(0 < each["parted_at"] < 500 for each in others)
    yield "They all end near the best gain", near([each["ends"] for each in others], best, 0.06)
    yield "So do the successors", near([row[1:] for row in successors(STEPS, seed)["rows"]], best, 0.08)


LESSON = Lesson(
    title="Conventions and successors",
    summary="Which R-learning do you have, and what is proven about it and its relatives?",
    facts=facts,
    parts=[
        """
        <p>“R-learning” names a family. Books and libraries differ on the {{ see("gate") }}: must the action be greedy
        <em>after</em> the Q update, or <em>before</em> it? They also differ on the order: is δ
        {{ see("rho-error", "reused for ρ, or recomputed") }} from the updated table?</p>
        <p>To compare them fairly, one learner acts on the queue, and a second learns from the very same
        {{ see("transition", "transitions") }}: the same states, actions and rewards. Any difference then comes from the
        rule alone.</p>
        """,
        Demo(
            conventions,
            RIVALS,
            Question(
                "How will two conventions compare on the same transitions?",
                wrong("They agree in every number", "Another rule soon gives another number."),
                right("They part early, and end close together", "The numbers differ, and the outcome hardly does."),
                wrong("They end far apart", "With these settings, the outcome hardly differs."),
            ),
            """
            <p>{% if parted_at %}They first part at <b>step {{ parted_at|count }}</b>:{% else %}The same convention
            twice agrees on all {{ steps|count }} steps. Here is the first:{% endif %}</p>
            {% call show.beside() %}{% for side in (0, 1) %}
              <div class="stack">{{ show.settings(run, side) }}{{ show.update(run, side) }}</div>
            {% endfor %}{% endcall %}
            {% if parted_at %}{% call show.why() %}
              Once ρ differs, every later δ does. So two correct programs need not match step by step, though
              here both end near the best gain: after {{ steps|count }} steps their ρ are {{ ends[0]|fixed(4) }} and
              {{ ends[1]|fixed(4) }}, against {{ best|fixed(4) }}. With constant step sizes, the gate can even decide
              between success and failure, as
              <a href="{{ root }}/lessons/measure-it-yourself">you measured</a>.
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if parted_at %}These two part at step {{ parted_at|count }}. After {{ steps|count }} steps, their ρ
            differ by {{ (ends[0] - ends[1])|abs|significant(2) }}.{% endif %}
            """,
        ),
        """
        <h2>Two successors</h2>
        <p>{{ see("differential-q", "Differential Q") }} drops the gate: one δ moves both Q and ρ, on every step.
        {{ see("rvi-q", "RVI Q") }} does not learn ρ at all. It reads it off the table: either from one chosen
        entry, its {{ see("reference") }}, or as here from the mean of Q. If the table rises, more is subtracted, and
        that pulls it back.</p>
        """,
        Demo(
            successors,
            counts("Steps, on the same transitions", 0, 5_000, 50_000, STEPS),
            Question(
                "RVI Q’s ρ is only the mean of its table. Will it find the best gain, {{ best|fixed(2) }}?",
                right("Yes", "The table can only come to rest where that mean equals the gain."),
                wrong("No", "The table can only come to rest where that mean equals the gain."),
            ),
            """
            {{ show.table(("learner", "ρ", "its greedy policy earns"), rows, 3) }}
            {% if value %}{{ show.chart(chart) }}{% call show.why() %}
              All three use the same δ, so they look for the same balance. They differ in how ρ gets there, and in what
              can be promised.
            {% endcall %}{% endif %}
            """,
            evidence="""
            {% if value >= 50_000 %}RVI Q’s ρ is {{ rows[-1][1]|fixed }}, which is only
            {{ (rows[-1][1] - best)|abs|fixed(2) }} from the best gain.{% endif %}
            """,
            settled_at=["500000"],
        ),
        """
        <h2>What is proven</h2>
        <p>A {{ see("transition", "pair") }} is a state with one of its actions. One proof ties the two step sizes
        together, so that β is always a fixed multiple, {{ see("eta", "η") }} (eta), of α.</p>
        <dl class="card entries">
          {% for name in family %}
          <div><dt>{{ see(name, ALGORITHMS[name].title) }}</dt><dd>{{ ALGORITHMS[name].proven }}</dd></div>
          {% endfor %}
        </dl>
        """,
    ],
    questions=[
        Question(
            "Your own R-learning code gives a slightly different ρ on the same transitions. What do you check first?",
            right(
                "Which convention it follows",
                '<a href="{{ root }}/check">Check my code</a> reads a log of your updates, and names the convention.',
            ),
            wrong("Its random seed", "On the same transitions, chance plays no part."),
        ),
        Question(
            "R-learning did well in the run above. What does that guarantee for your task?",
            wrong("That it will converge there too", "No such proof is known, and you have seen it fail."),
            right("Nothing", "Measure the greedy policy, or choose a successor and meet its conditions."),
        ),
    ],
    invitation=Invitation("Step through two conventions side by side.", "conventions", "before"),
    claims=claims,
    sources=["second-edition-draft", "first-edition", "wan-naik-sutton", "abounadi", "wan-sutton"],
)
