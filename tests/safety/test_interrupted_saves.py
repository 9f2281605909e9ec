"""A full disk, a read-only install, a kill, and two runs into one directory."""

import errno
import os
import re
import resource
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import qrover
from qrover import InputError, Note
from qrover.runs.run_directory import FILES, acquire_run_directory
from qrover.runs.training import finalize_run
from qrover.tuning import optimization
from qrover.tuning.study import Study

TUNING = {"task": "gym:FrozenLake-v1", "learner": "q", "steps": 20_000, "workers": 1}


@pytest.fixture
def full_directories(monkeypatch, tmp_path):
    """A list of the directories under which every write fails, as on a full disk."""
    directories, open_path = [], Path.open

    def open_or_fail(path, mode="r", *arguments, **options):
        if mode == "xb" and any(map(path.is_relative_to, directories)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return open_path(path, mode, *arguments, **options)

    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(Path, "open", open_or_fail)
    monkeypatch.setattr(optimization, "CHECKPOINT_INTERVAL_SECONDS", 0)
    return directories


def test_tuning_on_full_disk_is_saved_elsewhere(full_directories, tmp_path):
    full_directories.append(tmp_path / "run")
    with (
        pytest.warns(Note, match="No space left on device; the tuning continues"),
        pytest.raises(InputError, match="No space left on device; the run is saved in") as raised,
    ):
        qrover.tune(**TUNING, out=tmp_path / "run")
    fallback_run = qrover.load(re.search(r"saved in (\S+)", str(raised.value))[1])
    assert np.array_equal(fallback_run.q, qrover.tune(**TUNING).q)
    assert not (tmp_path / "run").exists()


def test_tuning_that_cannot_be_saved_anywhere_resumes(full_directories, tmp_path, monkeypatch):
    def fill_disk_and_finalize(*arguments, **options):
        full_directories.append(tmp_path)
        return finalize_run(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(sys.modules[qrover.tune.__module__], "finalize_run", fill_disk_and_finalize)
        with pytest.raises(InputError, match="resume=True") as raised:
            qrover.tune(**TUNING, out=tmp_path / "run")
    full_directories.clear()
    assert (tmp_path / "run/checkpoint.npz").exists()
    resumed = qrover.tune(**TUNING, out=tmp_path / "run", resume=True)
    assert resumed.trials == raised.value.run.trials


def test_interrupted_tuning_keeps_finished_run_and_resumes(frozen_lake_run, tmp_path, monkeypatch):
    def select_and_interrupt(*arguments, **options):
        select_survivors(*arguments, **options)
        raise KeyboardInterrupt

    select_survivors, tuning = Study.select_survivors, TUNING | {"steps": 200_000}
    directory = frozen_lake_run.save(tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr(Study, "select_survivors", select_and_interrupt)
        with pytest.warns(Note, match="stopped by Ctrl-C|the earlier run"):
            qrover.tune(**tuning, out=directory)
    assert qrover.tune(**tuning, out=directory, resume=True).trials == qrover.tune(**tuning).trials
    assert {path.name for path in tmp_path.iterdir()} == {"run", "run-2"}
    assert qrover.load(tmp_path / "run-2").result == frozen_lake_run.result


def test_write_refused_by_system_leaves_earlier_run(frozen_lake_run, run_python, tmp_path):
    frozen_lake_run.save(tmp_path / "run")
    line = "-m qrover train gym:FrozenLake-v1 --learner q --steps 5000 --seed 1 --out run"
    process = run_python(*line.split(), limits={resource.RLIMIT_FSIZE: 2000})
    assert process.returncode == 2
    assert re.search(r"^Error: cannot write .*: File too large", process.stderr, re.M)
    assert "Traceback" not in process.stderr
    assert qrover.load(tmp_path / "run").result == frozen_lake_run.result


KILL_AT_EACH_SYSTEM_CALL = """
import itertools, os, shutil, signal, sys, qrover
new = qrover.load("new")
for kill_index in itertools.count():
    directory = shutil.copytree("old", f"killed-{kill_index}/run")
    if not os.fork():
        call_indices = itertools.count()
        def kill(event, _):
            if event.startswith(("open", "os.")) and next(call_indices) == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        new.save(directory)
        os._exit(0)
    if (status := os.wait()[1]) != signal.SIGKILL:
        sys.exit(status != 0)
"""


def test_kill_at_any_point_of_save_loses_no_run(frozen_lake_run, run_python, tmp_path):
    runs = [frozen_lake_run, qrover.train(frozen_lake_run.task, "q", {"alpha": 0.5}, 5000, seed=1)]
    runs[0].save(tmp_path / "old")
    new_run = qrover.load(runs[1].save(tmp_path / "new"))
    process = run_python("-c", KILL_AT_EACH_SYSTEM_CALL)
    assert process.returncode == 0, process.stderr
    seeds = []
    for directory in tmp_path.glob("killed-*/run"):
        loaded = qrover.load(directory)
        seeds.append(loaded.seed)
        assert np.array_equal(loaded.q, runs[loaded.seed].q)
        assert np.array_equal(loaded.policy.table, runs[loaded.seed].policy.table)
        assert loaded.settings == runs[loaded.seed].settings
        if loaded.seed == 1:
            assert np.array_equal(qrover.load(directory.with_name("run-2")).q, runs[0].q)
        new_run.save(directory, overwrite=True)
        assert {path.name for path in directory.iterdir()} <= set(FILES)
    assert min(seeds.count(0), seeds.count(1)) > 5


def test_second_writer_is_refused_before_it_starts(frozen_lake_run, run_python, tmp_path):
    with acquire_run_directory(tmp_path / "run"), ThreadPoolExecutor() as pool:
        frozen_lake_run.save(tmp_path / "run")
        with pytest.raises(InputError, match="another run is writing to"):
            pool.submit(qrover.tune, **TUNING, out=tmp_path / "run", resume=True).result()
        with pytest.raises(InputError, match="another run is writing to"):
            pool.submit(frozen_lake_run.save, tmp_path / "run").result()
        line = "-m qrover train gym:FrozenLake-v1 --steps 1e15 --out run"
        process = run_python(*line.split())
        assert process.returncode == 2
        assert "another run is writing to run" in process.stderr
    assert qrover.load(frozen_lake_run.save(tmp_path / "run")).result == frozen_lake_run.result


def test_tuning_holds_lock_throughout(frozen_lake_run, tmp_path, monkeypatch):
    def save_from_other_thread(_):
        with ThreadPoolExecutor() as pool:
            errors.append(str(pool.submit(frozen_lake_run.save, tmp_path).exception()))

    errors = []
    monkeypatch.setattr(optimization.Optimizer, "on_job_complete", save_from_other_thread)
    qrover.tune(**TUNING, out=tmp_path)
    assert errors
    assert all("another run is writing" in error for error in errors)


def test_symbolic_link_in_run_moves_no_other_files(frozen_lake_run, tmp_path):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents/thesis.tex").write_text("the user's")
    (frozen_lake_run.save(tmp_path / "run") / ".ready").symlink_to(tmp_path / "documents")
    with pytest.raises(InputError, match=r"holds \.ready"):
        frozen_lake_run.save(tmp_path / "run")
    assert (tmp_path / "documents/thesis.tex").exists()


@pytest.mark.parametrize("is_writable", [False, True], ids=["no directory", "no space"])
def test_kernels_run_where_they_cannot_be_cached(run_python, tmp_path, is_writable):
    """A file at the path of each cache directory stops even root from writing there."""
    package = tmp_path / "qrover"
    shutil.copytree(Path(qrover.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for directory in () if is_writable else [package, *package.rglob("*/")]:
        (directory / "__pycache__").touch()
    code = (
        "import numpy as np; from qrover.robot.footprint import compute_signed_distances;"
        "print(compute_signed_distances(np.zeros((1, 2)), 1.0, np.array([[3, 4]])))"
    )
    environment = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), f"{os.devnull}/x")
    process = run_python("-B", "-c", code, limits={resource.RLIMIT_FSIZE: 100}, **environment)
    assert process.stdout == "[4.]\n", process.stderr
    assert "set NUMBA_CACHE_DIR" in process.stderr
