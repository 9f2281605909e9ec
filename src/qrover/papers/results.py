"""The contents of a paper's report. Field names are keys of reproduction.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from qrover.papers.estimates import HOLDS, Estimate


@dataclass(frozen=True)
class Claim:
    """`why` explains a difference from the paper, so it is dropped if the claim holds."""

    claim: str
    verdict: str
    evidence: str
    why: str = ""

    def __post_init__(self) -> None:
        if self.verdict == HOLDS:
            object.__setattr__(self, "why", "")


type Cell = Estimate | float | str | None


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[Cell]
    spec: str = "z.1f"  # The format specification of its estimates.


@dataclass(frozen=True)
class Table:
    """`columns` maps each group heading to the names of its columns."""

    columns: Mapping[str, Sequence[str]]
    rows: list[Row]


@dataclass(frozen=True)
class SvgFigure:
    title: str
    svg: bytes = field(repr=False)


@dataclass(frozen=True)
class ReproductionResults:
    claims: list[Claim]
    tables: dict[str, Table]
    figures: dict[str, list[SvgFigure]]
