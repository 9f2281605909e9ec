"""Whatever a file holds, a reader gives a valid result or an `InputError`."""

import io
import os
from contextlib import suppress
from random import Random

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import qrover
from qrover import InputError
from qrover.control.goals import load_goals
from qrover.core.file_io import read_arrays
from qrover.core.settings import resolve_settings
from qrover.core.validation import read_yaml
from qrover.learning.q_learning import SETTINGS
from qrover.logs.sensor_log import read_log
from qrover.robot.spec import load_robot

pytestmark = pytest.mark.filterwarnings("ignore::qrover.Note")

ROUND_COUNT = int(os.environ.get("QROVER_FUZZ_ROUNDS", "200"))
FRAGMENTS = [
    *(bytes([item]) for item in b"\0\t\n\r \"#%&'*,-.09:;?[]{|}~\xff"),
    *b"1e999 nan inf -inf 1e-320 999999999999 !!python/name:os.system <<: --- &a *a".split(),
    *(item.encode() for item in ("\ufeff", "\xa0", "²", "٣", "−", '"\\U99999999"', '"\\0"')),
]


def encode_image(image_format, mode):
    file = io.BytesIO()
    Image.fromarray(np.uint8([[0, 205, 254]] * 2)).convert(mode).save(file, image_format)
    return file.getvalue()


def encode_archive():
    file = io.BytesIO()
    np.savez_compressed(file, format=1, table=np.arange(3))
    return file.getvalue()


def check_map(path):
    grid = qrover.load_map(path, None if path.suffix == ".yaml" else 0.1)
    assert grid.cells.dtype == np.int8
    assert -1 <= grid.cells.min() <= grid.cells.max() <= 100
    assert np.isfinite(grid.bounds).all()


def check_goals(path):
    for goal in load_goals(path).values():
        assert len(goal) in (2, 3)
        assert np.isfinite(goal).all()


def check_log(path):
    log = read_log(path, None)
    assert np.isfinite([log.target, *log.columns.values()]).all()


ROWS = "".join(f"{row},{row * 7 % 11 / 4},{row % 3},{'LR'[row % 2]}\n" for row in range(24))
LOG = f"time,range,bumper,action\n{ROWS}"
READERS = {
    "map.yaml": (
        b"image: m.pgm\nresolution: 0.05\norigin: [-1, 2, 0]\nnegate: 0\nmode: scale\n"
        b"occupied_thresh: 0.65\nfree_thresh: 0.196\n",
        check_map,
    ),
    "grid.map": (b"type octile\nheight 2\nwidth 3\nmap\n@.T\n.G.\n", check_map),
    "plain.pgm": (b"P2 3 1 255 0 205 254", check_map),
    "raw.pgm": (encode_image("PPM", "L"), check_map),
    "map.png": (encode_image("PNG", "P"), check_map),
    "map.bmp": (encode_image("BMP", "RGB"), check_map),
    "map.tif": (encode_image("TIFF", "L"), check_map),
    "robot.yaml": (b"radius_m: 0.15\nstep_m: 0.1\nbeams_deg: [0, 45]\n", load_robot),
    "footprint.yaml": (b'footprint: "[[0.3, 0.2], [-0.2, 0.2], [0, -0.2]]"\n', load_robot),
    "goals.yaml": (b"dock: [1.5, -2, 3.1]\nfront desk:\n- 4\n- 5e-1\n", check_goals),
    "settings.yaml": (
        b"alpha: 0.25\nhold: true\nrule: sarsa\ninitial_value: auto\n",
        lambda path: resolve_settings(SETTINGS, read_yaml(path)),
    ),
    "commas.csv": (LOG.encode(), check_log),
    "semicolons.csv": (LOG.replace(",", ";").replace(".", ",").encode(), check_log),
    "spaces.txt": (ROWS.replace(",", "  ").encode(), check_log),
    "arrays.npz": (encode_archive(), read_arrays),
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("parsers")
    (path / "m.pgm").write_bytes(READERS["plain.pgm"][0])
    return path


def corrupt_content(content, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 1, 3, 20, len(content)])
        insertion = rng.choice([b"", rng.randbytes(1), *rng.sample(FRAGMENTS, 4)])
        content = content[:start] + insertion + content[end:]
    return content


@pytest.mark.parametrize("name", READERS)
def test_corrupted_file_is_read_or_rejected(directory, name):
    (original, read), path, rng = READERS[name], directory / name, Random(0)
    path.write_bytes(original)
    read(path)
    for _ in range(ROUND_COUNT // 4 if read is check_log else ROUND_COUNT):
        path.write_bytes(corrupt_content(original, rng))
        with suppress(InputError):
            read(path)


def test_image_format_that_needs_external_program_is_rejected(directory):
    (directory / "script.png").write_bytes(encode_image("EPS", "L"))
    with pytest.raises(InputError, match="not a readable image"):
        check_map(directory / "script.png")


LINE_ENDINGS = st.sampled_from(["\n", "\r\n", "\r"])
BYTE_ORDER_MARKS = st.sampled_from(["", "\ufeff"])


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)), LINE_ENDINGS, BYTE_ORDER_MARKS)
def test_movingai_grid_serialization(directory, free, end, byte_order_mark):
    header = ["type octile", f"height {len(free)}", f"width {free.shape[1]}", "map"]
    rows = map("".join, np.where(free, ".", "@"))
    (directory / "any.map").write_bytes((byte_order_mark + end.join([*header, *rows])).encode())
    assert np.array_equal(qrover.load_map(directory / "any.map", 1).cells[::-1] == 0, free)


@given(
    st.floats(0, 1),
    st.sampled_from(["{}", "{:.17e}", "'{}'", "{}  # Tuned."]),
    LINE_ENDINGS,
    BYTE_ORDER_MARKS,
)
def test_yaml_number_serialization(directory, alpha, template, end, byte_order_mark):
    (directory / "any.yaml").write_bytes(
        f"{byte_order_mark}alpha: {template.format(alpha)}{end}".encode()
    )
    assert resolve_settings(SETTINGS, read_yaml(directory / "any.yaml"))["alpha"] == alpha


@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=20, max_size=20),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    LINE_ENDINGS,
    BYTE_ORDER_MARKS,
)
def test_log_column_serialization(directory, hundredths, separators, end, byte_order_mark):
    values = np.array([1, 0, -1, *hundredths]) / 100
    rows = [f"{value:.2f};{'LR'[row % 2]}" for row, value in enumerate(values)]
    text = end.join(["speed;action", *rows]).translate(str.maketrans(";.", separators))
    (directory / "any.csv").write_bytes((byte_order_mark + text).encode())
    assert read_log(directory / "any.csv", None).columns["speed"] == pytest.approx(values)


@given(
    st.dictionaries(
        st.text(st.characters(categories=["L", "N", "P", "Zs"]), min_size=1),
        st.lists(st.floats(-6, 6), min_size=2, max_size=3),
        min_size=1,
    ),
    st.booleans(),
)
def test_named_goals_serialization(directory, goals, is_flow_style):
    text = yaml.safe_dump(goals, default_flow_style=is_flow_style, allow_unicode=True)
    (directory / "any.yaml").write_text(text, encoding="utf-8")
    assert load_goals(directory / "any.yaml") == {name: tuple(goal) for name, goal in goals.items()}
