"""Any policy as a table, or as a Python function that needs no package. Users' names appear only as quoted literals."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rlengine.exact.choices import ChoiceLike, given_policy
from rlengine.exact.policies import PairPolicy
from rlengine.files.exports import action_probabilities, policy_rows
from rlengine.pauses import in_slices
from rlengine.tasks.admission import AdmissionKind, admission_probability, has_choice
from rlengine.tasks.table import Table
from rlengine.tasks.task import Task, TaskLike, load_task

_LOOK_UP = '''def act(state):
    """Return the action to take in the state with this name."""
    return POLICY[state]
'''
_DRAW = '''def act(state, rng=random):
    """Draw the action to take in the state with this name."""
    probabilities = POLICY[state]
    return rng.choices(list(probabilities), probabilities.values())[0]
'''


def policy_csv(task: TaskLike, policy: ChoiceLike) -> str:
    """Return `policy`, given in any form, as CSV: a row for each state and action that it takes, with the probability.

    For a pool, further columns hold the arriving class and the jobs of each class in service and waiting.
    """
    task = load_task(task)
    return "".join(policy_rows(task, given_policy(task.table, policy)))


def policy_python(task: TaskLike, policy: ChoiceLike) -> str:
    """Return `policy`, given in any form, as the source of a Python module.

    For a pool, a line or a queue it defines `admit(…)`, and for any other task `act(state)`.
    """
    task = load_task(task)
    return python_source(task, given_policy(task.table, policy))


def python_source(task: Task, policy: PairPolicy) -> str:
    """The same for a policy with an entry for each pair. The task's outcomes need not be known."""
    table, spec = task.table, task.spec
    is_random = int(np.count_nonzero(policy)) > len(table.states)
    if isinstance(spec, AdmissionKind):
        parts = _admit_function(spec, table, policy, is_random=is_random)
    else:
        parts = _act_function(table, policy, is_random=is_random)
    # The title stays off the first two lines, where Python would read "coding: …" in it as the file's encoding.
    heading = f'"""A policy from rholab. It needs only Python."""\n\n# The task: {task.title!r}\n\n'
    return "".join([heading, "import random\n\n" if is_random else "", *parts])


def _act_function(table: Table, policy: PairPolicy, *, is_random: bool) -> Iterator[str]:
    chosen: dict[str, dict[str, float]] = {state: {} for state in table.states}
    probability = action_probabilities(table, policy)
    for pairs in in_slices(np.flatnonzero(policy).tolist()):
        for pair in pairs:
            state, action = table.pair_names(pair)
            chosen[state][action] = float(probability[pair])
    yield _constant("POLICY", chosen if is_random else {state: next(iter(own)) for state, own in chosen.items()})
    yield "\n\n" + (_DRAW if is_random else _LOOK_UP)


def _admit_function(spec: AdmissionKind, table: Table, policy: PairPolicy, *, is_random: bool) -> Iterator[str]:
    """Write the limit rule that is nearest to the policy, and list the states in which the policy departs from it."""
    names, counts, limits = spec.class_names(), spec.job_counts(), spec.nearest_limits(table, policy)
    has_classes = names != [""]
    yield "# A job is admitted while fewer jobs than its limit are present, in service or waiting.\n"
    yield _constant("LIMITS", dict(zip(names, limits, strict=True))) if has_classes else f"LIMIT = {limits[0]}\n"
    answer = "present < LIMITS[job_class]" if has_classes else "present < LIMIT"
    arguments = ", ".join((["job_class"] if has_classes else []) + (list(counts) or ["present"]))

    if counts:
        jobs = "by the name of their class, as dicts. A class that has none may be left out"
        body = [f"present = {' + '.join(f'sum({name}.values())' for name in counts)}"]
    else:
        jobs, body = "of all classes" if has_classes else "in service or waiting", []
    if exceptions := _exceptions(spec, table, policy, limits):
        meaning = "the probability of admitting" if is_random else "whether to admit"
        key = f"({arguments})" if has_classes else arguments
        in_order = "\n# The jobs are counted in the order of LIMITS." if counts else ""
        yield f"\n# Where the policy departs from that: {meaning}, by {key}.{in_order}\n"
        yield _constant("EXCEPTIONS", {at: share if is_random else share > 0 for at, share in exceptions.items()})
        body += [f"{name} = tuple({name}.get(name, 0) for name in LIMITS)" for name in counts]
        answer = f"EXCEPTIONS.get({key}, {answer})"
    yield f"\n\ndef admit({arguments}{', rng=random' if is_random else ''}):\n"
    yield '    """Return whether to admit an arriving job, which is not yet counted.\n\n'
    yield f'    Give the numbers of jobs {jobs}.\n    """\n'
    yield from (f"    {line}\n" for line in [*body, f"return {'rng.random() < ' if is_random else ''}{answer}"])


def _exceptions(spec: AdmissionKind, table: Table, policy: PairPolicy, limits: list[int]) -> dict[Any, float]:
    """Return the probability of admitting wherever it differs from the limit rule's, by the arguments of `admit`."""
    (job_class, present), names = spec.arrivals(), spec.class_names()
    admits = admission_probability(table, policy)
    states = np.flatnonzero(has_choice(table) & (admits != (present < np.array(limits)[job_class])))
    jobs = [map(tuple, each[states].tolist()) for each in spec.job_counts().values()] or [present[states].tolist()]
    keys = zip((names[number] for number in job_class[states]), *jobs, strict=True) if names != [""] else jobs[0]
    return dict(zip(keys, admits[states].tolist(), strict=True))


def _constant(name: str, entries: Mapping[Any, object]) -> str:
    return "".join([f"{name} = {{\n", *(f"    {key!r}: {value!r},\n" for key, value in entries.items()), "}\n"])
