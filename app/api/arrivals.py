"""Fit a pool to a log of arrivals, and replay the log."""

from typing import Any

from fastapi import Request, Response
from pydantic import TypeAdapter

from rlengine.arrivals import PoolFitData, report
from rlengine.arrivals.estimates import PoolOptions
from rlengine.arrivals.fitting import fit_log
from rlengine.arrivals.replay import USUAL_POLICIES
from rlengine.exact.choices import Choice
from rlengine.files.text import text_of
from rlengine.inputs import Name, parse

from ..http.arrival_uploads import held_out_share, learned_policy, only, uploaded_arrivals
from ..http.forms import parse_form
from ..http.multipart import Multipart, columns_field, file_field
from ..http.uploads import columns_part, json_part, naming_the_field
from ..services import Server
from .replies import api_router, json_reply

router = api_router("Arrivals")

_POLICIES = TypeAdapter(dict[Name, Choice] | None)


def _text_field(description: str) -> dict[str, Any]:
    return {"type": "string", "default": "", "description": description}


_PLAIN_FIELDS = {
    "servers": {"type": "integer", "minimum": 1},
    "waiting": {"type": "integer", "minimum": 0, "default": 0, "description": "The waiting places."},
    "unit": _text_field("Such as hour. Rates and holding costs are per this, and bare numbers count in it."),
    "service_unit": _text_field("The unit of the service times, if it is another."),
    "dates": _text_field("day-first, month-first, excel or none, if the file leaves that open."),
    "held_out": _text_field("The share of the days that is kept for the replay. By default it is a third."),
    "session": _text_field("The id of a session on such a pool. Its learned policy is replayed too."),
}
_BODY = Multipart(
    {
        "file": file_field("A table: time, class, and service_time or end_time."),
        **_PLAIN_FIELDS,
        "classes": _text_field(
            'In the order of service, as JSON: [{"name": "Gold", "payoff": 30, "holding_cost": 4}].'
        ),
        "policies": _text_field('To replay in place of the usual three, as JSON: {"Ours": {"limits": [6, 5, 2]}}.'),
        "columns": columns_field("the log", '{"class": "Tier"}'),
    },
    ["file", "servers"],
)


@router.post("/pool-fits", response_model=PoolFitData, summary="Fit and replay a log", openapi_extra=_BODY.openapi)
async def fit_and_replay(request: Request, server: Server) -> Response:
    """`task` is a pool's spec, fitted on the whole log, and `notices` say where the log departs from that model.

    `replay` says what each policy would have earned on the log's last days, when found on the first ones alone.
    Nothing is stored.
    """
    parts, settings = await _BODY.read(request), server.settings
    fields = await server.workers.run(
        lambda: {name: text_of(parts[name].data, name) for name in _PLAIN_FIELDS if name in parts}
    )
    learned = await learned_policy(server, fields)

    def reply() -> Response:
        classes, held_out = json_part(parts, "classes", settings), held_out_share(fields)
        options = parse_form(PoolOptions, {**only(fields, "servers", "waiting"), "classes": classes})
        policies = parse(_POLICIES, json_part(parts, "policies", settings), "policies") or USUAL_POLICIES
        with naming_the_field():
            log = uploaded_arrivals(parts["file"].data, fields, columns_part(parts, "columns", settings), settings)
        fit = fit_log(log, options)
        return json_reply(report(fit, {**policies, **learned}, held_out=held_out, max_size=settings.max_size))

    return await server.workers.run(reply)
