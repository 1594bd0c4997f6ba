"""Forms as specs. A form sends text, and an empty field means that nothing was given.

Commands use this too, so it does not import the web framework.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, TypeAdapter

from rlengine import InputError, Learner
from rlengine.inputs import from_json, parse
from rlengine.learning.learner import LEARNER, SWITCHED_OFF

from ..display.learner_form import SCHEDULES, SHAPES

Fields: TypeAlias = dict[str, str]
ModelT = TypeVar("ModelT", bound=BaseModel)
_MOST_OWN_IDS = 200
_adapter = cache(TypeAdapter)


def parse_form(model: type[ModelT], fields: Mapping[str, Any], prefix: str = "") -> ModelT:
    """Validate a form's fields, in which text counts as a number. An error names its field under `prefix`."""
    return parse(_adapter(model), fields, prefix, from_text=True)  # type: ignore[no-any-return]


def preset_or_spec(text: str) -> Any:
    """The `task` of an address, which is a preset's name or a spec as JSON, as `load_task` takes it."""
    return from_json(text, "task") if text.lstrip().startswith("{") else text


def own_ids(fields: Fields) -> list[str]:
    """Sessions and experiments are never listed, so a browser sends the ids that it has kept."""
    return fields.get("ids", "").split(maxsplit=_MOST_OWN_IDS)[:_MOST_OWN_IDS]


def under(prefix: str, fields: Mapping[str, str]) -> Fields:
    """The fields named `prefix.…`, without that prefix."""
    return {name.removeprefix(f"{prefix}."): value for name, value in fields.items() if name.startswith(f"{prefix}.")}


def learner_from(fields: Mapping[str, str], prefix: str = "learner") -> Learner:
    """Read `forms/learner.html`. It sends every setting, so those that do not apply to this learner are dropped."""
    own = under(prefix, fields)
    if own.get("exploration") == SWITCHED_OFF["exploration"]:
        del own["exploration"]
    chosen = parse(LEARNER, {name: own[name] for name in ("algorithm", "exploration") if name in own}, prefix)
    applicable = set(chosen.applicable) - ({"beta"} if "eta" in own else set())
    settings: dict[str, Any] = {name: own[name] for name in applicable if name in own}
    for name in SCHEDULES:
        if name in applicable and (schedule := _schedule(own.get(name), under(name, own), f"{prefix}.{name}")):
            settings[name] = schedule
    if own.get("initial_q", "").lstrip().startswith("{"):
        settings["initial_q"] = from_json(own["initial_q"], f"{prefix}.initial_q")
    if "reference" in applicable:
        entry = under("reference", own)
        word = entry.get("state", "mean").strip().lower()
        settings["reference"] = word if word in ("mean", "max") and "action" not in entry else entry
    return parse(LEARNER, settings, prefix, from_text=True)


def _schedule(start: str | None, parts: Fields, field: str) -> Fields | None:
    """A schedule from the fields that its shape uses, or None for a constant."""
    shape = parts.get("shape", "decay")
    if shape not in SHAPES:
        raise InputError(f"{field}.shape", f"choose one of {', '.join(SHAPES)}")
    if shape == "decay" and not (start and "half_at" in parts):
        return None
    given = {"end": "0", **parts, **({"start": start} if start else {})}
    for name in ("start", *SHAPES[shape]):
        if name not in given:
            raise InputError(f"{field}.{name}", f"the {shape} schedule needs this")
    return {name: given[name] for name in ("start", *SHAPES[shape], "per") if name in given}
