"""One server at a time uses a data folder, and says there where it can be reached."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .database import DataFolderError, stored_format
from .disk import make_folder
from .keys import new_key

_LOCK, _ADDRESS, _FRAME_KEY = "server.lock", "server.address", "server.frame-key"
_PATIENCE_SECONDS = 0.5  # `served_at` holds the lock for a moment.


@contextmanager
def serving(folder: Path, address: str) -> Iterator[None]:
    """Hold the folder for the server at this address. Raises `DataFolderError` if another one has it."""
    stored_format(folder)  # This refuses data of a newer format before a lock file is put beside it.
    make_folder(folder)
    try:
        lock = FileLock(folder / _LOCK).acquire(_PATIENCE_SECONDS)
    except Timeout:
        raise DataFolderError(f"another rholab server is using {folder}, at {served_at(folder)}") from None
    with lock:
        (folder / _FRAME_KEY).unlink(missing_ok=True)  # Saved notebooks hold the old key, and get passed on.
        (folder / _ADDRESS).write_text(address, encoding="utf-8")
        yield


def served_at(folder: Path) -> str | None:
    """The address of the server that is using the folder, or None if none is."""
    if not (folder / _ADDRESS).exists():
        return None
    try:
        with FileLock(folder / _LOCK).acquire(blocking=False):
            return None
    except Timeout:
        return (folder / _ADDRESS).read_text(encoding="utf-8")


def frame_key_in(folder: Path) -> str | None:
    """The key with which the folder's server may be framed until it stops, or None if none has been made."""
    try:
        return (folder / _FRAME_KEY).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None


def make_frame_key(folder: Path) -> None:
    """Give the folder's server a frame key, unless it has one."""
    with suppress(FileExistsError), (folder / _FRAME_KEY).open("x", encoding="utf-8") as file:
        file.write(new_key())
