"""The columns of tasks, logs and Q tables, and which of a file's headings stands for which."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from pydantic import TypeAdapter

from rlengine.inputs import InputError, listing, parse

ColumnChoice: TypeAlias = Mapping[str, str | int | None]
"""For some columns, the file's heading or its place counted from 1. None says that the file has no such column."""
COLUMN_CHOICE: TypeAdapter[dict[str, str | int | None]] = TypeAdapter(dict[str, str | int | None])

# Headings that can mean nothing else, as `plain_heading` writes them.
_OTHER_NAMES = {
    "state": "s st from fromstate currentstate oldstate obs observation states",
    "action": "a at act actions",
    "next_state": "sprime stateprime sp s2 st1 ns snext nexts statenext newstate next to tostate nextobs "
    "nextobservation nextstates",
    "probability": "p prob probabilities transitionprobability",
    "reward": "r rew rewards",
    "cost": "costs",
    "duration": "τ durations",
    "terminated": "done dones terminal isterminal ends",
    "truncated": "trunc",
    "next_action": "aprime ap a2 anext nexta",
    "delta": "δ tderror",
    "q_after": "qnew newq",
    "rho_after": "rhonew newrho",
    "q": "qvalue value",
    "time": "t timestamp datetime arrival arrivaltime arrived arrivedat",
    "class": "jobclass customerclass",
    "service_time": "service serviceduration",
    "start_time": "start started startedat servicestart",
    "end_time": "end ended endedat serviceend finish finished finishedat finishtime departure departuretime departed "
    "departedat completedat completiontime",
}
# Words that only suggest a column. They are offered to the user, and never acted on.
_HINTS = {
    "state": "state source origin",
    "action": "action decision move",
    "next_state": "next destination target successor",
    "probability": "probability prob chance likelihood",
    "reward": "reward profit payoff revenue income gain utility",
    "cost": "cost loss penalty",
    "duration": "duration time elapsed sojourn tau dt seconds minutes hours days weeks",
    "terminated": "done end final finished over",
    "delta": "delta td",
    "q_after": "q qvalue",
    "rho_after": "rho ρ",
    "time": "time timestamp date arrival arrived created opened received start",
    "class": "class type kind tier category priority segment group",
    "service_time": "service duration handle handling talk aht processing length stay seconds minutes hours",
    "start_time": "start started answered begin",
    "end_time": "end ended finish finished departure departed completed closed",
}
# What all of a column's first cells look like suggests it too, in any language.
_DAY = r"\d{1,4}[-./]\w{1,3}[-./]\d{1,4}"
_LOOKS = {"date": rf"{_DAY}([ T]00:00:00\S*)?", "time": rf"{_DAY}[ ,T]+\d\d?:\d\d.*"}
_UNIT = re.compile(r"\(.*\)|\[.*\]")
# Any other bracket may change what a number means, as `(per hour)` and `(cost)` do.
_PLAIN_UNIT = re.compile(
    r"[(\[]\s*(k?[$€£¥%]|[A-Z]{3}|(?i:[a-zτ]|ms|(sec|second|min|minute|hr|hour|day|week|month|year|step|point|euro?"
    r"|usd|dollar)s?))\s*[)\]]"
)
_PRIME = re.compile(r"^([^'’′]+)['’′]$")
_MOST_NAMED = 100
_ADVICE = "{reason}. Say which column is which, as with {option}"


@dataclass(frozen=True)
class ColumnSet:
    """The columns that one kind of file may have. `cost` may always stand in for `reward`."""

    names: tuple[str, ...]
    required: tuple[str, ...]
    defaulted: tuple[str, ...] = ()
    """Columns whose default would change the answer if the file had them under an unknown heading."""
    offered: tuple[str, ...] = ()
    """Columns that a question about a missing one names too, if there is a guess, so that one answer settles all."""

    def name_of(self, heading: str) -> str | None:
        """The column that a heading stands for, by its own name or another."""
        name = _NAME_OF.get(plain := plain_heading(heading))
        return name if name in self.names else next((name for name in self.names if _plain(name) == plain), None)


@dataclass(frozen=True)
class ColumnMatch:
    """Which of a file's columns are read, and as what."""

    wanted: ColumnSet
    headings: tuple[str, ...]
    places: Mapping[str, int]
    """For each column that was found, its index in `headings`."""
    absent: frozenset[str]
    """The columns that the user said are not there."""
    examples: tuple[tuple[str, ...], ...]
    """The first cells under each heading."""

    @property
    def unread_places(self) -> list[int]:
        """Columns with neither a heading nor any content do not count."""
        left = (place for place in range(len(self.headings)) if place not in self.places.values())
        return [place for place in left if self.headings[place] or any(self.examples[place])]

    @property
    def unread(self) -> list[str]:
        return [self.label(place) for place in self.unread_places]

    def label(self, place: int) -> str:
        """A heading or, where that is empty or not the only one of its kind, `column 3`."""
        heading = self.headings[place]
        return heading if heading and self.headings.count(heading) == 1 else f"column {place + 1}"

    def has(self, name: str) -> bool:
        return name in self.places or (name == "reward" and "cost" in self.places)

    def guesses(self) -> dict[str, int]:
        """For columns that were not found, the place of an unread one that may be meant."""
        missing = [name for name in self.wanted.names if name not in self.absent and not self.has(name)]
        if not any(self.headings):
            return dict(zip([name for name in missing if name != "cost"], self.unread_places, strict=False))
        guesses: dict[str, int] = {}
        for place in self.unread_places:
            if (looks := self._looks_like(place)) in missing:
                guesses.setdefault(looks, place)
        for place in (place for place in self.unread_places if place not in guesses.values()):
            heading = self.headings[place]
            words = set(re.findall(r"[^\W_]+", heading[:200].casefold()))
            if "service_time" in self.wanted.names and words & {"wait", "waiting", "queue"}:
                words &= set(_HINTS["class"].split())  # A wait is neither a time of arrival nor a service.
            hinted = [name for name in reversed(missing) if words & set(_HINTS.get(name, "").split())]
            for name in (self.wanted.name_of(heading), misspelt(heading, missing), *hinted):
                if name in missing and name not in guesses:
                    guesses[name] = place
                    break
        if self.has("reward") or "reward" in guesses:
            guesses.pop("cost", None)
        return guesses

    def _looks_like(self, place: int) -> str | None:
        filled = [cell[:200].strip() for cell in self.examples[place] if cell]
        fitting = (name for name, look in _LOOKS.items() if all(re.fullmatch(look, cell) for cell in filled))
        return next(fitting, None) if filled else None


class UnclearColumns(InputError):
    """The user has to say which column is which. `example` is a choice that would settle it."""

    match: ColumnMatch
    reason: str
    example: dict[str, str | None]

    @classmethod
    def of(
        cls, match: ColumnMatch, reason: str, example: dict[str, str | None], field: str = "file"
    ) -> "UnclearColumns":
        error = cls(field, _ADVICE.format(reason=reason, option=f"columns={example!r}"))
        error.match, error.reason, error.example = match, reason, example
        return error

    def advising(self, option: str) -> InputError:
        """The same refusal, with the example written as another interface takes it."""
        return InputError(self.problems[0].field, _ADVICE.format(reason=self.reason, option=option))


class UnreadColumnsWarning(UserWarning):
    """A file has columns that were not read."""


def plain_heading(heading: str) -> str:
    """`Next State`, `next_state` and `next-state (id)` are one heading, but `s'` is not `s`."""
    return _plain(_PRIME.sub(r"\1prime", _UNIT.sub("", heading[:200].casefold()).strip()))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


_NAME_OF = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}


def is_qualified(heading: str) -> bool:
    """Whether a heading says more than a name and a unit, as `reward (per hour)`, `cost/s` and `-r` do."""
    return re.search(r"[(\[/]|^[-−]", _PLAIN_UNIT.sub("", heading)) is not None


def is_own_name(heading: str, names: Collection[str]) -> bool:
    return plain_heading(heading) in map(_plain, names)


def misspelt(heading: str, names: Collection[str]) -> str | None:
    """The one of `names` that a heading such as `rewrd` nearly is."""
    plain = {_plain(name): name for name in names}
    return next(map(plain.get, difflib.get_close_matches(plain_heading(heading), plain, 1, cutoff=0.8)), None)


def quoted(labels: Sequence[str]) -> str:
    return listing((repr(label[:40]) for label in labels), _MOST_NAMED)


def about_unread(labels: Sequence[str]) -> str:
    """The sentence that names unread columns, in every interface."""
    return (
        f"The column {quoted(labels)} was not read."
        if len(labels) == 1
        else f"The columns {quoted(labels)} were not read."
    )


def checked_choice(choice: ColumnChoice | None, wanted: ColumnSet) -> ColumnChoice:
    given = parse(COLUMN_CHOICE, {} if choice is None else choice, "columns")
    checked = {}
    for key, heading in given.items():
        if (name := wanted.name_of(key)) is None:
            raise InputError("columns", f"{key[:40]!r} is not one of the columns {listing(wanted.names, _MOST_NAMED)}")
        checked[name] = heading
    if checked.get("reward") is not None and checked.get("cost") is not None:
        raise InputError("columns", "a cost is a reward with the opposite sign, so choose only one of the two")
    return checked


def find_places(headings: Sequence[str], wanted: ColumnSet, choice: ColumnChoice) -> dict[str, int]:
    """The user's choice comes first, then a column's own name, then its other names. A tie finds nothing."""
    places: dict[str, int] = {}
    for name, heading in choice.items():
        if heading is not None:
            if (place := _place_of(heading, headings, name)) in places.values():
                raise InputError(f"columns.{name}", f"{heading!r} is already chosen for another column")
            places[name] = place
    candidates: dict[str | None, list[int]] = {}
    for place, text in enumerate(headings):
        if place not in places.values():
            candidates.setdefault(wanted.name_of(text), []).append(place)
    for name in wanted.names:
        fitting = candidates.get(name, [])
        fitting = [place for place in fitting if is_own_name(headings[place], [name])] or fitting
        is_second_reward = name in ("reward", "cost") and ("reward" in places or "cost" in places)
        if name not in choice and len(fitting) == 1 and not is_second_reward:
            places[name] = fitting[0]
    return places


def _place_of(heading: str | int, headings: Sequence[str], name: str) -> int:
    text = str(heading).strip()
    exact = [place for place, each in enumerate(headings) if each == heading]
    alike = [place for place, each in enumerate(headings) if each and plain_heading(each) == plain_heading(text)]
    numbered = [place for place in range(len(headings)) if text.removeprefix("column ") == str(place + 1)]
    fitting = numbered if isinstance(heading, int) else exact or alike or numbered
    if len(fitting) > 1:
        raise InputError(f"columns.{name}", f"several columns are headed {text[:40]!r}; give its place, from 1")
    if not fitting:
        found = quoted([each or f"column {place + 1}" for place, each in enumerate(headings)])
        raise InputError(f"columns.{name}", f"the file has no column {text[:40]!r}; it has {found}")
    return fitting[0]
