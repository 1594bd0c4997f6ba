"""Exact answers for a task: its best policy, what a given policy earns, and several policies side by side."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from fastapi import Body, Response
from pydantic import Discriminator, Field, Tag, model_validator

from rlengine import Task, exact, load_task
from rlengine.exact.choices import Choice, NamedActions, PolicyRule
from rlengine.exact.sensitivities import SensitivityData, Spread, sensitivity
from rlengine.inputs import DescribedAs, Flag, Fraction, Name, Number, Positive, Spec
from rlengine.tasks.task import TaskSpec

from ..http.downloads import PolicyFormat, policy_download
from ..services import Server, Services
from .replies import api_router, examples, json_reply, sends

router = api_router("Exact answers")


class TaskRequest(Spec):
    task: TaskSpec = Field(description="A preset's name or a spec.")


class ClockedRequest(TaskRequest):
    clock: Literal["time", "decision"] = Field("time", description="A step counts for its duration, or for 1.")


class SolutionRequest(ClockedRequest):
    gamma: Fraction | None = Field(None, description="For the discounted objective. Without it: the average reward.")
    terminal_value: Number = Field(0.0, description="With `gamma`, what the end of an episode is worth.")
    critical_gamma: Flag = Field(False, description="Find the critical γ too. That takes some dozens of solutions.")

    @model_validator(mode="after")
    def _ends_are_discounted(self) -> Self:
        if self.terminal_value and self.gamma is None:
            raise ValueError("terminal_value goes with gamma")
        return self


def _policy_form(policy: object) -> str:
    """Only the task can tell a rule such as `{"limits": […]}` from a policy for a state of that name."""
    if isinstance(policy, dict):
        return "<either>" if policy.keys() & PolicyRule.model_fields.keys() else "<states>"
    return "<choice>" if isinstance(policy, str) else "<states>"


AnyPolicy = Annotated[
    Annotated[Choice, Tag("<choice>")]
    | Annotated[NamedActions, Tag("<states>")]
    | Annotated[dict[str, Any], DescribedAs(PolicyRule | NamedActions), Tag("<either>")],
    Discriminator(_policy_form),
    Field(
        description="As in a comparison, or for each state its equally likely actions or `{action: probability}`. "
        "States with one action may be left out."
    ),
]


class PolicyEvaluationRequest(ClockedRequest):
    policy: AnyPolicy


class SensitivityRequest(TaskRequest):
    policy: AnyPolicy
    parameter: Name = Field("load", description="`load`, `service_time` or, for other kinds, a field such as `slip`.")
    spread: Spread = Field(0.3, description="The largest change each way, as a share of the parameter.")
    tolerance: Fraction = Field(
        0.01, description="The lead, as a share of its gain, at which another policy takes over."
    )


class PolicyExportRequest(TaskRequest):
    policy: AnyPolicy
    format: PolicyFormat = Field("py", description="A Python function, or a table.")


class PolicyComparisonRequest(TaskRequest):
    policies: dict[Name, Choice] | None = Field(None, description="By name. Default: the usual ones for this task.")
    state: Name | None = Field(None, description="Where recovery begins. Default: a full queue, or the worst state.")
    horizon: Positive | None = Field(None, description="How far the curves go, in steps or units of time.")


async def _answer(server: Services, question: TaskRequest, work: Callable[[Task], object]) -> Response:
    return await server.workers.run(lambda: json_reply(work(load_task(question.task, server.settings.max_size))))


_SOLUTIONS = examples(
    average_reward={"task": "access-control"},
    discounted={"task": "forest", "gamma": 0.9},
    critical_gamma={"task": "two-cycles", "critical_gamma": True},
)
_EVALUATIONS = examples(
    coin_flip={"task": "two-traps", "policy": {"start": ["burst", "steady"]}},
    probabilities={"task": "jobs", "policy": {"idle": {"quick": 0.95, "long": 0.05}}},
    limit_rule={"task": "server-pool", "policy": {"limits": [6, 5, 2]}},
)
_COMPARISONS = examples(
    equal_gains={"task": "waiting-line", "policies": {"two": {"limit": 2}, "three": {"limit": 3}}, "state": "10"},
    thresholds={"task": "access-control", "policies": {"all": "accept-all", "picky": {"thresholds": [None, 4, 1, 1]}}},
)
_LIMIT_RULES = examples(pool={"task": "server-pool"})
_SENSITIVITIES = examples(load={"task": "server-pool", "policy": {"limits": [6, 5, 2]}})
_EXPORTS = examples(
    function={"task": "server-pool", "policy": "best-limits"},
    table={"task": "forest", "policy": "best", "format": "csv"},
)


@router.post("/solutions", summary="Solve a task", response_model=exact.SolutionData)
async def solve(server: Server, question: Annotated[SolutionRequest, Body(openapi_examples=_SOLUTIONS)]) -> Response:
    """`policy` holds all best actions, and `gain` is what it earns.

    With `gamma`, `q` is Q*. Without it, `q` holds relative values, and actions rank first by the gain they lead to.
    If a part cannot be worked out, the rest is still given, and `missing` says why.
    """
    timed = question.clock == "time"

    def work(task: Task) -> object:
        solution = exact.solve(task, question.gamma, timed=timed, terminal_value=question.terminal_value)
        data = solution.as_dict()
        if question.critical_gamma:
            exact.add_critical_gamma(data, solution)
        return data

    return await _answer(server, question, work)


@router.post("/evaluations", summary="Evaluate a policy", response_model=exact.PolicyEvaluationData)
async def evaluate_policy(
    server: Server, question: Annotated[PolicyEvaluationRequest, Body(openapi_examples=_EVALUATIONS)]
) -> Response:
    """Its gain and bias in each state, and its recurrent classes. `bias` is null if it is beyond reach."""
    timed = question.clock == "time"
    return await _answer(server, question, lambda task: exact.evaluate(task, question.policy, timed=timed).as_dict())


@router.post("/policy-comparisons", summary="Compare policies", response_model=exact.ComparisonData)
async def compare_policies(
    server: Server, question: Annotated[PolicyComparisonRequest, Body(openapi_examples=_COMPARISONS)]
) -> Response:
    """Each one's gain, its service by class, and its expected cumulative reward from the start and from `state`."""

    def work(task: Task) -> object:
        return exact.compare_policies(task, question.policies, state=question.state, horizon=question.horizon).as_dict()

    return await _answer(server, question, work)


@router.post("/limit-rules", summary="Find the best limit rule", response_model=exact.LimitRuleData)
async def find_limit_rule(
    server: Server, question: Annotated[TaskRequest, Body(openapi_examples=_LIMIT_RULES)]
) -> Response:
    """For a pool, a line or a queue. Class k is admitted while fewer than `limits[k]` jobs are present in all."""
    return await _answer(server, question, lambda task: exact.best_limit_rule(task).as_dict())


@router.post("/sensitivities", summary="See whether a policy holds", response_model=SensitivityData)
async def vary_task(
    server: Server, question: Annotated[SensitivityRequest, Body(openapi_examples=_SENSITIVITIES)]
) -> Response:
    """Its gain as a parameter changes, beside the best for each case, and the changes at which to replace it."""

    def work(task: Task) -> object:
        limits = {"spread": question.spread, "tolerance": question.tolerance}
        return sensitivity(task, question.policy, question.parameter, **limits).as_dict()

    return await _answer(server, question, work)


@router.post("/policy-exports", **sends("text/plain"), summary="Download a policy")
async def export_policy(
    server: Server, question: Annotated[PolicyExportRequest, Body(openapi_examples=_EXPORTS)]
) -> Response:
    """As a Python function that needs no package, or as CSV."""
    return await server.workers.run(
        lambda: policy_download(load_task(question.task, server.settings.max_size), question.policy, question.format)
    )
