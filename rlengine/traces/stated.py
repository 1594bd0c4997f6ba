"""What the user has stated of the learner that their code was meant to be, and what that leaves open."""

from typing import Any

from rlengine.inputs import parse
from rlengine.learning.learner import LEARNER, Learner, LearnerLike
from rlengine.learning.rule import Target
from rlengine.learning.schedules import Changing


def settings_named(learner: LearnerLike) -> dict[str, Any]:
    """Return the settings that the user gave, with no defaults."""
    return parse(LEARNER, {} if learner is None else learner, "learner").named()


def has_stated(stated: Learner | None, setting: str) -> bool:
    """Whether the user gave this setting, so that it is not just a default."""
    return stated is not None and setting in stated.model_fields_set


def leaves_open(stated: Learner, setting: str) -> bool:
    """Whether the learner takes this setting, and the user has not given it."""
    return setting in stated.applicable and not has_stated(stated, setting)


def has_stated_alpha_and_gamma(stated: Learner) -> bool:
    """Whether the user gave α and, if the learner discounts, γ."""
    return has_stated(stated, "alpha") and not leaves_open(stated, "gamma")


def leaves_exploration_open(stated: Learner) -> bool:
    """Whether its target depends on how it explores, and the user has not said how."""
    return stated.traits.target == Target.EXPECTATION and leaves_open(stated, "epsilon")


def expects_epsilon_by_step(stated: Learner) -> bool:
    """Whether its target depends on an ε that changes with each step."""
    is_by_step = isinstance(stated.epsilon, Changing) and stated.epsilon.per in (None, "step")
    return stated.traits.target == Target.EXPECTATION and is_by_step


def what_is_unseen(learner: Learner) -> str:
    """Return why this learner's updates cannot be worked out from its transitions, or an empty text if they can."""
    if not learner.traits.acts:
        return (
            "value iteration takes no actions, so there are no transitions to judge. Compare its Q with the exact one"
        )
    if learner.traits.target == Target.OTHER_TABLE:
        return (
            "each update of Double Q depends on a coin and on two tables, and rholab sees neither. To check the rest "
            "of the code, run it with one table in place of both, and state q-learning"
        )
    if learner.planning:
        return (
            "planning changes Q between the real steps, and rholab does not see its draws. To check the rest of the "
            "code, run it with no planning, or report each planning update as a step of its own"
        )
    return ""
