"""Fit the rule that the updates of Q obey.

A *form* is a choice of what stands for V(s′), what follows an end and so on, with some of the rule's numbers left free.
Regression gives those numbers. Forms are tried on a sample of the steps, those nearest to the meant rule first, and the
first that accounts for every step is the answer.
"""

import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, get_args

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.pauses import pause
from rlengine.traces.diagnosis.moves import (
    COUNTERS,
    TOLERANCES,
    Counter,
    UnknownDecay,
    initial_size,
    shortest_decimal,
    step_sizes,
)
from rlengine.traces.diagnosis.q_rule import RuleForQ, TargetName
from rlengine.traces.diagnosis.readings import Readings

ANY_CHANGES = 3
"""As `most_changes`: try every form."""
_WEIGHTS = ("gamma", "own", "rho", "constant")
# A form with free numbers needs this many distinct moves for each, lest it fit by chance.
_MOVES_PER_NUMBER, _MOVES_FOR_DECAY = 3, 12
_USUAL_EPSILON, _LEAST_EPSILON = 0.1, 1e-3
_RUNS, _RUN_LENGTH, _EXTRA_STEPS, _ROUNDS = 5, 60, 30, 3


class QFit(NamedTuple):
    """A rule, and how well it accounts for the steps."""

    rule: RuleForQ
    is_judged: Bools
    differs: Bools
    is_informative: Bools
    """The judged steps on which Q moved, or by this rule should have."""

    @staticmethod
    def of(rule: RuleForQ, readings: Readings) -> "QFit":
        is_judged, differs = rule.judge(readings)
        return QFit(rule, is_judged, differs, differs | (is_judged & readings.has_moved))

    @property
    def share(self) -> float:
        """The share of the informative steps that it accounts for; 0 if there are none."""
        informative = np.count_nonzero(self.is_informative)
        return 1 - np.count_nonzero(self.differs) / informative if informative else 0.0


class _Form(NamedTuple):
    """A rule whose `free` numbers are still to be estimated. With `falls_by`, α falls with that count."""

    changes: float
    """How far it is from the meant rule. A setting that was not stated counts for little."""
    rule: RuleForQ
    free: tuple[str, ...]
    falls_by: Counter | None


def fit_q_rule(readings: Readings, meant: RuleForQ, unstated: Collection[str], most_changes: int) -> QFit | None:
    """The rule nearest to `meant` that accounts for the most steps. `unstated` names fields that may be anything.

    Returns None if the numbers that were not stated cannot be told from the steps.
    """
    best = None if {"alpha", "gamma"} & set(unstated) else QFit.of(meant, readings)
    sample = _first_sample(readings)
    for _ in range(_ROUNDS):
        if best:
            if not best.differs.any():
                break
            sample = np.union1d(sample, _spread(np.flatnonzero(best.differs), _EXTRA_STEPS))
        found = _search(readings.only(sample), meant, unstated, most_changes)
        if found is None or (best and found.rule == best.rule):
            break
        whole = QFit.of(found.rule, readings)
        if best is None or whole.share > best.share:
            best = whole
        if found.differs.any():
            break
    return best


def _first_sample(readings: Readings) -> Ints:
    """Runs of neighbouring steps on which Q moved, and some of each rarer kind of step."""
    moved = np.flatnonzero(readings.has_moved & (np.abs(readings.q_after) < 1e30))
    starts = np.geomspace(_RUN_LENGTH, max(len(moved) - _RUN_LENGTH, _RUN_LENGTH), _RUNS).astype(np.int64)
    places = (np.append(0, starts)[:, None] + np.arange(_RUN_LENGTH)).ravel()
    kinds = (readings.terminated, readings.truncated, readings.reward != 0, ~readings.has_moved)
    rare = [_spread(np.flatnonzero(kind & readings.is_shown), _EXTRA_STEPS) for kind in kinds]
    return np.unique(np.concatenate([moved[places[places < len(moved)]], *rare]))


def _spread(steps: Ints, count: int) -> Ints:
    """Return at most `count` of the steps, evenly spaced."""
    return steps[:: 1 + len(steps) // count]


def _search(sample: Readings, meant: RuleForQ, unstated: Collection[str], most_changes: int) -> QFit | None:
    """Return the first form that accounts for the whole sample, or else the one that comes nearest."""
    best, moved = None, sample.has_moved
    distinct_moves = len(np.unique(np.stack([sample.q, sample.q_after, sample.reward])[:, moved], axis=1).T)
    for form in sorted(_forms(sample, meant, unstated), key=lambda form: form.changes) if len(moved) else ():
        if form.changes >= most_changes + 1:
            break
        if distinct_moves < _MOVES_PER_NUMBER * len(form.free) + _MOVES_FOR_DECAY * bool(form.falls_by):
            continue
        pause()
        for rule in _estimates(sample, form):
            fit = QFit.of(rule, sample)
            if fit.share == 1 and 2 * np.count_nonzero(fit.is_judged & moved) >= min(distinct_moves, _RUN_LENGTH):
                return fit
            # A form that is further from the meant rule has to be clearly better.
            if fit.share < 1 and not form.falls_by and (best is None or 1 - fit.share < (1 - best.share) / 2):
                best = fit
    return best


def _forms(sample: Readings, meant: RuleForQ, unstated: Collection[str]) -> Iterator[_Form]:
    """Yield the meant rule with up to two other choices. The more it has of those, the fewer numbers are free."""
    always = tuple(name for name in ("alpha", "gamma") if name in unstated)
    optional = [name for name in ("alpha", "gamma", "own", "reward") if name not in always]
    choices = list(_other_choices(sample, meant, unstated))
    for count in range(3):
        for chosen in itertools.combinations(choices, count):
            changed = {name: value for _, fields in chosen for name, value in fields.items()}
            if len(changed) < sum(len(fields) for _, fields in chosen):
                continue
            rule, changes = meant._replace(**changed), sum(each for each, _ in chosen)
            # Another target than the meant one has no stated ε.
            is_expected = rule.target == "next_expected"
            fits_epsilon = is_expected and ("epsilon" in unstated or "target" in changed)
            may_be_free = optional + ["epsilon"] * (is_expected and not fits_epsilon)
            most_free = 0 if changes >= 2 else 2 if changes >= 1 else 3
            for extra in itertools.chain(*(itertools.combinations(may_be_free, n) for n in range(most_free + 1))):
                if ("own" in extra and "own" in changed) or ("reward" in extra and len(extra) + count > 1):
                    continue
                free, total = always + extra + ("epsilon",) * fits_epsilon, changes + 1.05 * len(extra)
                yield _Form(total, rule, free, None)
                if "alpha" in free:
                    yield from (_Form(total + 0.2, rule, free, counter) for counter in COUNTERS)
            if set(changed) <= {"target", "after_end"} and not fits_epsilon:
                yield _Form(3.5, rule, ("alpha", *_WEIGHTS), None)


def _other_choices(
    sample: Readings, meant: RuleForQ, unstated: Collection[str]
) -> Iterator[tuple[float, dict[str, Any]]]:
    """Each other choice that could make a difference to these steps, with how much of a change it is."""
    for target in get_args(TargetName):
        if target == "next_tried":
            if meant.target == "next_value" and (sample.next_tried != sample.next_value).any():
                yield 0.3, {"target": target}
        elif target != meant.target:
            is_declared = target in ("next_taken", "next_expected") and "target" in unstated
            yield 0.1 if is_declared else 1.0, {"target": target}
    yield from ((1.0, {"own": 0.0}), (1.0, {"keeps": 0.0}), (1.0, {"own": 0.0, "keeps": 0.0}))
    if np.nan_to_num(sample.rho).any():
        yield from ((1.0, {"rho": weight}) for weight in (0.0, 1.0, -1.0) if weight != meant.rho)
    if (sample.terminated | sample.truncated).any():
        ends = ("terminal-value", "state-reached", "restart-state")
        yield from ((1.0, {"after_end": each}) for each in ends if each != meant.after_end)
    if sample.truncated.any():
        yield 1.0, {"time_limit_ends": True}
    if (sample.duration != 1).any():
        yield 0.1 if "timed" in unstated else 1.0, {"timed": not meant.timed}


def _estimates(sample: Readings, form: _Form) -> Iterator[RuleForQ]:
    """Yield the form with its free numbers estimated, rounded first to few digits and then to more."""
    if not form.free:
        yield form.rule
        return
    rule: RuleForQ | None = form.rule._replace(epsilon=_USUAL_EPSILON) if "epsilon" in form.free else form.rule
    # γ^τ is not linear in γ, nor is γε, and which value a masked maximum reads depends on the numbers.
    is_linear = isinstance(form.rule.tau(sample), float) and form.rule.target != "next_tried"
    is_linear &= not {"gamma", "epsilon"} <= set(form.free)
    for _ in range(1 if is_linear else 4):
        rule = rule and _regressed(sample, form._replace(rule=rule), is_rough=not is_linear)
    if rule is None or ("epsilon" in form.free and not _LEAST_EPSILON < (rule.epsilon or 0) < 1 + _LEAST_EPSILON):
        return
    if "own" in form.free and rule.keeps and not form.falls_by and initial_size(rule.alpha) * rule.own > 1.01:
        # A negative weight for the old entry reads more simply as an assignment.
        rule = rule._replace(keeps=0.0, own=rule.own - 1 / initial_size(rule.alpha))
    tried = set()
    for tolerance in TOLERANCES:
        weights: dict[str, Any] = {
            name: shortest_decimal(getattr(rule, name), tolerance / 2) for name in form.free if name != "alpha"
        }
        if weights.get("epsilon") == 0:  # That would be the maximum.
            continue
        if "alpha" in form.free and not form.falls_by:
            alpha = initial_size(rule.alpha)
            weights["alpha"] = shortest_decimal(alpha, tolerance * abs(alpha))
        if (numbers := tuple(weights.values())) not in tried:
            tried.add(numbers)
            short = rule._replace(**weights)
            yield _with_first_alpha(short, sample, form.falls_by) if form.falls_by else short


def _with_first_alpha(rule: RuleForQ, sample: Readings, counter: Counter) -> RuleForQ:
    moves = rule.moves(sample)
    start = float(moves.sizes[moves.shows_step_size].max(initial=0.0))
    return rule._replace(alpha=UnknownDecay(counter, shortest_decimal(start, 1e-4 * start)))


def _regressed(sample: Readings, form: _Form, *, is_rough: bool) -> RuleForQ | None:
    """The form's rule with its free numbers estimated. None if the steps do not tell them, or are far from any."""
    rule, names = form.rule, [name for name in form.free if name != "alpha"]
    moves, tau, greedy = rule.moves(sample), rule.tau(sample), rule._replace(epsilon=0.0)
    slopes: dict[str, Callable[[], Floats]] = {
        "gamma": lambda: tau * max(abs(rule.gamma), 1e-3) ** (tau - 1) * rule.value(sample),
        "epsilon": lambda: rule.discount(sample) * (rule._replace(epsilon=1.0).value(sample) - greedy.value(sample)),
        "own": lambda: -sample.q,
        "reward": lambda: sample.reward,
        "rho": lambda: -np.nan_to_num(sample.rho) * tau,
        "constant": lambda: np.ones(len(sample.q)),
    }
    # Each step is scaled by its slack, so that all count alike however large their numbers are.
    scale = moves.moved_slack + moves.error_slack + sample.rounding * np.abs(moves.moved)
    table = np.stack([moves.moved, moves.error, *(slopes[name]() for name in names)]) / scale
    usable = np.flatnonzero(np.isfinite(table).all(axis=0) & table[:2].any(axis=0) & sample.is_shown)
    if form.falls_by:
        usable = usable[np.argsort(getattr(sample, form.falls_by)[usable], kind="stable")]
    table = table[:, usable]
    # A term that is 0 on every step keeps the weight that it was meant to have.
    is_seen = [column.any() for column in table[2:]]
    names = list(itertools.compress(names, is_seen))
    moved, error, columns = table[0], table[1], table[2:][np.array(is_seen, bool)]

    if form.falls_by:
        # Neighbours have nearly the same α, so their moves are in the ratio of their errors, whatever α is.
        crossed = np.vstack([error, columns])
        crossed = moved[1:] * crossed[:, :-1] - moved[:-1] * crossed[:, 1:]
        solved = _robust_solution(crossed[1:], -crossed[0], np.abs(moved[1:] * error[:-1]), is_rough)
    elif "alpha" in form.free:
        solved = _robust_solution(np.vstack([error, columns]), moved, np.abs(moved), is_rough)
        if solved is None or abs(solved[0]) < 1e-9:
            return None
        rule, solved = rule._replace(alpha=float(solved[0])), solved[1:] / solved[0]
    else:
        alpha = step_sizes(rule.alpha, sample.only(usable).counts)
        solved = _robust_solution(alpha * columns, moved - alpha * error, np.abs(moved), is_rough)
    if solved is None or not np.isfinite(solved).all():
        return None
    return rule._replace(**{name: getattr(rule, name) + float(by) for name, by in zip(names, solved, strict=True)})


def _robust_solution(columns: Floats, goal: Floats, size: Floats, is_rough: bool) -> Floats | None:
    """Regress `goal` on the columns by iteratively reweighted least squares, so that outliers count for little.

    None if the columns cannot be told apart, or if what is left over is not small beside `size`.
    """
    if len(goal) <= len(columns):
        return None
    solution: Floats = np.zeros(len(columns))
    weights, left = np.ones(len(goal)), np.abs(goal)
    for round_ in range(5 if len(columns) else 0):
        products = (columns * weights) @ columns.T
        lengths = np.sqrt(np.diag(products))
        if not round_ and not np.linalg.det(products / np.outer(lengths, lengths)) > 1e-13:
            return None
        try:
            solution = np.linalg.solve(products, (columns * weights) @ goal).astype(np.float64)
        except np.linalg.LinAlgError:
            break
        left = np.abs(goal - solution @ columns)
        weights = 1 / (1 + (left / (np.sort(left)[len(left) // 2] + 1)) ** 2)
    return solution if is_rough or np.mean(left <= 0.1 * size + 3) >= 0.5 else None
