"""The `reproduce` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qrover
from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress


def reproduce(
    paper: Annotated[str, Argument(metavar="PAPER", help="kamei2006 or kishima2012.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The output directory. Default: runs/PAPER.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Tiny experiments, as a smoke test.")] = False,
    seeds: Annotated[
        int | None, o.make_count_option("More seeds narrow the intervals, and take longer.", None)
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Run a paper's experiments, and write a report that compares the results."""
    with show_progress():
        result = qrover.reproduce(paper, out, quick, seeds)
    lines = [f"{claim['verdict']:>13}  {claim['claim']}" for claim in result["claims"]]
    if quick:
        lines.append("With --quick, these verdicts say nothing about the paper.")
    print_result(as_json, result, *lines, f"Page: {result['page']}")
