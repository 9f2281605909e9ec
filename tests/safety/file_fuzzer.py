"""Saved files with one invalid part each, passed to everything that a user can do with them.

`NUMBA_BOUNDSCHECK=1 python tests/safety/file_fuzzer.py STRIDE [KIND ...]` tries one mutation in
STRIDE, and prints those that end in anything but a result or an `InputError`.
"""

import contextlib
import io
import itertools
import json
import math
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import yaml

import qrover
from qrover.cli.evaluate import evaluate
from qrover.cli.show import show
from qrover.robot.spec import ROBOTS
from qrover.tuning.optimization import Optimizer

INVALID_VALUES = [None, "x", -1, 0, 7, 2**40, 10**400, 1e-12, 1e300, math.nan, [], [[1]], {"a": 1}]
JSON_KEYS = ("axes", "agent", "record", "settings")  # The members of archives that hold JSON.


def mutate_json(value):
    """Yield (label, a copy of `value` with one mutation)."""
    for mutant in INVALID_VALUES:
        yield f"= {mutant!r:.20}", mutant
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"no {key}", {name: other for name, other in value.items() if name != key}
            for label, mutant in mutate_json(member):
                yield f"{key} {label}", value | {key: mutant}
    elif isinstance(value, list) and value:
        yield "shorter", value[:-1]
        yield "longer", value + value[-1:]
        for index in range(len(value)) if len(value) in (2, 3, 5) else [len(value) - 1]:
            for label, mutant in mutate_json(value[index]):
                yield f"[{index}] {label}", [*value[:index], mutant, *value[index + 1 :]]


def mutate_numbers(array):
    is_float = array.dtype.kind == "f"
    for value in (0, 1, -1, 2, 200, 2**31 - 1, *(1e-9, 3e38, math.nan, -math.inf) * is_float):
        for label, indices in (("all", np.s_[:]), ("the last", np.s_[-1:])):
            mutant = array.copy()
            mutant.flat[indices] = np.array(value).astype(array.dtype)
            yield f"{label} {value}", mutant
    yield "plus one", array + np.ones((), array.dtype)


def mutate_array(array):
    yield "text", np.full(array.shape, "x")
    yield "extra axis", array[None]
    yield "swapped bytes", array.astype(array.dtype.newbyteorder())
    if array.ndim:
        yield from {
            "empty": array[:0], "short": array[:-1], "narrow": array[..., :-1], "0-d": np.zeros(()),
            "long": np.concatenate([array] * 2), "wide": np.concatenate([array] * 2, -1),
            "reversed": array[::-1], "column-major": np.asfortranarray(array),
        }.items()  # fmt: skip
    if array.dtype.kind in "iuf":
        for dtype in (np.float16, np.int64, bool, complex):
            with np.errstate(all="ignore"):
                mutant = array.astype(dtype)
            yield dtype.__name__, mutant
        yield "overflowing", array.astype(np.int64) + 2**32
        yield from mutate_numbers(array)
    for field in array.dtype.names or ():
        for label, values in mutate_numbers(array[field]):
            mutant = array.copy()
            mutant[field] = values
            yield f"{field} {label}", mutant


def mutate_archive(arrays):
    """All trials of a checkpoint get the same mutation, since only some of them are used."""
    key_groups = defaultdict(list)
    for key in arrays:
        key_groups[key.lstrip("0123456789")].append(key)
    for name, keys in key_groups.items():
        yield f"no {name}", {key: array for key, array in arrays.items() if key not in keys}
        for mutations in zip(*(mutate_array(arrays[key]) for key in keys), strict=True):
            mutants = {key: mutant for key, (_, mutant) in zip(keys, mutations, strict=True)}
            yield f"{name} {mutations[0][0]}", arrays | mutants
        if name in JSON_KEYS:
            content = json.loads(arrays[name].tobytes() if name == "record" else str(arrays[name]))
            for label, mutant in mutate_json(content):
                text = json.dumps(mutant)
                encoded = np.frombuffer(text.encode(), np.uint8) if name == "record" else text
                yield f"{name} {label}", arrays | {name: np.array(encoded)}


def write_mutations(path, stride):
    """Replace the file by each mutation in turn, yielding its label, and then restore it."""
    original = path.read_bytes()
    if path.suffix == ".npz":
        mutations = mutate_archive(dict(np.load(io.BytesIO(original))))
    else:
        mutations = mutate_json(
            (json.loads if path.suffix == ".json" else yaml.safe_load)(original)
        )
    for label, mutant in itertools.islice(mutations, 0, None, stride):
        if path.suffix == ".npz":
            np.savez(path, **mutant)
        else:
            path.write_text((json.dumps if path.suffix == ".json" else yaml.safe_dump)(mutant))
        yield f"{path.name}: {label}"
    path.write_bytes(original)


# Each `prepare_` function writes files, and returns their paths and the operations to try on them.


def export_both_languages(source):
    for name in ("policy.h", "policy.py"):
        qrover.export_policy(source, name, force=True)


def prepare_run(run, has_animation=False):
    def act():
        loaded = qrover.load("run")
        if loaded.result["task"]["kind"] == "point_goal":
            loaded.navigator.set_goal(0.5, 0.5)
            return
        for value in (0.5, 2.0):
            loaded.policy.act(dict.fromkeys(loaded.policy.inputs, value))

    def render_animation():
        with mock.patch("qrover.reports.animation.Animation.write_gif"):  # Slow, and reads no file.
            show("run", gif=True)

    run.save("run")
    names = ("policy.npz", "q.npz", "task.npz", "result.json", "settings.yaml")
    episodes = min(20, run.score.episodes)
    operations = [
        act,
        lambda: evaluate(Path("run"), episodes, noise=qrover.load("run").task.has_noise),
        lambda: show("run"),
        lambda: export_both_languages(qrover.load("run")),
    ]
    return [Path("run", name) for name in names], operations + [render_animation] * has_animation


def prepare_tuning(task, learner, steps):
    def stop_after_nine_jobs(optimizer):
        if len(optimizer.study.results) == 9:
            raise KeyboardInterrupt

    def stop_without_checkpoint(optimizer):
        optimizer.checkpoint_file = None
        if len(optimizer.study.results) >= 14:
            raise KeyboardInterrupt

    def resume_tuning():
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree("run", "copy")
        with (
            mock.patch.object(Optimizer, "on_job_complete", stop_without_checkpoint),
            mock.patch("qrover.runs.run.Run.save"),
        ):
            run = qrover.tune(task, learner, steps=steps, workers=1, out="copy", resume=True)
        if errors := [trial["error"] for trial in run.trials if trial["error"]]:
            raise qrover.InputError(errors)

    with mock.patch.object(Optimizer, "on_job_complete", stop_after_nine_jobs):
        qrover.tune(task, learner, steps=steps, workers=1, out="run")
    return [Path("run/checkpoint.npz")], [resume_tuning]


def prepare_agent(**options):
    def train_agent(agent, steps):
        for left, lidar in np.random.default_rng(0).integers(3, size=(steps, 2)).tolist():
            agent.learn(left, {"left": left, "lidar": lidar})
            agent.act({"left": left, "lidar": lidar})

    def continue_training():
        train_agent(loaded := qrover.Agent.load("agent.npz"), 30)
        loaded.selection()
        loaded.save("continued.npz")

    agent = qrover.Agent({"left": 3, "lidar": (0.0, 3.5)}, 2, 0.9, **options)
    agent.act({"left": 0, "lidar": 0})
    train_agent(agent, 40)
    agent.save("agent.npz")
    operations = [continue_training, lambda: export_both_languages(qrover.Agent.load("agent.npz"))]
    return [Path("agent.npz")], operations


def prepare_mapless_run():
    mock.patch("qrover.tasks.mapless.task._ANCHORS_ON_USER_MAPS", 8).start()  # To load quickly.
    task = qrover.Mapless(qrover.generate_plan(0, 12).map)
    return prepare_run(qrover.train(task, "q", {"sectors": 1}, 30_000), has_animation=True)


def prepare_navigator_run():
    task = qrover.PointGoal("room1", "jackal", scenario="static")
    task.budgets = task.budgets._replace(test=task.budgets.test._replace(episodes=1))
    return prepare_run(qrover.train(task))


def prepare_user_files():
    def train(learner):
        qrover.train(make_task(), learner, f"{learner}.yaml", 5000).save("run", overwrite=True)

    def make_task():
        return qrover.Navigation("map.yaml", (0.5, 0.5), "robot.yaml", limit=50)

    Path("m.pgm").write_bytes(b"P5 12 9 255\n" + b"\xfe" * 108)
    Path("map.yaml").write_text(
        "image: m.pgm\nresolution: 0.15\norigin: [0, 0, 0]\nnegate: 0\n"
        "occupied_thresh: 0.65\nfree_thresh: 0.196"
    )
    shutil.copy(ROBOTS["tripters"], "robot.yaml")
    for learner, overrides in (("model", {}), ("q", {"obstacle_reward": -1})):
        settings = qrover.defaults(make_task(), learner) | overrides
        Path(f"{learner}.yaml").write_text(yaml.safe_dump(settings))
    return sorted(Path().glob("*.yaml")), [lambda: train("model"), lambda: train("q")]


KINDS = {
    "user-files": prepare_user_files,
    "map": lambda: prepare_run(qrover.train("room1", "model", {"cell": 0.3}, 30_000), True),
    "mapless": prepare_mapless_run,
    "navigator": prepare_navigator_run,
    "gym-table": lambda: prepare_run(qrover.train("gym:FrozenLake-v1", "q", steps=5000)),
    "gym-bins": lambda: prepare_run(qrover.train("gym:Pendulum-v1", "q", steps=1000)),
    "gym-tiles": lambda: prepare_run(qrover.train("gym:CartPole-v1", "tiles", steps=1000)),
    "tuning-q": lambda: prepare_tuning(qrover.Gym("FrozenLake-v1"), "q", 30_000),
    "tuning-model": lambda: prepare_tuning(qrover.Gym("FrozenLake-v1"), "model", 30_000),
    "tuning-observations": lambda: prepare_tuning(qrover.Gym("CartPole-v1"), "model", 6000),
    "tuning-map": lambda: prepare_tuning(qrover.Navigation("room1"), "q", 300_000),
    "agent": prepare_agent,
    "agent-q": lambda: prepare_agent(selector="correlation"),
}


def classify_outcome(operation):
    """Return "succeeded", "rejected", or the description of an unexpected exception."""
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            operation()
    except Exception as error:
        causes = "".join(traceback.format_exception(error))
        if isinstance(error, qrover.InputError) and "index is out of bounds" not in causes:
            return "rejected"
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{error!r:.200} at {Path(frame.filename).name}:{frame.lineno}"
    return "succeeded"


def main(stride, *kinds):
    warnings.simplefilter("ignore")
    counts = {"succeeded": 0, "rejected": 0}
    for kind in kinds or KINDS:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            paths, operations = KINDS[kind]()
            outcomes = [*map(classify_outcome, operations)]
            assert set(outcomes) == {"succeeded"}, (kind, outcomes)
            for label in (label for path in paths for label in write_mutations(path, int(stride))):
                for outcome in map(classify_outcome, operations):
                    if outcome in counts:
                        counts[outcome] += 1
                    else:
                        print(f"{kind}, {label}: {outcome}", flush=True)
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
