"""From the experiments' records to the contents of the report."""

from collections.abc import Sequence

from qrover.papers.jobs import Record
from qrover.papers.kamei.claims import evaluate_claims
from qrover.papers.kamei.experiments import ExperimentConfig
from qrover.papers.kamei.figures import plot_figures
from qrover.papers.kamei.measurements import KameiResults
from qrover.papers.kamei.tables import build_tables
from qrover.papers.results import ReproductionResults


def summarize_records(config: ExperimentConfig, records: Sequence[Record]) -> ReproductionResults:
    results = KameiResults(config, records)
    return ReproductionResults(
        evaluate_claims(results), build_tables(results), plot_figures(results)
    )
