"""`rholab run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .options import (
    ColumnOption,
    JsonOption,
    LearnerOption,
    TaskArgument,
    print_json,
    read_learner_option,
    read_task_argument,
)

if TYPE_CHECKING:
    from rlengine import Run
    from rlengine.evaluation.report import RunEvaluation

_STEPS_AT_ONCE = 5_000_000
_MOST_STATES_SHOWN, _MOST_ACTIONS_SHOWN = 60, 8


def run(
    task: TaskArgument,
    learner: LearnerOption = None,
    steps: Annotated[int, typer.Option("--steps", "-n", min=0, help="How many steps to take.")] = 200_000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same run.")] = 0,
    exact: Annotated[bool, typer.Option(help="Set the exact answers beside the estimates.")] = True,
    columns: ColumnOption = None,
    json: JsonOption = False,
    workings: Annotated[bool, typer.Option(help="Print only how the last step was worked out, as JSON.")] = False,
) -> None:
    """Learn a task, and show the Q table with the exact truth beside it."""
    from rich.console import Console
    from rich.progress import track

    import rlengine as rl

    learning = rl.Run(read_task_argument(task, columns), read_learner_option(learner), seed)
    errors = Console(stderr=True)
    parts = range(0, steps, _STEPS_AT_ONCE)
    for done in track(parts, "Learning", console=errors, transient=True, disable=not errors.is_terminal):
        if learning.step(min(_STEPS_AT_ONCE, steps - done)).diverged:
            break
    if workings:
        print_json(rl.workings(learning))
        return
    evaluation = rl.evaluate(learning) if exact else None
    if json:
        print_json({**rl.snapshot(learning), "evaluation": evaluation})
    else:
        _print_tables(learning, evaluation)


def _print_tables(learning: "Run", evaluation: "RunEvaluation | None") -> None:
    from rlengine.evaluation.assessment import Assessment

    from ..display.learners import agent_chips
    from ..display.numbers import fixed
    from .printing import plain_console, text_table

    task, agent, console = learning.task, learning.agent, plain_console()
    console.print(f"{task.title}, seed {learning.seed}, {learning.steps:,} steps", style="bold")
    console.print(" · ".join(agent_chips(agent)))

    if len(task.table.states) <= _MOST_STATES_SHOWN and len(task.table.actions) <= _MOST_ACTIONS_SHOWN:
        rows = []
        for state, (row, greedy) in enumerate(zip(agent.q, task.table.matrix(agent.policy) == 1, strict=True)):
            cells = (fixed(q) + ("*" if is_greedy else " ") for q, is_greedy in zip(row, greedy, strict=True))
            rows.append([task.short_label(state), *cells])
        console.print(text_table(["state", *task.table.actions], rows, caption="Q; * marks the greedy actions"))
    else:
        console.print("The Q table is too large to show; --json holds it.")

    figures = {"ρ, the learner's estimate": agent.rho, "received, while exploring": agent.reward_rate}
    has_values = Assessment(agent).has_values
    if evaluation and has_values:
        figures = {
            "its greedy policy's value from the start": evaluation["greedy_value"],
            "the best value from the start": evaluation["optimal_value"],
            "steps in an episode of its greedy policy": evaluation["greedy_steps"],
            "distance to Q*": evaluation["q_distance"],
        }
    elif evaluation:
        figures |= {
            "its greedy policy earns, exactly": evaluation["greedy_gain"],
            "the best policy earns": evaluation["optimal_gain"],
            "distance to Q*": None if agent.learner.traits.has_rho else evaluation["q_distance"],
        }
    summary = {label: fixed(value, 6) for label, value in figures.items() if value is not None}
    if evaluation and not has_values and (check := evaluation["simulated"]):
        summary["the greedy policy, simulated (95%)"] = f"{fixed(check['low'], 6)} to {fixed(check['high'], 6)}"
    console.print(text_table(["", ""], summary.items(), word_columns=2))
    for notice in evaluation["notices"] if evaluation else []:
        console.print(notice["text"])
    if learning.diverged and not evaluation:
        console.print("The run diverged.")
