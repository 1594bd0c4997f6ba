"""A prediction is judged by the run on screen, and a term is explained before it is used."""

import html
import re
from dataclasses import replace

import pytest

from rholab.lessons import LESSONS


def between(low, high):
    return " ".join(f"{hundredths / 100:g}" for hundredths in range(low, high + 1))


# For each demo, the states whose runs settle each of its answers, or all of them alike.
SETTLED_BY = {
    "branch": ["a", "a b", "a b"],
    "order": "recomputed",
    "credit": "1",
    "behaviour": ["random", "high", "never"],
    "recorded": "short",
    "shift": "up",
    "head-starts": "high",
    "cycles": between(73, 99),
    "prizes": between(90, 93),
    "growth": "10000 100000",
    "exploring": "0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9 1",
    "gate": ["reused-open", "recomputed-open reused-open", "recomputed-open reused-open"],
    "rules": "from-2 from-4 best",
    "learning": "1000 20000 2000000",
    "misled": "constant",
    "river": ["high-q", "high-rho"],
    "start-up": "full",
    "jobs": "decision time",
    "line": "decision",
    "traps": "burst",
    "conventions": "before none recomputed",
    "successors": "50000 500000",
    "cliff": "sarsa",
    "caution": "calm",
    "methods": "random",
    "optimism": "relative",
    "first-reward": "planning",
    "shortcuts": "planning",
}
# Each term, with the entry of the glossary that the passage which explains it links to.
TERMS = {
    "ρ": "rho", "δ": "delta", "α": "alpha", "β": "beta", "ε": "epsilon", "γ": "gamma", "τ": "tau", "η": "eta",
    r"Q\*": "q", r"\bV\b": "v", r"\bgain": "gain", "bias": "bias", "greedy": "greedy", r"\bgate": "gate",
    "policy": "policy", "off-policy": "off-policy", "episode": "episode", "decay": "schedule", "clock": "clock",
    "critical": "critical-gamma", "recurrent": "recurrent-class", "reference": "reference", r"\bseed": "seed",
    "transition": "transition", r"\bpair": "transition", "reused|recomputed": "rho-error", "RVI": "rvi-q",
    "Differential": "differential-q", "backup": "value-iteration", "[Ss]oftmax": "softmax", "UCB": "ucb", "λ": "lambda",
}  # fmt: skip
DEMOS = {name: (slug, demo) for slug, lesson in LESSONS.items() for name, demo in lesson.demos.items()}
FEEDBACK = re.compile(r'<p class="feedback feedback-(\d) ?(\w*)">(.*?)</p>', re.DOTALL)


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def states(client, name):
    slug, demo = DEMOS[name]
    return {key: client.get(f"/lessons/{slug}/{name}?{name}={key}").text for key in demo.control.options}


def test_each_answer_is_judged_only_by_a_run_that_settles_it(client):
    for name, (_, demo) in DEMOS.items():
        answers, expected = demo.prediction.answers, SETTLED_BY[name]
        judged, suggested = [[] for _ in answers], [set() for _ in answers]
        for key, markup in states(client, name).items():
            shown = words(FEEDBACK.sub("", markup))
            feedback = FEEDBACK.findall(markup)
            assert len(feedback) == (0 if key == demo.control.first else len(answers)), (name, key)
            for number, verdict, text in feedback:
                if verdict:
                    judged[int(number) - 1].append(key)
                    assert words(text).startswith("As you") == answers[int(number) - 1].is_right
                    quoted = re.findall(r"\d+(?:[.,]\d+)*", words(text))
                    assert not quoted or quoted[0] in shown, (name, key, "its first number is not on screen")
                else:
                    suggested[int(number) - 1].add(re.search(r"(?:Press “|Slide to )(.*?)”?\.$", words(text))[1])
        for keys, labels in zip(judged, suggested, strict=True):
            assert labels <= {demo.control.options[key].label for key in keys}, name
        found = [" ".join(keys) for keys in judged]
        assert found == ([expected] * len(answers) if isinstance(expected, str) else expected), name


@pytest.mark.parametrize(
    ("address", "told"),
    [
        ("per-decision-or-per-hour/jobs?jobs=time", "counts hours, and earns 3.00 an hour. The other earns 2.00"),
        ("per-decision-or-per-hour/jobs?jobs=decision", "decisions, and earns 2.00 an hour. The other earns 3.00"),
    ],
)
def test_feedback_on_two_learners_says_which_is_on_screen(client, address, told):
    assert [told in words(text) for *_, text in FEEDBACK.findall(client.get(f"/lessons/{address}").text)] == [True] * 3


def test_a_demo_without_evidence_judges_in_every_state_but_the_first(client, monkeypatch):
    slug, demo = DEMOS["shift"]
    monkeypatch.setitem(LESSONS, slug, replace(LESSONS[slug], parts=[replace(demo, evidence="")]))
    assert ["As you predicted" in markup for markup in states(client, "shift").values()] == [False, True, True]


def test_a_picture_outlines_an_update_only_beside_its_explanation(client):
    assert 'stroke="var(--entry)"' in states(client, "branch")["b"]
    assert 'stroke="var(--entry)"' not in states(client, "head-starts")["high"]


def test_estimates_that_differ_are_shown_to_differ(client):
    shown = re.findall(r"their ρ are ([\d.]+) and ([\d.]+)", words(" ".join(states(client, "conventions").values())))
    assert [first != second for first, second in shown] == [True] * 3


def test_a_term_first_appears_in_a_passage_that_explains_it(client):
    passages = []
    for slug, lesson in LESSONS.items():
        for part in lesson.parts:
            if isinstance(part, str):
                links = re.findall(r"""see\("([\w-]+)""", part)
                passages.append((re.sub(r"\{\{(?! see).*?\}\}|\{%.*?%\}|see\(\"[\w-]+\", ", "", part), links))
            else:
                question = " ".join([part.prediction.text, *(answer.text for answer in part.prediction.answers)])
                passages.append((question + words(" ".join(states(client, part.name).values())), []))
        whole_lesson = client.get(f"/lessons/{slug}").text.partition("<h1>")[2].partition("<footer")[0]
        passages.append((words(whole_lesson), []))
    first_links = {term: next((links for text, links in passages if re.search(term, text)), None) for term in TERMS}
    assert [term for term, links in first_links.items() if links is not None and TERMS[term] not in links] == []
