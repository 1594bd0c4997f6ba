"""Results as tidy tables: one observation a row, and each setting in a column of its own."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

import numpy as np
import polars as pl

from rlengine.arrays import Floats, Ints
from rlengine.experiments.names import learners_of
from rlengine.experiments.results import NO_HISTORY, Results, TableName
from rlengine.experiments.sweeps import LEARNER_SETTINGS, target_of
from rlengine.files.spreadsheet import csv_rows
from rlengine.inputs import InputError, listing
from rlengine.learning.learner import SWITCHED_OFF

_ROWS_PER_CHUNK = 200_000


def tidy_frame(results: Results, table: TableName) -> pl.DataFrame:
    """Return one of the tables as a data frame."""
    return pl.concat(_chunks(results, table))


def tidy_csv(results: Results, table: TableName) -> Iterator[str]:
    """Return one of the tables as the chunks of a CSV file. If the experiment has no such table, it raises at once."""
    return (csv_rows(chunk, header=number == 0) for number, chunk in enumerate(_chunks(results, table)))


def _chunks(results: Results, table: TableName) -> Iterator[pl.DataFrame]:
    if table not in get_args(TableName):
        raise InputError("table", f"choose from {listing(get_args(TableName))}")
    settings = _settings(results)
    rows: Iterator[tuple[int, pl.DataFrame]]
    if table == "runs":
        rows = ((number, pl.DataFrame(finals)) for number, finals in enumerate(results.runs))
    elif table == "curves":
        rows = _mean_curves(results)
    else:
        # These tables are long, so they repeat only the settings that are swept.
        swept = {
            target_of(name) if name.endswith(".start") else name.replace(".", "_") for name in results.summary["sweep"]
        }
        settings = settings.select(name for name in settings.columns if name in {"result", "learner", "label", *swept})
        if not results.history:
            raise InputError("table", NO_HISTORY)
        rows = _run_curves(results) if table == "run_curves" else _episodes(results, results.episodes)
    return (_beside(settings[number], part) for number, part in rows)


def _beside(settings: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Put the settings before each row. One of a user's own rule gives way if it has the name of another column."""
    settings = settings.rename({name: f"{name}_setting" for name in rows.columns}, strict=False)
    return settings.join(rows.fill_nan(None), how="cross", maintain_order="right")


def _settings(results: Results) -> pl.DataFrame:
    """Return a row for each result. A schedule has its start under its own name, and a column for each other part."""
    rows, learners = [], learners_of(results.summary)
    own = [name for each in learners for name in each.own_settings]
    for number, result in enumerate(results.summary["results"]):
        row: dict[str, Any] = {"result": number, "learner": result["learner_number"], "label": results.names[number]}
        settings = SWITCHED_OFF | result["point"] | result["learner"]
        for name in dict.fromkeys(["algorithm", *LEARNER_SETTINGS, *own, *results.summary["sweep"]]):
            if not name.endswith(".start"):
                row[name.replace(".", "_")] = _cell(settings.get(target_of(name) if "." in name else name), name)
        rows.append(row)
    frame = pl.DataFrame({name: [row[name] for row in rows] for name in rows[0]}, strict=False)
    # A part of a setting gets a column only if something has it.
    parts = (name.replace(".", "_") for name in LEARNER_SETTINGS if "." in name and not name.endswith(".half_at"))
    frame = frame.drop(name for name in parts if name in frame.columns and frame[name].dtype == pl.Null)
    return frame.with_columns(pl.col("label").cast(pl.Enum(list(dict.fromkeys(results.names)))))


def _cell(value: Any, name: str) -> Any:
    part = name.partition(".")[2]
    if isinstance(value, Mapping):
        cell = value.get(part or "start")
        return None if isinstance(cell, Mapping) else cell  # A table of initial values may have a state called "start".
    return None if part else value


def _mean_curves(results: Results) -> Iterator[tuple[int, pl.DataFrame]]:
    for measure in results.curve_measures:
        for curve in results.curves(measure):
            columns = {curve.x_label: curve.x, "mean": curve.mean, "low": curve.low, "high": curve.high}
            yield curve.result, pl.DataFrame({"measure": measure, **columns})


def _run_curves(results: Results) -> Iterator[tuple[int, pl.DataFrame]]:
    measures = pl.Enum(results.curve_measures)
    for measure in results.curve_measures:
        for curve in results.curves(measure):
            for chunk in _by_seed(results, curve.x_label, curve.x, {"value": curve.runs}):
                yield curve.result, chunk.insert_column(0, pl.lit(measure, measures).alias("measure"))


def _episodes(results: Results, episodes: Mapping[str, Floats]) -> Iterator[tuple[int, pl.DataFrame]]:
    for number in range(len(results)):
        columns = {name: values[number] for name, values in episodes.items()}
        for chunk in _by_seed(results, "episode", 1 + np.arange(episodes["steps"].shape[2]), columns):
            yield number, chunk.filter(pl.col("steps").is_not_nan()).cast({"steps": pl.Int64})


def _by_seed(results: Results, x_label: str, x: Ints, columns: Mapping[str, Floats]) -> Iterator[pl.DataFrame]:
    """Unroll arrays of runs × points into rows, a few runs at a time."""
    seeds, size = results.runs["seed"][0], max(_ROWS_PER_CHUNK // len(x), 1)
    for first in range(0, len(seeds), size):
        some = slice(first, first + size)
        keys = {"seed": seeds[some].repeat(len(x)), x_label: np.tile(x, len(seeds[some]))}
        yield pl.DataFrame(keys | {name: values[some].ravel() for name, values in columns.items()})
