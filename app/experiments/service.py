"""The server's experiments."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from typing import TypeVar

from pydantic import Field

from rlengine import Run
from rlengine.experiments import Results
from rlengine.experiments.plan import make_plan
from rlengine.experiments.spec import ExperimentSpec
from rlengine.inputs import Spec, Whole
from rlengine.runs.costs import most_cost_of_step

from ..errors import Forbidden, Refusal
from ..settings import Settings
from ..storage.database import Database
from ..work.workers import Workers
from .executors import pools
from .runner import ExperimentRunner
from .store import ExperimentOutline, ExperimentState, ExperimentStore

T = TypeVar("T")


class RunChoice(Spec):
    """One run of an experiment."""

    result: Whole = Field(0, description="Its index in `results`.")
    seed: Whole


class Experiments:
    """What routes can do with experiments. A `key` is an experiment's id or, except for changing it, its watch id."""

    def __init__(self, store: ExperimentStore, runner: ExperimentRunner, workers: Workers, settings: Settings) -> None:
        self._store, self._runner, self._workers, self._settings = store, runner, workers, settings

    async def add(self, spec: ExperimentSpec) -> str:
        """Check an experiment, store it and queue it. Return its id."""

        def add() -> str:
            key = self._store.add(make_plan(spec, self._settings.experiment_limits).spec)
            self._runner.enqueue(key)
            return key

        self._store.check_room()
        return await self._workers.run(add)

    async def add_results(self, read: Callable[[], Results]) -> str:
        """Store the results that `read` returns, as a finished experiment. Return its id."""
        self._store.check_room()
        return await self._workers.run(lambda: self._store.add_finished(read()))

    def has_spec(self, key: str) -> bool:
        """Whether its runs can be replayed. Results of a user's own rule come without a spec."""
        return self._store.has_spec(self._store.find(key))

    def state(self, key: str) -> ExperimentState:
        """Return the state as the holder of `key` may see it."""
        state = self._runner.up_to_date(self._store.state(self._store.find(key)))
        return state if key == state.id else replace(state, id=None)

    def listed(self, keys: Sequence[str]) -> list[tuple[ExperimentState, ExperimentOutline]]:
        """Describe those of these ids that exist, the newest first. Watch ids are left out. Call it on a worker."""
        states = self._store.states(keys)
        return [(self._runner.up_to_date(state), self._store.outline(state.id)) for state in states]

    async def spec(self, key: str) -> ExperimentSpec:
        """Return the spec, with its task and every setting written out."""
        return await self._workers.run(lambda: self._store.spec(self._store.find(key)))

    async def with_results(self, key: str, work: Callable[[Results], T]) -> T:
        """Load a finished experiment's results and call `work` with them, on a worker."""
        if (status := self.state(key).status) != "done":
            raise Refusal("id", f"this experiment has no results, because its status is {status}")
        experiment_id = self._store.find(key)
        return await self._workers.run(lambda: work(self._store.results(experiment_id)))

    async def replay(self, key: str, which: RunChoice) -> Run:
        """Replay one of an experiment's runs, to its last step or as far as this server's limit allows."""

        def replay(results: Results) -> Run:
            with_spec = replace(results, spec=self._store.spec(self._store.find(key)))
            cost = most_cost_of_step(with_spec.run(which.result, which.seed, max_steps=0))
            return with_spec.run(which.result, which.seed, max_steps=self._settings.max_replay_steps // cost)

        return await self.with_results(key, replay)

    async def cancel(self, key: str) -> None:
        """Stop an experiment. One that has already ended stays as it is."""
        self._check_owner(key)
        progress = self.state(key).progress
        await self._workers.run(lambda: self._store.end_early(key, "cancelled", progress))
        self._runner.drop(key)

    async def rename(self, key: str, name: str) -> None:
        self._check_owner(key)
        await self._workers.run(lambda: self._store.rename(key, name))

    async def delete(self, key: str) -> None:
        """Stop an experiment, and remove it with its results."""
        self._check_owner(key)
        await self._workers.run(lambda: self._store.delete(key))
        self._runner.drop(key)

    def _check_owner(self, key: str) -> None:
        if self._store.find(key) != key:
            raise Forbidden("id", "a watch id can read an experiment, but not cancel, rename or delete it")


@asynccontextmanager
async def running_experiments(database: Database, workers: Workers, settings: Settings) -> AsyncIterator[Experiments]:
    """Run the server's experiments while the block lasts, beginning with those that were left unfinished."""
    store = ExperimentStore(database, settings)
    with (
        pools(settings.dask_scheduler, settings.experiment_workers) as open_pool,
        closing(ExperimentRunner(store, open_pool)) as runner,
    ):
        for key in store.unfinished():
            runner.enqueue(key)
        yield Experiments(store, runner, workers, settings)
