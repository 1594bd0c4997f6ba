"""What a running server holds, and how a route gets at it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from rlengine.evaluation import answers

from .experiments.service import Experiments, running_experiments
from .experiments.tunings import Tunings
from .http.downloads import Downloads
from .sessions.service import Sessions
from .sessions.store import SessionStore
from .settings import Settings
from .storage.database import Database
from .work.workers import Workers


@dataclass(frozen=True)
class Services:
    settings: Settings
    workers: Workers
    sessions: Sessions
    experiments: Experiments
    tunings: Tunings
    downloads: Downloads


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Services]:
    answers.limit_cache(settings.solver_cache_bytes)
    with closing(Database(settings.data)) as database, closing(Workers(settings)) as workers:
        sessions = Sessions(SessionStore(database, settings), workers, settings)
        async with running_experiments(database, workers, settings) as experiments:
            with closing(Tunings(workers, settings)) as tunings:
                yield Services(settings, workers, sessions, experiments, tunings, Downloads(settings.max_downloads))


async def _services(request: Request) -> Services:
    services: Services = request.state.services
    return services


Server = Annotated[Services, Depends(_services)]
