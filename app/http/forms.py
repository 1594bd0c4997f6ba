"""Forms as specs. A form sends text, and an empty field means that nothing was given."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeAlias, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, TypeAdapter

from rlengine import ALGORITHMS, Learner
from rlengine.inputs import from_json, parse
from rlengine.learning.learner import LEARNER

from .urlencoded import read_form

Fields: TypeAlias = dict[str, str]
ModelT = TypeVar("ModelT", bound=BaseModel)
_MOST_OWN_IDS = 200
_adapter = cache(TypeAdapter)


async def _fields(request: Request) -> Fields:
    """The text fields of the query and the body. Of several with one name, the last counts."""
    given: dict[str, Any] = dict(request.query_params)
    if request.method == "POST":
        given.update(await read_form(request))
    return {name: value for name, value in given.items() if isinstance(value, str) and value and not value.isspace()}


Form = Annotated[Fields, Depends(_fields)]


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
    """Read `forms/learner.html`. It sends every setting, so those that the chosen algorithm lacks are dropped."""
    own = under(prefix, fields)
    algorithm = parse(LEARNER, {"algorithm": own.get("algorithm", "r-learning")}, prefix).algorithm
    settings: dict[str, Any] = {name: own[name] for name in ALGORITHMS[algorithm].settings if name in own}
    for name in ("alpha", "beta", "epsilon"):
        if name in settings and f"{name}.half_at" in own:
            settings[name] = {"start": own[name], "half_at": own[f"{name}.half_at"]}
    if own.get("initial_q", "").lstrip().startswith("{"):
        settings["initial_q"] = from_json(own["initial_q"], f"{prefix}.initial_q")
    if "reference" in ALGORITHMS[algorithm].settings:
        settings["reference"] = under("reference", own) or "mean"
    if "eta" in settings:
        settings.pop("beta", None)
    return parse(LEARNER, settings, prefix, from_text=True)
