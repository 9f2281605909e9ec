import errno
import itertools
import os
import shutil

import numpy as np
import pytest

import qrover
from qrover import InputError, Note
from qrover.runs import run_directory
from qrover.runs.run_directory import FILES
from reference_geometry import make_map_from_text


@pytest.fixture
def directory(frozen_lake_run, tmp_path):
    return frozen_lake_run.save(tmp_path / "run")


@pytest.fixture(scope="module")
def other_run():
    return qrover.train("gym:FrozenLake-v1", "q", steps=5000, seed=5)


def list_names(directory):
    return {path.name for path in directory.iterdir()}


def test_replaced_run_moves_to_numbered_sibling(frozen_lake_run, other_run, directory, tmp_path):
    (tmp_path / "run-2").write_text("the user's")
    with pytest.warns(Note, match="the earlier run in .*run is now .*run-3"):
        other_run.save(directory)
    assert qrover.load(directory).seed == 5
    assert qrover.load(tmp_path / "run-3").result == frozen_lake_run.result
    assert list_names(tmp_path / "run-3") == list_names(directory)
    assert (tmp_path / "run-2").read_text() == "the user's"


def test_overwrite_discards_earlier_run(other_run, directory, tmp_path):
    other_run.save(directory, overwrite=True)
    assert qrover.load(directory).seed == 5
    assert list_names(tmp_path) == {"run"}


def test_saving_same_run_again_makes_no_copy(frozen_lake_run, directory, tmp_path):
    frozen_lake_run.save(directory)
    assert list_names(tmp_path) == {"run"}


def test_failed_copy_leaves_earlier_run_unchanged(other_run, directory, tmp_path, monkeypatch):
    def fail_to_copy(*_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(shutil, "copy2", fail_to_copy)
    with pytest.raises(InputError, match="No space left"):
        other_run.save(directory)
    assert qrover.load(directory).seed == 0
    assert list_names(tmp_path) == {"run"}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("failing_call", [0, 3, 5])
def test_failed_save_leaves_earlier_run(
    frozen_lake_run, other_run, directory, monkeypatch, error, failing_call
):
    call_indices = itertools.count()

    def fail_once(_):
        if next(call_indices) == failing_call:
            raise error

    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises((KeyboardInterrupt, InputError)):
        other_run.save(directory)
    assert np.array_equal(qrover.load(directory).q, frozen_lake_run.q)
    assert list_names(directory) <= set(FILES)


def test_interrupted_commit_leaves_new_run_complete(
    frozen_lake_run, other_run, directory, monkeypatch
):
    def move_one_file(path):
        if (path / ".ready").exists():
            shutil.move(path / ".ready/policy.npz", path / "policy.npz")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run_directory, "_commit_staged_files", move_one_file)
        with pytest.raises(KeyboardInterrupt):
            other_run.save(directory, overwrite=True)
    loaded = qrover.load(directory)
    assert loaded.seed == 5
    assert np.array_equal(loaded.policy.table, other_run.policy.table)
    assert qrover.load(frozen_lake_run.save(directory, overwrite=True)).seed == 0


@pytest.mark.parametrize("name", ["notes.txt", "report.html", "result.json"])
def test_save_rejects_directory_with_foreign_files(frozen_lake_run, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=f"holds {name}"):
        frozen_lake_run.save(tmp_path, overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_save_rejects_run_with_added_file(other_run, directory):
    (directory / "notes.txt").write_text("the user's")
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        other_run.save(directory)
    assert qrover.load(directory).seed == 0


def test_report_escapes_map_name(tmp_path):
    rows = "#" * 9, *["#.......#"] * 5, "#" * 9
    grid = make_map_from_text(*rows, name="<script>alert(1)</script>")
    qrover.train(qrover.Navigation(grid, (0.5, 0.5)), steps=300_000).save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)" in page
