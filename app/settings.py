"""The operator's settings. Each can be set as RHOLAB_<NAME> in the environment."""

from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rlengine.experiments import Limits
from rlengine.experiments.spec import DEFAULT_LIMITS
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RHOLAB_", env_ignore_empty=True)

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on.")
    data: Path = Field(default_factory=lambda: user_data_path("rholab"), description="The folder for stored data.")
    root_path: str = Field("", description="The sub-path that a reverse proxy serves rholab under.")
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="The names that people reach rholab by, with commas between. Others are then refused."
    )
    trusted_proxies: str = Field(
        "127.0.0.1,::1", description="The addresses or networks whose X-Forwarded-For and -Proto are believed."
    )
    frame_key: str | None = Field(
        None, pattern=r"^[A-Za-z0-9_-]{16,}$", description="A secret with which a notebook may frame the pages."
    )
    idle_seconds: PositiveFloat | None = Field(None, description="Stop after this long without a request.")

    max_states: PositiveInt = Field(DEFAULT_MAX_SIZE.states, description="States in a task.")
    max_rows: PositiveInt = Field(DEFAULT_MAX_SIZE.rows, description="Outcome rows in a task.")
    max_steps: PositiveInt = Field(
        100_000_000,
        description="Steps in one request. A costly step, such as one that plans, counts for several.",
    )
    max_updates: PositiveInt = Field(10_000, description="Updates in one page.")
    max_body_bytes: PositiveInt = Field(100_000_000, description="Bytes in a request's body.")
    max_all_bodies_bytes: PositiveInt = Field(400_000_000, description="Bytes in all large bodies at one time.")
    max_json_depth: PositiveInt = Field(32, description="Levels of nesting in JSON that is sent.")
    max_json_objects: PositiveInt = Field(2_500_000, description="Objects and arrays in JSON that is sent.")
    max_replay_steps: PositiveInt = Field(2_000_000_000, description="Steps replayed to reach a past step.")
    max_interventions: PositiveInt = Field(20_000, description="Chosen actions and edits in one session.")
    max_sessions: PositiveInt = Field(100_000, description="Stored sessions.")
    max_data_bytes: PositiveInt = Field(20_000_000_000, description="Stored bytes past which no session is added.")
    max_trace_rows: PositiveInt = Field(2_000_000, description="Rows in a log of updates or of arrivals.")
    max_recorded_steps: PositiveInt = Field(5_000_000, description="Steps in a recording.")
    max_recorded_writes: PositiveInt = Field(10_000_000, description="Writes to Q in a recording.")

    max_experiment_updates: PositiveInt = Field(DEFAULT_LIMITS.updates, description="Updates in one experiment.")
    max_experiment_runs: PositiveInt = Field(DEFAULT_LIMITS.runs, description="Runs in one experiment, in all.")
    max_experiment_results: PositiveInt = Field(
        DEFAULT_LIMITS.conditions, description="Learners × swept values in one experiment."
    )
    max_experiment_episodes: PositiveInt = Field(DEFAULT_LIMITS.episodes, description="Episodes in one experiment.")
    max_waiting_experiments: PositiveInt = Field(100, description="Experiments that are queued or running.")
    max_experiments: PositiveInt = Field(10_000, description="Stored experiments.")
    experiment_workers: PositiveInt | None = Field(None, description="Threads for experiments. Default: one a core.")
    dask_scheduler: str = Field("", description="The address of a Dask scheduler that runs the experiments instead.")
    max_tuning_updates: PositiveInt = Field(2_000_000_000, description="Updates in one search for settings.")
    max_waiting_tunings: PositiveInt = Field(100, description="Searches for settings that are queued or running.")

    heavy_threads: PositiveInt = Field(4, description="Slow requests at work at one time; half for one client.")
    max_heavy_waiting: PositiveInt = Field(200, description="Slow requests that wait for their turn.")
    max_wait_seconds: PositiveFloat = Field(
        60, description="How long a request waits for a thread or its session, and a download for its reader."
    )
    max_downloads: PositiveInt = Field(64, description="Streamed downloads at one time; half for one client.")
    max_open_sessions: PositiveInt = Field(500, description="Sessions kept in memory. Others open when asked for.")
    cache_bytes: PositiveInt = Field(1_000_000_000, description="Memory for open sessions and their checkpoints.")
    solver_cache_bytes: PositiveInt = Field(200_000_000, description="Memory for exact answers that are kept.")

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_address(cls, port: object) -> object:
        """Kubernetes sets RHOLAB_PORT=tcp://… for a Service named rholab. That is the Service's port, not ours."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @field_validator("root_path")
    @classmethod
    def _one_leading_slash(cls, path: str) -> str:
        return f"/{path.strip('/')}".rstrip("/")

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _bare_names(cls, names: str | tuple[str, ...]) -> tuple[str, ...]:
        """`https://Example.org/rl` means `example.org`."""
        listed = names.replace(",", " ").split() if isinstance(names, str) else names
        return tuple(name.lower().rpartition("://")[2].partition("/")[0] for name in listed)

    @property
    def max_size(self) -> Size:
        return Size(self.max_states, self.max_rows)

    @property
    def experiment_limits(self) -> Limits:
        return Limits(
            self.max_experiment_updates,
            self.max_experiment_runs,
            self.max_experiment_results,
            self.max_size,
            self.max_experiment_episodes,
        )
