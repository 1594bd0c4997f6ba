"""A stored checkpoint is only a cache: a session opens without it, however long the session is."""

from contextlib import closing

import pytest

import rlengine as rl
from rholab.sessions.session import Session
from rholab.sessions.store import SessionStore
from rholab.settings import Settings
from rholab.storage.database import Database
from rlengine.pauses import pausing
from rlengine.runs.packing import LAYOUT_STAMP

STEPS = 30_000_000


@pytest.fixture
def outdated(tmp_path):
    """A long session in `tmp_path`, whose checkpoint has another layout."""
    session = Session(rl.Run("forest").step(1000).edit(add_to_q=1).act("wait").step(STEPS))
    with closing(Database(tmp_path)) as database:
        SessionStore(database, Settings(data=tmp_path)).add(session)
        with database.writing() as db:
            assert db.execute("UPDATE checkpoints SET moment = x'0123'").rowcount == 1
    return session


def test_it_opens_past_the_limit_on_replays_and_is_written_again(outdated, make_client, tmp_path):
    reply = make_client(data=tmp_path, max_replay_steps=1000).get(f"/api/sessions/{outdated.id}")
    assert reply.json()["last"] == outdated.run.last
    with closing(Database(tmp_path)) as database, database.reading() as db:
        assert db.execute("SELECT moment FROM checkpoints").fetchone()[0].startswith(LAYOUT_STAMP)


def test_a_rebuild_that_keeps_being_stopped_still_ends(outdated, tmp_path):
    def open_with_patience(pauses):
        left = iter(range(pauses))

        def give_up_at_last():
            if next(left, None) is None:
                raise TimeoutError

        try:
            with closing(Database(tmp_path)) as database, pausing(give_up_at_last):
                return SessionStore(database, Settings(data=tmp_path)).load(outdated.id)
        except TimeoutError:
            return None

    attempts = [open_with_patience(80) for _ in range(8)]
    assert attempts[0] is None
    assert attempts[-1].run.last == outdated.run.last
