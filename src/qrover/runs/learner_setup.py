"""The learner for a task, and the settings that it has there."""

from collections.abc import Collection

from qrover.core.errors import InputError
from qrover.core.settings import SearchSpace, Setting, Settings, resolve_settings
from qrover.learning.learner import LearnerSpec
from qrover.learning.registry import get_learner_spec
from qrover.tasks.registry import TaskLike, open_task
from qrover.tasks.task import Task
lazy from qrover.agent.task_selection import select_task_features


def resolve_learner(task: Task, name: str | None, overrides: Collection[str] = ()) -> LearnerSpec:
    """Return the named learner, or the task's default for the settings named in `overrides`."""
    spec = get_learner_spec(task.choose_learner(overrides) if name is None else name)
    if spec.uses_raw_features and not task.has_raw_features:
        raise InputError(
            f"the learner {spec.name!r} needs a Gymnasium environment; for {task.name}, "
            "`learner=` must be 'model' or 'q'"
        )
    return spec


def count_setup_steps(task: Task, learner: LearnerSpec, steps: int | None) -> int:
    """Return how many of a budget's `steps` `get_setting_specs` spends on random samples."""
    return 0 if learner.uses_raw_features else task.count_setup_steps(steps)


def get_setting_specs(task: Task, learner: LearnerSpec, steps: int | None) -> dict[str, Setting]:
    """Return every setting of `learner` on `task`, with defaults for a budget of `steps`."""
    if learner.uses_raw_features:
        return task.get_setting_specs(learner, steps)
    task.collect_setup_samples(steps)
    if task.selects_sensors:
        sensors = select_task_features(task, task.count_setup_steps(steps))  # type: ignore[arg-type]
        learner = learner._replace(settings=learner.settings | {"sensors": Setting(sensors, None)})
    return task.get_setting_specs(learner, steps)


def defaults(task: TaskLike, learner: str | None = None) -> Settings:
    """Return the settings that do best over all tasks of this kind; `suggest` fits them to one."""
    with open_task(task) as task:
        spec = resolve_learner(task, learner)
        single_best = task.get_tuning_hints(spec).get_single_best_settings()
        return resolve_settings(get_setting_specs(task, spec, None), single_best)


def search_space(task: TaskLike, learner: str | None = None) -> SearchSpace:
    """Return the settings that tuners search, each with a `Range` or a `Choice`."""
    with open_task(task) as task:
        specs = get_setting_specs(task, resolve_learner(task, learner), None)
    return {name: setting.search for name, setting in specs.items() if setting.search}
