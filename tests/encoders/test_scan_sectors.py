import numpy as np
import pytest

from qrover.encoders.scan_sectors import Sector, parse_sector, rename_indexed_beams


@pytest.mark.parametrize(
    ("sector", "name"),
    [
        (Sector(0), "range_0"),
        (Sector(-45), "range_21"),
        (Sector(22), "range_14.5to29.5deg"),
        (Sector(-15, 30), "range_-30to0deg"),
        (Sector(154.286, 30), "range_139.286to169.286deg"),
    ],
)
def test_name_states_the_sector(sector, name):
    assert sector.name == name
    assert parse_sector(name) == pytest.approx(sector)


@pytest.mark.parametrize("name", ["range_24", "range_9to1deg", "range_0 */", "x", 3])
def test_other_names_are_no_sector(name):
    assert parse_sector(name) is None


def test_indexed_beams_are_renamed_once():
    arrays = {"inputs": np.array(["goal_bearing", "goal_distance", "range_0", "range_2"], "S")}
    renamed = rename_indexed_beams(arrays, [90, 45, -45])
    assert renamed["inputs"].tolist()[2:] == [b"range_6", b"range_21"]
    current = arrays | {"beam_angles_deg": np.array([0, 30])}
    assert rename_indexed_beams(current, [90, 45, -45])["inputs"] is arrays["inputs"]
