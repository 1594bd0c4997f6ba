"""What the page Compare policies shows: the comparison, and a picture on which a visitor sets a policy by hand."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple
from urllib.parse import parse_qsl, urlencode

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from rlengine import InputError, Task
from rlengine.arrays import Bools
from rlengine.evaluation.answers import solution
from rlengine.exact import Unsolvable, compare_policies
from rlengine.exact.choices import USUAL_GAMMA, ChoiceLike, best_choices, chosen_policy
from rlengine.exact.policies import PairPolicy
from rlengine.exact.sensitivities import Sensitivity, sensitivity
from rlengine.inputs import Fraction, Positive, Whole, listing
from rlengine.learning.agent import Agent
from rlengine.tasks.table import Table

from ..http.downloads import PolicyFormat
from ..http.forms import parse_form
from ..kinds import presenter_of
from ..kinds.presenter import RuleForm
from .charts import Chart
from .learners import SIDE_NAMES
from .paint import policy_paint
from .policies import ComparisonView
from .sensitivity import sensitivity_chart, sensitivity_table
from .worlds.world import World, around

_BY_HAND = "Set by hand"
_AS_IT_WAS = ", as it was"
_MOST_SUGGESTIONS = 500


class PolicyPageQuery(BaseModel):
    """What a visitor has set, besides the inputs for the kind's own rules."""

    step: Whole | None = None
    sent: bool = Field(False, description="The form was sent, so an empty field is not a missing one.")
    gamma: Fraction | None = None
    state: str | None = None
    horizon: Positive | None = None
    base: str = Field("", description="The policy that the clicks change.")
    base_settings: str = Field("", description="γ and the rules' inputs as they were at the first click, as a query.")
    clicks: Annotated[list[Whole], BeforeValidator(lambda text: re.findall(r"[^\s,;]+", text))] = []
    focus: Whole | None = None
    row: Whole | None = None
    column: Whole = 0
    chosen: str = Field("", description="The policy to vary or to download.")
    vary: str | None = None
    download: PolicyFormat | None = None


@dataclass(frozen=True)
class PolicyPage:
    view: ComparisonView
    world: World
    asked: PolicyPageQuery
    """With the defaults that were used filled in."""
    rule_form: RuleForm
    bases: list[str]
    """The policies from which one can be set by hand."""
    sensitivity: Sensitivity | None

    @property
    def best_in_words(self) -> list[str]:
        return presenter_of(self.view.task).describe_policy(solution(self.view.task, None).policy)

    @property
    def sensitivity_table(self) -> tuple[list[str], list[list[str]]] | None:
        return sensitivity_table(self.sensitivity) if self.sensitivity else None

    @property
    def sensitivity_chart(self) -> Chart | None:
        return sensitivity_chart(self.sensitivity, self.asked.chosen) if self.sensitivity else None

    @property
    def suggestions(self) -> list[str]:
        """The labels of states to recover from."""
        task = self.view.task
        return [task.label(state) for state in range(min(len(task.table.states), _MOST_SUGGESTIONS))]

    @property
    def pickable(self) -> list[tuple[int, str, str]]:
        """Pairs to choose with the keyboard: those around the picture's, from the states that have a choice."""
        task, table = self.view.task, self.view.task.table
        pairs = np.flatnonzero((np.diff(table.pair_start) > 1)[table.pair_state])
        middle = int(np.searchsorted(pairs, self.asked.focus or 0))
        return [
            (pair, task.label(int(table.pair_state[pair])), table.actions[table.pair_action[pair]])
            for pair in pairs[around(middle, _MOST_SUGGESTIONS, len(pairs))].tolist()
        ]


class _Offer(NamedTuple):
    asked: PolicyPageQuery
    rule_form: RuleForm
    choices: dict[str, ChoiceLike]
    bases: list[str]
    drawn: Bools


def policy_page(task: Task, fields: Mapping[str, str], agents: Sequence[Agent] = ()) -> PolicyPage:
    """Compare the policies that the page's `fields` ask for, and those that `agents` have learned."""
    asked, rule_form, choices, bases, drawn = _offer(task, fields, agents)
    presenter, solver = presenter_of(task), partial(solution, task)
    comparison = compare_policies(task, choices, state=asked.state, horizon=asked.horizon, solver=solver)
    compared = [each.name for each in comparison.policies]
    simple = [name for name in compared if isinstance(choices[name], str) and choices[name] == "best-limits"]
    chosen = asked.chosen if asked.chosen in compared else (simple or compared)[0]
    varied = sensitivity(task, comparison[chosen].policy, asked.vary) if asked.vary else None

    zoomed = None if asked.row is None else presenter.focus_at(asked.row, asked.column)
    focus = asked.focus if zoomed is None else zoomed
    world = presenter.world(policy_paint(drawn, _BY_HAND if asked.clicks else asked.base), focus)
    used = asked.model_copy(update={"focus": focus, "chosen": chosen})
    return PolicyPage(ComparisonView(task, comparison), world, used, rule_form, bases, varied)


def chosen_on_page(task: Task, fields: Mapping[str, str], agents: Sequence[Agent] = ()) -> PairPolicy:
    """Return the policy that the page with these `fields` names in its field `chosen`."""
    offer = _offer(task, fields, agents)
    if offer.asked.chosen not in offer.choices:
        raise InputError("chosen", f"choose from {listing(offer.choices)}")
    return chosen_policy(task.table, offer.choices[offer.asked.chosen], partial(solution, task))


def _offer(task: Task, fields: Mapping[str, str], agents: Sequence[Agent]) -> _Offer:
    """Work out which policies the page holds, the one that is set by hand among them."""
    asked, solver = parse_form(PolicyPageQuery, fields), partial(solution, task)
    presenter, learned = presenter_of(task), _learned_policies(agents)
    gamma = _usual_gamma(task, agents) if asked.gamma is None and not asked.sent else asked.gamma
    rule_form = presenter.rule_form(fields, solver(None).policy, was_sent=asked.sent)
    choices = {**best_choices(gamma), **rule_form.rules, **learned}
    policies = {}
    for name, choice in choices.items():
        with suppress(Unsolvable):  # The comparison names it as missing.
            policies[name] = chosen_policy(task.table, choice, solver) > 0

    base, base_settings = asked.base.removesuffix(_AS_IT_WAS), asked.base_settings
    earlier = _earlier_choices(task, base_settings) if asked.clicks and base_settings else {}
    if base in earlier:
        # The clicks were made on that policy, so changing γ or a rule afterwards must not replace it.
        policy = chosen_policy(task.table, earlier[base], solver) > 0
        if not np.array_equal(policy, policies.get(base, [])):
            base += _AS_IT_WAS if base in policies else ""
            policies[base] = policy
    else:
        typed = {"gamma": "" if gamma is None else gamma, **{each.name: each.value for each in rule_form.inputs}}
        base_settings = urlencode(typed)
        if base not in policies:
            discounted = (name for name in policies if base.startswith("Best at") and name.startswith("Best at"))
            base = next(iter([*discounted, *learned, *policies]))
    drawn = _after_clicks(task.table, policies[base], asked.clicks)
    if asked.clicks:
        choices[_BY_HAND] = drawn
    used = asked.model_copy(update={"gamma": gamma, "base": base, "base_settings": base_settings})
    return _Offer(used, rule_form, choices, list(policies), drawn)


def _learned_policies(agents: Sequence[Agent]) -> dict[str, Bools]:
    if len(agents) == 1:
        return {"Learned": agents[0].policy}
    return {
        f"Learned by {SIDE_NAMES[side]}: {agent.learner.traits.title}": agent.policy
        for side, agent in enumerate(agents)
    }


def _earlier_choices(task: Task, settings: str) -> dict[str, ChoiceLike]:
    """Return the policies that the page offered when its inputs held `settings`."""
    fields = dict(parse_qsl(settings))
    rule_form = presenter_of(task).rule_form(fields, solution(task, None).policy, was_sent=True)
    return {**best_choices(parse_form(PolicyPageQuery, fields).gamma), **rule_form.rules}


def _usual_gamma(task: Task, agents: Sequence[Agent]) -> float:
    """Return the γ of the first learner that discounts, or else the one that a preset recommends."""
    gammas = [agent.learner.gamma for agent in agents if agent.learner.traits.discounts]
    gammas.append(task.preset.learner.get("gamma", 1) if task.preset else 1)
    return next((each for each in gammas if each < 1), USUAL_GAMMA)


def _after_clicks(table: Table, policy: Bools, clicks: list[int]) -> Bools:
    """A click makes a pair its state's only action. If it is that already, the next action takes over."""
    policy = policy.copy()
    for pair in clicks:
        if pair >= table.pair_count:
            raise InputError("clicks", f"this task has no pair {pair}")
        first, last = table.pair_start[table.pair_state[pair] + np.arange(2)]
        passes_on = policy[pair] and policy[first:last].sum() == 1
        policy[first:last] = False
        policy[first + (pair - first + passes_on) % (last - first)] = True
    return policy
