"""Check the files that paths, folders and patterns name."""

import glob
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from rlengine.files.columns import ColumnChoice
from rlengine.homework.assignment import Assignment, HomeworkRow
from rlengine.inputs import InputError
from rlengine.interop.progress import showing_progress
from rlengine.learning.learner import LearnerLike
from rlengine.tasks.task import TaskLike


@showing_progress("Checking")
def check_homework(
    files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    learner: LearnerLike = None,
    task: TaskLike | None = None,
    *,
    handout: bytes | None = None,
    columns: ColumnChoice | None = None,
) -> list[HomeworkRow]:
    """Check many logs, or session files of recordings. One that cannot be read is `refused`, and the rest go on.

    Args:
        files: One or more files, folders, or patterns such as `"*/log.csv"`.
        learner: The settings that the code was meant to have, or an algorithm's name.
        task: It gives the legal actions, and the transitions that are possible.
        handout: The bytes of a file from `make_handout`. Each file must then have these transitions and no others.
        columns: Which column of the logs is which, as in `{"q_after": "Q"}`.

    Returns:
        A row for each file, with its verdict and its first finding. `homework_csv` makes a spreadsheet of them.
    """
    places = [files] if isinstance(files, str | os.PathLike) else files
    return list(rows_for(map(Path, places), Assignment(learner, task, handout=handout, columns=columns)))


def rows_for(places: Iterable[Path], assignment: Assignment) -> Iterator[HomeworkRow]:
    """Yield a row for each file, and one for each folder or pattern that has none."""
    paths = dict.fromkeys(path for place in places for path in _files_at(place))
    for path in paths:
        name = os.fsencode(path).decode(errors="replace")  # A file's name need not be valid text.
        yield assignment.row_for(name, partial(_content, path))


def is_pattern(place: Path) -> bool:
    return not os.path.lexists(place) and glob.escape(str(place)) != str(place)


def _files_at(place: Path) -> list[Path]:
    if is_pattern(place):
        matches = sorted(glob.glob(str(place), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
        return [path for match in matches for path in _files_at(Path(match))] or [place]
    if not place.is_dir():
        return [place]
    # As a shell does, this leaves out hidden files and folders.
    inside = sorted(glob.glob("**", root_dir=place, recursive=True))  # noqa: PTH207
    return [place / name for name in inside if not (place / name).is_dir()] or [place]


def _content(path: Path) -> bytes:
    if is_pattern(path) or path.is_dir():
        raise InputError("file", "there is no file there")
    return path.read_bytes()
