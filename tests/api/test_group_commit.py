"""Sessions that start together share a commit, and each still gets its own answer."""

import asyncio

import httpx2

from rholab.sessions.store import SessionStore


def start_together(client, count):
    async def with_state(scope, receive, send):
        await client.app(scope | {"state": client.app_state}, receive, send)

    async def start():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(with_state), base_url="http://localhost") as api:
            posts = (api.post("/api/sessions", json={"task": "jobs", "seed": seed}) for seed in range(count))
            return await asyncio.gather(*posts)

    return client.portal.call(start)


def test_a_class_waits_for_the_disk_once_and_every_session_is_stored(make_client, tmp_path, monkeypatch):
    group_sizes, add = [], SessionStore.add
    monkeypatch.setattr(SessionStore, "add", lambda self, *group: group_sizes.append(len(group)) or add(self, *group))
    replies = start_together(make_client(data=tmp_path), 10)
    assert group_sizes == [10]
    restarted = make_client(data=tmp_path)
    assert [restarted.get(f"/api/sessions/{reply.json()['id']}").json()["seed"] for reply in replies] == list(range(10))


def test_a_nearly_full_server_takes_as_many_as_fit(make_client):
    replies = start_together(make_client(max_sessions=3), 5)
    assert sorted(reply.status_code for reply in replies) == [201, 201, 201, 429, 429]
