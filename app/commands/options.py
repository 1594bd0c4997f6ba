"""The arguments that several commands share, and how they are read."""

import re
import runpy
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

TaskArgument = Annotated[
    str, typer.Argument(help="A preset's name, a file (outcome rows, JSON or a map), or a spec as JSON.")
]
BUILT_IN_HELP = "An algorithm, with any settings, as in sarsa,alpha=0.1; or JSON, or a JSON file."
LEARNER_HELP = f"{BUILT_IN_HELP} For a rule of your own, file.py:rule."
LearnerOption = Annotated[str | None, typer.Option("--learner", "-l", help=LEARNER_HELP)]
COLUMN_HELP = "as reward=Profit, or duration= if there is none. Repeat it."
ColumnOption = Annotated[
    list[str] | None, typer.Option("--column", help=f"Which column of the file is which, {COLUMN_HELP}")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
_OWN_RULE = re.compile(r"(?P<file>.+\.py)(?::(?P<name>\w+))?(?:,(?P<settings>.*))?")


def read_task_argument(text: str, columns: list[str] | None = None, option: str = "--column") -> Any:
    """A preset's name or a spec, for `load_task`. `columns` are the values of `option`."""
    from rlengine import NAMED_TASKS, InputError
    from rlengine.inputs import from_json

    is_spec = text.lstrip().startswith("{")
    if is_spec or text in NAMED_TASKS or not (Path(text).suffix or Path(text).exists()):
        if columns:
            raise InputError(option, "the task is not a file, so it has no columns to choose")
        return from_json(text, "task") if is_spec else text

    from rlengine.files.columns import about_unread
    from rlengine.files.task_files import read_task_file

    path = Path(text)
    with naming_the_option(option):
        file = read_task_file(path.read_bytes(), path.name, columns=read_column_options(columns, option))
    if file.unread:
        typer.echo(f"{path.name}: {about_unread(file.unread)}", err=True)
    return file.spec


def read_column_options(texts: list[str] | None, option: str = "--column") -> dict[str, str | None]:
    """`reward=Profit` names a column's heading, and `duration=` says that there is no such column."""
    from rlengine import InputError

    choice: dict[str, str | None] = {}
    for name, equals, heading in (text.partition("=") for text in texts or []):
        if not equals or name.strip() in choice:
            raise InputError(option, f"give each column once, as in {option} reward=Profit")
        choice[name.strip()] = None if heading.strip() in ("", "none", "None") else heading.strip()
    return choice


@contextmanager
def naming_the_option(option: str = "--column") -> Iterator[None]:
    """Where the columns are unclear, show the options that would settle it."""
    from rlengine.files.columns import UnclearColumns

    try:
        yield
    except UnclearColumns as error:
        values = (shlex.quote(f"{name}={heading or ''}") for name, heading in error.example.items())
        raise error.advising(" ".join(f"{option} {value}" for value in values)) from None


def read_learner_option(text: str | None) -> Any:
    """Settings for `load_learner`.

    In `name=value` pairs, `alpha=0.1/1000` is a schedule: start / half at. A dot names one part of a setting, as in
    `epsilon=1,epsilon.end=0.1,epsilon.over=500`. `rules.py:mine,alpha=0.5` is a user's own rule, with a setting.
    """
    from rlengine.inputs import from_json

    if text is None:
        return {}
    if text.lstrip().startswith("{"):
        return from_json(text, "learner")
    if own := _OWN_RULE.fullmatch(text.strip()):
        return _own_rule(Path(own["file"]), own["name"])(**read_learner_option(own["settings"]))
    if text.lower().endswith(".json"):
        from rlengine.files.text import text_of

        return from_json(text_of(Path(text).read_bytes(), "learner"), "learner")
    settings: dict[str, Any] = {}
    parts: dict[str, dict[str, Any]] = {}
    for path, _, value in (pair.rpartition("=") for pair in text.split(",")):
        name, _, part = path.strip().partition(".")
        if part:
            parts.setdefault(name, {})[part] = value.strip() if name == "reference" else _value(value.strip())
        else:
            settings[name or "algorithm"] = _value(value.strip())
    for name in parts:
        whole = settings.get(name, {})
        settings[name] = (whole if isinstance(whole, dict) else {"start": whole}) | parts[name]
    if settings.get("time_limit") in ("", "none"):
        settings["time_limit"] = None
    return settings


def _own_rule(path: Path, name: str | None) -> Any:
    """Run the user's file as a module, and take a rule from it. The name may be left out if it has only one."""
    from rlengine import InputError
    from rlengine.inputs import listing
    from rlengine.own_rules.learner import OwnLearner

    sys.path.insert(0, str(path.parent))  # As for a script, so that it can import the files beside it.
    rules = {each: value for each, value in runpy.run_path(str(path)).items() if isinstance(value, OwnLearner)}
    if name is None and len(rules) == 1:
        (name,) = rules
    if name not in rules:
        asked = f"has no rule {name}" if name else f"needs a rule's name, as in {path.name}:mine"
        raise InputError("learner", f"{path.name} {asked}; it has {listing(rules) or 'no function with @rl.rule'}")
    return rules[name]


def _value(text: str) -> Any:
    try:
        numbers = [float(part) for part in text.split("/", 1)]
    except ValueError:
        return text
    if numbers[1:]:
        return dict(zip(("start", "half_at"), numbers, strict=True))
    return int(numbers[0]) if numbers[0].is_integer() and 0 < numbers[0] < 2**53 else numbers[0]


def print_json(result: object) -> None:
    import orjson

    typer.echo(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))
