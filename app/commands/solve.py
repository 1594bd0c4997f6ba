"""`rholab solve`: the best policy of a task, and optionally a comparison of policies and how one of them holds."""

import math
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import ColumnOption, JsonOption, TaskArgument, print_json, read_task_argument

if TYPE_CHECKING:
    from rich.console import Console

    from rlengine import Task
    from rlengine.exact import Comparison, Solution, SolutionData
    from rlengine.exact.sensitivities import Sensitivity

_MOST_STATES_SHOWN, _MOST_ACTIONS_SHOWN = 60, 6
_STATES_BESIDE_WORDS = 8
"""A table that has to be cut is cut short if the policy follows in words, which say more."""
POLICY_FORMS = (
    "best, best-limits, accept-all, random, limits such as limits=6,5,2, JSON such as {state: {action: probability}}, "
    "or a JSON file."
)
_POLICY_HELP = f"Compare a policy with the best: {POLICY_FORMS}"
_VARY_HELP = "See whether the policy (default: the best) holds as load, service_time or another field changes by ±30%."
_PART_WORDS = {
    "gain": "This policy's gain is left out",
    "unreachable_states": "Some values are left out",
    "critical_gamma": "The critical γ is left out",
    "comparison": "The comparison is left out",
}


def solve(
    task: TaskArgument,
    gamma: Annotated[float | None, typer.Option("--gamma", "-g", help="Discount by γ. Default: the average.")] = None,
    per_decision: Annotated[bool, typer.Option("--per-decision", help="Count each step as one unit of time.")] = False,
    critical_gamma: Annotated[bool | None, typer.Option(help="Find the critical γ. Default: if that is quick.")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Compare the usual policies for this task.")] = False,
    policy: Annotated[str | None, typer.Option(help=_POLICY_HELP)] = None,
    vary: Annotated[str | None, typer.Option(help=_VARY_HELP)] = None,
    columns: ColumnOption = None,
    json: JsonOption = False,
) -> None:
    """Find the best policy of a task, exactly."""
    from rich.console import Console

    from rlengine import InputError, exact, load_task, sensitivity
    from rlengine.tasks.admission import AdmissionKind

    from ..kinds import presenter_of
    from .printing import plain_console

    with Console(stderr=True).status("Solving"):
        if (compare or policy or vary) and per_decision:
            raise InputError("--per-decision", "policies are compared per unit of time; leave it out")
        loaded = load_task(read_task_argument(task, columns))
        own = {} if policy is None else {"Yours": read_policy_option(policy, loaded)}
        varied = None
        if vary:
            kept = own.get("Yours", "best" if gamma is None else {"gamma": gamma})
            varied = sensitivity(loaded, kept, vary.replace("-", "_"))
        best = exact.solve(loaded, gamma, timed=not per_decision)
        data, comparison = best.as_dict(), None
        if compare or own:
            try:
                comparison = _compare(loaded, gamma, own, with_usual=compare)
            except exact.Unsolvable as refusal:
                data.setdefault("missing", {})["comparison"] = refusal.cause
    console = plain_console()
    if not json:
        _print_solution(console, loaded, best, data)  # Before the critical γ, which can take longer than all else.
    rule = None
    if isinstance(loaded.spec, AdmissionKind) and gamma is None and not per_decision:
        with Console(stderr=True).status("Finding the best limit rule"):
            rule = exact.best_limit_rule(loaded, best=best)
        if not json and (rule.cost or not presenter_of(loaded).describe_policy(best.policy)):
            console.print(f"\nThe best limit rule:\n{rule}\n")
    if critical_gamma or (critical_gamma is None and not loaded.is_large):
        with Console(stderr=True).status("Finding the critical γ"):
            exact.add_critical_gamma(data, best, max_seconds=math.inf if critical_gamma else exact.UNASKED_SECONDS)
    if json:
        parts = {"comparison": comparison, "best_limits": rule, "sensitivity": varied}
        print_json({**data, **{name: part.as_dict() for name, part in parts.items() if part}})
        return
    if "critical_gamma" in data:
        console.print(_about_discounting(data["critical_gamma"]))
    if comparison:
        _print_comparison(console, loaded, comparison)
    if varied:
        _print_sensitivity(console, varied)
    for part, cause in data.get("missing", {}).items():
        console.print(f"{_PART_WORDS[part]}: {cause}.")


def read_policy_option(text: str, task: "Task") -> Any:
    """Read a policy in one of the `POLICY_FORMS`. A file downloaded from a session holds it under the key `policy`."""
    from rlengine.inputs import from_json

    if text.startswith("limits="):
        return {"limits": from_json(f"[{text.removeprefix('limits=')}]", "--policy")}
    if re.fullmatch(r"[a-z-]+", text) and not Path(text).is_file():
        return text
    given = from_json(text if text.lstrip().startswith(("{", "[")) else Path(text).read_bytes(), "--policy")
    return given.get("policy", given) if isinstance(given, dict) and "policy" not in task.table.states else given


def _compare(task: "Task", gamma: float | None, own: dict[str, Any], with_usual: bool) -> "Comparison":
    from rlengine import exact
    from rlengine.evaluation.answers import solution
    from rlengine.exact.choices import USUAL_GAMMA, best_choices, usual_choices

    choices = best_choices(gamma)
    if with_usual:
        choices = usual_choices(task, solution(task).policy, USUAL_GAMMA if gamma is None else gamma)
    return exact.compare_policies(task, choices | own, solver=partial(solution, task))


def _print_solution(console: "Console", task: "Task", best: "Solution", data: "SolutionData") -> None:
    from ..display.numbers import fixed
    from ..kinds import presenter_of
    from .printing import text_table

    table, unit = task.table, "unit of time" if task.table.has_durations and best.timed else "step"
    console.print(f"{task.title}, {'average reward' if best.gamma is None else f'γ = {best.gamma:.12g}'}", style="bold")
    in_words = presenter_of(task).describe_policy(best.policy)
    is_cut_short = in_words and len(table.states) > _MOST_STATES_SHOWN
    shown = range(_STATES_BESIDE_WORDS if is_cut_short else min(len(table.states), _MOST_STATES_SHOWN))
    actions = table.actions if len(table.actions) <= _MOST_ACTIONS_SHOWN else ()
    rows = []
    for state in shown:
        legal = table.legal(state)
        values = [best.q[legal[action]] if action in legal else None for action in actions] or [best.values[state]]
        names = "–" if math.isnan(best.values[state]) else ", ".join(data["policy"][table.states[state]])
        gain = data["gain"][table.states[state]] if data["gain"] else None
        rows.append([task.short_label(state), names, fixed(gain, 6), *(fixed(value, 4) for value in values)])
    headings = ["state", "best", "gain", *(f"Q {action}" for action in actions or ("best",))]
    console.print(text_table(headings, rows, word_columns=2))
    if len(shown) < len(table.states):
        console.print(f"The first {len(shown)} of {len(table.states):,} states; --json holds them all.")
    for sentence in in_words:
        console.print(sentence)
    if data["start_gain"] is not None:
        console.print(f"From the start, this policy earns {fixed(data['start_gain'], 6)} per {unit} in the long run.")
    if best.gamma is not None:
        console.print(f"Its value from the start is {fixed(best.start_value, 6)}.")


def _about_discounting(critical: float | None) -> str:
    if critical is None:
        return "There is no critical γ: even at γ = 0.999999 the discounted best policy has a lower gain."
    if critical == 0:
        return "At any γ above 0, the discounted best policy also has the best gain."
    return f"The critical γ is {critical:.6f}: above it, the discounted best policy also has the best gain."


def _print_comparison(console: "Console", task: "Task", comparison: "Comparison") -> None:
    from ..display.policies import comparison_table
    from .printing import text_table

    headings, rows = comparison_table(task, comparison)
    names = ["", *(each.name for each in comparison.policies)]
    console.print(text_table(names, zip(headings, *rows, strict=True)))
    for name, cause in comparison.missing.items():
        console.print(f"{name} is left out: {cause}.")


def _print_sensitivity(console: "Console", varied: "Sensitivity") -> None:
    from ..display.sensitivity import sensitivity_table
    from .printing import text_table

    console.print(text_table(*sensitivity_table(varied), word_columns=0))
    console.print(*varied.words, sep="\n")
