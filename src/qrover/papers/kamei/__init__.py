"""Kamei and Ishikawa (2006): Q-learning with sonar, tuned by a genetic algorithm."""

from qrover.papers.kamei.experiments import QUICK_CONFIG, ExperimentConfig, create_jobs
lazy from qrover.papers.kamei.summary import summarize_records

__all__ = ["QUICK_CONFIG", "ExperimentConfig", "create_jobs", "summarize_records"]
