"""Speed limits, acceleration limits, latency and slip, each only as far as the data show it.

A limit counts as measured if the best model without it fits significantly worse. Otherwise the
estimate is a lower bound: the most that the robot was seen to do.
"""

import math
from typing import NamedTuple

import numpy as np

from qrover.calibration.estimates import Estimate, mark_unobserved
from qrover.calibration.recording import Recording
from qrover.calibration.response import Axis, Response
from qrover.core.arrays import Array
from qrover.core.errors import InputError, warn

_SIGNIFICANT_LOSS_RATIO = 1.02
_MIN_EXPLAINED_FRACTION = 0.5
_MIN_SPEED = 0.01  # m/s or rad/s; a slower axis counts as unused.
_MIN_ACTIVE_FRACTION = 0.01
_LATENCY_RESOLUTION_S = 0.05
_MOVE_DURATION_S, _MIN_MOVE_COUNT = 0.5, 5
_MAX_SLIP = 0.25  # The most that a robot file allows.
_DYNAMIC_PARAMETERS = ("latency", "gain", "acceleration", "deceleration")
_AXIS_KEYS = {
    "linear": ("max_linear_mps", "max_reverse_mps", "max_linear_accel_mps2"),
    "angular": ("max_angular_radps", "max_angular_accel_radps2"),
}


class AxisFit(NamedTuple):
    axis: Axis
    model: Response
    fixed_parameters: tuple[str, ...] = ()

    def is_worse(self, model: Response) -> bool:
        """Return whether `model` fits significantly worse than the fitted one."""
        threshold = _SIGNIFICANT_LOSS_RATIO * self.axis.compute_loss(self.model)
        return self.axis.compute_loss(model) > threshold


def fit_axes(recording: Recording) -> dict[str, AxisFit]:
    """Return the fit of each axis, "linear" and "angular", that was driven."""
    fits = {}
    for index, name in enumerate(_AXIS_KEYS):
        axis = Axis(
            recording.command_times,
            recording.commands[:, index],
            recording.odometry_times,
            recording.velocities[:, index],
        )
        commanded = axis.simulate_velocities(Response(0.0, 1.0, 1e9, 1e9))
        if np.mean(abs(commanded) > _MIN_SPEED) > _MIN_ACTIVE_FRACTION:
            fits[name] = _fit_axis(name, axis, commanded)
    if not fits:
        raise InputError(
            f"the commands are zero for over {1 - _MIN_ACTIVE_FRACTION:.0%} of the bag; record "
            "the robot driving"
        )
    return _share_latency(fits)


def _share_latency(fits: dict[str, AxisFit]) -> dict[str, AxisFit]:
    """Give one axis the latency of the other, if its own cannot be told from its acceleration.

    That happens when a ramp is shorter than the odometry period.
    """
    resolved = [fit for fit in fits.values() if _estimate_acceleration(fit).status == "measured"]
    if len(resolved) != 1:
        return fits
    shared = {}
    for name, fit in fits.items():
        if fit is not resolved[0]:
            axis, start = fit.axis, fit.model._replace(latency=resolved[0].model.latency)
            rates = (axis.peak_speed * np.geomspace(1, 100, 21)).tolist()
            starts = [start._replace(acceleration=rate, deceleration=rate) for rate in rates]
            model = axis.refine_model(min(starts, key=axis.compute_loss), _DYNAMIC_PARAMETERS[1:])
            shared[name] = fit if fit.is_worse(model) else AxisFit(axis, model, ("latency",))
    return fits | shared


def _fit_axis(name: str, axis: Axis, commanded: Array) -> AxisFit:
    if axis.peak_speed < _MIN_SPEED:
        raise InputError(
            f"the odometry shows no {name} motion, though it was commanded; check that the "
            "motors were enabled, and that `cmd_vel=` and `odom=` name this robot's topics"
        )
    model = axis.fit_model()
    residuals = axis.velocities - axis.simulate_velocities(model)
    explained = 1 - abs(residuals).sum() / abs(axis.velocities).sum()
    if explained < _MIN_EXPLAINED_FRACTION:
        is_inverted = commanded @ axis.velocities < -0.5 * (axis.velocities @ axis.velocities)
        cause = (
            "it has the opposite sign; check the motor and encoder wiring"
            if is_inverted
            else f"the model explains {max(explained, 0):.0%} of it; check that `cmd_vel=` and "
            "`odom=` name this robot's topics, and that nothing else commanded the robot"
        )
        raise InputError(f"the odometry's {name} velocity does not follow the commands: {cause}")
    # A speed limit or a timeout that the data do not need is an artifact of the search.
    fit = AxisFit(axis, model)
    for parameters in (["max_positive", "max_negative"], ["max_positive"], ["max_negative"]):
        relaxed = fit.model._replace(**dict.fromkeys(parameters, math.inf))
        if relaxed != fit.model:
            # Start from the gain that matches the steady speeds, since a limit and the gain can
            # stand in for each other.
            unlimited = axis.simulate_velocities(relaxed)
            scale = (axis.velocities @ unlimited) / max(unlimited @ unlimited, 1e-12)
            start = min(
                relaxed,
                relaxed._replace(gain=relaxed.gain * max(scale, 0.1)),
                key=axis.compute_loss,
            )
            relaxed = axis.refine_model(start, Response._fields)
            fit = fit if fit.is_worse(relaxed) else AxisFit(axis, relaxed)
    relaxed = fit.model._replace(timeout=math.inf)
    return fit if fit.is_worse(relaxed) else AxisFit(axis, relaxed)


def estimate_motion(fits: dict[str, AxisFit]) -> dict[str, Estimate]:
    """Return the motion keys of a robot file."""
    estimates: dict[str, Estimate] = {}
    for name, keys in _AXIS_KEYS.items():
        if name not in fits:
            estimates |= mark_unobserved(f"no {name} velocity was commanded", *keys)
            continue
        positive, negative = (_estimate_speed(fits[name], sign) for sign in (1, -1))
        speeds = (
            [positive, negative] if name == "linear" else [_merge_directions(positive, negative)]
        )
        estimates |= zip(keys, [*speeds, _estimate_acceleration(fits[name])], strict=True)
    return estimates | {"latency_s": _estimate_latency(fits), "slip": _estimate_slip(fits)}


def _estimate_speed(fit: AxisFit, sign: int) -> Estimate:
    """Return the limit on commands of this sign, or the largest that the robot followed."""
    limit = fit.model.max_positive if sign > 0 else fit.model.max_negative
    if math.isfinite(limit):
        # With no slower driving the gain is unknown, and only its product with the limit is not.
        is_gain_known = _compute_slip(fit) is not None
        return Estimate(limit if is_gain_known else limit * fit.model.gain)
    modeled = sign * fit.axis.simulate_velocities(fit.model)
    is_followed = sign * fit.axis.velocities > 0.8 * modeled
    reached = float(np.max(modeled, where=is_followed, initial=0)) / fit.model.gain
    if reached < _MIN_SPEED:
        direction = "forward" if sign > 0 else "in reverse"
        return Estimate(None, "unobserved", f"the robot never drove {direction}")
    return Estimate(reached, "lower_bound", "no faster command was held")


def _merge_directions(left: Estimate, right: Estimate) -> Estimate:
    """Return one limit for both turning directions."""
    known = [each for each in (left, right) if each.value is not None]
    if measured := [each for each in known if each.status == "measured"]:
        return min(measured)
    return max(known, default=Estimate(None, "unobserved", "the robot never turned"))


def _estimate_acceleration(fit: AxisFit) -> Estimate:
    """Return the lower of the limits on speeding up and on braking: the navigator assumes both."""
    return min(_estimate_rate(fit, name) for name in ("acceleration", "deceleration"))


def _estimate_rate(fit: AxisFit, name: str) -> Estimate:
    others = [each for each in _DYNAMIC_PARAMETERS if each not in (name, *fit.fixed_parameters)]

    def is_excluded(rate: float) -> bool:
        model = fit.model._replace(**{name: rate})
        return fit.is_worse(model) and fit.is_worse(fit.axis.refine_model(model, others))

    rate = getattr(fit.model, name)
    if is_excluded(2 * rate):
        return Estimate(rate)
    # The search ends at a rate that takes 100 s to reach the peak speed.
    while rate > fit.axis.peak_speed / 100 and not is_excluded(rate / 1.15):
        rate /= 1.15
    return Estimate(
        rate, "lower_bound", "the commands changed too gently, or the odometry rate is too low"
    )


def _estimate_latency(fits: dict[str, AxisFit]) -> Estimate:
    latencies = [
        fit.model.latency
        for fit in fits.values()
        if fit.is_worse(fit.model._replace(latency=fit.model.latency + _LATENCY_RESOLUTION_S))
    ]
    if not latencies:
        return Estimate(None, "unobserved", "the commands have too few abrupt changes")
    return Estimate(max(latencies))


def _estimate_slip(fits: dict[str, AxisFit]) -> Estimate:
    """Return the RMS relative error of a move, on the axis where it is larger."""
    slips = [slip for slip in map(_compute_slip, fits.values()) if slip is not None]
    if not slips:
        return Estimate(None, "unobserved", "no speed below the limits was held for a second")
    if max(slips) > _MAX_SLIP:
        warn(
            f"moves differ from the commands by {max(slips):.0%}, but slip can be at most "
            f"{_MAX_SLIP}; check the wheel radius and separation in the base's driver"
        )
    return Estimate(min(max(slips), _MAX_SLIP))


def _compute_slip(fit: AxisFit) -> float | None:
    """Return the RMS relative error of the moves at a steady speed, or None if they are too few."""
    axis, model = fit.axis, fit.model
    ideal = axis.simulate_velocities(model) / model.gain
    # The command is tracked where an unlimited base would have the same velocity.
    unlimited = axis.simulate_velocities(
        Response(model.latency, 1.0, 1e9, 1e9, timeout=model.timeout)
    )
    is_tracked = (abs(ideal - unlimited) <= 0.1 * abs(ideal)) & (abs(ideal) > 0.2 * axis.peak_speed)
    moves = ((axis.times - axis.times[0]) / _MOVE_DURATION_S).astype(int)
    moves = np.unique(moves, return_inverse=True)[1]
    is_valid = np.bincount(moves, is_tracked) == np.bincount(moves)
    measured = np.bincount(moves, axis.velocities * np.sign(ideal))[is_valid]
    commanded = np.bincount(moves, abs(ideal))[is_valid]
    errors = measured / commanded - 1
    is_moving = errors > -0.8  # A move with almost no motion is a stall or an emergency stop.
    if is_moving.sum() < _MIN_MOVE_COUNT:
        return None
    # The odometry's own noise, as seen at rest, is no slip. 1.48 scales a median to a deviation.
    at_rest = axis.velocities[ideal == 0]
    noise = 1.48 * np.median(abs(at_rest)) if len(at_rest) else 0.0
    variances = errors**2 - noise**2 * np.bincount(moves)[is_valid] / commanded**2
    return math.sqrt(max(variances[is_moving].mean(), 0.0))
