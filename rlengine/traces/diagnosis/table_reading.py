"""One way to read the code's table. `tables.py` finds them."""

from typing import NamedTuple

from rlengine.traces.diagnosis.departures import Departure
from rlengine.traces.diagnosis.q_fitting import ANY_CHANGES
from rlengine.traces.diagnosis.readings import Readings


class TableReading(NamedTuple):
    readings: Readings
    most_changes: int = ANY_CHANGES
    """How far from the meant rule it is worth searching, if the table is read so."""
    departure: Departure | None = None
    decimals: int | None = None
    """If the table itself keeps only so many."""

    @property
    def is_plain(self) -> bool:
        """Whether it is no mistake for the table to be so."""
        return self.departure is None and self.decimals is None
