import dataclasses
import os
import shutil
import warnings

import pytest
from selenium import webdriver

import qrover
from qrover.maps.grid import Pose2D
from reference_geometry import make_map_from_text

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


@pytest.fixture(scope="session")
def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        abort = pytest.fail if os.environ.get("QROVER_NEEDS_BROWSER") else pytest.skip
        abort("install chromium and chromium-driver to run the browser tests")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.arguments.extend(FLAGS.split())
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root without it.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="session")
def rotated_task():
    """4 × 2.4 m, rotated by 0.5 rad. A wall between u = 2.0 and 2.2 rises to v = 1.6."""
    rows = ["#" * 22, *["#" + "." * 20 + "#"] * 5, *["#" + "." * 9 + "#" + "." * 10 + "#"] * 7]
    name = "</title></script><script>document.title = 'run'</script><img src=x> & {{ 7 * 7 }}"
    grid = make_map_from_text(*rows, "#" * 22, origin=(10, -5, 0.5), name=name)
    return qrover.Navigation(grid, grid.origin.to_map(3.6, 0.7))


@pytest.fixture(scope="session")
def converged_run(rotated_task):
    return qrover.train(rotated_task, steps=1_500_000)


@pytest.fixture(scope="session")
def colliding_run(rotated_task):
    with warnings.catch_warnings(action="ignore", category=qrover.Note):
        return qrover.train(rotated_task, settings={"collision_reward": -25}, steps=1_000_000)


@pytest.fixture(scope="session")
def mapless_run():
    return qrover.train(qrover.Mapless(plans=2), steps=300_000)


@pytest.fixture(scope="session")
def navigator_run():
    """A run on the flat, rotated and moved, whose test has two short episodes."""
    grid = dataclasses.replace(qrover.load_map("flat"), origin=Pose2D(10, -5, 0.5))
    goals = {"hall": grid.origin.to_map(6.0, 3.75)}
    task = qrover.PointGoal(grid, "turtlebot4", goals=goals, scenario="crowded")
    task.budgets = task.budgets._replace(test=task.budgets.test._replace(episodes=2))
    return qrover.train(task)
