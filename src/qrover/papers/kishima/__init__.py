"""Kishima, Kurashige and Numata (2012): sensor selection by correlation with the reward."""

from qrover.papers.kishima.experiments import QUICK_CONFIG, ExperimentConfig, create_jobs
lazy from qrover.papers.kishima.summary import summarize_records

__all__ = ["QUICK_CONFIG", "ExperimentConfig", "create_jobs", "summarize_records"]
