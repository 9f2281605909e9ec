"""The command that lists the built-in tasks and robots."""

from qrover.cli import options as o
from qrover.cli.console import print_result
lazy from qrover.maps.builtin import BUILTIN_MAPS
lazy from qrover.robot.spec import ROBOTS
lazy from qrover.tasks.sensor_benchmarks import SENSOR_BENCHMARKS


def list_tasks(as_json: o.Json = False) -> None:
    """List the built-in tasks and robots."""
    descriptions = {
        name: f"{builtin.description}; goal {builtin.goal}, robot {builtin.robot}"
        for name, builtin in BUILTIN_MAPS.items()
    }
    descriptions["mapless"] = "nearby goals by lidar alone; trains on generated maps, or --on MAP"
    descriptions |= {name: benchmark[0] for name, benchmark in SENSOR_BENCHMARKS.items()}
    width = max(map(len, descriptions)) + 2
    print_result(
        as_json,
        {"tasks": descriptions, "robots": list(ROBOTS)},
        *(f"{name:{width}}{description}" for name, description in descriptions.items()),
        f"{'gym:ID':{width}}any Gymnasium environment, such as gym:Taxi-v4",
        f"\nRobots: {', '.join(ROBOTS)}",
    )
