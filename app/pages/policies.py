"""Compare policies, on a session's task or on a preset. The address holds all that the visitor has set."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response

from rlengine import Task, load_task
from rlengine.learning.agent import Agent
from rlengine.tasks.presets import NAMED_TASKS

from ..display.policy_page import PolicyPageQuery, chosen_on_page, policy_page
from ..http.downloads import policy_download
from ..http.forms import parse_form, preset_or_spec
from ..http.rendering import page
from ..http.urlencoded import Form
from ..services import Server

router = APIRouter(include_in_schema=False)


@router.get("/policies")
async def on_a_preset(request: Request, server: Server, form: Form, task: str = "access-control") -> Response:
    """`task` may also be a spec as JSON."""
    loaded = await server.workers.run(lambda: load_task(preset_or_spec(task), server.settings.max_size))
    return await server.workers.run(lambda: _reply(request, form, loaded, (), {"task": task}, "/policies"))


@router.get("/sessions/{key}/policies")
async def on_a_session(request: Request, server: Server, form: Form, key: str) -> Response:
    step = parse_form(PolicyPageQuery, form).step
    watch_id, moment = await server.sessions.use(key, lambda turn: (turn.session.watch_id, turn.at(step)))
    back = f"/sessions/{key}" + ("" if step is None else f"?step={step}")  # A watcher is sent on to their own page.
    downloads = f"/sessions/{watch_id}/policies"  # A browser keeps the address of a download, so it must hold no key.
    return await server.workers.run(
        lambda: _reply(request, form, moment.task, moment.agents, {"step": moment.step}, downloads, back)
    )


def _reply(
    request: Request,
    form: Form,
    task: Task,
    agents: Sequence[Agent],
    kept: dict[str, Any],
    downloads: str,
    back: str = "",
) -> Response:
    """`kept` are the fields that the form sends again. `downloads` and `back`, to the workbench, are paths."""
    if download := parse_form(PolicyPageQuery, form).download:
        return policy_download(task, chosen_on_page(task, form, agents), download)
    template = "policies/results.html" if "hx-request" in request.headers else "policies/page.html"
    links: dict[str, Any] = {"back": back, "downloads": downloads, "query": {**form, **kept}}
    return page(request, template, shown=policy_page(task, form, agents), kept=kept, presets=NAMED_TASKS, **links)
