"""A fitted pool and its replay as a person reads them, on a page, in a terminal or in a notebook."""

from collections.abc import Callable
from typing import NamedTuple

from rlengine.arrivals.replay import PoolFigures
from rlengine.arrivals.reports import EstimateData, PoolFitData, ReplayData
from rlengine.files.times import SECONDS
from rlengine.numerals import significant
from rlengine.tasks.kinds.pool import PoolSpec

from .numbers import brief, count

_MOST_PERIODS = 120
_SYMBOLS = {"day": "d", "hour": "h", "minute": "min", "second": "s", "millisecond": "ms"}


class TitledTable(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def fit_sentence(fit: PoolFitData) -> str:
    time = f"{_amount(fit['open_time'])} {'open ' * ('closed-hours' in fit['notices'])}{_units(fit['unit'])}"
    busy = f"Serving all would take {significant(fit['load'], 3)} servers, and there are {fit['task']['servers']:,}"
    return f"The log has {count(fit['arrivals'])} arrivals in {time}. {busy}. {fit['reading']}"


def rates_table(fit: PoolFitData) -> TitledTable:
    def rate(value: float) -> str:
        return significant(value, 4)

    rows = [
        [
            each["name"],
            count(each["arrivals"]),
            _with_interval(each["arrival_rate"], rate),
            _with_interval(each["service_rate"], rate),
            _time(1 / each["service_rate"]["value"], fit["unit"]),
        ]
        for each in fit["classes"]
    ]
    title = f"Rates per {fit['unit'] or 'unit of time'}, with 95% intervals"
    return TitledTable(title, ["class", "arrivals", "arrival rate", "service rate", "mean service"], rows)


def replay_sentence(replay: ReplayData) -> str:
    periods = "days" if replay["period"] == "day" else "equal stretches of the log"
    held_out = len(replay["periods"])
    return (
        f"The policies were found on the first {count(replay['fitted_periods'])} {periods} alone. The "
        f"{count(replay['arrivals'])} arrivals of the last {count(held_out)} were then played under each."
    )


def replay_verdicts(replay: ReplayData) -> list[str]:
    """Say how each policy stands against admitting all and, if it is a limit rule, what it does."""
    verdicts, pool = [], PoolSpec.model_validate(replay["task"])
    for policy in replay["policies"]:
        if (more := policy["more_than"].get("Accept all")) is None:
            continue
        if not any(more.values()):
            verdicts.append(f"{policy['name']} would have earned the same as accepting all.")
            continue
        amount = f"{_amount(abs(more['value']))} {'more' if more['value'] > 0 else 'less'}"
        doubt = ", which may be chance" if more["low"] <= 0 <= more["high"] else ""
        rule = ["Its rule:", *pool.limits_in_words(policy["limits"])] if policy["limits"] else []
        verdicts.append(" ".join([f"{policy['name']} would have earned {amount} than accepting all{doubt}.", *rule]))
    return verdicts


def replay_tables(replay: ReplayData) -> list[TitledTable]:
    """What each policy earned, and the replay beside the model."""
    policies, classes = replay["policies"], [each["name"] for each in replay["task"]["classes"]]
    names, unit = [policy["name"] for policy in policies], replay["unit"]
    earned = [
        ["limits", *(", ".join(map(str, each["limits"] or "–")) for each in policies)],
        ["earned in all", *(_amount(each["earned"]) for each in policies)],
    ]
    for other in dict.fromkeys(["Accept all" if "Accept all" in names else names[0], names[0]]):
        cells = (_with_interval(each["more_than"].get(other), _amount) for each in policies)
        earned.append([f"more than {other}", *cells])

    def beside(label: str, figure: Callable[[PoolFigures], str]) -> list[str]:
        return [label, *(f"{figure(each['replayed'])} ({figure(each['predicted'])})" for each in policies)]

    def of_class(number: int, name: str) -> list[list[str]]:
        return [
            beside(f"{name}: admitted", lambda figures: _share(figures["admitted_by_class"][number])),
            beside(f"{name}: mean wait", lambda figures: _time(figures["mean_wait_by_class"][number], unit)),
        ]

    figures = [
        beside(f"gain per {unit or 'unit of time'}", lambda figures: significant(figures["gain"], 4)),
        beside("admitted", lambda figures: _share(figures["admitted"])),
        beside("mean wait", lambda figures: _time(figures["mean_wait"], unit)),
        *(row for number, name in enumerate(classes) if len(classes) > 1 for row in of_class(number, name)),
    ]
    return [
        TitledTable("Earnings, with 95% intervals on the differences", ["", *names], earned),
        TitledTable("The replay, with the model's prediction in brackets", ["", *names], figures),
    ]


def periods_table(replay: ReplayData) -> TitledTable:
    policies, labels = replay["policies"], replay["periods"]
    rows = [
        [label, *(_amount(each["earned_by_period"][number]) for each in policies)]
        for number, label in enumerate(labels[:_MOST_PERIODS])
    ]
    title = f"Earnings by {replay['period']}" + f": the first {len(rows)} of {len(labels):,}" * (
        len(rows) < len(labels)
    )
    return TitledTable(title, [replay["period"], *(each["name"] for each in policies)], rows)


def _with_interval(estimate: EstimateData | None, write: Callable[[float], str]) -> str:
    if estimate is None:
        return "–"
    return f"{write(estimate['value'])} ({write(estimate['low'])} to {write(estimate['high'])})"


def _units(unit: str | None) -> str:
    return f"{unit}s" if unit else "units of time"


def _amount(value: float) -> str:
    return brief(value, 0) if abs(value) >= 100 else significant(value, 3)


def _share(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _time(time: float | None, unit: str | None) -> str:
    """Write a length of time in the largest unit that it fills, such as "7.75 min" for 0.129 hours."""
    if not time or unit is None:
        return "–" if time is None else significant(time, 3)
    seconds = time * SECONDS[unit]
    own = next((each for each in _SYMBOLS if seconds >= SECONDS[each]), "millisecond")
    return f"{significant(seconds / SECONDS[own], 3)} {_SYMBOLS[own]}"
