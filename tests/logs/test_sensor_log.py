"""Reading logs as people save them, and selecting sensors from them."""

import numpy as np
import pandas as pd
import pytest

from qrover import InputError, Note, select_sensors
from qrover.logs.sensor_log import read_log


@pytest.fixture(scope="module")
def frame():
    front, left, temperature = np.random.default_rng(0).uniform(0.2, 3, (3, 400)).round(2)
    action = np.where(front < 1, "right", np.where(left > 1.8, "left", "ahead"))
    return pd.DataFrame(
        {"front": front, "left": left, "temperature": temperature, "action": action}
    )


@pytest.fixture
def save_log(tmp_path):
    def save(content):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def logs(data):
    return data / "logs"


FORMS = {
    "commas": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned spaces": lambda text: text.replace(",", "   ").replace("\n", "\n "),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a title": lambda text: "Run 3,,,\n,,,\n" + text,
    "a commented header": lambda text: "# " + text,
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "empty rows": lambda text: text.replace("right\n", "right\n\n,,,\n"),
    "quotes": lambda text: "".join('"' + row.replace(",", '","') + '"\n' for row in text.split()),
    "labels in another case": lambda text: text.replace("right", "Right", 3),
}


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize("form", FORMS)
def test_dialect_gives_values_of_clean_file(frame, save_log, form):
    log = read_log(save_log(FORMS[form](frame.to_csv(index=False))), "action")
    assert pd.DataFrame(log.columns).equals(frame.drop(columns="action"))
    assert np.array(["ahead", "left", "right"])[log.target.astype(int)].tolist() == [*frame.action]


def test_headerless_columns_are_numbered_from_1(frame, save_log):
    selection = select_sensors(save_log(frame.to_csv(index=False, header=False)), 4)
    assert (selection.sensors, selection.rows) == (["1", "2"], 400)


def test_repeated_header_is_skipped(frame, save_log):
    assert len(read_log(save_log(2 * frame.to_csv(index=False)), None).target) == 800


def test_path_expands_home_directory(frame, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    frame.to_csv(tmp_path / "drive.csv", index=False)
    assert len(read_log("~/drive.csv", -1).target) == len(frame)


def test_spaces_may_group_thousands(save_log):
    rows = "".join(f"{row % 7},5;{1 + row % 2} 000;{row % 3}\n" for row in range(30))
    assert read_log(save_log("a;b;action\n" + rows), None).columns["b"][:2].tolist() == [1000, 2000]


def test_range_zeros_are_missing_and_infinities_are_clipped(frame, save_log):
    cells = ["1.2", "0.0", "nan", "inf", "3.4e38", "", "-inf", "0.12", "3.5"]
    text = frame.assign(range_0=[*cells, *(0.2 + frame.temperature[9:])]).to_csv(index=False)
    with pytest.warns(Note, match="0 is no reading"):
        column = read_log(save_log(text), "action").columns["range_0"]
    assert column[:9].tolist() == [1.2, 1.2, 1.2, 3.5, 3.5, 3.5, 0.12, 0.12, 3.5]
    assert read_log(save_log(text), "action", ranges=[]).columns["range_0"][1] == 0


def test_time_constant_and_empty_columns_are_skipped(frame):
    stamps = pd.date_range("2024-03-01", periods=400, freq="s")
    extended = frame.assign(t=np.arange(400) / 10, when=stamps, id="rover", unused=np.nan)
    selection = select_sensors(extended, ignore="temp*")
    assert [score.name for score in selection.scores] == ["front", "left"]
    assert set(selection.skipped) == {"t", "when", "id", "unused", "temperature"}


def test_redundant_column_is_named_and_state_count_shrinks(frame):
    selection = select_sensors(frame.assign(front_cm=100 * frame.front), "action")
    assert selection.sensors == ["front", "left"]
    assert {s.name: s.repeats for s in selection.scores if s.repeats} == {"front_cm": "front"}
    assert (selection.states_before, selection.states_after) == (8**4, 8**2)
    assert selection.explained > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_continuous_xor_and_drifting_columns(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(800, 5)), columns=[*"abcde"])
    assert select_sensors(table.assign(y=table.a + table.c**2), "y").sensors == ["a", "c"]
    assert select_sensors(table.assign(y=table.b * table.e > 0), "y").sensors == ["b", "e"]
    assert select_sensors(table, "a").sensors == []
    assert select_sensors(table.assign(a=table.a.cumsum()), "b").sensors == []


def test_correlation_selector_finds_only_linear_dependencies(frame):
    table = frame.assign(action=frame.temperature + (frame.left - 1.6) ** 2)
    assert select_sensors(table, selector="correlation").sensors == ["temperature"]
    assert select_sensors(table).sensors == ["left", "temperature"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,action\n", "no rows under its header"),
        ("a,action\n1,2\n", "only 1 rows"),
        ("a,action\n" + "1,2\n2,2\n" * 20, "same in every row"),
        ("a,acton\n" + "1,2\n2,3\n" * 20, "did you mean 'acton'"),
        ("a,action\n" + "1,2\n2,3\n" * 20 + "1,2,3\n", "line 42: 3 cells"),
        ("a;action\n" + "1,234;2\n2,500;3\n" * 20, "'1,234' could be for decimals or thousands"),
        ("a;action\n" + "1,5;2\n2.500;3\n" * 20, "'2.500' could be for decimals or thousands"),
        ("a,action\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(9),
)
def test_invalid_log_raises_error_with_cause(save_log, content, message):
    with pytest.raises(InputError, match=message):
        select_sensors(save_log(content), "action")


def test_wall_following_log_selects_front_and_left_sonars(logs):
    chosen = {int(name) for name in select_sensors(logs / "sensor_readings_24.csv").sensors}
    assert 4 <= len(chosen) <= 8
    assert chosen <= {11, 12, 13, 14, 15, 18, 19, 20}
    assert select_sensors(logs / "sensor_readings_4.csv", "move").sensors == ["sensor1", "sensor2"]
    assert select_sensors(logs / "sensor_readings_4.data").sensors == ["1", "2"]


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize(
    ("name", "target", "clock"),
    [
        ("catvehicle_gps_odom.csv", "linear.x", "Time"),
        ("run3_turtlebot_format.csv", "lidar_90", "timestep"),
        ("sensor_data_200.txt", 4, "2"),
    ],
)
def test_public_logs_are_read(logs, name, target, clock):
    log = read_log(logs / name, target)
    assert log.skipped[clock] == "time or row number"
    assert np.isfinite([*log.columns.values(), log.target]).all()


def replace_line(frame, number, edit):
    lines = frame.to_csv(index=False).splitlines()
    lines[number - 1] = edit(lines[number - 1])
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("number", [3, 350])
@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_short_row_is_named(frame, save_log, number, separator):
    text = replace_line(frame, number, lambda line: line.partition(",")[2])
    with pytest.raises(InputError, match=f"line {number}: 3 cells where other rows have 4"):
        read_log(save_log(text.replace(",", separator)), "temperature")


def test_truncated_last_row_and_messages_are_dropped(frame, save_log):
    text = replace_line(frame, 9, lambda line: f"{line}\n\nBooting v2\n# gain 1, 2\nError, retry")
    log = read_log(save_log(text + "1.5,2\n"), "left")
    assert log.target.tolist() == frame.left.tolist()
    assert log.columns["front"].tolist() == frame.front.tolist()


def test_header_with_longer_array_than_rows_is_rejected(save_log):
    rows = "".join(f"{row % 7},{row % 5},{row % 2},{row % 3}\n" for row in range(30))
    with pytest.raises(InputError, match="5 names but most rows have 4 cells"):
        read_log(save_log("beam_0,beam_1,beam_2,turn,speed\n" + rows), "turn")


@pytest.mark.parametrize("numbers", [[5], [5, 6], [40, 320], [390]])
def test_unclosed_quote_is_named(frame, save_log, numbers):
    lines = frame.to_csv(index=False).splitlines()
    for number in numbers:
        lines[number - 1] = ',"'.join(lines[number - 1].rsplit(",", 1))
    with pytest.raises(InputError, match=f"line {numbers[0]}: a quote is not closed"):
        read_log(save_log("\n".join(lines)), "action")


def test_quoted_line_breaks_are_part_of_their_cell(frame, save_log):
    notes = ["first\nsecond", *[""] * 399]
    table = frame.rename(columns={"front": "front\n(m)"}).assign(note=notes)
    selection = select_sensors(save_log(table.to_csv(index=False)), "action")
    assert (selection.sensors, selection.rows) == (["front (m)", "left"], 400)


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize("marker", [0, np.nan, "out of range", 65535])
def test_missing_reading_is_informative(frame, marker):
    is_far = frame.front > 2
    sonar = frame.front.astype(object).where(~is_far, marker)
    action = np.select([is_far, frame.front < 1], ["ahead", "stop"], "slow")
    selection = select_sensors(frame.drop(columns="front").assign(sonar=sonar, action=action))
    assert selection.sensors == ["sonar"]
    assert selection.explained > 0.97


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("9:59:59.9 -> front,left,action\n", "10:00:{n:02}.5 -> {0},{1},{3}", ["front", "left"]),
        ("", "front:{0},left:{1},action:{code}", ["front", "left"]),
        ("front,left,action\n", "{0} m,{1}m,{3}", ["front", "left"]),
        ("scan,action\n", '"({2}, {0}, inf, {1})",{3}', ["scan[1]", "scan[3]"]),
    ],
    ids=["timestamp", "keys", "units", "array"],
)
def test_numbers_within_text_are_extracted(frame, save_log, header, row, expected):
    rows = (
        row.format(*cells, n=index % 60, code=ord(cells[3][0]))
        for index, cells in enumerate(frame.to_numpy())
    )
    path = save_log(header + "\n".join(rows))
    assert select_sensors(path, "action").sensors == expected
    assert read_log(path, "action").columns[expected[0]].tolist() == frame.front.tolist()


def test_numbers_within_varying_text_are_rejected_unless_ignored(frame):
    table = frame.assign(
        scan=[str([value] * (1 + row % 3)) for row, value in enumerate(frame.left)]
    )
    with pytest.raises(InputError, match="column 'scan' holds numbers within text"):
        select_sensors(table, "action")
    assert select_sensors(table, "action", ignore="scan").skipped == {"scan": "ignored"}


@pytest.mark.parametrize("selector", ["predictive", "correlation"])
@pytest.mark.parametrize(("code", "period"), [(655.35, 50), (-999, 10)])
def test_error_code_in_target_does_not_hide_its_sensor(frame, selector, code, period):
    lidar = np.where(np.arange(400) % period, frame.left + 0.02 * frame.front, code)
    table = frame.drop(columns="action").assign(lidar=lidar)
    assert select_sensors(table, "lidar", selector).sensors == ["left"]


@pytest.mark.parametrize("seed", range(4))
def test_no_noise_column_is_selected_for_the_last_few_errors(seed):
    table = pd.DataFrame(np.random.default_rng(seed).random((600, 100)))
    assert select_sensors(table.assign(action=table[30] < 0.4)).sensors == ["30"]
