"""Names for an experiment, its learners and its results, as a person would say them."""

from collections.abc import Sequence
from itertools import zip_longest

from rlengine.experiments.spec import ExperimentSpec
from rlengine.experiments.summary import ExperimentSummary
from rlengine.experiments.sweeps import SETTINGS, Point, replaced_settings
from rlengine.learning.learner import Learner
from rlengine.learning.wording import joined, told_apart
from rlengine.numerals import significant


def value_in_words(value: str | float) -> str:
    return value if isinstance(value, str) else significant(value, 12)


def point_in_words(point: Point) -> str:
    return ", ".join(f"{SETTINGS[name]} {value_in_words(value)}" for name, value in point.items())


def default_name(spec: ExperimentSpec) -> str:
    """Name a plan's spec by its own title if it was given one, or else by its task, algorithms and swept settings."""
    if spec.title and spec.title != spec.task_title:
        return spec.title
    swept = f", over {joined(SETTINGS[name] for name in spec.sweep)}" if spec.sweep else ""
    learners = (label or each.traits.title for each, label in zip_longest(spec.learners, spec.labels))
    return f"{spec.task_title}: {joined(learners)}{swept}"


def learners_of(summary: ExperimentSummary) -> Sequence[Learner]:
    """Return each learner as it is at the sweep's first point."""
    firsts = {result["learner_number"]: result["learner"] for result in reversed(summary["results"])}
    return [Learner(**firsts[number]) for number in sorted(firsts)]


def learner_names(summary: ExperimentSummary) -> list[str]:
    """Name each learner by its label, or else by what tells it from the others at every point of the sweep."""
    described = told_apart(learners_of(summary), ignored=replaced_settings(summary["sweep"]))
    names = [label or name for name, label in zip_longest(described, summary.get("labels", ()))]
    return [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def result_names(summary: ExperimentSummary) -> list[str]:
    """Name each result by its learner and its point. A sweep's only learner is not repeated in every name."""
    learners, names = learner_names(summary), []
    for result in summary["results"]:
        learner, point = learners[result["learner_number"]], point_in_words(result["point"])
        names.append(", ".join(filter(None, (learner if len(learners) > 1 or not point else "", point))))
    return names
