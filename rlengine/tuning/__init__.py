"""Find settings under which a learner works on a task.

`choices.py` lists what may change, `gap.py` judges a greedy policy, `trials.py` runs candidates as the batches of an
experiment, `search.py` decides which to run, and `result.py` says what was found.
"""

from rlengine.tuning.result import Tuning
from rlengine.tuning.tuner import tune

__all__ = ["Tuning", "tune"]
