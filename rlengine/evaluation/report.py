"""An assessment as plain data: what `rl.evaluate` returns, and what a session's `/evaluation` replies with."""

from typing import Any, NotRequired, cast

from typing_extensions import TypedDict

from rlengine.evaluation.assessment import Assessment
from rlengine.evaluation.notices import Notice, divergence, notices
from rlengine.evaluation.simulation import SimulatedGain, simulate
from rlengine.exact import Unsolvable
from rlengine.interop.progress import showing_progress
from rlengine.learning.learner import LearnerSettings
from rlengine.runs.moment import Moment
from rlengine.runs.run import Run

_FIGURE_WORDS = {
    "greedy_gain": "what the greedy policy earns",
    "optimal_gain": "the best gain",
    "q_distance": "the distance to the best Q",
    "greedy_value": "the greedy policy's value",
    "optimal_value": "the best value",
    "greedy_steps": "the length of the greedy policy's episodes",
}
"""Each figure of an `Assessment` that is reported, and what a notice calls it."""


class ExactFigures(TypedDict):
    """Gains and values are from the start. Values are null except for a learner without ρ, where episodes end."""

    greedy_gain: float | None
    optimal_gain: float | None
    q_distance: float | None
    greedy_value: float | None
    optimal_value: float | None
    greedy_steps: float | None
    """The expected number of steps in an episode. It is null where values are, and if an episode may never end."""
    notices: list[Notice]
    missing: NotRequired[dict[str, str]]
    """The figures that are null because the solver could not settle them, each with the cause."""


class RunEvaluation(ExactFigures):
    """A learner's estimates at one step, beside the exact figures and a check by simulation."""

    step: int
    learner: LearnerSettings
    rho: float | None
    reward_rate: float | None
    simulated: SimulatedGain | None


@showing_progress("Evaluating")
def evaluate(run: Run, step: int | None = None, side: int = 0, *, simulated: bool = True) -> RunEvaluation:
    """Set the exact answers beside the estimates of `run`, which is left unchanged.

    `step` is a past step, by default the latest, and `side` picks one of several learners. With `simulated=False` the
    check by simulation is left out.
    """
    run.history.setups[0].check_side(side)
    return evaluation_of(run.head if step is None else run.at(step), run.seed, side, simulated=simulated)


def evaluation_of(moment: Moment, seed: int, side: int = 0, *, simulated: bool = True) -> RunEvaluation:
    """Evaluate one learner of a `moment`. `seed` is the run's, from which the simulation derives seeds of its own."""
    agent = moment.agents[side]
    assessment = Assessment(agent)
    figures = exact_figures(assessment)
    if moment.diverged:
        figures["notices"].insert(0, divergence(moment.agents))
    return {
        "step": agent.step,
        "learner": agent.learner.settings(),
        "rho": agent.rho,
        "reward_rate": agent.reward_rate,
        "simulated": simulate(agent.task, assessment.policy, seed) if simulated else None,
        **figures,
    }


def exact_figures(assessment: Assessment) -> ExactFigures:
    """Work out each figure on its own, so that one which the solver refuses does not take the others with it."""
    figures: dict[str, Any] = {}
    missing: dict[str, str] = {}
    for name in _FIGURE_WORDS:
        try:
            figures[name] = getattr(assessment, name)
        except Unsolvable as refusal:
            figures[name], missing[name] = None, refusal.cause
    figures["notices"] = notices(assessment)
    if missing:
        figures["missing"] = missing
        figures["notices"].insert(0, _unsolved(missing))
    return cast(ExactFigures, figures)


def _unsolved(missing: dict[str, str]) -> Notice:
    names = " or ".join(_FIGURE_WORDS[name] for name in missing)
    causes = "; ".join(dict.fromkeys(missing.values()))
    return {"code": "unsolved", "text": f"The solver cannot give {names} for this task: {causes}."}
