"""`rholab fit-pool`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import JsonOption, naming_the_option, print_json, read_column_options

if TYPE_CHECKING:
    from rlengine.arrivals import PoolFitData

_CLASS_HELP = "A class's payoff, holding cost and rejection cost, as Gold=30,4,10. Repeat it, in the order of service."
_MONEY = ("payoff", "holding_cost", "rejection_cost")


def fit_pool(
    file: Annotated[Path, typer.Argument(help="A table with time, class, and service_time or end_time.")],
    servers: Annotated[int, typer.Option(help="How many jobs can be served at once.")],
    waiting: Annotated[int, typer.Option(help="How many more can wait.")] = 0,
    unit: Annotated[str | None, typer.Option(help="Such as hour: of rates, holding costs and bare numbers.")] = None,
    service_unit: Annotated[str | None, typer.Option(help="The unit of the service times, if it is another.")] = None,
    dates: Annotated[str | None, typer.Option(help="day-first, month-first, excel or none, if that is open.")] = None,
    classes: Annotated[list[str] | None, typer.Option("--class", help=_CLASS_HELP)] = None,
    limits: Annotated[list[str] | None, typer.Option(help="Replay this limit rule too, as 6,5,2. Repeat it.")] = None,
    session: Annotated[Path | None, typer.Option(help="A session file. Replay its learned policy too.")] = None,
    held_out: Annotated[float | None, typer.Option(help="The share of the days to replay. Default: a third.")] = None,
    columns: Annotated[
        list[str] | None, typer.Option("--column", help="Which column is which, as class=Tier. Repeat it.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Write the pool's spec here, for the other commands.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a pool to a log of arrivals, and replay the log's last days under each policy."""
    from rlengine import InputError, load_session
    from rlengine.arrivals import report
    from rlengine.arrivals.fitting import POOL_OPTIONS, fit_log
    from rlengine.arrivals.log import read_arrivals
    from rlengine.arrivals.replay import HELD_OUT, USUAL_POLICIES
    from rlengine.exact.choices import PolicyRule
    from rlengine.inputs import parse

    from ..http.forms import parse_form

    if save and save.exists() and save.samefile(file):
        raise InputError("--save", "that is the log itself; choose another name")
    pool = {"servers": servers, "waiting": waiting, "classes": list(map(_read_class, classes)) if classes else None}
    options, policies = parse(POOL_OPTIONS, pool, from_text=True), dict(USUAL_POLICIES)
    for text in limits or []:
        policies[f"Limits {text}"] = parse_form(PolicyRule, {"limits": text.split(",")})
    if session:
        policies["Learned"] = load_session(session)
    with naming_the_option():
        log = read_arrivals(
            file, unit=unit, service_unit=service_unit, dates=dates, columns=read_column_options(columns)
        )
    fit = report(fit_log(log, options), policies, held_out=HELD_OUT if held_out is None else held_out)
    if save:
        save.write_text(json.dumps(fit["task"], indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    if as_json:
        print_json(fit)
    else:
        _print_fit(fit)


def _read_class(text: str) -> dict[str, Any]:
    from rlengine import InputError

    name, money = text.rsplit("=", 1) if "=" in text else (text, "")
    if len(amounts := money.split(",")) > len(_MONEY):
        raise InputError("--class", "give at most a payoff, a holding cost and a rejection cost, as in Gold=30,4,10")
    return {"name": name} | {field: amount for field, amount in zip(_MONEY, amounts, strict=False) if amount}


def _print_fit(fit: "PoolFitData") -> None:
    from ..display import arrivals as words
    from .printing import plain_console, text_table

    console = plain_console()

    def show(sentences: list[str], tables: list[words.TitledTable], notices: dict[str, str]) -> None:
        console.print("\n".join(sentences))
        for title, headings, rows in tables:
            console.print(f"\n{title}", text_table(headings, rows))
        for text in notices.values():
            console.print(f"Note: {text}\n")

    show([words.fit_sentence(fit)], [words.rates_table(fit)], fit["notices"])
    if replay := fit["replay"]:
        tables = [*words.replay_tables(replay), words.periods_table(replay)]
        show([words.replay_sentence(replay), *words.replay_verdicts(replay)], tables, replay["notices"])
