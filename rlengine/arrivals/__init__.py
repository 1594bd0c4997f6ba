"""From a log of arrivals to a pool, and what each policy would have earned on that log.

`log.py` reads it, `open_hours.py` finds when the pool was closed, `estimates.py` gives the rates, and `assumptions.py`
tests the model against the log. `replay.py` plays the days that `periods.py` holds out, with the loop in `events.py`.
"""

from rlengine.arrivals.fitting import PoolFit, fit_pool
from rlengine.arrivals.replay import LogReplay
from rlengine.arrivals.reports import PoolFitData, report

__all__ = ["LogReplay", "PoolFit", "PoolFitData", "fit_pool", "report", "warm_up"]


def warm_up() -> None:
    """Compile this package's loop, or load it from the cache."""
    fit_pool({"time": range(9), "service_time": [2] * 9}, servers=1).replay()
