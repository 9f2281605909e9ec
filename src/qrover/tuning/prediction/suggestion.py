"""`suggest` and `predict`: settings for a task, without tuning."""

from dataclasses import dataclass

from qrover.core.settings import Settings, resolve_settings
from qrover.core.validation import validate_integer
from qrover.runs.learner_setup import get_setting_specs, resolve_learner
from qrover.tasks.registry import TaskLike, open_task
lazy from qrover.tasks.navigation.complexity import Complexity
lazy from qrover.tasks.navigation.portfolio import Prediction


@dataclass(frozen=True)
class Suggestion:
    """Only a map with a goal has `complexity`, and `expected` if it is within the study's range."""

    learner: str
    settings: Settings
    complexity: Complexity | None
    expected: Prediction | None
    beyond: list[str]  # The measures, or "robot", that are outside the study's range.


def predict(task: TaskLike, learner: str | None = None, steps: int | None = None) -> Suggestion:
    """Return the settings of `suggest`, with the map's measures and the expected results."""
    steps = None if steps is None else validate_integer("steps", steps, 1)
    with open_task(task) as task:
        spec = resolve_learner(task, learner)
        settings = resolve_settings(get_setting_specs(task, spec, steps), {})
        details = task.get_tuning_hints(spec).explain_prediction(steps)
    return Suggestion(spec.name, settings, *details)


def suggest(task: TaskLike, learner: str | None = None, steps: int | None = None) -> Settings:
    """Return the settings that should do best in `steps`. They are the defaults of `train`."""
    return predict(task, learner, steps).settings
