"""The editor's routes, with the fields that a browser would send."""

import html
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from typing import Literal

import pytest

import rlengine as rl
from rholab.editors.panel import Panel
from rholab.http.field_words import field_in_words
from rholab.http.forms import under
from rholab.http.rendering import templates
from rlengine.inputs import Flag
from rlengine.tasks.kind import TaskKind
from rlengine.tasks.kinds import KINDS
from tests.exports.samples import NAMES, awkward_task


class Fields(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.values, self._open = {}, None
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag in ("select", "textarea"):
            self._open = tag, has["name"]
        elif tag == "option" and ("selected" in has or self._open[1] not in self.values):
            self.values[self._open[1]] = has.get("value")
        elif tag == "input" and "name" in has and ("checked" in has or has.get("type") not in ("radio", "checkbox")):
            self.values[has["name"]] = re.sub("[\r\n]", "", has.get("value", ""))

    def handle_data(self, data):
        if self._open and self.values.get(self._open[1]) is None and data.strip():
            self.values[self._open[1]] = data

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def fields_of(reply):
    assert "data-cause" not in reply.text, reply.text
    return Fields(reply.raise_for_status().text).values


def opened(client, query=""):
    return fields_of(client.get(f"/editor?{query}"))


def changed(client, fields, **change):
    return fields_of(client.post("/editor/panels", data=fields | change))


def task_of(client, fields):
    return rl.load_task(client.post("/editor/download", data=fields).raise_for_status().json())


def problems(reply):
    return dict(re.findall(r'data-field="(.*?)" data-cause="(.*?)">', html.unescape(reply.text)))


@pytest.mark.parametrize("name", rl.PRESETS)
def test_a_preset_passes_through_the_form_unchanged_also_as_a_table(client, name):
    fields, preset = opened(client, f"task={name}"), rl.load_task(name)
    assert task_of(client, fields).preset.name == name
    assert task_of(client, changed(client, fields, as_table=True)).as_table() == preset.as_table()
    session = client.post("/editor/sessions", data=fields, follow_redirects=False).headers["location"]
    assert client.get(f"/api{session}").json()["learner"] == rl.Run(name).learner.settings()


def test_a_pools_classes_are_added_moved_and_removed(client):
    fields = changed(client, opened(client, "task=server-pool"), add="class")
    fields = changed(client, changed(client, fields, move_up=3), remove=0)
    fields = changed(client, changed(client, fields, move_up=0), add="class")
    classes = task_of(client, fields | {"pool.classes.0.holding_cost": "", "pool.classes.2.name": "7"}).spec.classes
    assert [(each.name, each.service_rate, each.holding_cost) for each in classes] == [
        ("Silver", 2, 0),
        ("Class 4", 1, 0),
        ("7", 0.5, 1),
        ("Class 5", 1, 0),
    ]


def test_a_session_opens_as_it_was_at_the_step(client):
    session = client.post("/api/sessions", json={"task": "waiting-line", "seed": 5}).json()
    client.post(f"/api/sessions/{session['id']}/steps", json={"count": 3})
    client.patch(f"/api/sessions/{session['id']}", json={"task": {"payoff": 20}, "learner": {"epsilon": 0.5}})
    before, now = (opened(client, f"session={session['watch_id']}{at}") for at in ("&step=2", ""))
    shown = ("kind", "line.payoff", "learner.epsilon", "seed")
    assert [before[name] for name in shown] == ["line", "12", "0.1", "5"]
    assert [now[name] for name in shown] == ["line", "20", "0.5", "5"]


@pytest.mark.parametrize(
    ("preset", "typed", "told"),
    [
        ("access-control", {}, ["2.7476", "2.1814", "pays 1: reject always", "pays 2: accept with at least 4 servers"]),
        ("waiting-line", {}, ["30.0000", "fewer than 3 jobs are present (with 2 present, rejecting is as good)"]),
        # Alone, a job pays 3 and costs 10 / 5; behind another it costs twice that. The server is free half the time.
        ("waiting-line", {"line.payoff": "3"}, ["2.5000", "Admit only when no job is present"]),
        ("waiting-line", {"line.payoff": "1"}, ["0.0000", "Admit nobody"]),
        ("waiting-line", {"line.payoff": "6/2", "line.holding_cost": "10,0"}, ["2.5000"]),
        ("jobs", {"table.rows.0.duration": "1/4", "table.rows.0.reward": "150%"}, ["6.0000"]),
        ("maze", {"grid.map": "SH.G", "grid.legend.1.terminated": "", "grid.legend.1.send_to": "(0, 2)"}, ["0.5000"]),
        ("server-pool", {}, ["Gold: admit whenever there is room", "Bronze: with 2 to 3 present, it depends on their"]),
        ("two-traps", {}, ["4.0000", "earns from the start"]),
        ("maze", {"grid.map": "\n S . G \n\n"}, ["0.5000"]),
    ],
)
def test_the_preview_tells_the_best_gain_and_policy(client, preset, typed, told):
    text = client.post("/editor/preview", data=opened(client, f"task={preset}") | typed).text
    assert [part for part in told if part not in text] == []


@pytest.mark.parametrize(
    ("preset", "typed", "field", "cause"),
    [
        ("server-pool", {"pool.classes.1.payoff": ""}, "pool.classes.1.payoff", "enter a number"),
        ("server-pool", {"pool.classes.1.name": ""}, "pool.classes.1.name", "fill this in"),
        ("server-pool", {"pool.classes.1.name": "gold"}, "pool.classes", "two classes are named"),
        ("server-pool", {"pool.waiting": "99"}, "pool", "reduce the waiting places from 99 to"),
        ("access-control", {"queue.servers": ""}, "queue.servers", "enter a number"),
        ("access-control", {"queue.servers": "1000000"}, "queue", "the limit is 50,000"),
        ("access-control", {"queue.classes.2.share": "2"}, "queue.classes.2.share", "at most 1"),
        ("waiting-line", {"line.servers": "11"}, "line.capacity", "at least 11"),
        ("near-far", {"grid.legend.3.send_to": "9,9"}, "grid.legend.3.send_to", "neither a letter"),
        ("near-far", {"grid.legend.3.letter": "a"}, "grid.legend.3.letter", "twice"),
        ("near-far", {"grid.map": "S?"}, "grid.map", "'?' in row 0, column 1"),
        ("maze", {"grid.map": "#S #\n# G#"}, "grid.map", "write . for floor"),
        ("maze", {"grid.map": "S\t\t#\n#\t\tG"}, "grid.map", "write . for floor"),
        ("windy", {"grid.wind": "1 x"}, "grid.wind.1", "whole number"),
        ("forest", {"table.rows.0.reward": "lots"}, "table.rows.0.reward", "must be a number"),
        ("forest", {"table.rows.0.reward": "1,250"}, "table.rows.0.reward", "write 1.250 or 1250"),
        ("jobs", {"table.rows.1.probability": "1/2"}, "table.rows.1.probability", "sum to 0.5, not 1"),
        ("forest", {"table.start": "young: 1/2, old"}, "table.start", "give each state its probability"),
        ("forest", {"table.start": "young: 1/2, young: 1/2"}, "table.start", "each state once"),
        ("forest", {"table.start": "young: 1/2, old: 1/4"}, "table.start", "0.75"),
        ("forest", {"table.start": "young, olt"}, "table.start", "'olt' has no rows"),
        ("forest", {"table.after": "AAAA"}, "table.rows", "damaged"),
        ("forest", {"learner.initial_q": '{"x": {"y": 1}}'}, "learner.initial_q", "no state 'x'"),
    ],
)
def test_a_problem_names_its_input(client, preset, typed, field, cause):
    assert cause in problems(client.post("/editor/sessions", data=opened(client, f"task={preset}") | typed))[field]


@pytest.mark.parametrize(
    ("preset", "typed", "told"),
    [
        ("maze", {"grid.step_reward": "x"}, "Each step pays: must be a number"),
        ("maze", {"grid.legend.1.letter": "HH"}, "Letter 2: type one letter"),
        ("near-far", {"grid.legend.3.send_to": "9,9"}, "Letter 4, jumps to: '9,9'"),
        ("access-control", {"queue.classes.0.reward": "x"}, "Class 1, pays: must be a number"),
        ("forest", {"table.rows.0.next_state": ""}, "Row 1, next state: fill this in"),
        ("forest", {"table.rows.0.next_state": "ash"}, "give it some, or tick Ends"),
        ("river-swim", {"table.start": "3: x"}, "Start, 3: must be a number"),
    ],
)
def test_a_problem_is_told_in_the_words_on_the_form(client, preset, typed, told):
    reply = client.post("/editor/preview", data=opened(client, f"task={preset}") | typed)
    assert told in " ".join(html.unescape(re.sub("<[^>]*>", "", reply.text)).split())


@pytest.mark.parametrize(
    ("typed", "start"),
    [
        ("young: 1/4, old: 75%", {"young": 0.25, "old": 0.75}),
        ("young:0.25,old:0.75,", {"young": 0.25, "old": 0.75}),
        ("young: 0,25; old: 0,75", {"young": 0.25, "old": 0.75}),
        ('{"young": 0.25, "old": 0.75}', {"young": 0.25, "old": 0.75}),
        ("young, old", {"young": 0.5, "old": 0.5}),
        (" old ", "old"),
    ],
)
def test_starts_as_people_type_them(client, typed, start):
    assert task_of(client, opened(client, "task=forest") | {"table.start": typed}).spec.start == start


@pytest.mark.parametrize("names", [("0,0", "0,1"), ("1 free, pays 8", "2"), ("a: 1", "{b"), (" a", "a "), ("a;", " ")])
def test_starts_and_names_pass_through_the_form_unchanged(client, names):
    rows = [{"state": name, "action": "go", "next_state": name} for name in names]
    spec = {"kind": "table", "rows": rows, "start": dict(zip(names, (1 / 3, 2 / 3), strict=True))}
    session = client.post("/api/sessions", json={"task": spec}).json()
    assert task_of(client, opened(client, f"session={session['id']}")).spec == rl.load_task(spec).spec


def test_a_space_after_a_typed_name_makes_no_new_state(client):
    fields = opened(client, "task=jobs") | {"table.rows.1.state": "idle "}
    assert task_of(client, fields).table.states == ("idle",)


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("learners.0.alpha.half_at", "learner 1, α, half at"),
        ("learner.epsilon.start", "ε"),
        ("learner.initial_q.my_state.0", "initial Q, my_state.0"),
        ("task.classes.2.share", "class 3, share"),
        ("until.bound", "bound"),
        ("task", "task"),
    ],
)
def test_a_field_in_the_words_of_a_page(field, words):
    assert field_in_words(field) == words


def test_a_page_is_refused_in_its_own_words_and_a_program_by_the_path(client):
    setup = {"task": "jobs", "learner": {"initial_rho": "x"}}
    by_page, by_program = (
        client.post("/sessions", data={"setup": json.dumps(setup)}),
        client.post("/api/sessions", json=setup),
    )
    assert by_page.json()["detail"] == "initial ρ: must be a number"
    assert by_program.json()["detail"] == "learner.initial_rho: must be a number"


def test_no_form_sends_a_number_input():
    """A browser would drop the comma of 2,5 in one, and refuse 1/3. A form that goes to REST needs its checks."""
    markup = " ".join(path.read_text() for path in (Path(__file__).parents[2] / "templates").rglob("*.html"))
    markup = re.sub(r'<form[^>]*action="[^"]*/api/.*?</form>', "", markup, flags=re.DOTALL)
    assert [tag for tag in re.findall(r'<input[^>]*type="number"[^>]*>', markup) if re.search(r"name[=d]", tag)] == []


def test_the_general_form_has_menus_for_choices(monkeypatch):
    class SwitchSpec(TaskKind):
        kind: Literal["switch"] = "switch"
        wraps: Flag = True
        side: Literal["left", "right"] = "right"

        def size(self): ...

        def build(self): ...

    monkeypatch.setitem(KINDS, "switch", SwitchSpec)
    markup = templates.get_template("editor/general.html").render(panel=Panel.blank("switch"))
    fields = under("switch", Fields(markup).values)
    assert (markup.count("<select"), "JSON" in markup) == (2, False)
    assert Panel.of_fields("switch", fields).spec() == SwitchSpec()
    assert Panel.of_fields("switch", fields | {"wraps": "false"}).spec() == SwitchSpec(wraps=False)


def test_edits_on_several_pages_are_kept_and_an_emptied_row_does_not_shift_errors(client):
    fields = changed(client, opened(client, "task=maze"), as_table=True)
    emptied = {name: "" for name in fields if name.startswith("table.rows.1.")}
    fields = changed(client, fields | emptied | {"table.rows.0.reward": "7"}, row=45)
    assert "table.rows.0.reward" not in fields
    fields = changed(client, fields | {"table.rows.44.reward": "oops"}, row=1)
    assert list(problems(client.post("/editor/preview", data=fields))) == ["table.rows.44.reward"]

    fields = changed(client, changed(client, fields, row=45), remove=44)
    rows = rl.load_task("maze").as_table()["rows"]
    assert task_of(client, fields).spec.rows == [rows[0] | {"reward": 7}, *rows[2:44], *rows[45:]]


@pytest.mark.parametrize(
    "pasted", ["a\tgo\tb\t1\t2,5\nb\tgo\ta\n", "Reward\tState\tAction\tNext state\r\n2.5\ta\tgo\tb\r\n\tb\tgo\ta"]
)
def test_rows_pasted_with_or_without_a_header(client, pasted):
    fields = changed(client, opened(client, "task=jobs") | {"table.pasted": pasted}, paste=True)
    assert [(row["state"], row["reward"]) for row in task_of(client, fields).spec.rows] == [("a", 2.5), ("b", 0)]


def test_downloaded_rows_upload_as_the_same_task(client):
    spec = awkward_task()
    session = client.post("/api/sessions", json={"task": spec}).json()
    fields = opened(client, f"session={session['id']}")
    data = client.post("/editor/download", data=fields | {"format": "csv"}).content
    fields = fields_of(client.post("/editor/uploads", data=opened(client), files={"file": ("task.csv", data)}))
    assert task_of(client, fields).as_table() == rl.load_task(spec).as_table()
    assert task_of(client, fields).table.states == tuple(NAMES)


def test_a_map_whose_floor_is_spaces_keeps_its_shape(client):
    spec = {"kind": "grid", "map": [" S ", "  G"], "legend": {" ": {"reward": -1}}}
    session = client.post("/api/sessions", json={"task": spec}).json()
    assert task_of(client, opened(client, f"session={session['id']}")).as_table() == rl.load_task(spec).as_table()


def test_start_does_not_pass_over_rows_that_were_only_pasted(client):
    fields = opened(client, "task=jobs") | {"table.pasted": "a\tgo\ta"}
    reply = client.post("/editor/sessions", data=fields, follow_redirects=False)
    assert "these rows are not in the table yet" in reply.text
