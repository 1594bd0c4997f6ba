"""Multipart requests. A part may be sent as a file or as text, and either may be as large as the body."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fastapi import Request

from rlengine import InputError
from rlengine.inputs import listing


class Part(NamedTuple):
    """One field of a multipart body. Text has no file name."""

    data: bytes
    filename: str = ""


async def read_parts(request: Request) -> dict[str, Part]:
    """The parts that hold something. A browser sends one for a file that was not chosen, with no name or content."""
    parts, _ = await read_with_repeats(request, None)
    return parts


async def read_with_repeats(request: Request, repeated: str | None) -> tuple[dict[str, Part], list[Part]]:
    """Like `read_parts`, but the field `repeated` may come many times. All of its parts are returned as a list too."""
    parts, repeats = {}, []
    async with request.form(max_part_size=request.state.services.settings.max_body_bytes) as form:
        for name, value in form.multi_items():
            part = Part(value.encode()) if isinstance(value, str) else Part(await value.read(), value.filename or "")
            if name in parts and name != repeated:
                raise InputError(name, "it was sent more than once")
            if any(part):
                parts[name] = part
                if name == repeated:
                    repeats.append(part)
    return parts, repeats


class Multipart(NamedTuple):
    """The fields of a route's body, each as its JSON schema."""

    fields: Mapping[str, Mapping[str, Any]]
    required: Sequence[str]

    @property
    def openapi(self) -> dict[str, Any]:
        schema = {"type": "object", "properties": self.fields, "required": self.required, "additionalProperties": False}
        return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}

    async def read(self, request: Request) -> dict[str, Part]:
        return self.checked(await read_parts(request))

    def checked(self, parts: dict[str, Part]) -> dict[str, Part]:
        """Return the parts, or refuse them if a field is unknown or missing."""
        for name in parts:
            if name not in self.fields:
                raise InputError(name[:80], f"unknown field; the fields are {listing(self.fields)}")
        for name in self.required:
            if name not in parts:
                raise InputError(name, "field required, in a multipart/form-data body")
        return parts


def file_field(description: str) -> dict[str, str]:
    return {"type": "string", "format": "binary", "description": description}


def columns_field(of_what: str, example: str = '{"reward": "Profit", "duration": null}') -> dict[str, Any]:
    description = f"Which column of {of_what} is which, as JSON. Null says that there is no such column."
    return {
        "type": "string",
        "default": "",
        "description": f"{description} Such as {example}.",
    }
