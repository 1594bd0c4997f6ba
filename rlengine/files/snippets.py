"""A few lines of Python or shell that reproduce a run. Users' names appear only inside quoted literals."""

import json
import shlex
from collections.abc import Iterable, Iterator
from pprint import pformat
from typing import Any

from rlengine.long_text import text_pieces
from rlengine.runs.costs import most_cost_so_far
from rlengine.runs.moves import moves
from rlengine.runs.run import Run
from rlengine.runs.spec import spec_of

_SEND = """send() {
  printf %s "$3" | curl -sS --fail -X "$1" "$api$2?q=false" \\
    -H 'content-type: application/json' --data-binary @-
}"""


def _setup(run: Run) -> dict[str, Any]:
    """Return the run's spec, with a preset as its name. It states every setting, so none comes from the preset."""
    preset = run.history.setups[0].task.preset
    return spec_of(run) | ({"task": preset.name} if preset else {})


def python_snippet(run: Run) -> Iterator[str]:
    """A Python program that makes the same run, in pieces."""
    setup = _setup(run)
    yield "import rlengine as rl\n\nrun = rl.Run(\n"
    for name, value in setup.items():
        yield f"    {name}="
        if run.history.setups[0].task.is_large:  # Laying it out would take far longer than writing it.
            yield from text_pieces(value, repr)
        else:
            yield pformat(value, width=76, sort_dicts=False, compact=True).replace("\n", "\n" + " " * (len(name) + 5))
        yield ",\n"
    yield ")\n"
    for move in moves(run.history.interventions, run.steps):
        call: Iterable[str] = move.dispatch(
            step=lambda count: [f"run.step({count:_})\n"],
            act=lambda action: [f"run.act({action!r})\n"],
            edit=lambda edit: ["run.edit(", *text_pieces(edit.given(), repr), ")\n"],
        )
        yield from call
    yield "print(run)\n"


def curl_snippet(run: Run, server_url: str, most_steps: int) -> Iterator[str]:
    """A shell script, in pieces, that makes the same run on a server. A request costs at most `most_steps` steps."""
    setup, most_steps = _setup(run), max(most_steps // most_cost_so_far(run), 1)
    yield f"api={shlex.quote(server_url.rstrip('/') + '/api/sessions')}\n{_SEND}\nid=$(send POST '' "
    yield from _quoted_json(setup)
    yield """ |\n  grep -o '"id":"[^"]*"' | cut -d '"' -f 4) &&\n"""
    for move in moves(run.history.interventions, run.steps, most_steps):
        request: tuple[str, object] = move.dispatch(
            step=lambda count: ('POST "/$id/steps"', {"count": count}),
            act=lambda action: ('POST "/$id/steps"', {"action": action}),
            edit=lambda edit: ('PATCH "/$id"', edit.given()),
        )
        yield f"send {request[0]} "
        yield from _quoted_json(request[1])
        yield " >/dev/null &&\n"
    yield 'curl -sS --fail "$api/$id"\n'


def _quoted_json(body: object) -> Iterator[str]:
    """As `shlex.quote` would write it, which cannot work in pieces."""
    yield "'"
    yield from (piece.replace("'", """'"'"'""") for piece in text_pieces(body, json.dumps))
    yield "'"
