"""The likely cause and the remedy of each kind of failure. Backquotes mark code."""

from qrover.core.settings import Settings
from qrover.reports.failures import (
    COLLISION,
    LIMIT_CYCLE,
    OSCILLATION,
    REWARDED_COLLISION,
    ROTATION,
    TIMEOUT,
)
lazy from qrover.tasks.mapless.task import Mapless
lazy from qrover.tasks.navigation.task import Navigation

_TRAIN_LONGER = "Train with more `--steps`, or let `qrover tune` choose the hyperparameters."
_MIN_GOAL_DISCOUNT = 0.01  # A goal that is discounted further is below the estimation error.


def get_navigation_advice(task: Navigation, settings: Settings) -> dict[str, str]:
    returns = task.estimate_returns(settings, task.free_space.max_path_length)
    comparison = f"the path from the farthest start only {returns['arriving']:.4g}"
    advice = {
        REWARDED_COLLISION: (
            f"With these rewards a collision returns {returns['crashing']:.4g}, and {comparison}. "
            "Lower `collision_reward`, or leave it at `auto`."
        ),
        COLLISION: (
            "It passes too close to an obstacle, or has too few samples near it. "
            "Try a larger `margin` or `pose_error`, a smaller `cell`, or more `--steps`."
        ),
        ROTATION: f"Moving forward has the lowest value at every heading. {_TRAIN_LONGER}",
        OSCILLATION: f"At each of two headings it prefers to turn to the other. {_TRAIN_LONGER}",
        LIMIT_CYCLE: f"Its greedy actions lead back to earlier states. {_TRAIN_LONGER}",
        TIMEOUT: f"It is still moving after {task.limit:,} steps. {_TRAIN_LONGER}",
    }
    if settings["gamma"] ** task.max_path_actions < _MIN_GOAL_DISCOUNT:
        cause = (
            f"With `gamma` at {settings['gamma']:g}, a goal {task.max_path_actions:,} steps "
            "away is "
            "discounted to almost nothing. Raise `gamma` towards 1."
        )
    elif returns["spinning"] > returns["arriving"]:
        cause = (
            f"With these rewards turning indefinitely returns {returns['spinning']:.4g}, and "
            f"{comparison}. Lower `turn_reward`."
        )
    else:
        return advice
    return advice | dict.fromkeys((ROTATION, OSCILLATION, LIMIT_CYCLE), cause)


def get_mapless_advice(task: Mapless, settings: Settings) -> dict[str, str]:
    returns = task.estimate_returns(settings)
    return {
        REWARDED_COLLISION: (
            f"With these rewards a collision returns {returns['crashing']:.4g}, and turning from "
            f"a wall as little as {returns['turning']:.4g}. Lower `collision_reward`."
        ),
        COLLISION: (
            "An obstacle lies between its beams, or too close to its side. "
            "Try a larger `stop_margin` or `side_margin`, or more `--steps`."
        ),
        ROTATION: f"Moving forward has the lowest value at every heading. {_TRAIN_LONGER}",
        OSCILLATION: (
            "With no `memory`, its state does not include the previous turn. Set one."
            if settings["memory"] == "none"
            else f"After each turn the opposite one has the higher value. {_TRAIN_LONGER}"
        ),
        LIMIT_CYCLE: (
            "Its state does not include where it has been, so a dead end can trap it. "
            "Where that matters, train with a map."
        ),
        TIMEOUT: (
            f"It is still moving after {task.limit:,} steps, as when it follows a wall in the "
            "longer direction. Where that matters, train with a map."
        ),
    }
