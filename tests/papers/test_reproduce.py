"""Both reproductions from end to end, and their verdicts on known records."""

import copy
import json
import re
import subprocess
import sys
from statistics import fmean
from types import SimpleNamespace

import pytest

import qrover
from qrover.papers import kamei, kishima
from qrover.papers.estimates import FAILS, HOLDS
from qrover.papers.jobs import filter_records
from qrover.papers.kamei import experiments
from qrover.papers.kamei.claims import evaluate_claims
from qrover.papers.kamei.experiments import compute_top_ten_curves, count_lineage
from qrover.papers.kamei.measurements import KameiResults
from qrover.papers.kamei.reference_values import ROOMS
from qrover.papers.kishima import summary

pytestmark = pytest.mark.slow


def read_data(directory):
    return json.loads((directory / "reproduction.json").read_text())


def check_page(directory, figure_count):
    page = (directory / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * figure_count
    assert "--quick</code> run" in page
    verdicts = [claim["verdict"] for claim in read_data(directory)["claims"]]
    assert re.findall(r'class="verdict">(.*?):', page) == [item.capitalize() for item in verdicts]
    for table in read_data(directory)["tables"].values():
        width = sum(map(len, table["columns"].values()))
        assert {len(row["cells"]) for row in table["rows"]} == {width}
    return page


@pytest.fixture(scope="module")
def kamei_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("kamei") / "new" / "directory"
    qrover.reproduce("kamei2006", directory, quick=True)
    return directory


@pytest.fixture(scope="module")
def kishima_directory(tmp_path_factory):
    """Written by the command, over an earlier reproduction."""
    directory = tmp_path_factory.mktemp("kishima")
    (directory / "reproduction.json").write_text('{"paper": "kishima2012"}')
    (directory / "report.html").write_text("earlier")
    arguments = [
        "reproduce",
        "kishima2012",
        "--quick",
        "--seeds",
        "3",
        "--json",
        "--out",
        str(directory),
    ]
    process = subprocess.run(
        [sys.executable, "-m", "qrover", *arguments], capture_output=True, check=True
    )
    (directory / "stdout").write_bytes(process.stdout)
    return directory


def test_kamei_report_compares_published_and_measured_values(kamei_directory):
    page, actual = check_page(kamei_directory, 17), read_data(kamei_directory)
    runs = filter_records(actual["records"], room="room2", weight=20)
    mean_goals = fmean(run["long"]["goals"] for run in runs)
    assert len(runs) == 2
    assert f"<td>248.33</td><td><b>{mean_goals:.1f}</b>" in page
    assert actual["tables"]["table_4_goals"]["rows"][10]["cells"][2] == 79.13


def test_each_ablation_changes_its_factor(kamei_directory):
    records = read_data(kamei_directory)["records"]
    for run in filter_records(records, experiment="without sonar"):
        assert run["settings"]["obstacle_reward"] == 0
    published = filter_records(records, experiment="published")
    for name in ("gamma", "turn_reward"):  # Another may change no choice in so few episodes.
        assert any(run["changed"][name][0] != run["changed"][name][1] for run in published)
    for run in published:
        # The paper's threshold for its third room is 0.
        assert (run["theirs"] == run["theirs_without_sonar"]) == (run["room"] == "room3")
        [uninherited] = filter_records(
            records, experiment="without inheritance", room=run["room"], seed=run["seed"]
        )
        assert uninherited["top_ten"] != run["top_ten"]


@pytest.mark.parametrize(("goals", "verdict"), [(250, HOLDS), (100, FAILS)])
def test_kamei_verdicts_follow_records(kamei_directory, goals, verdict):
    records = copy.deepcopy(read_data(kamei_directory)["records"])
    for run in filter_records(records, experiment="without inheritance"):
        run["short"]["goals"] = 200
    for run in filter_records(records, experiment="published"):
        run["short"]["goals"] = goals
        for name, sides in run["changed"].items():
            for side in sides:
                side["goals"] = 150 if name == "gamma" else 249
    actual = evaluate_claims(KameiResults(kamei.QUICK_CONFIG, records))
    for words in (
        "nearly always",
        "Inheritance",
        "discount factor matters",
        "learning rate hardly",
    ):
        assert [item.verdict for item in actual if words in item.claim] == [verdict]


def test_additional_learning_is_the_mean_of_repeats_with_different_seeds(monkeypatch):
    seeds = []

    def record_seed(*args, seed, **kwargs):
        seeds.append(seed)
        return [SimpleNamespace(success=len(seeds) / 10, collision=0, timeout=0, actions=50)]

    monkeypatch.setattr(experiments, "practise", record_seed)
    run = SimpleNamespace(task=None, seed=3)
    actual = experiments._continue_training(kamei.QUICK_CONFIG, run, 100, repeats=3)
    assert (actual["goals"], actual["actions"], len(set(seeds))) == (pytest.approx(50), 50, 3)


def test_top_ten_curves_and_lineage():
    trials = [
        {"trial": n, "generation": n // 12, "merit": n, "success": n / 100, "actions": 2 * n}
        | {"parent": n - 4 if n > 4 else None}
        for n in range(1, 14)
    ]
    trials[-1]["merit"] = -1  # So the fittest are 2 to 11, and then 3 to 12.
    assert compute_top_ten_curves(trials) == {
        "goals": pytest.approx([16.25, 18.75]),
        "actions": [13, 15],
    }
    assert (count_lineage(trials, 13), count_lineage(trials, 4)) == (4, 1)


def test_kishima_report_and_json_output(kishima_directory):
    check_page(kishima_directory, 6)
    printed, saved = (
        json.loads((kishima_directory / "stdout").read_text()),
        read_data(kishima_directory),
    )
    records = saved.pop("records")
    assert printed == saved | {"page": str(kishima_directory / "report.html")}
    runs = filter_records(records, task="A", agent="All sensors", reading="as written")
    assert [run["seed"] for run in runs] == [0, 1, 2]
    cell = saved["tables"]["early"]["rows"][0]["cells"][1]
    assert cell["value"] == pytest.approx(fmean(fmean(run["rewards"][:5]) for run in runs))
    assert not any(right for run in runs for right in run["right"])
    assert all(run["right"][-1] for run in filter_records(records, agent="qrover's default"))


@pytest.mark.parametrize(("gain", "verdicts"), [(1, [HOLDS, FAILS]), (-1, [FAILS, HOLDS])])
def test_kishima_verdicts_follow_records(kishima_directory, gain, verdicts):
    records = read_data(kishima_directory)["records"]
    for run in records:
        run["rewards"] = [10 + gain * (run["agent"] == "With selection")] * len(run["rewards"])
    assert [
        item.verdict
        for item in summary.evaluate_claims(summary.KishimaResults(kishima.QUICK_CONFIG, records))[
            1:
        ]
    ] == verdicts


@pytest.mark.parametrize(
    "files",
    [
        {"notes.txt": "mine"},
        {"report.html": "mine"},
        {"reproduction.json": "[1]"},
        {"reproduction.json": '{"paper": "kamei2006"}', "report.html": "the other paper"},
        {"reproduction.json": '{"paper": "kishima2012"}', "notes.txt": "mine"},
    ],
)
def test_directory_with_foreign_files_is_rejected(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(qrover.InputError, match="left alone"):
        qrover.reproduce("kishima2012", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_invalid_input_creates_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(qrover.InputError, match="did you mean 'kamei2006'"):
        qrover.reproduce("kamei")
    with pytest.raises(qrover.InputError, match="seeds must be a whole number of at least 2"):
        qrover.reproduce("kamei2006", seeds=1)
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(qrover.InputError, match="is a file"):
        qrover.reproduce("kamei2006", "file/below")


def test_rooms_are_low_and_high_in_each_complexity_measure():
    measures = [qrover.complexity(room) for room in ROOMS]
    states, turns = [item.states for item in measures], [item.turns for item in measures]
    assert min(states[:2]) > 1.8 * max(states[2:])
    assert min(turns[1::2]) > 1.3 * max(turns[::2])


@pytest.mark.parametrize(
    ("room_goals", "own_room_bonus", "verdicts"),
    [
        ((100, 100, 120, 120), -1, [FAILS, HOLDS, FAILS]),
        ((120, 100, 120, 100), -1, [FAILS, FAILS, HOLDS]),
        ((100, 100, 100, 100), 1, [HOLDS, FAILS, FAILS]),
    ],
)
def test_transfer_and_complexity_verdicts_ignore_the_quality_of_an_individual(
    kamei_directory, room_goals, own_room_bonus, verdicts
):
    records = read_data(kamei_directory)["records"]
    for index, run in enumerate(filter_records(records, experiment="published")):
        for room, goals in zip(ROOMS, room_goals, strict=True):
            for score in run["afresh"][room]:
                score["goals"] = goals + 12 * index + own_room_bonus * (room == run["room"])
    claims = evaluate_claims(KameiResults(kamei.QUICK_CONFIG, records))
    assert [claim.verdict for claim in claims[-3:]] == verdicts
