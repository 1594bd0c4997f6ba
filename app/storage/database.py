"""The SQLite file in the data folder: its schema, its format version, and transactions."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rlengine.pauses import pausing

from ..errors import Busy, disk_full
from .disk import make_folder
from .keys import new_key

FILE_NAME = "rholab.sqlite3"
FORMAT_VERSION = 3
"""`schema/format-N.sql` turns format N − 1 into format N, and a new database goes through all of them."""

_SCHEMA_FOLDER = Path(__file__).with_name("schema")
# `fullfsync` makes a Mac's syncs reach the disk itself, as those of other systems do.
_PRAGMAS_FOR_ALL = "PRAGMA journal_size_limit = 16000000; PRAGMA foreign_keys = ON; PRAGMA fullfsync = ON"
_PRAGMAS_FOR_NO_WAITS = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA busy_timeout = 0"
_WRITES_BETWEEN_WAITS = 500
_SHORT_WAIT_SECONDS = 0.002

_log = logging.getLogger(__name__)


class DataFolderError(Exception):
    """The data folder cannot be used, and was left as it is."""


class WouldWait(Exception):
    """A change cannot be stored at once, and nothing was written."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn SQLite's errors, which name no file, into a `DataFolderError` that names `path`."""
    try:
        yield
    except sqlite3.Error as error:
        raise DataFolderError(f"{path}: {error}") from None


def stored_format(folder: Path) -> int:
    """Read the format of the data in a folder, or 0 if it has none. Newer data is refused and left untouched."""
    path = folder / FILE_NAME
    if not path.exists():
        return 0
    # An ordinary connection would fold a log into the file, and a read-only one would leave an empty log behind.
    mode = "mode=ro" if path.with_name(f"{FILE_NAME}-wal").exists() else "immutable=1"
    with naming(path), closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as db:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise DataFolderError(
            f"{path} has format {version}, from a newer rholab; this one reads up to {FORMAT_VERSION}"
        )
    return version


class Database:
    """The data folder's SQLite file, with one writer at a time and any number of readers.

    Data of an older format is upgraded in one transaction, unless `upgrade` is false.
    """

    def __init__(self, folder: Path, *, upgrade: bool = True) -> None:
        if sqlite3.sqlite_version_info < (3, 37):  # For STRICT tables.
            raise DataFolderError(f"rholab needs SQLite 3.37 or later, and this Python has {sqlite3.sqlite_version}")
        version = stored_format(folder)
        self.path = folder / FILE_NAME
        self._write_lock = threading.Lock()
        self._idle_readers: list[sqlite3.Connection] = []
        self._commits_are_durable = True
        self._writer_at_once: sqlite3.Connection | None = None
        self._writes_at_once = 0
        make_folder(folder)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # It holds every session's key.
        with naming(self.path), ExitStack() as on_failure:
            self._writer = on_failure.enter_context(closing(self._connect()))
            if not version:
                self._writer.execute("PRAGMA auto_vacuum = INCREMENTAL")  # So that pruning can give room back.
            self._writer.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {_PRAGMAS_FOR_ALL}")
            if upgrade and version < FORMAT_VERSION:
                self._upgrade_from(version)
            on_failure.pop_all()

    def _upgrade_from(self, version: int) -> None:
        scripts = (_SCHEMA_FOLDER / f"format-{each}.sql" for each in range(version + 1, FORMAT_VERSION + 1))
        changes = "".join(script.read_text(encoding="utf-8") for script in scripts)
        self._writer.create_function("new_key", 0, new_key)
        self._writer.executescript(f"BEGIN IMMEDIATE; {changes} PRAGMA user_version = {FORMAT_VERSION}; COMMIT")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """Make one transaction: all of it is stored, or none.

        Every commit survives a kill of the process. A `durable` one also waits for the disk, so that it and all
        before it survive a power cut. Pass false only for work that can be done again, such as plain steps.
        """
        try:
            # Pauses are off, since every other change would wait for work that stood still in here.
            with pausing(None), self._write_lock, self._writer as connection:
                if durable != self._commits_are_durable:
                    connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                    self._commits_are_durable = durable
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")):
                _log.error("A change was refused, because %s cannot be written: %s", self.path, error)
                raise disk_full() from None
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise Busy("storage", "another program keeps the database locked; try again shortly") from None
            raise

    @contextmanager
    def writing_at_once(self) -> Iterator[sqlite3.Connection]:
        """Like `writing(durable=False)`, for the event loop: it raises `WouldWait` rather than wait, or fail.

        It also does so now and then for no fault, because only `writing` folds the log into the file, which takes long.
        """
        self._writes_at_once += 1
        is_log_due = self._writes_at_once % _WRITES_BETWEEN_WAITS == 0
        if is_log_due or not self._write_lock.acquire(timeout=_SHORT_WAIT_SECONDS):
            raise WouldWait
        try:
            if self._writer_at_once is None:
                connection = self._connect()
                connection.executescript(f"{_PRAGMAS_FOR_NO_WAITS}; {_PRAGMAS_FOR_ALL}")
                self._writer_at_once = connection
            with self._writer_at_once as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except sqlite3.OperationalError:
            raise WouldWait from None
        finally:
            self._write_lock.release()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection for reading. It never waits for a writer."""
        try:
            connection = self._idle_readers.pop()
        except IndexError:
            connection = self._connect()
        try:
            yield connection
        finally:
            self._idle_readers.append(connection)

    def close(self) -> None:
        with self._write_lock, closing(self._writer):
            if self._writer_at_once:
                self._writer_at_once.close()
            while self._idle_readers:
                self._idle_readers.pop().close()
