"""The names under which a browser lists its sessions and experiments."""

from typing import Annotated

from fastapi import Body, Response

from ..services import Server
from ..storage.names import Naming
from . import experiments, sessions
from .replies import api_router, examples, json_reply

router = api_router("Names")

_NewName = Annotated[Naming, Body(openapi_examples=examples(a_name={"name": "For Tuesday's lecture"}))]


@router.get("/sessions/{id}/name", response_model=Naming, summary="Read a session's name")
async def read_session_name(server: Server, key: sessions.Key) -> Response:
    """Until it is given one, a session is named after its task and its algorithms."""
    store = server.sessions.store
    return json_reply({"name": await server.workers.run(lambda: store.name(key))})


@router.put("/sessions/{id}/name", status_code=204, summary="Name a session")
async def name_session(server: Server, key: sessions.Key, naming: _NewName) -> None:
    await server.sessions.rename(key, naming.name)


@router.put("/experiments/{id}/name", status_code=204, summary="Name an experiment")
async def name_experiment(server: Server, key: experiments.Key, naming: _NewName) -> None:
    """Reading the experiment gives its `name`."""
    await server.experiments.rename(key, naming.name)
