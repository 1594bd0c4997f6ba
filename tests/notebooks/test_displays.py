import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import rlengine as rl
from rlengine import exact

MARKUP = '<img src=x onerror="alert(1)"> $a_1$ &amp;'
LOG = b"state,action,reward,next_state,delta\nS,A,4,T,7\n"
LEARNER = {"algorithm": "r-learning", "alpha": 0.1, "beta": 0.1}


class Shown(HTMLParser):
    """What a notebook would show of an object: its tags, its text, and the text in each of its pictures."""

    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], []
        self.html = shown._repr_html_()
        self.feed(self.html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            svg = base64.b64decode(dict(attrs)["src"].removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.pictures.append(" ".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        self.texts += [data.strip()] * bool(data.strip())


def ring(length, name="s", title="Ring"):
    """Staying pays 1 and going on pays 3, so the best gain is 3."""
    rows = [
        {"state": f"{name}{number}", "action": action, "next_state": f"{name}{(number + by) % length}", "reward": pay}
        for number in range(length)
        for action, by, pay in (("stay", 0, 1), (f"go {name}", 1, 3))
    ]
    return rl.load_task({"kind": "table", "title": title, "rows": rows})


def test_a_run_shows_each_learner_and_its_q_table():
    shown = Shown(rl.Run("worked-example", rivals=["q-learning"], shared=True).act("B"))
    assert "Worked example, seed 0, step 1" in shown.texts
    assert "1.200" in shown.texts  # The example's ρ after one step.
    assert ["Q of R-learning" in shown.pictures[0], "Q of Q-learning" in shown.pictures[1]] == [True, True]


def test_a_solution_and_a_comparison_show_their_gains():
    assert "From the start, it earns 3.000000 per step." in Shown(exact.solve(ring(3))).texts
    assert "Its value from the start is 6.000000." in Shown(exact.solve(ring(3), 0.5)).texts
    compared = Shown(exact.compare_policies(ring(3), {"Best": "best", "Coin": "random"})).text
    assert "Best Coin gain 3.000000 2.000000" in compared


def test_a_check_and_its_report_show_the_verdict_and_the_findings():
    check = rl.check_log(LOG, LEARNER, "worked-example")
    report = rl.traces.report(check)
    for shown in map(Shown, (check, report, check.recording().report())):
        assert "Verdict: faulty" in shown.texts
        assert f"Fault, from step 1: {check.findings[0]['title']}." in shown.texts
    assert json.loads(json.dumps(report)) == report


def test_a_recording_shows_its_latest_steps():
    recording = rl.check_log(LOG, LEARNER, "worked-example").recording()
    assert "1 S A 4 T" in Shown(recording).text
    assert "Q of Your code" in Shown(rl.traces.RecordedRun(recording)).pictures[0]
    assert "Steps: 0." in Shown(recording.up_to(0)).text
    assert "Verdict: undecided" in Shown(recording.up_to(0).report()).texts


@pytest.mark.parametrize("length", [2, 200], ids=["picture", "listing"])
def test_text_stays_text(length):
    task = ring(length, MARKUP, MARKUP)
    run = rl.Run(task).step(20)
    comparison = exact.compare_policies(task, {MARKUP: "best"})
    results = rl.run_experiment(task, runs=2, steps=10, title=MARKUP)
    row = {"state": MARKUP, "action": MARKUP, "reward": 1, "next_state": MARKUP}
    for shown in map(Shown, (task, run, exact.solve(task), comparison, results, rl.check_log([row]).recording())):
        assert MARKUP in shown.text
        assert shown.tags <= {"div", "p", "b", "small", "img", "table", "thead", "tbody", "tr", "th", "td"}
        assert "<img src=x" not in shown.html


def test_large_objects_show_a_part_and_say_so():
    task = ring(2000)
    sweep = {"alpha": [number / 100 for number in range(1, 31)]}
    results = rl.run_experiment("worked-example", runs=1, steps=10, sweep=sweep)
    for each, words in ((task, "6 of 4,000"), (rl.Run(task), "14 of 4,000"), (results, "24 of 30")):
        assert f"{words} rows." in Shown(each).texts


@pytest.mark.parametrize("name", rl.PRESETS)
def test_every_preset_has_a_picture(name):
    assert [len(Shown(each).pictures) for each in (rl.load_task(name), exact.solve(name))] == [1, 1]
