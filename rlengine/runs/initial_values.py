"""Starting a new run from where an agent stands."""

from typing import Any

from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner


def starting_like(agent: Agent, learner: Learner) -> Learner:
    """The learner, with the agent's Q and ρ as its initial values."""
    q = agent.entries["q"]
    initial: dict[str, Any] = {"initial_q": float(q[0]) if (q == q[0]).all() else agent.task.table.by_name(q)}
    if learner.traits.learns_rho and agent.rho is not None:
        initial["initial_rho"] = agent.rho
    if learner.is_own:  # Its agent at step 0 is made anew from these.
        return learner.model_copy(update=initial | {"start": None}).for_table(agent.task.table)
    return learner.model_copy(update=initial)
