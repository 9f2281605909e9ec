"""Self-tuning tabular reinforcement learning for mobile robots."""

from qrover.registration import register_environments
lazy from qrover.agent.agent import Agent
lazy from qrover.agent.task_selection import select_for_task
lazy from qrover.calibration.calibrate import Calibration, calibrate
lazy from qrover.control.command import Command
lazy from qrover.control.navigator import Navigator
lazy from qrover.core.errors import InputError, Note
lazy from qrover.core.metrics import Score

# Names load on first use, so that `--help` and acting with a saved policy never wait for Numba.
lazy from qrover.export.files import Export, export_policy
lazy from qrover.learning.policy import Policy
lazy from qrover.maps.generator import generate_plan
lazy from qrover.maps.grid import Map
lazy from qrover.maps.load import load_map
lazy from qrover.papers.reproduction import reproduce
lazy from qrover.robot.laser_scan import LaserScan
lazy from qrover.robot.scan_readings import scan_readings
lazy from qrover.robot.spec import load_robot
lazy from qrover.ros.node_file import export_node
lazy from qrover.runs.evaluation import evaluate
lazy from qrover.runs.learner_setup import defaults, search_space
lazy from qrover.runs.loading import load
lazy from qrover.runs.online_evaluation import practise
lazy from qrover.runs.run import Run
lazy from qrover.runs.training import train
lazy from qrover.selection.offline import select_sensors
lazy from qrover.selection.placement import SensorPlacement
lazy from qrover.selection.results import Selection
lazy from qrover.tasks.compiled_task import CompiledTask
lazy from qrover.tasks.gym.task import Gym
lazy from qrover.tasks.mapless.task import Mapless
lazy from qrover.tasks.navigation.task import Navigation
lazy from qrover.tasks.point_goal.task import PointGoal
lazy from qrover.tasks.registry import complexity
lazy from qrover.tuning.prediction.suggestion import predict, suggest
lazy from qrover.tuning.sensitivity import sensitivity
lazy from qrover.tuning.sensor_placement import optimize_sensor_placement
lazy from qrover.tuning.tune import tune

__all__ = [
    "Agent",
    "Calibration",
    "Command",
    "CompiledTask",
    "Export",
    "Gym",
    "InputError",
    "LaserScan",
    "Map",
    "Mapless",
    "Navigation",
    "Navigator",
    "Note",
    "PointGoal",
    "Policy",
    "Run",
    "Score",
    "Selection",
    "SensorPlacement",
    "calibrate",
    "complexity",
    "defaults",
    "evaluate",
    "export_node",
    "export_policy",
    "generate_plan",
    "load",
    "load_map",
    "load_robot",
    "optimize_sensor_placement",
    "practise",
    "predict",
    "reproduce",
    "scan_readings",
    "search_space",
    "select_for_task",
    "select_sensors",
    "sensitivity",
    "suggest",
    "train",
    "tune",
]

register_environments()
