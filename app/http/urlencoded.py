"""The body of a form. Starlette would undo its URL encoding on the event loop: seconds, for a large table."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Request

from rlengine import InputError
from rlengine.pauses import pause

from .body_limits import media_type_of, work_on_body
from .forms import Fields

_MOST_FIELDS = 5000
_DECODED_AT_ONCE = 2**16


async def read_form(request: Request) -> Mapping[str, Any]:
    """A form's fields by name. Of several with one name, the last counts."""
    if media_type_of(request) != "application/x-www-form-urlencoded":
        return await request.form(max_fields=_MOST_FIELDS, max_part_size=request.state.services.settings.max_body_bytes)
    body = await request.body()
    return await work_on_body(request, body, lambda: _fields_in(body))


async def _fields(request: Request) -> Fields:
    """The text fields of the query and the body. Of several with one name, the last counts."""
    given: dict[str, Any] = dict(request.query_params)
    if request.method == "POST":
        given.update(await read_form(request))
    return {name: value for name, value in given.items() if isinstance(value, str) and value and not value.isspace()}


Form = Annotated[Fields, Depends(_fields)]


def _fields_in(body: bytes) -> dict[str, str]:
    fields = body.split(b"&", _MOST_FIELDS)
    if len(fields) > _MOST_FIELDS:
        raise InputError("body", f"the form is past the limit of {_MOST_FIELDS:,} fields")
    return {_unquoted(name): _unquoted(value) for name, _, value in (field.partition(b"=") for field in fields)}


def _unquoted(text: bytes) -> str:
    """Decode in slices that each end before an escape, because one field can be as long as the body."""
    slices, start = [], 0
    while start < len(text):
        end = text.find(b"%", start + _DECODED_AT_ONCE)
        end = len(text) if end < 0 else end
        slices.append(unquote_to_bytes(text[start:end].replace(b"+", b" ")))
        start = end
        pause()
    return b"".join(slices).decode(errors="replace")
