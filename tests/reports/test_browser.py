"""report.html in a browser, opened from disk with no network."""

import itertools
import math
import re

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.support.wait import WebDriverWait

import qrover
from qrover.core.rng import derive_seed
from reference_geometry import compute_obstacle_distance

pytestmark = pytest.mark.slow

SCREENS = {"laptop": (1366, 768), "phone": (360, 740)}


class Page:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def wait_until(self, condition):
        WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())

    def to_pixel(self, x, y):
        """Locate a point of the map frame on the screen, by the axes' tick labels."""
        ticks = self.run("""
            const ticks = (selector, side) => [...document.querySelectorAll(selector)].map(
                (tick) => [+tick.textContent, tick.firstChild.getBoundingClientRect()[side]]);
            return [ticks("#replay-figure > .chart svg[x]", "left"),
                    ticks("#replay-figure > .chart svg[y]:not([x])", "top")];
        """)
        return [
            first + (value - low) * (last - first) / (high - low)
            for value, ((low, first), *_, (high, last)) in zip((x, y), ticks, strict=True)
        ]

    def click(self, x, y):
        self.run("document.getElementById('replay-figure').scrollIntoView()")
        actions = ActionBuilder(self.browser, duration=0)
        actions.pointer_action.move_to_location(*self.to_pixel(x, y)).click()
        actions.perform()
        return self.find("#description").text

    def measure_distance(self, x, y, selector="#robot circle"):
        box = self.run(f"return document.querySelector('{selector}').getBoundingClientRect()")
        center = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        return math.dist(center, self.to_pixel(x, y)) / math.dist(
            self.to_pixel(0, 0), self.to_pixel(1, 0)
        )


@pytest.fixture(params=SCREENS)
def open_report(request, chromium, tmp_path):
    width, height = SCREENS[request.param]
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    chromium.set_network_conditions(offline=True, latency=0, throughput=0)

    def open_report(run):
        chromium.get((run.save(tmp_path / "run") / "report.html").as_uri())
        page = Page(chromium)
        if run.task.kind == "navigation":
            page.wait_until(lambda: page.find("#description").text)
        assert page.run("return document.documentElement.scrollWidth") <= width
        assert page.run("return performance.getEntriesByType('resource').length") == 0
        summary = page.find("h1 + .summary").rect
        assert summary["y"] + summary["height"] < height
        labels = page.run(
            "return [...document.querySelectorAll('text')].filter((t) => t.checkVisibility())"
            ".map((t) => t.getBoundingClientRect())"
        )
        assert all(
            box["height"] > 11 and 0 <= box["left"] < box["right"] <= width for box in labels
        )
        return page

    yield open_report
    assert chromium.get_log("browser") == []


def parse_positions(description):
    return [tuple(map(float, pair)) for pair in re.findall(r"\((\S+), (\S+)\)", description)]


def test_summary_is_first_and_map_name_is_escaped(open_report, converged_run, rotated_task):
    page = open_report(converged_run)
    assert page.find(".summary h2").text == "This policy works."
    assert page.find("h1").text == rotated_task.name
    assert page.browser.title == f"{rotated_task.name} · qrover"
    assert page.run("return [document.scripts.length, document.images.length]") == [2, 0]


def test_click_replays_episode_from_that_position(open_report, converged_run, rotated_task):
    page, start = open_report(converged_run), rotated_task.map.origin.to_map(1.2, 0.6)
    description = page.click(*start)
    assert math.dist(parse_positions(description)[0], start) < 0.2
    driven, shortest = map(float, re.findall(r"([\d.]+)\sm", description))
    assert 2.8 < shortest <= driven < 4.2  # Round the wall; straight through it is 2.2.

    page.wait_until(lambda: page.find("#play").text == "Play")
    assert page.measure_distance(*rotated_task.goal) < 0.27
    page.find("#time").send_keys(Keys.HOME)
    assert page.measure_distance(*parse_positions(description)[0]) < 0.03
    page.find("#play").click()
    page.wait_until(lambda: page.measure_distance(*start) > 0.5)


def test_click_outside_free_space_shows_message(open_report, converged_run, rotated_task):
    left, _, _, top = rotated_task.free_space.map.bounds
    assert "cannot start" in open_report(converged_run).click(left + 0.2, top - 0.2)


def test_rewarded_collision_is_explained_and_replayed(open_report, colliding_run, rotated_task):
    page = open_report(colliding_run)
    summary = page.find(".summary").text
    assert "not ready" in summary
    assert re.search("higher return.*a collision returns -25.*Lower collision_reward", summary)
    assert page.find(".ends[data-cause='collides for a higher return'] path").size["width"] > 20

    page.find("[data-replay='Farthest start']").click()
    assert "it reaches the goal" in page.find("#description").text
    page.find(".cause button").click()
    description = page.find("#description").text
    assert "it collides for a higher return" in description
    page.find("#time").send_keys(Keys.END)
    assert page.measure_distance(*parse_positions(description)[1]) < 0.03
    u, v = rotated_task.map.origin.to_grid(*parse_positions(description)[1])
    assert (
        compute_obstacle_distance(rotated_task.map.cells != 0, rotated_task.map.resolution, u, v)
        < 0.11
    )


def test_mapless_report_shows_episodes_and_failures(open_report, mapless_run):
    page = open_report(mapless_run)
    assert f"{100 * mapless_run.score.success:g}% of the time" in page.find(".summary").text
    assert page.run("return document.querySelectorAll('.episodes svg').length") == 8
    assert re.search(r"Without noise: \d+ of 1,000 episodes", page.find(".cause").text)


@pytest.fixture(scope="module")
def tuned_run():
    return qrover.tune("gym:FrozenLake-v1", steps=600_000, workers=1)


def test_tuned_gymnasium_report_shows_return_and_trials(open_report, tuned_run):
    page = open_report(tuned_run)
    assert f"mean return of {tuned_run.score.mean_return:g}" in page.find(".summary").text
    assert "the 0.7 at which" in page.find(".summary").text
    assert page.find(".panels .goal").is_displayed()


def test_navigator_report_replays_selected_episode(open_report, navigator_run):
    page = open_report(navigator_run)
    seed = derive_seed(navigator_run.seed, "score")
    episodes = navigator_run.task.simulate_episodes(navigator_run.policy, seed)
    _, episode = itertools.islice(episodes, 2)
    page.wait_until(page.find("#play").is_displayed)
    page.find(".episode-button:last-child").click()
    assert f"after {episode.duration:.1f} s" in page.find(".episode-details.selected").text
    assert "Mean time (s)" in page.find("table").text
    for key, step in ((Keys.END, -1), (Keys.HOME, 0)):
        page.find("#time").send_keys(key)
        robot, person = ".selected .robot polygon", ".selected .person"
        assert page.measure_distance(*episode.poses[step, :2], robot) < 0.05
        assert page.measure_distance(*episode.people[step, 0, :2], person) < 0.05
