import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from qrover.core.errors import InputError
from qrover.core.file_io import (
    GENERATED_MARKER,
    check_no_foreign_files,
    check_replaceable,
    read_arrays,
    write_arrays,
    write_yaml,
)

IMAGE = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8))
FOREIGN_WRITERS = {
    "notes.txt": lambda path: path.write_text(f"To do:\ncheck what is {GENERATED_MARKER}"),
    "map.png": IMAGE.save,
    "map.gif": IMAGE.save,
    "data.npz": lambda path: np.savez(path, values=[1], format=1),
}


@pytest.mark.parametrize("name", FOREIGN_WRITERS)
@pytest.mark.parametrize("write", [write_yaml, write_arrays])
def test_writers_keep_foreign_files(tmp_path, name, write):
    FOREIGN_WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    with pytest.raises(InputError, match="was not written by qrover"):
        write(path, {"a": 1})
    assert path.read_bytes() == content


def test_empty_and_marked_files_are_replaced(tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", GENERATED_MARKER)
    IMAGE.save(tmp_path / "plot.png", pnginfo=info)
    IMAGE.save(tmp_path / "plot.gif", comment=GENERATED_MARKER)
    write_yaml(tmp_path / "settings.yaml", {"a": 1})
    write_arrays(tmp_path / "agent.npz", {"a": np.array(1)})
    (tmp_path / "empty").touch()
    for path in list(tmp_path.iterdir()):
        write_arrays(path, {"b": np.array(2)})
        assert read_arrays(path) == {"b": 2}


def test_write_follows_symbolic_link(tmp_path):
    (tmp_path / "target").touch()
    (tmp_path / "link").symlink_to("target")
    write_yaml(tmp_path / "link", {"a": 1})
    assert (tmp_path / "target").read_text().endswith("a: 1\n")


def test_directory_is_not_replaceable(tmp_path):
    with pytest.raises(InputError, match="is a directory"):
        check_replaceable(tmp_path)


def test_directory_check_names_first_foreign_file(tmp_path):
    for name in (".DS_Store", "result.json", "thesis.tex"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"holds thesis\.tex, which is not part of a run"):
        check_no_foreign_files(tmp_path, lambda name: name == "result.json", "a run")
