import runpy

import numpy as np
import pytest

import export_runners as runners
import qrover
from qrover.encoders.features import FeatureReader
from qrover.encoders.tile_fitting import fit_tile_encoder
from qrover.learning.tile_learner import SETTINGS
from qrover.learning.tile_policy import MAX_WEIGHT, TilePolicy

ACTION_COUNT = 4


def make_policy(feature_count, tiling_count, max_tiles, resolution=1.0):
    """Return a policy with random weights, and rows that include its edges, infinities and NaN."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, feature_count)).astype(np.float32)
    encoder = fit_tile_encoder(rows, np.ones(feature_count), tiling_count, resolution, rng)
    keys = np.unique([encoder.compute_keys(row) for row in rows])
    keys = np.sort(rng.permutation(keys)[:max_tiles])
    weights = rng.integers(MAX_WEIGHT + 1, size=(len(keys), ACTION_COUNT), dtype=np.uint8)
    paths = [(index,) for index in range(feature_count)]
    reader = FeatureReader([f"obs_{index}" for (index,) in paths], paths, [((), feature_count)])
    rows[:100] = rng.choice(encoder.edges.T, 100)
    rows[100:200] = np.nextafter(rows[:100], -np.inf)
    rows[200:206, -1] = np.nan, np.inf, -np.inf, 3e38, -0.0, 1e-45
    return TilePolicy(reader, encoder, keys, weights, np.arange(ACTION_COUNT)), rows[:400]


@pytest.mark.parametrize(
    "run_export",
    [runners.run_c_export, runners.run_python_export, runners.run_micropython_export],
)
@pytest.mark.parametrize(
    "arguments",
    [(5, 16, 3000), (8, 6, 3000, 100.0), (1, 2, 0)],
    ids=["typical", "overflowing keys", "no tiles"],
)
def test_exports_select_the_same_actions(run_export, arguments, tmp_path):
    policy, rows = make_policy(*arguments)
    assert np.array_equal(run_export(policy, rows, tmp_path), runners.run_policy(policy, rows))


@pytest.mark.slow
def test_an_8_bit_chip_selects_the_same_actions(tmp_path):
    policy, rows = make_policy(3, 8, 1000)
    expected = runners.run_policy(policy, runners.mix_pool_rows(rows, 200))
    assert np.array_equal(runners.run_avr_export(policy, rows, 200, tmp_path), expected)
    flash_size, _ = runners.measure_binary_size(policy, tmp_path, "atmega328p")
    assert flash_size <= qrover.export_policy(policy, tmp_path / "policy.h").size


def test_exports_obey_masks(tmp_path):
    policy, rows = make_policy(2, 8, 1000)
    masks = [[bits >> action & 1 for action in range(ACTION_COUNT)] for bits in range(1, 16)]
    rows = rows[195:210]
    expected = [policy.act(row, mask) for row in rows for mask in masks]
    act = runpy.run_path(str(qrover.export_policy(policy, tmp_path / "policy.py").path))["act"]
    assert [act(row, mask) for row in rows for mask in masks] == expected

    qrover.export_policy(policy, tmp_path / "policy.h")
    (tmp_path / "main.c").write_text("""
#include <stdio.h>
#include "policy.h"
int main(void) {
    float row[QROVER_INPUTS];
    while (fread(row, sizeof row, 1, stdin))
        for (int bits = 1; bits < 16; bits++) {
            unsigned char mask[] = {bits & 1, bits & 2, bits & 4, bits & 8};
            printf("%d ", qrover_act_masked(row, mask));
        }
}
""")
    runners.run_tool("gcc", "main.c", directory=tmp_path)
    output = runners.run_tool("./a.out", directory=tmp_path, input=rows.tobytes())
    assert list(map(int, output.split())) == expected


@pytest.mark.parametrize("name", ["policy.h", "policy.py"])
def test_a_default_policy_with_8_features_fits_in_128_kb(name, tmp_path):
    max_tiles = SETTINGS["max_tiles"].default
    policy, _ = make_policy(8, SETTINGS["tilings"].default, max_tiles)
    assert len(policy.keys) == max_tiles
    assert qrover.export_policy(policy, tmp_path / name).size <= 128 * 1024
