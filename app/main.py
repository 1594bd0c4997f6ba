"""The web application, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from . import api, pages
from .api.brief_steps import BriefSteps
from .api.docs import SWAGGER_FILES
from .http.body_limits import BodyLimit
from .http.disconnects import StopOnDisconnect
from .http.error_replies import handle_errors
from .http.guards import Guards
from .http.rendering import STATIC, RevalidatedFiles
from .services import Services, running
from .settings import Settings

_DESCRIPTION = """
Step R-learning, Q-learning and their relatives, read any past update, and get the exact answers beside them.

To begin, create a session, copy its `id`, and take steps. A refused request gets a 4xx whose `detail` names the field
and the cause, and it changes nothing.
"""


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Services]]:
        async with running(settings) as services:
            yield {"services": services}

    app = FastAPI(
        title="rholab",
        version=version("rholab"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        openapi_url=None,
        docs_url=None,
        redoc_url=None,
        # A trace would hold each address, and a session's address is its key.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # Routers are tried in order, so the two that serve every step come first.
    stepping = (pages.workbench.router, api.sessions.router)
    others = [router for router in (*pages.ROUTERS, *api.ROUTERS) if router not in stepping]
    for router in (*stepping, *others):
        app.include_router(router)
    app.mount("/static/swagger", RevalidatedFiles(directory=SWAGGER_FILES))
    app.mount("/static", RevalidatedFiles(directory=STATIC))
    handle_errors(app)
    app.add_middleware(StopOnDisconnect)
    app.add_middleware(BodyLimit, settings=settings)
    app.add_middleware(BriefSteps)
    app.add_middleware(Guards, settings=settings)
    return app
