"""Maps drawn as text, and naive geometry that shares no code with qrover."""

import math

import numpy as np

from qrover.maps.grid import Map, Pose2D


def make_map_from_text(*rows, resolution=0.2, origin=(0, 0, 0), name="drawn"):
    """`#` is a wall, `?` unexplored, anything else free. The first row is the top."""
    cells = [[{"#": 100, "?": -1}.get(character, 0) for character in row] for row in reversed(rows)]
    return Map(name, np.array(cells, np.int8), resolution, Pose2D(*origin))


def compute_obstacle_distance(occupied, resolution, x, y):
    """Return the distance from a point to the nearest occupied cell's square."""
    rows, columns = np.nonzero(occupied)
    dx = x - np.clip(x, columns * resolution, (columns + 1) * resolution)
    dy = y - np.clip(y, rows * resolution, (rows + 1) * resolution)
    return np.hypot(dx, dy).min()


def cast_ray_naively(occupied, resolution, x, y, angle, max_range):
    for distance in np.arange(0, max_range, resolution / 200):
        row = int((y + distance * math.sin(angle)) // resolution)
        if occupied[row, int((x + distance * math.cos(angle)) // resolution)]:
            return distance
    return max_range


def run_reference_episode(policy, grid, goal, pose, limit=600):
    """Run one episode of a turtlebot3 in the map's frame, and return its outcome."""
    x, y, heading = pose
    policy.reset()
    for _ in range(limit):
        action = policy.act({"x": x, "y": y, "heading": heading})
        if action:
            heading += math.radians(10 if action == 1 else -10)
            continue
        x, y = x + 0.1 * math.cos(heading), y + 0.1 * math.sin(heading)
        if (
            compute_obstacle_distance(grid.cells != 0, grid.resolution, *grid.origin.to_grid(x, y))
            < 0.1
        ):
            return "collision"
        if math.dist((x, y), goal) <= 0.25:
            return "success"
    return "timeout"


def generate_obstacle_mask(seed, shape=(40, 50), density=0.02):
    """Return a mask of scattered occupied cells inside an occupied border."""
    interior = np.random.default_rng(seed).random(np.subtract(shape, 2)) < density
    return np.pad(interior, 1, constant_values=True)
