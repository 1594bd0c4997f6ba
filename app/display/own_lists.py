"""A browser's own sessions and experiments, each with its name, its date, and what tells it from the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from rlengine import Learner
from rlengine.experiments.names import value_in_words
from rlengine.experiments.sweeps import SETTINGS, SweptValue, replaced_settings
from rlengine.learning.wording import differing_settings, setting_in_words
from rlengine.numerals import counted

from ..experiments.store import ExperimentOutline, ExperimentState
from ..sessions.listing import ListedSession
from .numbers import count

_MOST_VALUES = 6


class ListRow(NamedTuple):
    """One row of `own_list.html`."""

    id: str
    name: str
    date: datetime
    details: list[str]


class _Settings(NamedTuple):
    """The settings of one session or experiment. Those that are `swept` have no single value."""

    task_title: str
    task_numbers: Mapping[str, float]
    learners: Sequence[Learner]
    swept: Collection[str] = ()


def session_rows(sessions: Sequence[ListedSession]) -> Iterator[ListRow]:
    """Yield a row for each session, dated by its last change."""
    differences = _differences([_Settings(each.title, each.task_numbers, each.learners) for each in sessions])
    for each, own in zip(sessions, differences, strict=True):
        by_hand = [f"{counted(each.interventions, 'change')} by hand"] if each.interventions else []
        details = [
            *own,
            *by_hand,
            "a recording" if each.is_recording else f"seed {each.seed}",
            f"step {count(each.step)}",
        ]
        yield ListRow(each.id, each.name, datetime.fromtimestamp(each.changed_at, UTC), details)


def experiment_rows(experiments: Sequence[tuple[ExperimentState, ExperimentOutline]]) -> Iterator[ListRow]:
    """Yield a row for each experiment, dated by when it was started."""
    settings = [
        _Settings(each.task_title, each.task_numbers, each.learners, replaced_settings(each.sweep))
        for _, each in experiments
    ]
    for (state, outline), own in zip(experiments, _differences(settings), strict=True):
        status = f"{state.progress:.0%} done" if state.status == "running" else state.status
        task = [] if outline.task_title in state.name else [outline.task_title]
        swept = [f"{SETTINGS[name]} {_values_in_words(values)}" for name, values in outline.sweep.items()]
        size = f"{counted(outline.runs, 'seed')} from {outline.seed}", counted(outline.length, outline.unit)
        date = datetime.fromtimestamp(outline.created_at, UTC)
        yield ListRow(state.id or "", state.name, date, [*task, *own, *swept, *size, status])


def _values_in_words(values: Sequence[SweptValue]) -> str:
    words = list(map(value_in_words, values))
    return ", ".join(words if len(words) <= _MOST_VALUES else [*words[:2], "…", words[-1]])


def _differences(listed: Sequence[_Settings]) -> Iterator[list[str]]:
    """Yield, for each, the settings in which it differs from others on a task with the same title."""
    learners: dict[str, list[Learner]] = defaultdict(list)
    numbers: dict[tuple[str, str], set[float]] = defaultdict(set)
    for each in listed:
        learners[each.task_title] += each.learners
        for name, value in each.task_numbers.items():
            numbers[each.task_title, name].add(value)
    differing = {title: differing_settings(peers) for title, peers in learners.items()}
    for each in listed:
        words = [
            f"{SETTINGS[name]} {value_in_words(value)}"
            for name, value in each.task_numbers.items()
            if len(numbers[each.task_title, name]) > 1 and name not in each.swept
        ]
        for learner in each.learners:
            names = differing[each.task_title][learner.algorithm].difference(each.swept)
            own = [setting_in_words(learner, name, in_full=True) for name in learner.settings() if name in names]
            if own and len(each.learners) > 1:
                own = [" · ".join([learner.traits.title, *own])]
            words += own
        yield words
