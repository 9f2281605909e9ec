"""Threads, processes, signals and Dask clusters. Every server listens on loopback only."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import qrover
from qrover import InputError, Note

pytestmark = pytest.mark.filterwarnings("ignore::qrover.Note")
CART_POLE = {"task": "gym:CartPole-v1", "learner": "model", "steps": 20_000}
ROOM = {"task": "room3", "learner": "q", "steps": 300_000}


def wait_until(condition, timeout=300):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.02)


def start_tuning(arguments, directory):
    """Start the command with a checkpoint after each job, and wait for the first."""
    code = (
        "import qrover.tuning.optimization as optimization, qrover.cli.app as app, signal;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "optimization.CHECKPOINT_INTERVAL_SECONDS = 0; app.main()"
    )
    command = [sys.executable, "-c", code, "tune", *arguments.split(), "--out", "run"]
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
    wait_until(lambda: (directory / "run/checkpoint.npz").exists() or process.poll() is not None)
    return process


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_threads_do_not_share_a_python_environment(assert_same_run):
    with ThreadPoolExecutor(3) as executor:
        threaded = qrover.tune(**CART_POLE, executor=executor)
    assert_same_run(threaded, qrover.tune(**CART_POLE, workers=1))


def test_daemon_process_tunes_on_one_core(monkeypatch, assert_same_run):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    assert_same_run(qrover.tune(**CART_POLE, workers=2), qrover.tune(**CART_POLE, workers=1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_number", "exit_code"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)],
)
def test_command_resumes_after_signal(signal_number, exit_code, tmp_path, assert_same_run):
    with start_tuning("room3 --learner q --steps 2e7", tmp_path) as process:
        process.send_signal(signal_number)
    assert process.returncode == exit_code
    assert (tmp_path / "run/policy.npz").exists() == (signal_number != signal.SIGKILL)
    resumed = qrover.tune("room3", "q", steps=2e7, out=tmp_path / "run", resume=True)
    assert_same_run(resumed, qrover.tune("room3", "q", steps=2e7))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_worker_processes_exit_with_their_parent(signal_number, tmp_path):
    arguments = "gym:CartPole-v1 --learner model --steps 1e6 --workers 2"
    with start_tuning(arguments, tmp_path) as process:
        paths = Path(f"/proc/{process.pid}/task").glob("*/children")
        child_pids = [pid for path in paths for pid in path.read_text().split()]
        process.send_signal(signal_number)
    assert len(child_pids) >= 2
    wait_until(lambda: not any(map(is_running, child_pids)), timeout=30)
    assert (tmp_path / "run/policy.npz").exists() == (signal_number == signal.SIGTERM)


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, []
        self.scheduler_file = directory / "scheduler.json"

    def start_process(self, *arguments):
        options = ["--host", "127.0.0.1", "--scheduler-file", self.scheduler_file]
        options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *options]
        process = subprocess.Popen(command, cwd=self.directory, stderr=subprocess.DEVNULL)
        self.processes.append(process)

    def start_workers(self, count):
        from distributed import Client

        for _ in range(count):
            self.start_process("worker", "--nthreads", "1", "--no-nanny")
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count)

    @property
    def address(self):
        path = self.scheduler_file
        wait_until(lambda: path.exists() and path.read_text().endswith("}"))
        return json.loads(path.read_text())["address"]


@pytest.fixture
def cluster(tmp_path):
    """A scheduler without workers."""
    cluster = Cluster(tmp_path)
    try:
        cluster.start_process("scheduler", "--port", "0")
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_cluster_survives_loss_of_one_worker(cluster, on_job, tmp_path, assert_same_run):
    from distributed import Client

    cluster.start_workers(2)
    expected, killed_pids = qrover.tune(**ROOM), []
    with Client(cluster.address, set_as_default=False) as client:

        def kill_worker_of_best_trial(study):
            (holders,) = client.who_has([study.rank_trials()[0].artifacts]).values()
            killed_pids.append(client.run(os.getpid)[holders[0]])
            next(process for process in cluster.processes if process.pid in killed_pids).kill()

        on_job(20, kill_worker_of_best_trial)
        assert_same_run(qrover.tune(**ROOM, scheduler=cluster.address), expected)
    assert killed_pids

    options = ROOM | {"scheduler": cluster.address, "out": tmp_path / "run"}
    on_job(15)
    qrover.tune(**options)
    assert_same_run(qrover.tune(**options, resume=True), expected)


@pytest.mark.slow
def test_cluster_without_workers_is_an_error(cluster, monkeypatch):
    monkeypatch.setattr("qrover.tuning.dask_executor.NO_WORKER_TIMEOUT_SECONDS", 0)
    with (
        pytest.warns(Note, match="has no worker; waiting"),
        pytest.raises(InputError, match="has had no worker"),
    ):
        qrover.tune(**ROOM, scheduler=cluster.address)


@pytest.mark.slow
def test_loss_of_scheduler_saves_best_run(cluster, on_job, tmp_path, capfd, assert_same_run):
    cluster.start_workers(1)
    on_job(10, lambda _: cluster.processes[0].kill())
    with pytest.warns(Note, match="connection to the Dask scheduler .* `resume=True`"):
        qrover.tune(**ROOM, scheduler=cluster.address, out=tmp_path / "run")
    assert "Traceback" not in capfd.readouterr().err
    stopped_by = qrover.load(tmp_path / "run").result["tuning"]["stopped_by"]
    assert stopped_by == "the loss of its workers"
    assert_same_run(qrover.tune(**ROOM, out=tmp_path / "run", resume=True), qrover.tune(**ROOM))
