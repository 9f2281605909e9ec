"""A run directory, checkpoint or agent from an untrusted source."""

import json
import sys
import webbrowser
import zipfile
from pathlib import Path

import numpy as np
import pytest

import qrover
from qrover import InputError, Note
from qrover.cli.evaluate import evaluate
from qrover.cli.show import show
from qrover.core.file_io import read_arrays, write_arrays


@pytest.fixture
def directory(frozen_lake_run, tmp_path, monkeypatch):
    """A run, and beside it a module that creates the file `imported` if it is imported."""
    monkeypatch.chdir(frozen_lake_run.save(tmp_path / "run"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "sentinel.py").write_text("open('imported', 'w').close()\nclass Env: pass")
    yield Path.cwd()
    assert not Path("imported").exists()


def test_module_named_by_run_is_not_imported(directory):
    result = json.loads(Path("result.json").read_text())
    result["task"]["recipe"]["id"] = "sentinel:FrozenLake-v1"
    Path("result.json").write_text(json.dumps(result))
    with pytest.raises(InputError, match="never imports"):
        evaluate(directory)


def test_yaml_constructs_no_objects(directory):
    Path("settings.yaml").write_text("alpha: !!python/object/apply:sentinel.Env []")
    with pytest.raises(InputError, match=r"settings\.yaml is .* damaged"):
        qrover.load(directory)


def test_pickle_is_not_loaded(directory):
    with zipfile.ZipFile("policy.npz", "a") as archive, archive.open("extra.npy", "w") as file:
        header = {"descr": "|O", "fortran_order": False, "shape": ()}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(b"csentinel\nEnv\n.")
    with pytest.raises(InputError, match=r"policy\.npz is .* damaged"):
        qrover.load(directory)


@pytest.mark.parametrize(
    "replacement",
    [
        None,
        ("script-src 'sha", "script-src 'unsafe-inline'; x 'sha"),
        ("<!doctype html>", "<script>alert(1)</script>"),
        ("</body>", '<meta HTTP-EQUIV="refresh" content="0; url=other.html">'),
    ],
)
def test_show_opens_only_report_with_expected_csp(directory, monkeypatch, replacement):
    opened_urls, page = [], Path("report.html")
    monkeypatch.setattr(webbrowser, "open", opened_urls.append)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    if replacement:
        page.write_text(page.read_text(encoding="utf-8").replace(*replacement), encoding="utf-8")
        with pytest.warns(Note, match="if you trust its scripts"):
            show(str(directory))
    else:
        show(str(directory))
    assert opened_urls == ([] if replacement else [(directory / page).as_uri()])


def test_duplicate_state_cannot_shorten_table(directory):
    arrays = read_arrays(Path("policy.npz"))
    arrays["keys"][0], arrays["table"] = arrays["keys"][1], arrays["table"][:-1]
    write_arrays(Path("policy.npz"), arrays)
    with pytest.raises(InputError, match=r"policy\.npz is .* damaged"):
        qrover.load(directory)


@pytest.mark.slow
def test_mutated_files_cause_no_traceback_or_out_of_bounds_access(run_python):
    script = Path(__file__).with_name("file_fuzzer.py")
    kinds = "agent", "agent-q", "gym-table", "gym-tiles", "tuning-q"
    process = run_python(script, 17, *kinds, NUMBA_BOUNDSCHECK="1")
    assert process.returncode == 0, process.stderr
    *failures, counts = process.stdout.splitlines()
    assert not failures
    assert min(json.loads(counts).values()) > 50
