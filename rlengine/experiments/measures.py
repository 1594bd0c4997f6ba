"""What an experiment measures, and what each measure is called."""

from typing import Literal, TypeAlias, get_args

Measure: TypeAlias = Literal[
    "greedy_value",
    "episode_return",
    "episode_steps",
    "action_share",
    "greedy_gain",
    "rho",
    "reward_rate",
    "startup_rate",
    "long_run_rate",
    "q_distance",
]
"""A figure that each run ends with. An experiment has those that apply to its task and its learners."""
MEASURES: tuple[Measure, ...] = get_args(Measure)
EPISODE_MEASURES: tuple[Measure, ...] = ("greedy_value", "episode_return", "episode_steps")
PER_EPISODE = {"return": "episode_return", "steps": "episode_steps", "action_share": "action_share"}
"""What is kept of every single episode, and the measure that is its mean."""

MEASURE_TITLES: dict[Measure, str] = {
    "greedy_value": "Greedy policy's value",
    "episode_return": "Return of an episode",
    "episode_steps": "Steps in an episode",
    "action_share": "Share of the tracked action",
    "greedy_gain": "Greedy policy's gain",
    "rho": "ρ",
    "reward_rate": "Received",
    "startup_rate": "Received in the start-up",
    "long_run_rate": "Received after it",
    "q_distance": "Distance to the exact Q",
}
CURVE_TITLES = {
    "episode_return": "Return of an episode",
    "episode_steps": "Steps in an episode",
    "action_share": "Share of the tracked action",
    "greedy_value": "The greedy policy's exact value",
    "endless": "Share of greedy policies worth −∞",
    "greedy_gain": "The greedy policy's exact gain",
    "rho": "ρ, the learner's estimate",
    "recent_rate": "Reward received, point by point",
    "reward_rate": "Reward received so far",
    "q_distance": "Largest distance to the exact Q",
}
"""The measures that can have a curve."""
