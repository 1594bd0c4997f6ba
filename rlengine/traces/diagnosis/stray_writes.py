"""Writes that are not a step's update of its own entry: those to the wrong entry, and a table that is set back."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rlengine.arrays import NONE, Bools, Ints, Records
from rlengine.traces.diagnosis.finding import Finding
from rlengine.traces.diagnosis.reading_loop import RESTORED, UNCHANGED
from rlengine.traces.episodes import episode_numbers
from rlengine.traces.recordings.recording import Recording

_MOST_IDLE_STEPS = 50
"""So many steps in a row that change nothing are taken for a test of the policy, in which nothing is learned."""
_FEWEST_SURE_WIPES, _FEWEST_LATE_UPDATES = 5, 3
_MOVE_IT = "The line that makes the table, such as `Q = np.zeros(…)`, is inside the loop"


class ClassedWrites:
    """A recording's writes, classed as updates, strays and resets. A *stray* goes to another entry than its step's.

    `effects` says what each write did to its entry, as `read_table` gives it.
    """

    def __init__(self, recording: Recording, writes: Records, effects: Ints) -> None:
        self._recording, self._steps = recording, recording.steps
        changes = (effects != UNCHANGED) & (writes["step"] > 0)
        at, is_update = writes["step"] - 1, writes["is_update"]
        is_own = (writes["state"] == self._steps["state"][at]) & (writes["action"] == self._steps["action"][at])
        self._updates_own = self._marked(at[changes & is_update & is_own])
        self._sets_own = self._marked(at[changes & ~is_update & is_own])
        is_stray = changes & is_update & ~is_own
        is_wiped = self._wiped_in_an_episode(writes[is_stray], effects[is_stray] == RESTORED)
        strays = writes[is_stray & ~is_wiped[at]]
        made_by = self._steps[strays["step"] - 1]
        # Some code keeps a final state's row at 0 by writing it.
        clears_end = made_by["terminated"] & (strays["state"] == made_by["next_state"]) & (strays["value"] == 0)
        self._strays, self.is_stray = strays[~clears_end], is_stray & ~is_wiped[at]
        self.is_stray[self.is_stray] = ~clears_end
        self.has_strays = self._marked(self._strays["step"] - 1)

        in_place = np.bincount(at[changes & ~is_update], minlength=len(recording))
        is_all_new = in_place >= max(0.9 * recording.entry_count, 2)
        is_restored = self._marked(at[(effects == RESTORED) & ~is_update & changes]) | is_wiped
        self._is_set_back = is_restored | is_all_new
        # Traces and planning, too, can change all of a small table in an episode's last step.
        self._may_be_reset = self.strays_are_rare or bool(is_restored.any())
        self._ends = recording.episode_ends
        self._episode = episode_numbers(self._ends)

    def _wiped_in_an_episode(self, strays: Records, is_restored: Bools) -> Bools:
        """The steps whose strays, in several states, all go back to their first values."""
        at = strays["step"] - 1
        is_other_state = (np.diff(at) == 0) & (np.diff(strays["state"]) != 0)
        return self._marked(at[1:][is_other_state]) & ~self._marked(at[~is_restored])

    @property
    def strays_are_rare(self) -> bool:
        """Whether they are few enough to be edits from outside the loop of learning."""
        return bool(np.count_nonzero(self.has_strays) <= 0.02 * np.count_nonzero(self._updates_own))

    def shown_updates(self, rho_moves: Bools) -> Bools:
        """Return the steps to judge: the code was learning, not testing its policy, and no reset hides the update."""
        learns = self._updates_own | rho_moves
        # A table that is set back before anyone looks hides the update before it, or what the next one began from.
        is_shown = ~self._is_set_back & ~np.append(self._is_set_back[1:], False)
        if self.reset:  # It may also have been set back unseen, if only the entry that comes next had learned.
            is_shown[1:] &= ~self._ends[:-1]
        is_shown &= learns | ~self._steps["truncated"]
        # An entry of a dict may first be seen when it has already been updated.
        is_shown &= self._updates_own | ~self._sets_own
        is_shown[-1] &= learns[-1]
        if learns.any():
            stretch = np.cumsum(learns)
            is_short = (np.bincount(stretch)[stretch] <= _MOST_IDLE_STEPS) & (stretch < stretch[-1])
            is_shown &= learns | is_short | self._learns_only_at_its_end()
            is_shown &= np.bincount(self._episode, weights=learns)[self._episode] > 0
        return np.asarray(is_shown)

    def _learns_only_at_its_end(self) -> Bools:
        """The steps of the episodes whose one update is their last step's, as when it stands below the loop."""
        updates, at_end = (np.bincount(self._episode, self._updates_own & among) for among in (True, self._ends))
        is_so = (updates == 1) & (at_end == 1)
        return np.asarray(is_so[self._episode] & (np.count_nonzero(is_so) >= _FEWEST_LATE_UPDATES))

    @cached_property
    def reset(self) -> Finding | None:
        return (self._reset_in_each_episode() or self._reset_without_episodes()) if self._may_be_reset else None

    def _reset_in_each_episode(self) -> Finding | None:
        episodes = np.unique(self._episode[self._is_set_back])
        learning = np.count_nonzero(np.bincount(self._episode[self._updates_own])[: self._episode[-1]])
        if len(episodes) < max(2, learning / 2):
            return None
        text = (
            f"What it had learned was wiped out {len(episodes):,} times in {self._episode[-1] + 1:,} episodes. "
            f"{_MOVE_IT} over episodes; move it above."
        )
        step = int(self._is_set_back.argmax()) + 1
        return Finding(code="q-reset", title="Q is reset in each episode", text=text, fault=True, step=step)

    def _reset_without_episodes(self) -> Finding | None:
        """This is only a hint unless the agent goes on from where it was each time, as these may be separate runs."""
        wipes = np.flatnonzero(self._is_set_back[1:]) + 1
        if len(wipes) < 2 or self._ends.any():
            return None
        goes_on = self._steps["state"][wipes] == self._steps["next_state"][wipes - 1]
        is_sure = len(wipes) >= _FEWEST_SURE_WIPES and bool(goes_on.all())
        text = f"What it had learned was wiped out {len(wipes):,} times in {len(self._steps):,} steps. {_MOVE_IT}"
        text += "; move it above." if is_sure else ". Move it above, unless these are meant to be separate runs."
        return Finding(
            code="q-reset", title="Q is reset again and again", text=text, fault=is_sure, step=int(wipes[0]) + 1
        )

    @cached_property
    def wrong_entry(self) -> Finding | None:
        """The finding for strays that go where only a slip would put them. Planning and traces make strays too."""
        stated = self._recording.header.learner
        if self.strays_are_rare or (stated and stated.trace_decay):
            return None
        for title, cause, is_so in self._slips():
            if is_so.mean() >= 0.9:
                first, names = self._strays[is_so.argmax()], self._recording
                step = self._steps[first["step"] - 1]
                written, taken = (f"Q({names.states[e['state']]}, {names.actions[e['action']]})" for e in (first, step))
                text = (
                    f"On {np.count_nonzero(self.has_strays):,} steps it changes another entry than the one that it "
                    f"tried: first {written}, where {taken} was due. {cause}"
                )
                return Finding(code="wrong-entry", title=title, text=text, fault=True, step=int(first["step"]))
        return None

    def _slips(self) -> Iterator[tuple[str, str, Bools]]:
        """Yield the title and the cause of each usual slip, and which of the strays it would make."""
        at, state, action = self._strays["step"] - 1, self._strays["state"], self._strays["action"]
        steps, states, actions = self._steps[at], self._recording.states, self._recording.actions
        count, in_own_row = np.bincount(at)[at], state == steps["state"]
        is_instead = (count == 1) & ~self._updates_own[at]
        cause = "Is `state = next_state` above the update? Index Q by the state in which the action was taken."
        yield "It updates the next state's entry", cause, is_instead & (state == steps["next_state"])
        cause = "`Q[s] += …` changes every action of the state. Write `Q[s, a]`."
        yield "It updates the whole row", cause, in_own_row & ~is_instead & (count == len(actions) - 1)
        # Code that numbers the actions in its own way always writes the same column for the same action.
        is_renumbered = len(np.unique(steps["action"] * len(actions) + action)) == len(np.unique(steps["action"]))
        cause = "Is the next action, or the greedy one, used as the index? Use the action that was taken."
        is_fixed = is_renumbered and len(np.unique(action)) == len(np.unique(steps["action"]))
        yield "It updates another action's entry", cause, is_instead & in_own_row & (not is_fixed)
        as_state = np.array([states.index(name) if name in states else NONE for name in actions])
        is_swapped = (state == as_state[steps["action"]]) & (as_state[action] == steps["state"])
        yield "It swaps the state and the action", "Write `Q[s, a]`, not `Q[a, s]`.", is_instead & is_swapped

    def _marked(self, steps: Ints) -> Bools:
        marks = np.zeros(len(self._steps), bool)
        marks[steps] = True
        return marks
