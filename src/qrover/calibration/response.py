"""How one axis of a base responds to velocity commands, and the fit of that model.

A command takes effect after `latency`, is clipped to the speed limits and multiplied by `gain`.
The velocity approaches it at a limited rate. This is the navigator's model (robot/dynamics.py),
with two additions that real bases need: a separate limit for braking, and a watchdog that
commands zero once no command has arrived for `timeout`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.robot.dynamics import clip

_MAX_LATENCY_S = 1.5
_MIN_TIMEOUT_S = 0.2  # A timeout within the command period would imitate a lower acceleration.
_RESIDUAL_SCALE = 0.05  # As a fraction of the peak speed. Larger residuals count as outliers.
_LOSS_FLOOR = 0.005  # Keeps ratios of losses meaningful on data with no noise.
# A constant command that is followed at half its speed fits a low gain and a speed limit equally
# well. This weight decides for the limit once the gain is off by more than a third.
_GAIN_PRIOR = 0.2


class Response(NamedTuple):
    """Seconds, and the axis's own units: m/s and m/s², or rad/s and rad/s². All are positive."""

    latency: float
    gain: float
    acceleration: float
    deceleration: float
    max_positive: float = math.inf
    max_negative: float = math.inf
    timeout: float = math.inf


@inline
def _advance_velocity(velocity: float, target: float, duration: float, model: Response) -> float:
    if velocity * (target - velocity) < 0:
        end = target if velocity * target > 0 else 0.0
        braking_time = abs(end - velocity) / model.deceleration
        if braking_time >= duration:
            return velocity - math.copysign(model.deceleration * duration, velocity)
        velocity, duration = end, duration - braking_time
    limit = model.acceleration * duration
    return clip(target, velocity - limit, velocity + limit)


@kernel
def _fill_velocities(
    model: Response, command_times: Array, commands: Array, times: Array, velocities: Array
) -> None:
    """Fill `velocities` at `times`, exactly: the target is constant between events."""
    now, expiry = min(times[0], command_times[0]), math.inf
    velocity, target, command_index = 0.0, 0.0, 0
    for index in range(len(times)):
        while True:
            arrival = math.inf
            if command_index < len(commands):
                arrival = command_times[command_index] + model.latency
            event_time = min(arrival, expiry, times[index])
            velocity = _advance_velocity(velocity, target, max(event_time - now, 0.0), model)
            now = event_time
            if event_time == times[index]:
                break
            if arrival <= expiry:
                clipped = clip(commands[command_index], -model.max_negative, model.max_positive)
                target, expiry = model.gain * clipped, arrival + model.timeout
                command_index += 1
            else:
                target, expiry = 0.0, math.inf
        velocities[index] = velocity


class Axis:
    """The commands and measured velocities of one axis, all of shape (n,)."""

    def __init__(
        self, command_times: Array, commands: Array, times: Array, velocities: Array
    ) -> None:
        self.command_times, self.commands = command_times, np.ascontiguousarray(commands)
        self.times, self.velocities = times, np.ascontiguousarray(velocities)
        self.peak_speed = float(np.quantile(abs(velocities), 0.99))

    def simulate_velocities(self, model: Response) -> Array:
        """Return the modeled velocity at each odometry time."""
        velocities = np.empty(len(self.times))
        model = Response(*map(float, model))
        _fill_velocities(model, self.command_times, self.commands, self.times, velocities)
        return velocities

    def compute_loss(self, model: Response) -> float:
        """Return the mean Cauchy loss, which a stalled or lifted robot hardly affects."""
        if model.timeout < _MIN_TIMEOUT_S:
            return math.inf
        residuals = (self.simulate_velocities(model) - self.velocities) / (
            _RESIDUAL_SCALE * self.peak_speed
        )
        loss = float(np.log1p(residuals**2).mean()) + _LOSS_FLOOR
        return loss * (1 + _GAIN_PRIOR * (model.gain - 1) ** 2)

    def refine_model(self, model: Response, names: Sequence[str]) -> Response:
        """Return the nearest minimum of the loss over the parameters in `names`."""
        names = [name for name in names if math.isfinite(getattr(model, name))]
        start = np.array([getattr(model, name) for name in names])
        is_latency = np.array(names) == "latency"

        def decode(steps: Array) -> Response:
            # Latency may be zero, so it moves in tenths of a second; the rest move by factors.
            scaled = start * np.exp(np.clip(steps, -3, 3))
            values = np.where(is_latency, abs(start + 0.1 * steps), scaled)
            return model._replace(**dict(zip(names, values.tolist(), strict=True)))

        simplex = 0.1 * np.eye(len(names) + 1, len(names), -1)
        options = {"initial_simplex": simplex, "xatol": 5e-3, "fatol": 1e-5}
        result = minimize(
            lambda steps: self.compute_loss(decode(steps)),
            simplex[0],
            method="Nelder-Mead",
            options=options,
        )
        return decode(result.x)

    def fit_model(self) -> Response:
        """Return the best model: a coordinate search over wide grids, then a local refinement."""
        rates = self.peak_speed * np.geomspace(0.1, 50, 19)
        limits = np.append(math.inf, self.peak_speed * np.geomspace(1.4, 0.08, 48))
        grids = {
            "timeout": np.append(math.inf, np.geomspace(5, _MIN_TIMEOUT_S, 15)),
            "latency": np.linspace(0, _MAX_LATENCY_S, 31),
            "acceleration": rates,
            "deceleration": rates,
            "max_positive": limits,
            "max_negative": limits,
            "gain": np.linspace(0.3, 1.7, 57),
        }
        model = Response(0.1, 1.0, 3 * self.peak_speed, 3 * self.peak_speed)
        for _ in range(2):
            for name, grid in [*grids.items()] * 2:
                candidates = [model._replace(**{name: value}) for value in grid.tolist()]
                model = min([model, *candidates], key=self.compute_loss)
            model = self.refine_model(model, Response._fields)
        return model
