"""Learners in a few words."""

from rlengine import Learner
from rlengine.learning.agent import Agent
from rlengine.learning.wording import labelled, setting_in_words

SIDE_NAMES = "ABCD"


def agent_chips(agent: Agent) -> list[str]:
    return chips(labelled(agent.learner, agent.task), agent.task.table.has_durations)


def chips(learner: Learner, has_durations: bool) -> list[str]:
    """The algorithm, its conventions, its step sizes, and how it explores and spreads credit."""
    order = ("algorithm", "gate", "rho_error", "reference", "gamma", "alpha", "beta", "eta", "exploration", "epsilon")
    more = ("temperature", "bonus", "trace_decay", "planning", "time_limit")
    shown = (*order, *more, "clock") if has_durations else (*order, *more)
    settings = learner.settings()
    names = dict.fromkeys(("algorithm", *learner.own_settings, *shown))
    return [setting_in_words(learner, name) for name in names if name in settings]
