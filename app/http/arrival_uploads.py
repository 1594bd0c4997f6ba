"""An uploaded log of arrivals, with the fields that REST and the page both send beside it."""

import re
from collections.abc import Mapping

from rlengine.arrivals.log import ArrivalLog, read_arrivals
from rlengine.arrivals.replay import HELD_OUT, HeldOutShare
from rlengine.exact.choices import ChoiceLike
from rlengine.files.columns import ColumnChoice
from rlengine.inputs import Spec

from ..services import Services
from ..sessions.copies import moment_of
from ..settings import Settings
from .forms import parse_form

_IN_AN_ADDRESS = re.compile(r"^.*/(?:sessions|watch)/|[/?#].*$")


class _Split(Spec):
    held_out: HeldOutShare = HELD_OUT


def uploaded_arrivals(
    data: bytes, fields: Mapping[str, str], columns: ColumnChoice | None, settings: Settings
) -> ArrivalLog:
    times = {name: fields.get(name) for name in ("unit", "service_unit", "dates")}
    return read_arrivals(
        data, **times, columns=columns, max_rows=settings.max_trace_rows, max_bytes=settings.max_body_bytes
    )


def only(fields: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: fields[name] for name in names if name in fields}


def held_out_share(fields: Mapping[str, str]) -> float:
    return parse_form(_Split, only(fields, "held_out")).held_out


async def learned_policy(server: Services, fields: Mapping[str, str]) -> dict[str, ChoiceLike]:
    """The first learner of the session that the field `session` gives, by its id or its address."""
    if "session" not in fields:
        return {}
    _, moment = await moment_of(server, _IN_AN_ADDRESS.sub("", fields["session"].strip()[:2000]), None)
    return {"Learned": moment.agents[0]}
