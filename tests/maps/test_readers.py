import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from qrover import InputError, Map, Note, load_map
from qrover.maps.grid import FREE, OCCUPIED, UNKNOWN, Pose2D
from qrover.maps.load import resolve_map

KEYS = {
    "image": "m.pgm", "resolution": "1.0", "origin": "[0, 0, 0]", "negate": "0",
    "occupied_thresh": "0.65", "free_thresh": "0.196",
}  # fmt: skip
EXPECTED_CELLS = [[OCCUPIED, UNKNOWN, FREE]]


@pytest.fixture
def write_map(tmp_path):
    (tmp_path / "m.pgm").write_text("P2 3 1 255 0 205 254\n")

    def write_map(**changes):
        lines = [f"{key}: {value}\n" for key, value in (KEYS | changes).items() if value]
        (tmp_path / "m.yaml").write_text("".join(lines))
        return tmp_path / "m.yaml"

    return write_map


def test_gray_205_is_unknown_under_high_free_threshold(write_map):
    with pytest.warns(Note, match="205"):
        assert (
            load_map(write_map(mode="trinary", free_thresh=0.25)).cells.tolist() == EXPECTED_CELLS
        )


def test_nan_yaw_is_zero(write_map):
    with pytest.warns(Note, match="yaw"):
        grid = load_map(write_map(origin="[-1.0, 2.0, -nan]"))
    assert grid.origin.to_map(0.5, 0.5) == (-0.5, 2.5)
    assert grid.get_cell(-0.5, 2.5) == OCCUPIED


def test_yaml_booleans_and_exponents_are_parsed(write_map):
    assert load_map(write_map(negate="false")).cells.tolist() == EXPECTED_CELLS
    assert load_map(write_map(negate="true")).cells.tolist() == [[FREE, OCCUPIED, OCCUPIED]]
    assert load_map(write_map(resolution="5e-2")).resolution == 0.05


def test_missing_image_path_falls_back_to_sibling(write_map, tmp_path):
    path = write_map(image="/home/user/maps/m.pgm")
    with pytest.warns(Note, match="is used"):
        assert load_map(path).cells.tolist() == EXPECTED_CELLS
    (tmp_path / "m.pgm").unlink()
    with pytest.raises(InputError) as error:
        load_map(path)
    assert "/home/user/maps/m.pgm" in str(error.value)
    assert str(tmp_path / "m.pgm") in str(error.value)


def test_origin_yaw_rotates_map(write_map):
    grid = load_map(write_map(origin="[10, 20, 1.5707963]"))
    for column, y in enumerate((20.5, 21.5, 22.5)):
        assert grid.origin.to_map(column + 0.5, 0.5) == pytest.approx((9.5, y), abs=1e-6)
        assert grid.get_cell(9.5, y) == EXPECTED_CELLS[0][column]
    assert grid.get_cell(10.5, 20.5) is None


def make_rgba_image(last_alpha):
    pixels = [[0, 0, 0, 255], [205, 205, 205, 255], [254, 254, 254, last_alpha]]
    return Image.fromarray(np.array([pixels], np.uint8))


def make_palette_image():
    image = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    image.putpalette([0] * 3 + [205] * 3 + [254] * 3)
    return image


@pytest.mark.parametrize(
    ("image", "name", "cells"),
    [
        (make_rgba_image(255), "m.png", EXPECTED_CELLS),
        (Image.fromarray(np.array([[0, 52685, 65278]], np.uint16)), "m.png", EXPECTED_CELLS),
        (make_palette_image(), "m.png", EXPECTED_CELLS),
        (make_palette_image(), "m.bmp", EXPECTED_CELLS),
        (make_rgba_image(0), "m.png", [[OCCUPIED, UNKNOWN, UNKNOWN]]),
    ],
)
def test_image_modes_give_same_cells(write_map, tmp_path, image, name, cells):
    image.save(tmp_path / name)
    assert load_map(write_map(image=name, occupied_thresh=0.9)).cells.tolist() == cells


def test_scale_and_raw_modes(write_map, tmp_path):
    (tmp_path / "m.pgm").write_text("P2 4 1 255 0 100 147 255\n")
    assert load_map(write_map(mode="raw")).cells.tolist() == [[FREE, OCCUPIED, UNKNOWN, UNKNOWN]]
    assert load_map(write_map(mode="Scale")).cells.tolist() == [[OCCUPIED, 91, 50, FREE]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"resolution": None}, "`resolution` is missing"),
        ({"resolution": "0,05"}, "resolution should be a valid number"),
        ({"origin": "[1, 2]"}, r"origin should be \[x, y, yaw\]"),
        ({"mode": "fancy"}, "mode should be"),
        ({"free_thresh": "0.9"}, "swapped"),
    ],
)
def test_invalid_yaml_raises(write_map, changes, cause):
    with pytest.raises(InputError, match=cause):
        load_map(write_map(**changes))


def test_truncated_image_raises(write_map, tmp_path):
    (tmp_path / "m.pgm").write_bytes(b"P5 30 30 255\n" + bytes(400))
    with pytest.raises(InputError, match=r"m\.pgm is cut short"):
        load_map(write_map())


def test_bare_image_requires_resolution(write_map, tmp_path):
    with pytest.raises(InputError, match="`resolution=`"):
        load_map(tmp_path / "m.pgm")
    assert load_map(tmp_path / "m.pgm", 0.5).is_free(1.25, 0.25)


def test_movingai_grid_is_parsed(tmp_path):
    path = tmp_path / "grid.map"
    path.write_bytes(b"type octile\r\nheight 2\r\nwidth 3\r\nmap\r\n.T@\r\nSWG\r\n")
    assert (load_map(path, 1).cells == FREE).tolist() == [[True, False, True], [True, False, False]]
    path.write_text("type octile\nheight 2\nwidth 3\nmap\n...\n.")
    with pytest.raises(InputError, match="row 2 has 1 cells"):
        load_map(path, 1)


@given(*[st.floats(-50, 50)] * 4, st.floats(-math.pi, math.pi))
def test_frame_transforms_are_inverses(x, y, u, v, yaw):
    frame = Pose2D(x, y, yaw)
    assert frame.to_grid(*frame.to_map(u, v)) == pytest.approx((u, v), abs=1e-9)


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize(
    ("path", "free", "occupied"),
    [
        ("tb3_house/house.yaml", 47407, 3535),
        ("nav2_depot/depot.yaml", 170587, 5947),
        ("nav2_warehouse/warehouse.yaml", 1422292, 30951),
        ("f1tenth_berlin/berlin.yaml", 107954, 252046),
    ],
)
def test_public_map_cell_counts(data, path, free, occupied):
    cells = load_map(data / "ros" / path).cells
    assert (np.sum(cells == FREE), np.sum(cells == OCCUPIED)) == (free, occupied)


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize(
    ("name", "free_thresh"), [("m.jpg", 0.25), ("m.jpg", 0.196), ("m.png", 0.25)]
)
def test_compressed_unexplored_space_is_unknown(write_map, tmp_path, name, free_thresh):
    gray = np.full((60, 60), 254, np.uint8)
    gray[17:43, 17:43] = 0
    gray[19:41, 19:41] = 205
    Image.fromarray(gray).save(tmp_path / "m.jpg", quality=80)
    with Image.open(tmp_path / "m.jpg") as image:
        assert np.count_nonzero(np.asarray(image)[gray == 205] != 205) > 100
        image.save(tmp_path / "m.png")
    cells = load_map(write_map(image=name, free_thresh=free_thresh)).cells[::-1]
    assert (cells[gray == 205] == UNKNOWN).all()
    assert (cells[gray == 254] == FREE).mean() > 0.99


def test_thresholds_are_inclusive(write_map, tmp_path):
    (tmp_path / "m.pgm").write_text("P2 2 1 255 191 89\n")
    assert load_map(write_map(mode="scale", free_thresh=0.25)).cells.tolist() == [[FREE, OCCUPIED]]
    (tmp_path / "m.pgm").write_text("P2 3 1 255 0 128 255\n")
    assert load_map(write_map(free_thresh="0", occupied_thresh=1)).cells.tolist() == EXPECTED_CELLS


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_tiff_without_white_level_raises(write_map, tmp_path, dtype):
    Image.fromarray(np.array([[0, 205, 254]], dtype)).save(tmp_path / "m.tiff")
    with pytest.raises(InputError, match="pixels, which define no value for white"):
        load_map(write_map(image="m.tiff"))


def test_yaw_that_moves_a_free_cell_requires_a_choice(write_map):
    path = write_map(origin="[1, 2, 0.5]")
    for source in (path, load_map(path), load_map(path).crop(1)):
        with pytest.raises(InputError, match=r"yaw of 0\.5 rad"):
            resolve_map(source)
    assert resolve_map(path, yaw="apply").origin == (1, 2, 0.5)
    assert resolve_map(load_map(path), yaw="ignore").origin == (1, 2, 0)
    with pytest.raises(InputError, match="yaw must be 'apply' or 'ignore', got 'yes'"):
        load_map(path, yaw="yes")


def test_yaw_keyword_overrides_yaml_key(write_map):
    path = write_map(origin="[1, 2, 0.5]", qrover_yaw="ignore")
    assert resolve_map(path).origin.yaw == 0
    assert resolve_map(path, yaw="apply").origin.yaw == 0.5


def test_subpixel_yaw_and_constructed_map_need_no_choice(write_map):
    assert resolve_map(write_map(origin="[1, 2, 0.3]")).origin.yaw == 0.3
    assert resolve_map(Map("m", np.zeros((9, 9), int), 1, Pose2D(0, 0, 2))).origin.yaw == 2


def test_map_converts_numpy_scalars(write_map, tmp_path):
    assert json.dumps(load_map(tmp_path / "m.pgm", np.float32(0.05)).resolution) == "0.05"
    grid = Map("m", np.zeros((2, 2), int), np.int64(1), np.float32([0.1, 2, 0]))
    assert json.dumps([grid.resolution, grid.origin]) == "[1.0, [0.1, 2.0, 0.0]]"


def test_opencv_header_is_ignored(write_map):
    path = write_map()
    path.write_text(f"%YAML:1.0\n{path.read_text()}")
    assert load_map(path).cells.tolist() == EXPECTED_CELLS
