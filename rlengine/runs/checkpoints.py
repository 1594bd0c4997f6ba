"""A bounded cache of a run's past moments, from which any other is a short replay."""

from rlengine.runs.moment import Moment

_MOST_BYTES = 256 * 2**20
_MOST_KEPT = 256
_CHECKPOINTS_PER_BOOKMARK = 8
_LEAST_SPACING = 2**16
"""In plain updates; see `Moment.cost_per_step`."""
# Copying a moment should cost little beside the steps that lead to the next one.
_STEPS_PER_BYTE = 1 / 8


class Checkpoints:
    """Evenly spaced moments, and a few bookmarks near where work was last done. Runs share them, unchanged."""

    def __init__(self, start: Moment) -> None:
        self._moments = {0: start}
        self._bookmarks: dict[int, Moment] = {}
        self._bytes_each = start.nbytes
        self._most = max(2, min(_MOST_KEPT, _MOST_BYTES // self._bytes_each))
        self.spacing, cost = 1, start.cost_per_step
        while self.spacing * cost < max(_LEAST_SPACING, self._bytes_each * _STEPS_PER_BYTE):
            self.spacing *= 2

    @property
    def nbytes(self) -> int:
        return (len(self._moments) + len(self._bookmarks)) * self._bytes_each

    def make_room(self, last_step: int) -> None:
        """Thin the checkpoints until as many as may be kept span `last_step`. The latest one always stays."""
        while last_step > self.spacing * self._most:
            self.spacing *= 2
            latest = max(self._moments)
            self._moments = {
                step: moment for step, moment in self._moments.items() if step % self.spacing == 0 or step == latest
            }

    def following(self, step: int) -> int:
        """The first step after `step` that is due a checkpoint."""
        return step + self.spacing - step % self.spacing

    def keep(self, moment: Moment) -> None:
        if moment.step not in self._moments:
            self._moments[moment.step] = moment.copy()

    def bookmark(self, moment: Moment) -> None:
        if moment.step not in self._bookmarks:
            self._bookmarks[moment.step] = moment.copy()
            if len(self._bookmarks) > 1 + self._most // _CHECKPOINTS_PER_BOOKMARK:
                del self._bookmarks[next(iter(self._bookmarks))]

    def nearest(self, step: int) -> Moment:
        """The latest checkpoint or bookmark at or before `step`."""
        known = self._bookmarks | self._moments
        return known[max(kept for kept in known if kept <= step)]

    def up_to(self, step: int) -> "Checkpoints":
        prefix = Checkpoints(self._moments[0])
        prefix.spacing = self.spacing
        prefix._bookmarks = {kept: moment for kept, moment in self._bookmarks.items() if kept <= step}
        prefix._moments = {kept: moment for kept, moment in self._moments.items() if kept <= step}
        return prefix
