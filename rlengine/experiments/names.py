"""Names for an experiment, its learners and its results, as a person would say them."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from rlengine.experiments.spec import ExperimentSpec
from rlengine.experiments.summary import ExperimentSummary
from rlengine.experiments.sweeps import Point, SweptValue, replaced_settings, title_of
from rlengine.learning.learner import Learner
from rlengine.learning.wording import SYMBOLS, joined, told_apart
from rlengine.numerals import significant
from rlengine.own_rules.learner import OwnLearner


def value_in_words(value: SweptValue, state_labels: Mapping[str, str] | None = None) -> str:
    """Write a swept value. A state is called by its label, if `state_labels` has one."""
    if not isinstance(value, dict):
        return "none" if value is None else value if isinstance(value, str) else significant(value, 12)
    if "state" in value:
        state = str(value["state"])
        return f"Q({(state_labels or {}).get(state, state)}, {value['action']})"
    return f"({', '.join(name.replace('_', ' ') + ' ' + value_in_words(each) for name, each in value.items())})"


def swept_in_words(name: str, summary: ExperimentSummary) -> str:
    """Name a swept setting. What `eta` means to a user's own rule is not known, so there it is not called β/α."""
    learners = (result["learner"] for result in summary["results"])
    is_own = name == "eta" and any(each.get("own_rule") and name in each for each in learners)
    return SYMBOLS[name] if is_own else title_of(name)


def point_in_words(point: Point, summary: ExperimentSummary) -> str:
    labels = summary.get("state_labels")
    return ", ".join(
        f"{swept_in_words(name, summary)} {value_in_words(value, labels)}" for name, value in point.items()
    )


def tracked_in_words(summary: ExperimentSummary) -> str:
    """Name the tracked action with its state."""
    return f"“{summary['track']['action']}” in state “{summary['state_labels'][summary['track']['state']]}”"


def default_name(spec: ExperimentSpec) -> str:
    """Name a plan's spec by its own title if it was given one, or else by its task, algorithms and swept settings."""
    if spec.title and spec.title != spec.task_title:
        return spec.title
    swept = f", over {joined(title_of(name) for name in spec.sweep)}" if spec.sweep else ""
    learners = (label or each.traits.title for each, label in zip_longest(spec.learners, spec.labels))
    return f"{spec.task_title}: {joined(learners)}{swept}"


def learners_of(summary: ExperimentSummary) -> Sequence[Learner]:
    """Return each learner as it is at the sweep's first point, with a reference state called by its label."""
    firsts = {result["learner_number"]: result["learner"] for result in reversed(summary["results"])}
    for number, settings in firsts.items():
        if isinstance(entry := settings.get("reference"), dict):
            label = summary.get("state_labels", {}).get(entry["state"], entry["state"])
            firsts[number] = settings | {"reference": entry | {"state": label}}
    return [
        OwnLearner.described(each) if each.get("own_rule") else Learner(**each) for _, each in sorted(firsts.items())
    ]


def learner_names(summary: ExperimentSummary) -> list[str]:
    """Name each learner by its label, or else by what tells it from the others at every point of the sweep."""
    described = told_apart(learners_of(summary), ignored=replaced_settings(summary["sweep"]))
    names = [label or name for name, label in zip_longest(described, summary.get("labels", ()))]
    return [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def result_names(summary: ExperimentSummary) -> list[str]:
    """Name each result by its learner and its point. A sweep's only learner is not repeated in every name."""
    learners, names = learner_names(summary), []
    for result in summary["results"]:
        learner, point = learners[result["learner_number"]], point_in_words(result["point"], summary)
        names.append(", ".join(filter(None, (learner if len(learners) > 1 or not point else "", point))))
    return names
