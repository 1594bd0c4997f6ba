"""The one stylesheet that depends on the engine, so that a new algorithm needs no CSS of its own."""

from fastapi import APIRouter, Response

from ..display.learner_form import CHOICES

router = APIRouter(include_in_schema=False)

_HIDDEN = ",\n".join(f".learner-fields:has(.is-{name}:checked) .not-{name}" for name in CHOICES)


@router.get("/algorithms.css")
async def algorithms_css() -> Response:
    """In a learner's form, hide the fields that do not apply to what is chosen."""
    return Response(f"{_HIDDEN} {{ display: none; }}\n", media_type="text/css")
