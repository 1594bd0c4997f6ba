"""A log may not show the legal actions, or how the gate went at a tie. Search these for the longest matching replay."""

from collections.abc import Iterator

import numpy as np

from rlengine.traces.legal_actions import ActionSets, InferredActions
from rlengine.traces.replay import Hypothesis, Replay, replay

# Work is counted in rows replayed.
_MOST_WORK = 8_000_000
_WORK_PER_REPLAY = 4000
_MOST_REPLAYS_FOR_TIES = 100


class ReplaySearch:
    """Searches that share one budget of work."""

    def __init__(self, choices: list[ActionSets], inferred: InferredActions | None, *, ties_from: int = 0) -> None:
        """`choices` are tried first. Open ties are reversed only in a replay that reaches the row `ties_from`."""
        self._choices, self._inferred, self._ties_from = choices, inferred, ties_from
        self._work_left, self._tie_replays_left = _MOST_WORK, _MOST_REPLAYS_FOR_TIES

    @property
    def gave_up(self) -> bool:
        """Whether some sets of legal actions were left untried for lack of time."""
        return self._work_left < 0

    def furthest(self, hypothesis: Hypothesis, *, unnamed_actions: bool = False) -> Replay:
        """The replay that gets furthest, with any legal actions in place of the hypothesis's own.

        Without the task, some states may have an action that is never tried there. With `unnamed_actions`, that may
        even be an action that the file never names.
        """
        tried = []
        for actions in self._choices:
            tried.append(self.over_ties(hypothesis._replace(actions=actions)))
            if tried[-1].fits:
                return tried[-1]
        best = max(tried, key=lambda each: each.row)
        if not (inferred := self._inferred):
            return best

        has_untried = inferred.tries_none if best is tried[-1] else inferred.misses_some
        while not (best.fits or best.overflowed or self.gave_up):
            for state in _states_to_blame(best, len(has_untried)):
                if inferred.tries_none[state] or not (unnamed_actions or inferred.misses_some[state]):
                    continue
                changed = has_untried ^ (np.arange(len(has_untried)) == state)
                again = self.over_ties(best.hypothesis._replace(actions=inferred.with_untried(changed)))
                self._work_left -= (
                    again.row + len(again.agent.entries) + len(again.transitions.state) // 20 + _WORK_PER_REPLAY
                )
                if again.row > best.row:
                    best, has_untried = again, changed
                    break
            else:
                break
        return best

    def over_ties(self, hypothesis: Hypothesis) -> Replay:
        """Replay, and reverse the gate at one open tie after another for as long as that gets further."""
        best = replay(hypothesis)
        while not best.fits and best.row >= self._ties_from:
            further = (again for again in self._with_one_gate_reversed(best) if again.row > best.row)
            if (better := max(further, key=lambda each: each.row, default=None)) is None:
                break
            best = better
        return best

    def _with_one_gate_reversed(self, stopped: Replay) -> Iterator[Replay]:
        hypothesis = stopped.hypothesis
        for row in stopped.ties.open_rows[: self._tie_replays_left]:
            self._tie_replays_left -= 1
            yield (again := replay(hypothesis._replace(reversed_gates=hypothesis.reversed_gates ^ {row})))
            if again.fits:
                return


def _states_to_blame(stopped: Replay, state_count: int) -> Iterator[int]:
    """The states whose untried actions, if they have any, would have been greedy in the row that differs."""
    update, initial = stopped.update[0], stopped.agent.learner.initial_q
    untried_value = 0.0 if isinstance(initial, dict) else initial
    lowest = min(update["best_before"], update["best_after"])
    for state, best in ((update["resume_state"], update["next_value"]), (update["state"], lowest)):
        if state < state_count and best <= untried_value:
            yield int(state)
