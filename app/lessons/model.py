"""What a lesson is made of. Its texts are Jinja templates, so that the engine supplies their numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from rlengine import InputError
from rlengine.inputs import listing
from rlengine.numerals import read_number

Facts: TypeAlias = dict[str, Any]
"""The values that a lesson's text can use, by name."""
Claims: TypeAlias = Iterator[tuple[str, bool]]
"""Statements that a lesson makes, each with whether it holds."""

SEED = 0
"""The seed of the runs that readers see."""
MOST_ANSWERS = 4
"""lessons.css shows the feedback for no more answers than this."""


class Answer(NamedTuple):
    text: str
    feedback: str
    is_right: bool
    evidence: str = ""
    """Stands in for the demo's `evidence`, where other runs than those are what refutes this answer."""


def right(text: str, feedback: str) -> Answer:
    return Answer(text, feedback, True)


def wrong(text: str, feedback: str, *, evidence: str = "") -> Answer:
    return Answer(text, feedback, False, evidence)


class Question:
    """A multiple-choice question with one right answer."""

    def __init__(self, text: str, *answers: Answer) -> None:
        if sum(answer.is_right for answer in answers) != 1 or not 2 <= len(answers) <= MOST_ANSWERS:
            raise ValueError(f"a question needs 2 to {MOST_ANSWERS} answers, of which one is right: {text}")
        self.text, self.answers = text, answers


class Option(NamedTuple):
    label: str
    value: Any


@dataclass(frozen=True)
class Control:
    """The buttons or the slider of a demo. `options` are keyed as in an address, and the first is the default."""

    title: str
    options: Mapping[str, Option]
    slider_step: float | None = None

    @property
    def first(self) -> str:
        return next(iter(self.options))

    def key_for(self, typed: str, field: str) -> str:
        """Return the key that an address means by `typed`: a key or a label in any case, or a number in any form."""
        with suppress(ValueError):
            typed = next((key for key, option in self.options.items() if option.value == read_number(typed)), typed)
        for key, option in self.options.items():
            if typed.strip().casefold() in (key, option.label.casefold()):
                return key
        if self.slider_step:
            *_, last = self.options
            raise InputError(field, f"choose from {self.first} to {last}, in steps of {self.slider_step}")
        raise InputError(field, f"choose from {listing(self.options)}")


def buttons(title: str, **options: tuple[str, Any]) -> Control:
    """Return a row of buttons. Give each as `key=(label, value)`."""
    return Control(title, {key.replace("_", "-"): Option(*option) for key, option in options.items()})


def counts(title: str, *values: int) -> Control:
    """Return a row of buttons, one for each whole number."""
    return Control(title, {str(value): Option(f"{value:,}", value) for value in values})


def slider(title: str, low: float, high: float, step: float) -> Control:
    """Return a slider that stops at `low`, at `high`, and at every `step` between them."""
    keys = (f"{low + number * step:.6g}" for number in range(round((high - low) / step) + 1))
    return Control(title, {key: Option(key, float(key)) for key in keys}, step)


@dataclass(frozen=True, eq=False)
class Demo:
    """An experiment in a lesson: the reader answers `prediction`, uses `control`, and `view` shows the result."""

    compute: Callable[[Any, int], Facts]
    """Takes an option's value and a seed, and must always give the same facts for them. Its name is the demo's name.
    If the facts hold a `run`, the reader can open it in the workbench."""
    control: Control
    """The demo opens in its first option, which should not give the prediction away."""
    prediction: Question
    view: str
    evidence: str = ""
    """A template that says what the run on screen shows of the prediction. It must come out empty for a run that does
    not settle it, since an answer is judged only where there is evidence. Without one, all runs but the first do."""
    settled_at: Sequence[str] = ()
    """The key of an option that settles the prediction, or one for each answer. The other runs point readers to it."""

    @property
    def name(self) -> str:
        return self.compute.__name__.replace("_", "-")

    def settling_option(self, answer: int) -> Option | None:
        """Return the option to suggest to a reader who chose this answer, counted from 0."""
        return self.control.options[self.settled_at[answer % len(self.settled_at)]] if self.settled_at else None

    def facts(self, key: str) -> Facts:
        value = self.control.options[key].value
        return {"value": value, **self.compute(value, SEED)}


class Invitation(NamedTuple):
    """A suggestion for what to try next, with the demo and the option whose run the workbench then opens."""

    text: str
    demo: str
    key: str


@dataclass(frozen=True, eq=False)
class Lesson:
    """One page of the course: `parts` in reading order, then `questions` and an `invitation`."""

    title: str
    summary: str
    facts: Callable[[], Facts]
    """Computes the facts that all of the lesson's texts can use."""
    parts: Sequence[str | Demo]
    questions: Sequence[Question]
    invitation: Invitation
    claims: Callable[[int], Claims]
    """Takes a seed, and yields every statement that a run could contradict. A test checks them on several seeds."""
    sources: Sequence[str] = ()
    """Keys of `SOURCES`, in `sources.py`."""

    @property
    def demos(self) -> dict[str, Demo]:
        return {part.name: part for part in self.parts if isinstance(part, Demo)}

    @property
    def prose(self) -> Iterator[str]:
        """Every text of the lesson that does not depend on a demo's option."""
        yield from (part for part in self.parts if isinstance(part, str))
        for question in (*(demo.prediction for demo in self.demos.values()), *self.questions):
            yield question.text
            for answer in question.answers:
                yield from (answer.text, answer.feedback)
        yield self.invitation.text
