"""Ready-made experiments."""

from dataclasses import dataclass
from typing import Any

from rlengine.experiments.measures import Measure
from rlengine.experiments.spec import ExperimentSpec
from rlengine.inputs import InputError, listing
from rlengine.learning.learner import Learner, load_learner
from rlengine.tasks.task import load_task, recommended_for


@dataclass(frozen=True)
class Study:
    """An experiment with a name, the `question` that it asks, and a text that says what it `shows`."""

    name: str
    title: str
    question: str
    shows: str
    definition: dict[str, Any]
    measure: Measure | None = None
    """The measure by which its results are ranked, if that is not how good the greedy policy is."""

    @property
    def spec(self) -> dict[str, Any]:
        """The arguments for `run_experiment`, which are also the body of a REST request."""
        return {"title": self.title, "gain_points": 12, **self.definition}


_CONSTANT_STEPS = {"alpha": 0.1, "beta": 0.01}

_ALL = (
    Study(
        "textbook-queue",
        "The textbook's queue run",
        "How much do the policy and the final ρ of Sutton and Barto's run depend on the seed?",
        "Sutton and Barto's run of R-learning, on 40 seeds. The policy is nearly the best each time, yet the final ρ "
        "varies by about 0.2: the book's 2.73 is one draw.",
        {"task": "access-control", "learners": [{"alpha": 0.01, "beta": 0.01}], "runs": 40, "steps": 2_000_000},
    ),
    Study(
        "step-sizes",
        "Step sizes of Differential Q",
        "With which step sizes does Differential Q receive the most reward while it learns?",
        "After Wan, Naik and Sutton (2021): the reward received in 80,000 steps, for five values of α and five of "
        "η = β/α. Their settings, α = 0.025 and η = 0.125, receive about 2.59 here. Their queue differs a little: "
        "it frees servers before the action, so its best gain is 2.7432, not 2.7476, and they receive about 2.57.",
        {
            "task": "access-control",
            "learners": [{"algorithm": "differential-q"}],
            "sweep": {"alpha": [0.0015625, 0.00625, 0.025, 0.1, 0.4], "eta": [0.125, 0.25, 0.5, 1, 2]},
            "runs": 30,
            "steps": 80_000,
        },
        measure="reward_rate",
    ),
    Study(
        "conventions",
        "ρ can mislead",
        "Under which of R-learning's conventions does the greedy policy stay good, and does ρ show it?",
        "R-learning's conventions against each other, with constant step sizes. With the gate after the update and δ "
        "reused, ρ looks right while the greedy policy collapses on most seeds.",
        {
            "task": "access-control",
            "learners": [
                _CONSTANT_STEPS,
                *(_CONSTANT_STEPS | {"gate": gate} for gate in ("before", "none")),
                *(_CONSTANT_STEPS | {"rho_error": error} for error in ("recomputed", "recomputed-own", "reward")),
            ],
            "runs": 40,
            "steps": 2_000_000,
        },
    ),
    Study(
        "gamma-against-gain",
        "γ against gain",
        "How much gain does discounting cost at each γ, compared with R-learning?",
        "Q-learning at six discounts, beside R-learning, which has none. A small γ learns a policy that earns less, "
        "and a γ close to 1 learns slowly.",
        {
            "task": "access-control",
            "learners": [{"algorithm": "q-learning"}, {"algorithm": "r-learning"}],
            "sweep": {"gamma": [0.5, 0.7, 0.8, 0.9, 0.95, 0.99]},
            "runs": 20,
            "steps": 1_000_000,
        },
    ),
    Study(
        "exploration",
        "Ways to explore",
        "Under which kind of exploration does R-learning receive the most on the river swim?",
        "R-learning with ε-greedy, softmax and UCB, on 40 seeds of 200,000 steps. With ε = 0.1 it stays downstream. "
        "The others find the prize, where the best gain is 0.43; UCB receives 0.42 on the way, and they about 0.24.",
        {
            "task": "river-swim",
            "learners": [{"epsilon": 0.1}, {}, {"exploration": "softmax"}, {"exploration": "ucb"}],
            "labels": ["ε 0.1", "ε decaying from 1", "softmax", "UCB"],
            "runs": 40,
            "steps": 200_000,
        },
        measure="reward_rate",
    ),
    Study(
        "cliff-walking",
        "On-policy and off-policy on the cliff",
        "Who receives more while still exploring: Q-learning, Sarsa or Expected Sarsa?",
        "Sutton and Barto's Example 6.6, on 1,000 seeds. In episodes 401 to 500, Q-learning receives about −50 an "
        "episode, Sarsa −27 and Expected Sarsa −21. Yet only Q-learning's greedy policy has the best value, −13.",
        {
            "task": "cliff",
            "learners": [{"algorithm": name} for name in ("q-learning", "sarsa", "expected-sarsa")],
            "runs": 1000,
            "episodes": 500,
            "startup": 400,
        },
        measure="episode_return",
    ),
    Study(
        "maximization-bias",
        "Maximization bias",
        "How often do Q-learning and Double Q go left, to bets that lose on average?",
        "After Sutton and Barto's Figure 6.5, on 10,000 seeds. Q-learning goes left in 94% of runs in episode 20, and "
        "still in 12% in episode 300. Double Q does in 30% and 7%.",
        {
            "task": "maximization-bias",
            "learners": [{"algorithm": "q-learning"}, {"algorithm": "double-q"}],
            "track": {"state": "A", "action": "left"},
            "runs": 10_000,
            "episodes": 300,
        },
        measure="episode_return",
    ),
    Study(
        "dyna-maze",
        "Planning in the maze",
        "How much sooner do episodes get short with 5 or 50 planning updates after each step?",
        "Sutton and Barto's Figure 8.2, on 200 seeds. The third episode takes about 500 steps with no planning, 60 "
        "with 5 updates and 17 with 50. By the tenth, only the learner without planning still takes over 100.",
        {
            "task": "maze",
            "learners": [{"algorithm": "q-learning", "alpha": 0.1, "epsilon": 0.1}],
            "sweep": {"planning": [0, 5, 50]},
            "runs": 200,
            "episodes": 50,
            "startup": 1,
        },
        measure="episode_steps",
    ),
)

STUDIES = {study.name: study for study in _ALL}


def study_named(name: str) -> Study:
    """Return the study with this name, or raise an `InputError` that lists them all."""
    if name not in STUDIES:
        raise InputError("study", f"there is no study {name[:80]!r}; choose from {listing(STUDIES)}")
    return STUDIES[name]


def study_of(spec: ExperimentSpec) -> Study | None:
    """Return the study that has the task, the learners and the sweep of a plan's spec. Its size may differ."""
    for study in _ALL:
        task, learners = study.definition["task"], study.definition["learners"]
        is_alike = spec.sweep == study.definition.get("sweep", {}) and len(spec.learners) == len(learners)
        if is_alike and spec.task == load_task(task).spec:
            own = (load_learner(each, recommended_for(task)) for each in learners)
            if list(map(_untimed_settings, own)) == list(map(_untimed_settings, spec.learners)):
                return study
    return None


def _untimed_settings(learner: Learner) -> dict[str, Any]:
    """The time scale is left out, because no study's task has durations."""
    return learner.settings() | {"time_scale": None}
