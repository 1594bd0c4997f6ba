"""A learner's settings in a few words, for pages, the terminal and an experiment's finding."""

from collections.abc import Collection, Iterable, Sequence

from rlengine.learning.learner import Learner, ReferenceEntry
from rlengine.learning.schedules import Changing, Decay, Exponential, Linear
from rlengine.numerals import significant
from rlengine.tasks.task import Task

SYMBOLS = {"alpha": "α", "beta": "β", "epsilon": "ε", "gamma": "γ", "eta": "η", "trace_decay": "λ"}
_GATES = {"after": "gate after update", "before": "gate before update", "none": "no gate"}
_BUILT_IN_WORDS = ("algorithm", "exploration", "clock", "initial_q", "time_limit")
_EXPLORATIONS = {"epsilon-greedy": "ε-greedy", "softmax": "softmax", "ucb": "UCB"}
_RHO_ERRORS = {
    "reused": "δ reused",
    "recomputed": "δ recomputed",
    "recomputed-own": "δ recomputed, old V(s′)",
    "reward": "ρ follows the reward",
}


def labelled(learner: Learner, task: Task) -> Learner:
    """Return the learner with its reference state called by the task's label for it, as a person would say it."""
    if not isinstance(entry := learner.reference, ReferenceEntry):
        return learner
    label = task.label(task.table.state_number(entry.state))
    return learner.model_copy(update={"reference": ReferenceEntry(state=label, action=entry.action)})


def setting_in_words(learner: Learner, name: str, in_full: bool = False) -> str:
    """Write one of a learner's settings, such as "γ 0.9". `in_full` also says how fast a schedule decays."""
    value = learner.value_of(name)
    if learner.is_own and name not in _BUILT_IN_WORDS and not isinstance(value, Changing):
        return f"{SYMBOLS.get(name, name)} {significant(value, 12) if isinstance(value, float) else value}"
    if isinstance(value, Linear | Exponential) and not value.per:  # "Over 500" would not say what it counts.
        value = value.model_copy(update={"per": "visit" if name == "alpha" else "step"})
    if isinstance(value, Changing):
        return f"{SYMBOLS.get(name, name)} {value.start:.12g}{course_of(value, in_full)}"
    if name == "planning":
        return f"planning {value:,}"
    if name == "time_limit":
        return f"time limit {value:,}" if value else "no time limit"
    if name == "time_scale":
        return f"time scale {value}" if value == "auto" else f"time scale {value:.4g}"
    if name in SYMBOLS:
        return f"{SYMBOLS[name]} {value:.12g}"
    if isinstance(value, ReferenceEntry):
        return f"ρ = Q({value.state}, {value.action})"
    if isinstance(value, float):
        return f"{name.replace('_rho', ' ρ').replace('_q', ' Q').replace('_', ' ')} {significant(value, 7)}"
    return {
        "algorithm": learner.traits.title,
        "gate": _GATES[learner.gate],
        "rho_error": _RHO_ERRORS[learner.rho_error],
        "clock": f"per {learner.clock.replace('time', 'unit of time')}",
        "reference": f"ρ = {learner.reference} of Q",
        "exploration": _EXPLORATIONS[learner.exploration],
        "initial_q": "own initial Q",
    }[name]


def course_of(schedule: Changing, in_full: bool) -> str:
    """What follows a schedule's start, such as " to 0.1 over 500 episodes"."""
    counted = f" {schedule.per}s" if schedule.per else ""
    if isinstance(schedule, Decay):
        return f", half at {schedule.half_at:,.12g}{counted}" if in_full else ", decaying"
    if isinstance(schedule, Linear):
        return f" to {schedule.end:.12g}" + (f" over {schedule.over:,.12g}{counted}" if in_full else "")
    assert isinstance(schedule, Exponential)
    each = f" each {schedule.per}" if schedule.per else ""
    return f" to {schedule.end:.12g}" + (f", × {schedule.factor:.12g}{each}" if in_full else "")


def differing_settings(learners: Iterable[Learner]) -> dict[str, set[str]]:
    """Return, for each algorithm, the names of the settings in which its learners are not all alike."""
    firsts: dict[str, Learner] = {}
    differing: dict[str, set[str]] = {}
    for learner in learners:
        first = firsts.setdefault(learner.algorithm, learner)
        # Users' own rules can share a name and yet have different settings.
        has, first_has = set(learner.traits.settings), set(first.traits.settings)
        unequal = {name for name in has & first_has if learner.value_of(name) != first.value_of(name)}
        differing.setdefault(learner.algorithm, set()).update(unequal, has ^ first_has)
    return differing


def told_apart(learners: Sequence[Learner], ignored: Collection[str] = ()) -> list[str]:
    """Name each learner by its algorithm and by the settings, unless `ignored`, in which it differs from its peers."""
    names, differing = [], differing_settings(learners)
    for learner in learners:
        own = [name for name in learner.settings() if name in differing[learner.algorithm] and name not in ignored]
        names.append(" · ".join(setting_in_words(learner, name, in_full=True) for name in ("algorithm", *own)))
    return names


def joined(words: Iterable[str]) -> str:
    """Write "a, b and c", with each word once."""
    distinct = list(dict.fromkeys(words))
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))
