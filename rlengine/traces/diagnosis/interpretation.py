"""One way to interpret the code's table. `tables.py` offers them."""

from typing import NamedTuple

from rlengine.traces.diagnosis.deviations import Deviation
from rlengine.traces.diagnosis.q_fitting import ANY_CHANGES
from rlengine.traces.diagnosis.readings import Readings


class Interpretation(NamedTuple):
    readings: Readings
    most_changes: int = ANY_CHANGES
    """How many mistakes at once are worth looking for, under this interpretation."""
    deviation: Deviation | None = None
    """The mistake that this interpretation takes the code to have made, if any."""
    decimals: int | None = None
    """How many decimals the table keeps, if the code is taken to round its entries."""

    @property
    def is_plain(self) -> bool:
        """Whether this interpretation assumes no mistake."""
        return self.deviation is None and self.decimals is None
