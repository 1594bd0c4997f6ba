"""The form that defines an experiment: what it shows at first, how it changes, and the spec that it stands for."""

import json
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter

from rlengine import InputError, Learner
from rlengine.experiments import STUDIES, sweeps
from rlengine.experiments.names import value_in_words
from rlengine.experiments.spec import DEFAULT_STEPS, EXPERIMENT_SPEC, MAX_LEARNERS, MAX_SWEPT, ExperimentSpec
from rlengine.experiments.studies import study_named
from rlengine.inputs import Whole, from_json, inside, parse
from rlengine.learning.learner import ReferenceEntry, load_learner
from rlengine.learning.wording import labelled
from rlengine.tasks.presets import NAMED_TASKS
from rlengine.tasks.task import NO_MAX_SIZE, Task, TaskLike, load_task, recommended_for

from ..http.forms import Fields, learner_from, parse_form, under
from ..services import Services

_SIZE_FIELDS = ("runs", "episodes", "max_steps", "seed", "startup", "gain_points")
_OWN, _SESSION, _EXPERIMENT = "own", "session:", "experiment:"
_STEP: TypeAdapter[int] = TypeAdapter(Whole)
CHOICES: dict[str, Any] = {
    "NAMED_TASKS": NAMED_TASKS,
    "STUDIES": STUDIES,
    "MAX_LEARNERS": MAX_LEARNERS,
    "MAX_SWEPT": MAX_SWEPT,
}


class _LearnerControls(BaseModel):
    """How many learners the form has, and which button was pressed to change that."""

    learners: Annotated[int, Field(ge=1, le=MAX_LEARNERS)] = 1
    add: bool = False
    remove: NonNegativeInt | None = None


class ExperimentForm(NamedTuple):
    """What the form shows."""

    fields: Fields
    """The fields as they were typed. `task` is a preset's name, "own" for the JSON in `task_json`, or the task of a
    session or an experiment, as "session:" or "experiment:" and its watch id. A session's may add "@step"."""
    learners: list[Learner]

    @property
    def preset_task(self) -> Task | None:
        return load_task(self.fields["task"]) if self.fields.get("task") in NAMED_TASKS else None

    @property
    def offers_episodes(self) -> bool:
        """Whether to ask about episodes. A preset that has none does not, unless the form already names some."""
        return self.preset_task is None or self.preset_task.table.has_episodes or "episodes" in self.fields

    @property
    def shown_learners(self) -> list[Learner]:
        """The learners, with the preset's recommendation in the hidden fields that another algorithm would reveal."""
        recommended = Learner(**_recommended(self.fields.get("task", _OWN)))
        return [
            each.model_copy(update={name: value for name, value in recommended if name not in each.applicable})
            for each in self.learners
        ]

    @property
    def swept_settings(self) -> dict[str, dict[str, str]]:
        """The settings to choose from, by their owner. Those that the task lacks are offered only if already chosen."""
        offered, chosen = list(sweeps.TASK_SETTINGS), under("sweep", self.fields).values()
        if task := self.preset_task:
            offered = _swept_numbers(task)
        elif self.fields.get("task", _OWN) != _OWN and "source_numbers" in self.fields:
            offered = self.fields["source_numbers"].split()
        of_task = {name: label for name, label in sweeps.TASK_SETTINGS.items() if name in offered or name in chosen}
        return {"Learner": sweeps.LEARNER_SETTINGS, "Task": of_task}


def _swept_numbers(task: Task) -> list[str]:
    return [name for name in sweeps.TASK_SETTINGS if sweeps.task_has(task.spec, name)]


def _form_of(spec: ExperimentSpec, **task_fields: str) -> ExperimentForm:
    """The title is left empty, because it would be wrong for whatever the form is changed to."""
    fields = {name: str(value) for name in _SIZE_FIELDS if (value := getattr(spec, name)) is not None}
    fields["steps"] = str(spec.steps or DEFAULT_STEPS)
    fields |= _label_fields(spec.labels)
    fields |= {f"track.{name}": value for name, value in spec.track or ()}
    for number, (name, values) in enumerate(spec.sweep.items()):
        is_plain = all(isinstance(each, int | float) or str(each).replace("-", "").isalpha() for each in values)
        text = ", ".join(str(each).lower() for each in values) if is_plain else json.dumps(values, ensure_ascii=False)
        fields |= {f"sweep.{number}": name, f"values.{number}": text}
    with inside("task"):
        learners = [load_learner(each, recommended_for(spec.task)) for each in spec.learners]
    return ExperimentForm(fields | (task_fields or {"task": str(spec.task)}), learners)


def _labels(form: Fields, count: int) -> list[str | None]:
    return [form.get(f"labels.{number}") for number in range(count)]


def _label_fields(labels: list[str | None]) -> Fields:
    return {f"labels.{number}": label for number, label in enumerate(labels) if label}


def _task_fields(task: TaskLike, source: str, origin: str) -> Fields:
    """Choose the preset that a stored task is, or else offer the task under the name `source`."""
    task = load_task(task, NO_MAX_SIZE)
    if task.preset:
        return {"task": task.preset.name}
    about = {"source_title": f"{task.title}, {origin}", "source_numbers": " ".join(_swept_numbers(task))}
    return {"task": source, "source": source, **about}


async def first_form(server: Services, query: Fields) -> ExperimentForm:
    """Fill the form in from a `session`, the experiment that it is to be `like`, a `study`, or a preset `task`."""
    if "session" in query:
        async with server.sessions.turn(query["session"]) as turn:
            step = parse(_STEP, query.get("step", turn.run.steps), "step", from_text=True)
            setup, source = turn.run.history.setup_at(step), f"{_SESSION}{turn.session.watch_id}@{step}"
        fields = await server.workers.run(lambda: _task_fields(setup.task, source, "from your session"))
        learners = [labelled(each, setup.task) for each in setup.learners]
        return _form_of(ExperimentSpec(task=setup.task.spec), **fields)._replace(learners=learners)
    if "like" in query:
        spec = await server.experiments.spec(query["like"])
        source = _EXPERIMENT + server.experiments.state(query["like"]).watch_id
        fields = await server.workers.run(lambda: _task_fields(spec.task, source, "as in that experiment"))
        form = _form_of(spec, **fields)
        learners = await server.workers.run(lambda: _labelled(form.learners, spec.task))
        return form._replace(learners=learners)
    given = study_named(query["study"]).spec if "study" in query else {"task": query.get("task", "access-control")}
    return _form_of(parse(EXPERIMENT_SPEC, given))


def _labelled(learners: list[Learner], task: TaskLike) -> list[Learner]:
    """Call the learners' reference states by their labels. The task is built only if there are any."""
    if any(isinstance(each.reference, ReferenceEntry) for each in learners):
        with suppress(InputError):  # Only the tasks of its sweep have to be valid.
            loaded = load_task(task)
            return [labelled(each, loaded) for each in learners]
    return learners


def _learners(form: Fields) -> list[Learner]:
    count = parse_form(_LearnerControls, form).learners
    return [learner_from(form, f"learners.{number}") for number in range(count)]


def _recommended(task: str) -> dict[str, Any]:
    return NAMED_TASKS[task].learner if task in NAMED_TASKS else {}


def _for_another_preset(learner: Learner, before: str, after: str) -> Learner:
    """Keep the settings that the user changed, and take the others from the new preset's recommendation."""
    untouched = load_learner(learner.algorithm, _recommended(before)).settings()
    own = {name: value for name, value in learner.settings().items() if value != untouched.get(name)}
    return load_learner({"algorithm": learner.algorithm, **own}, _recommended(after))


async def _task(server: Services, form: Fields) -> Any:
    task = form.get("task", _OWN)
    if task.startswith(_SESSION):
        key, _, step = task.removeprefix(_SESSION).partition("@")
        async with server.sessions.turn(key) as turn:
            return turn.run.task_at(parse(_STEP, step, "step", from_text=True) if step else None).spec
    if task.startswith(_EXPERIMENT):
        return (await server.experiments.spec(task.removeprefix(_EXPERIMENT))).task
    return await server.workers.run(lambda: from_json(form.get("task_json", ""), "task")) if task == _OWN else task


def _sweep(form: Fields) -> dict[str, Any]:
    sweep = {}
    for number in range(MAX_SWEPT):
        name, values = form.get(f"sweep.{number}"), sweeps.values_from_text(form.get(f"values.{number}", ""))
        if name in sweep:
            raise InputError("sweep", f"{name} is chosen twice")
        if values and not name:
            raise InputError("sweep", f"choose the setting that takes the value {value_in_words(values[0])}")
        if name and not values:
            raise InputError(f"sweep.{name}", "give its values")
        if name:
            sweep[name] = values
    return sweep


def changed_form(form: Fields) -> ExperimentForm:
    """Return the form after a learner was added or removed, or another task was chosen."""
    controls, learners = parse_form(_LearnerControls, form), _learners(form)
    if form.get("task") in NAMED_TASKS:
        if form["task"] != form.get("shown_task"):
            stale = ("track.",) if load_task(form["task"]).table.has_episodes else ("track.", "episodes", "max_steps")
            form = {name: value for name, value in form.items() if not name.startswith(stale)}
        learners = [_for_another_preset(each, form.get("shown_task", ""), form["task"]) for each in learners]
    labels = _labels(form, len(learners))
    if controls.remove is not None and controls.remove < len(learners) > 1:
        del learners[controls.remove], labels[controls.remove]
        form = {name: value for name, value in form.items() if not name.startswith("labels.")} | _label_fields(labels)
    if controls.add and len(learners) < MAX_LEARNERS:
        learners.append(learners[-1])
    return ExperimentForm(form, learners)


async def submitted_spec(server: Services, form: Fields) -> ExperimentSpec:
    """Return the spec that a submitted form describes, or that of the `study` which it names."""
    if "study" in form:
        return parse(EXPERIMENT_SPEC, study_named(form["study"]).spec)
    task, typed = (
        await _task(server, form),
        {name: form[name] for name in ("title", "steps", *_SIZE_FIELDS) if name in form},
    )
    typed.pop("steps" if "episodes" in typed else "max_steps", None)  # The form hides it.

    def parsed() -> ExperimentSpec:
        learners = _learners(form)
        labels = _labels(form, len(learners))
        given = {"task": task, "learners": learners, "labels": labels if any(labels) else [], "sweep": _sweep(form)}
        given["track"] = under("track", form) or None
        return parse(EXPERIMENT_SPEC, given | typed, from_text=True)

    return await server.workers.run(parsed)
