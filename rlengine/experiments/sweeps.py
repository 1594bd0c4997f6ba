"""The settings that an experiment can sweep, and what a swept value does to a learner or a task."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, TypeAlias, cast, get_args

import numpy as np
from pydantic import Discriminator, Field, Tag, WithJsonSchema

from rlengine.inputs import BY_SHAPE, InputError, Name, Number, Spec, from_json, listing
from rlengine.learning.algorithms import EXPLORATION_SETTINGS
from rlengine.learning.learner import RHO_STEP_SIZES, Learner, load_learner
from rlengine.learning.wording import SYMBOLS
from rlengine.numerals import read_number
from rlengine.tasks.kind import TaskKind
from rlengine.tasks.kinds import KINDS
from rlengine.tasks.table import Table, build_table

_Plain = Annotated[
    Annotated[Name, Tag("<text>")]
    | Annotated[int, Field(strict=True, ge=-(2**53), le=2**53), Tag("<whole>")]
    | Annotated[Number, Tag("<number>")],
    Discriminator(lambda value: {str: "<text>", int: "<whole>"}.get(type(value), "<number>")),
    # pydantic would write `oneOf`, which refuses 1 for being both an integer and a number.
    WithJsonSchema({"anyOf": [{"type": "string", "minLength": 1, "maxLength": 200}, {"type": "number"}]}),
]
Value = (
    Annotated[
        Annotated[_Plain, Tag("<plain>")] | Annotated[dict[Name, _Plain], Field(max_length=8), Tag("<object>")],
        BY_SHAPE,
    ]
    | None
)
"""A `SweptValue` as it is validated."""
SweptValue: TypeAlias = str | int | float | dict[str, str | int | float] | None
"""A plain value, or an object such as a schedule or an entry of Q."""
Point: TypeAlias = dict[str, SweptValue]
"""One value for each swept setting."""
Sweep: TypeAlias = Mapping[str, Sequence[SweptValue]]

_SHAPES = frozenset({"half_at", "over", "factor"})
"""A schedule has one of these parts, which says what form it has."""
_ENTRY = re.compile(r"\bQ\(((?:[^()]|\([^()]*\))+), *([^,()]+)\)")
"""Q(state, action). The state may hold commas and brackets."""
_WORDS = SYMBOLS | {"eta": "β/α", "rho": "ρ", "q": "Q", "start": "at the start", "end": "at the end"}


def _parts(annotation: Any) -> Iterator[str]:
    """Yield the fields of the objects that a setting of this type can be, such as a schedule's `half_at`."""
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        yield from annotation.model_fields
    for inner in get_args(annotation):
        yield from _parts(inner)


LEARNER_SETTINGS = {
    name: " ".join(_WORDS.get(word, word) for word in re.split("[._]", name))
    for setting, field in Learner.model_fields.items()
    if setting != "algorithm"
    for name in (setting, *(f"{setting}.{part}" for part in _parts(field.annotation)))
}
TASK_SETTINGS = {
    **{name: words for kind in KINDS.values() for name, words in kind.swept_numbers().items()},
    "reward_shift": "added to all rewards",
}
SETTINGS = LEARNER_SETTINGS | TASK_SETTINGS
"""Each name, and how a page writes it."""
if _shared := LEARNER_SETTINGS.keys() & TASK_SETTINGS.keys():
    raise TypeError(f"a sweep could not tell the task's field from the learner's setting: {listing(_shared)}")


def title_of(name: str) -> str:
    """Return how a page writes a swept setting. Those of a user's own rule keep their names."""
    return SETTINGS.get(name, name)


def _target_in(learner: Learner, name: str) -> str:
    return name.partition(".")[0] if learner.is_own else target_of(name)


def target_of(name: str) -> str:
    """Return the setting of the learner or the task that sweeping `name` changes."""
    return "beta" if name == "eta" else name.partition(".")[0]


def replaced_settings(swept: Iterable[str]) -> set[str]:
    """Return the names of the settings that differ from point to point. β and η are two ways to state one."""
    targets = {target_of(name) for name in swept}
    return targets | RHO_STEP_SIZES if "beta" in targets else targets


def learner_has(learner: Learner, name: str, explorations: Iterable[SweptValue]) -> bool:
    """Whether the learner has a setting under any of these ways to explore."""
    target, amounts = _target_in(learner, name), {EXPLORATION_SETTINGS.get(str(each)) for each in explorations}
    is_of_another = target in EXPLORATION_SETTINGS.values() and target not in (*amounts, *learner.own_settings)
    return target in learner.traits.settings and not is_of_another


def points(learner: Learner, sweep: Sweep) -> Iterator[Point]:
    """Yield the points at which a learner runs. Each has only the settings that the learner has there."""
    seen = set()
    names = [name for name in sweep if name in TASK_SETTINGS or _target_in(learner, name) in learner.traits.settings]
    for values in itertools.product(*(sweep[name] for name in names)):
        whole = dict(zip(names, values, strict=True))
        exploration = [whole.get("exploration", learner.exploration)]
        point = {
            name: whole[name] for name in names if name in TASK_SETTINGS or learner_has(learner, name, exploration)
        }
        if repr(point) not in seen:
            seen.add(repr(point))
            yield point


def prepared_learner(learner: Learner, sweep: Sweep) -> Learner:
    """Return the learner with all settings spelled out. A swept β counts as stated, so it is not time-scaled."""
    if learner.traits.learns_rho and not learner.is_own and any(target_of(name) == "beta" for name in sweep):
        learner = load_learner(learner.named(), {"time_scale": 1.0})
    return learner.spelled_out()


def task_has(spec: TaskKind, name: str) -> bool:
    return name == "reward_shift" or spec.can_sweep(name)


def check_sweep(sweep: Sweep, spec: TaskKind, learners: list[Learner]) -> None:
    """Refuse a sweep of a setting that nothing has, one that repeats a value, and two sweeps of one setting."""
    own = [name for each in learners for name in each.own_settings]
    offered = [
        name
        for name in dict.fromkeys([*SETTINGS, *own])
        if task_has(spec, name)
        or any(learner_has(each, name, sweep.get("exploration", [each.exploration])) for each in learners)
    ]
    for name, values in sweep.items():
        if name == "algorithm":
            raise InputError("sweep.algorithm", "algorithms differ in their settings, so give a learner for each")
        if name in own and name in TASK_SETTINGS:
            raise InputError(f"sweep.{name}", "it is also the name of a task's setting; call the rule's something else")
        if name not in offered:
            whole = [each for each in offered if "." not in each or target_of(each) == target_of(name)]
            cause = f"neither the task nor a learner has this setting; choose from {listing(whole, len(whole))}"
            raise InputError(f"sweep.{name}", cause)
        if repeated := [value for place, value in enumerate(values) if value in values[:place]]:
            raise InputError(f"sweep.{name}", f"the value {repeated[0]} is there twice")
        if name in ("eta", "reward_shift") and not all(isinstance(value, int | float) for value in values):
            raise InputError(f"sweep.{name}", "its values must be numbers")
    if len({target_of(name) for name in sweep}) < len(sweep) and not all("." in name or name in own for name in sweep):
        raise InputError("sweep", f"{' and '.join(sweep)} set the same thing")


def varied_learner(learner: Learner, point: Mapping[str, Any]) -> Learner:
    """Return the learner with the point's values. A plain α, β or ε is constant, and `eta` sets β = ηα."""
    changes, parts = {}, defaultdict[str, dict[str, Any]](dict)
    for name, value in point.items():
        target, _, part = name.partition(".")
        if part:
            parts[target][part] = value
        elif name not in TASK_SETTINGS:
            changes[name] = None if (name, value) == ("time_limit", "none") else value
    for target, own in parts.items():
        changes[target] = _with_parts(learner.model_dump(include={target})[target], own, target)
    if learner.is_own:
        return learner.changed_by(changes, field="")

    settings = learner.model_dump(include=set(learner.named()))
    if any(target_of(name) == "beta" for name in point):
        settings |= learner.model_dump(include={"beta"}) | {"eta": None}
    settings |= {name: value for name, value in changes.items() if name != "eta"}
    exploration = [settings.get("exploration", learner.exploration)]
    settings = {name: value for name, value in settings.items() if learner_has(learner, name, exploration)}
    if "eta" in point:
        eta, alpha = float(point["eta"]), load_learner(settings, field="").alpha
        # With a constant α, β is a constant too, and the results state it.
        del settings["beta"]
        settings |= {"beta": eta * alpha} if isinstance(alpha, int | float) else {"eta": eta}
    return load_learner(settings, field="")


def _with_parts(whole: Any, parts: dict[str, Any], setting: str) -> Any:
    """Replace parts of a setting. A constant becomes a schedule's start, and a schedule can take another form."""
    kept = {"start": whole} if isinstance(whole, int | float) else whole if isinstance(whole, dict) else {}
    if parts.keys() & _SHAPES:
        replaced = _SHAPES | {"end"} if "half_at" in parts else _SHAPES
        kept = {name: value for name, value in kept.items() if name not in replaced}
    changed = kept | parts
    if "end" in parts and not changed.keys() & {"over", "factor"}:
        raise InputError(
            setting, "it has no end; make it a schedule with `over` or `factor`, or sweep one of those too"
        )
    return changed["start"] if changed.keys() == {"start"} else changed


def varied_spec(spec: TaskKind, point: Mapping[str, Any]) -> tuple[TaskKind, float]:
    """Return the spec with the point's values, and the part of `reward_shift` that the spec could not take in."""
    if changes := {name: value for name, value in point.items() if spec.can_sweep(name)}:
        spec = spec.with_numbers(changes)
    shift = float(point.get("reward_shift", 0))
    if shift and (shifted_spec := spec.with_reward_shift(shift)):
        return shifted_spec, 0
    return spec, shift


def shifted(table: Table, by: float) -> Table:
    """Return the table with `by` added to every reward. It is built anew, since rounding can make two outcomes one."""
    with np.errstate(over="ignore"):
        reward = table.reward + by
    return build_table(
        states=table.states,
        final_states=table.final_states,
        actions=table.actions,
        start=table.start,
        state=table.pair_state[table.row_pair],
        action=table.pair_action[table.row_pair],
        next_state=table.next_state,
        probability=table.probability,
        reward=reward,
        duration=table.duration,
        terminated=table.terminated,
    )


def values_from_text(text: str) -> list[SweptValue]:
    """Read values that were typed with commas, semicolons or spaces between them.

    A comma is part of a number where it cannot begin a value, as in 1,000, and where semicolons part the values.
    In a list with spaces after its commas, 2,500 is one number too. An entry of Q is written Q(state, action), and
    a JSON list can hold any values.
    """
    if text.lstrip().startswith("["):
        return cast(list[SweptValue], from_json(text, "sweep"))
    first, *rest = _ENTRY.split(text)
    values = _plain_values(first)
    for state, action, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        values += [{"state": state, "action": action}, *_plain_values(after)]
    return values


def _plain_values(text: str) -> list[SweptValue]:
    if ", " in text and ";" not in text:
        text = re.sub(r"(?<![\d.,])[1-9]\d{0,2}(,\d{3})+(?![\d.])", lambda number: number[0].replace(",", ""), text)
    separator = r",?[;\s]+" if ";" in text else r"\s+|,(?!0\d)"
    return [_typed(word) for word in re.split(separator, text) if word]


def _typed(word: str) -> str | int | float:
    try:
        number = read_number(word)
    except ValueError:
        return word
    return int(number) if number.is_integer() and re.fullmatch(r"[-+−]?[\d,]{1,15}", word) else number
