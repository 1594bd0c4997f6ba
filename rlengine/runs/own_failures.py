"""When a user's own rule fails: the exception that Python would have raised, with the user's line and the step."""

import traceback
from pathlib import Path

import numpy as np

from rlengine.inputs import listing
from rlengine.learning.own_code import OwnCodeFailed
from rlengine.runs.history import History


def explained(failure: OwnCodeFailed, history: History, seed: int) -> BaseException:
    """Compiled code does not know which line failed, so the step is taken again as plain Python."""
    step: int = failure.args[0]
    error: BaseException | None = failure.args[1]
    moment = history.moment_at(step - 1)
    if error is None:
        for agent in moment.agents:
            agent.switch(agent.task, agent.learner.model_copy(update={"is_interpreted": True}))
        try:
            with np.errstate(divide="raise", invalid="raise"):
                history.play(moment, step)
        except OwnCodeFailed as again:
            error = again.args[1]
    error = error or RuntimeError("it failed when compiled, but not as plain Python")

    functions = [each for agent in moment.agents if agent.learner.is_own for each in agent.learner.functions.stepping]  # type: ignore[attr-defined]
    files = {each.__code__.co_filename for each in functions}
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in files]
    where = f"at step {step:,} with seed {seed}"
    if frames:
        where = f"in {frames[-1].name}, line {frames[-1].lineno} of {Path(frames[-1].filename).name}, {where}"
    if isinstance(error, AttributeError) and hasattr(error.obj, "_fields"):
        hint = ". Declare each setting in @rl.rule(…)" if type(error.obj).__name__ == "Settings" else ""
        error.args = (f"{error}; it has {listing(error.obj._fields, 20) or 'none'}{hint}",)
    if len(error.args) > 1 or isinstance(error, KeyError):
        error.add_note(f"It happened {where}.")
    else:
        error.args = (f"{error} ({where})".lstrip(),)
    return error
