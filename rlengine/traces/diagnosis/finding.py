"""What a diagnosis is made of, as plain data that JSON can hold."""

from typing import Literal, TypeAlias

from typing_extensions import TypedDict

CheckVerdict: TypeAlias = Literal["sound", "faulty", "undecided"]
ResultName: TypeAlias = Literal["delta", "q_after", "rho_after"]
FindingCode: TypeAlias = Literal[
    "wrong-update",
    "wrong-entry",
    "state-not-advanced",
    "impossible-transition",
    "q-reset",
    "q-rounded",
    "prefers-worst",
    "other-transitions",
    "end-sets-q",
    "no-reward-seen",
    "ties-one-way",
    "exploration-ends-early",
    "exploration-grows",
]


class Finding(TypedDict):
    """Something that is wrong with the user's code, or that may keep it from learning."""

    code: FindingCode
    title: str
    """A short headline."""
    text: str
    """The evidence, the usual cause and the fix. Code stands between backticks."""
    fault: bool
    """False if it is only a hint."""
    step: int
    """The first step, or row of a log, that shows it, from 1."""


class FittedRule(TypedDict):
    """The rule that the code really applies."""

    text: str
    terms: dict[str, float]
    """The entry after an update that does not end an episode, as a weighted sum of `q`, `reward`, `next_value`,
    `own_value`, `rho` and `constant`."""


class Mismatch(TypedDict):
    """The first result that differs. `found` is null if the code has NaN or infinity there."""

    row: int
    column: ResultName
    expected: float
    found: float | None
