import math

import numpy as np
import pytest

from qrover.maps.raycast import allocate_rays, cast_ray, cast_rays, make_obstacle_grid
from reference_geometry import cast_ray_naively, generate_obstacle_mask


def cast_all(occupied, x, y, angles, max_range):
    rays, count = allocate_rays()[0], len(angles)
    rays.dx[:count], rays.dy[:count], rays.max_range[:] = np.cos(angles), np.sin(angles), max_range
    cast_rays(make_obstacle_grid(occupied, 0.05), x, y, rays, count)
    return rays.range[:count].clip(max=max_range)


@pytest.mark.parametrize("seed", range(5))
def test_both_casters_match_naive_marching(seed):
    occupied, rng = generate_obstacle_mask(seed), np.random.default_rng(seed)
    (x, y), angles = rng.uniform(0.1, 1.9, 2), rng.uniform(0, math.tau, 12)
    expected = pytest.approx(
        [cast_ray_naively(occupied, 0.05, x, y, angle, 1.2) for angle in angles], abs=1e-3
    )
    assert cast_all(occupied, x, y, angles, 1.2) == expected
    assert [cast_ray(occupied, 0.05, x, y, angle, 1.2) for angle in angles] == expected


def test_rays_along_cell_boundaries_end_at_the_border():
    ranges = cast_all(np.zeros((40, 40), bool), 0.5, 1.0, np.arange(4) * math.pi / 2, 9)
    assert ranges == pytest.approx([1.45, 0.95, 0.45, 0.95], abs=1e-5)


@pytest.mark.parametrize("x", [-5.0, 0.01, math.nan])
def test_origin_outside_the_free_space_gives_zero(x):
    assert cast_all(np.zeros((40, 40), bool), x, 1.0, [0.3], 9) == [0]
