"""`reproduce`: runs a paper's experiments, and writes its report and measurements."""

import json
import time
from contextlib import nullcontext
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qrover.core.errors import InputError, format_unknown_name
from qrover.core.file_io import FORMAT, check_no_foreign_files, write_text
from qrover.core.validation import validate_boolean, validate_integer
from qrover.papers.jobs import run_jobs
from qrover.runs.default_paths import reserve_default_directory
from qrover.runs.run_directory import check_writable
lazy from qrover.papers import kamei, kishima
lazy from qrover.papers.page import render_page

PAPERS = ("kamei2006", "kishima2012")
_REPORT_FILE, _DATA_FILE = "report.html", "reproduction.json"
# The keys under "plan" in the data file, where they differ from the fields of `ExperimentConfig`.
_STORED_CONFIG_KEYS = {
    "max_episode_steps": "limit",
    "long_episodes": "long",
    "short_episodes": "short",
    "early_steps": "early",
    "total_steps": "actions",
}


def reproduce(
    paper: str, out: str | Path | None = None, quick: bool = False, seeds: int | None = None
) -> dict[str, Any]:
    """Run the experiments of `paper`, and write the results into `out`, or under runs/.

    Return the verdicts and tables, with the report's path under `page`. `quick` runs every
    experiment at a size too small to judge the paper by.
    """
    start = time.perf_counter()
    if paper not in PAPERS:
        raise InputError(format_unknown_name("paper", paper, PAPERS))
    quick = validate_boolean("quick", quick)
    module: Any = kamei if paper == PAPERS[0] else kishima
    config = module.QUICK_CONFIG if quick else module.ExperimentConfig()
    if seeds is not None:
        config = config._replace(seeds=validate_integer("seeds", seeds, 2))
    reservation = nullcontext(Path(out).expanduser()) if out else reserve_default_directory(paper)
    with reservation as directory:
        _check_output_directory(directory, paper)
        records = run_jobs(module.create_jobs(config))
        results = module.summarize_records(config, records)
        summary = {
            "format": FORMAT,
            "paper": paper,
            "quick": quick,
            "plan": {_STORED_CONFIG_KEYS.get(k, k): v for k, v in config._asdict().items()},
            "seconds": round(time.perf_counter() - start, 1),
            "cpu_seconds": round(sum(record["cpu_seconds"] for record in records), 1),
            "claims": [asdict(claim) for claim in results.claims],
            "tables": {name: asdict(table) for name, table in results.tables.items()},
            "version": version("qrover"),
        }
        page = render_page(summary, config, results)
        _check_output_directory(directory, paper)  # It may have changed during the experiments.
        directory.mkdir(parents=True, exist_ok=True)
        write_text(directory / _DATA_FILE, json.dumps(summary | {"records": records}) + "\n")
        write_text(directory / _REPORT_FILE, page)
    return summary | {"page": str(directory / _REPORT_FILE)}


def _check_output_directory(directory: Path, paper: str) -> None:
    """Reject a directory that holds anything but an earlier reproduction of `paper`."""
    check_writable(directory)
    try:
        saved_paper = json.loads((directory / _DATA_FILE).read_bytes())["paper"]
    except OSError, ValueError, LookupError, TypeError:
        saved_paper = None
    expected = (_REPORT_FILE, _DATA_FILE) if saved_paper == paper else ()
    check_no_foreign_files(directory, expected.__contains__, f"a reproduction of {paper}")
