"""A simulated base under teleoperation. It shares no code with the calibration."""

import math
from dataclasses import dataclass

import numpy as np

TIME_STEP_S = 0.005


@dataclass(frozen=True)
class Base:
    max_linear_mps: float = 0.46
    max_reverse_mps: float = 0.2
    max_angular_radps: float = 1.9
    max_linear_accel_mps2: float = 0.9
    max_angular_accel_radps2: float = 3.0
    latency_s: float = 0.15
    slip: float = 0.08  # The base moves this much less than it is commanded to.
    timeout_s: float = math.inf
    braking_factor: float = 1.0


def sample_commands(rng, duration_s, max_linear, max_angular, min_linear=None):
    """Return (time, linear, angular) rows at 10 Hz: a joystick held for 1 to 4 s at a time."""
    rows = []
    while len(rows) < duration_s * 10:
        levels = rng.choice([-1, -0.5, 0, 0, 0.3, 0.6, 1, 1], 2) * (max_linear, max_angular)
        levels[0] = levels[0] if min_linear is None else max(levels[0], min_linear)
        rows += [levels] * rng.integers(10, 40)
    return np.column_stack([np.arange(len(rows)) / 10, rows])


def simulate_odometry(base, commands, rng, rate_hz=20, noise=(0.005, 0.01)):
    """Return (time, x, y, heading, linear, angular) rows."""
    times = np.arange(0, commands[-1, 0] + 1, TIME_STEP_S)
    delayed = times - base.latency_s + 1e-9
    indices = np.searchsorted(commands[:, 0], delayed) - 1
    is_active = (indices >= 0) & (delayed - commands[indices, 0] < base.timeout_s)
    lower = -base.max_reverse_mps, -base.max_angular_radps
    upper = base.max_linear_mps, base.max_angular_radps
    targets = commands[indices, 1:].clip(lower, upper) * is_active[:, None] * (1 - base.slip)
    velocities = np.zeros_like(targets)
    for axis, rate in enumerate((base.max_linear_accel_mps2, base.max_angular_accel_radps2)):
        velocity, history = 0.0, []
        for target in targets[:, axis].tolist():
            history.append(velocity)
            is_braking = velocity * (target - velocity) < 0
            limit = rate * TIME_STEP_S * (base.braking_factor if is_braking else 1)
            velocity += min(max(target - velocity, -limit), limit)
        velocities[:, axis] = history
    headings = np.cumsum(velocities[:, 1]) * TIME_STEP_S
    positions = np.cumsum(velocities[:, 0] * np.exp(1j * headings)) * TIME_STEP_S
    velocities += rng.normal(0, noise, velocities.shape)
    rows = np.column_stack([times, positions.real, positions.imag, headings, velocities])
    return rows[:: round(1 / rate_hz / TIME_STEP_S)]


def write_motion(writer, commands, odometry, namespace="", stamped=False):
    for time, linear, angular in commands.tolist():
        writer.write_twist(f"{namespace}/cmd_vel", time, linear, angular, stamped)
    for time, *values in odometry.tolist():
        writer.write_odometry(f"{namespace}/odom", time, values[:3], values[3:])
