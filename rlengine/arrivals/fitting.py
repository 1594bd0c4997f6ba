"""Fit a pool to a log of arrivals."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from rlengine.arrivals.assumptions import notices
from rlengine.arrivals.end_times import check_nobody_waited
from rlengine.arrivals.estimates import (
    ClassMoney,
    FittedClass,
    PoolOptions,
    fit_classes,
    in_order_of,
    money_of_classes,
    pool_spec,
)
from rlengine.arrivals.log import ArrivalLog, ArrivalsLike, read_arrivals
from rlengine.arrivals.replay import HELD_OUT, LogReplay, replay_log
from rlengine.exact.choices import ChoiceLike
from rlengine.files.columns import ColumnChoice, UnreadColumnsWarning, about_unread
from rlengine.inputs import parse
from rlengine.interop.notebooks import Displayable
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE

POOL_OPTIONS = TypeAdapter(PoolOptions)


@dataclass(frozen=True, eq=False, repr=False)
class PoolFit(Displayable):
    """The result of `fit_pool`."""

    task: dict[str, Any]
    """A pool's spec, fitted on the whole log."""
    classes: list[FittedClass]
    """Each class's counts, and its rates with their intervals."""
    log: ArrivalLog
    options: PoolOptions
    money: list[ClassMoney]

    def __repr__(self) -> str:
        """Its notices are part of it, so that whoever prints a fit sees them."""
        rates = (
            f"{each.name}: arrival rate {each.arrival_rate.value:.4g}, service rate {each.service_rate.value:.4g}"
            for each in self.classes
        )
        return "\n".join([f"PoolFit of {len(self.log):,} arrivals. {self.log.reading}", *rates, *self.notices.values()])

    @property
    def load(self) -> float:
        """How many servers all of the jobs would keep busy."""
        return sum(each.arrival_rate.value / each.service_rate.value for each in self.classes)

    @cached_property
    def notices(self) -> dict[str, str]:
        """Where the log departs from what a pool assumes, as `{code: text}`."""
        return dict(notices(self.log, self.options.servers, self.load))

    def replay(
        self,
        policies: Mapping[str, ChoiceLike] | None = None,
        *,
        held_out: float = HELD_OUT,
        max_size: Size = DEFAULT_MAX_SIZE,
    ) -> LogReplay:
        """Fit the pool again on the first days alone, and play the log's last days under each policy.

        Args:
            policies: `{name: policy}`, as `exact.compare_policies` takes them, or a `Run` for its greedy policy. By
                default they are the best policy, the best limit rule and admitting all.
            held_out: The share of the days that is kept for the replay.
            max_size: The largest pool to solve.

        Returns:
            What each policy would have earned, beside what the model predicts.
        """
        return replay_log(self.log, self.options, self.money, policies, held_out, max_size)


def fit_pool(
    data: ArrivalsLike,
    *,
    servers: int,
    waiting: int = 0,
    unit: str | None = None,
    classes: Sequence[str | Mapping[str, Any]] | Mapping[str, Any] | None = None,
    columns: ColumnChoice | None = None,
    service_unit: str | None = None,
    dates: str | None = None,
) -> PoolFit:
    """Fit a pool to a log with the columns `time`, `class` and `service_time`. A rejected job may lack the last.

    `end_time` may stand in place of `service_time`, with `start_time` if any job waited.

    Args:
        data: A file's path, bytes or text, a data frame, or one mapping for each row.
        servers: How many jobs can be served at once.
        waiting: How many more can wait.
        unit: The unit of time, such as "hour". Rates and holding costs are per this unit, and the log's bare numbers
            count in it unless their heading names another, as `service_time (min)` does.
        classes: The classes in the order in which they are served, each as `{"name", "payoff", "holding_cost",
            "rejection_cost"}`. By default they are in the order of their names, and pay 1.
        columns: Which column is which, as in `{"class": "Tier"}`. None says that there is none.
        service_unit: The unit of the service times, if it is not `unit`.
        dates: "day-first" or "month-first" for dates such as 01/02/2026; "excel" or "none" for numbers near 45,000.

    Returns:
        The fit. Its `task` is the pool's spec, and its `notices` say where the log departs from the model.
    """
    options = parse(POOL_OPTIONS, {"servers": servers, "waiting": waiting, "classes": classes})
    log = read_arrivals(data, unit=unit, service_unit=service_unit, dates=dates, columns=columns)
    if log.match.unread:
        warnings.warn(about_unread(log.match.unread), UnreadColumnsWarning, stacklevel=2)
    return fit_log(log, options)


def fit_log(log: ArrivalLog, options: PoolOptions) -> PoolFit:
    """The same for a log that has been read."""
    if log.match.has("end_time") and not log.match.has("start_time"):
        check_nobody_waited(log.time, log.service_time, options.servers)
    money = money_of_classes(log, options.classes)
    log = in_order_of(log, money)
    fitted = fit_classes(log)
    return PoolFit(pool_spec(options, money, fitted), fitted, log, options, money)
