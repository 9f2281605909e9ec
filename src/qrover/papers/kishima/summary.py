"""Figures 7 and 8, and the paper's claims about them. The paper prints no numerical results."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from qrover.core.arrays import Array
from qrover.papers.estimates import (
    HOLDS,
    Estimate,
    check_superiority,
    compute_range,
    estimate_mean,
    estimate_paired_difference,
)
from qrover.papers.figures import plot_curves
from qrover.papers.jobs import Record, filter_records
from qrover.papers.kishima.experiments import (
    ALL_SENSORS,
    AS_WRITTEN,
    AT_RANDOM,
    BLOCK_STEPS,
    DEFAULT_AGENT,
    IN_ORDER,
    TASKS,
    TIE_BREAK_VARIANTS,
    WITH_SELECTION,
    ExperimentConfig,
)
from qrover.papers.results import Claim, ReproductionResults, Row, SvgFigure, Table

_MAX_REWARDS = {"A": 19, "B": 38}
_PUBLISHED_ORDER = {"A": "Selection ahead", "B": "Selection behind"}
_AGENTS = (ALL_SENSORS, WITH_SELECTION, DEFAULT_AGENT)


class KishimaResults:
    """The experiment's records as arrays."""

    def __init__(self, config: ExperimentConfig, records: Sequence[Record]) -> None:
        self.config, self._records = config, records

    def get_curves(
        self, key: str, task: str, agent: str, variant: str = AS_WRITTEN, steps: int | None = None
    ) -> Array:
        """Return `key` as (seeds, blocks), up to `steps`, which defaults to the early steps."""
        steps = steps or self.config.early_steps
        records = filter_records(self._records, task=task, agent=agent, reading=variant)
        return np.array([r[key][: steps // BLOCK_STEPS] for r in records if r["steps"] >= steps])

    def get_early_rewards(self, task: str, agent: str, variant: str = AS_WRITTEN) -> Array:
        """Return each seed's mean reward over the early steps."""
        return np.asarray(self.get_curves("rewards", task, agent, variant).mean(axis=1))

    def estimate_gain(self, task: str, variant: str = AS_WRITTEN, sign: int = 1) -> Estimate:
        """Estimate the early reward that selection gains, or with `sign=-1`, loses."""
        rewards = (self.get_early_rewards(task, a, variant) for a in (WITH_SELECTION, ALL_SENSORS))
        return estimate_paired_difference(*(sign * values for values in rewards))


def summarize_records(config: ExperimentConfig, records: Sequence[Record]) -> ReproductionResults:
    results = KishimaResults(config, records)
    figures = {
        task: [_plot_rewards(results, task), _plot_rewards(results, task, is_full_run=True)]
        for task in TASKS
    }
    figures["variants"] = [
        _plot_rewards(results, "B", variant) for variant in (AT_RANDOM, IN_ORDER)
    ]
    tables = {
        "early": _build_early_table(results),
        "late": _build_late_table(results),
        "sensors": _build_sensor_table(results),
    }
    return ReproductionResults(evaluate_claims(results), tables, figures)


def evaluate_claims(results: KishimaResults) -> list[Claim]:
    early_steps = results.config.early_steps
    correct = {task: results.get_curves("right", task, WITH_SELECTION) for task in TASKS}
    ends_correct = np.concatenate([curves[:, -1] for curves in correct.values()])
    loss_verdicts = {
        variant: check_superiority(results.estimate_gain("B", variant, sign=-1))
        for variant in TIE_BREAK_VARIANTS
    }
    other_variants = " ".join(
        f"With {variant}, selection gains {results.estimate_gain('B', variant):+z.1f}, so there "
        f"the claim {'holds' if loss_verdicts[variant] == HOLDS else 'is not shown'}."
        for variant in (AT_RANDOM, IN_ORDER)
    )

    def describe_gain(task: str) -> str:
        gain = results.estimate_gain(task)
        return f"It gains {gain:+z.1f} reward per step in the first {early_steps:,} steps."

    return [
        Claim(
            "Correlation with the reward selects the sensors that a task needs.",
            check_superiority(estimate_mean(ends_correct), 0.5),
            f"{ends_correct.sum()} of {len(ends_correct)} runs use exactly those after "
            f"{early_steps:,} steps. The claim is taken to mean most runs.",
            "The correlation is over the states visited so far, and along a diagonal path both "
            "sensors increase with the reward.",
        ),
        Claim(
            "In task A, selection increases the early reward (figure 7).",
            check_superiority(results.estimate_gain("A")),
            describe_gain("A"),
            "Seeds differ by more than the two agents do, and the paper states no number of runs.",
        ),
        Claim(
            "In task B, selection decreases the early reward (figure 8).",
            loss_verdicts[AS_WRITTEN],
            describe_gain("B"),
            "The paper attributes the loss to periods with the wrong sensors, which make up "
            f"{1 - correct['B'].mean():.0%} of these steps here. But Q starts at 0 and no reward "
            "is negative, so an agent repeats the first rewarded action, even one into a wall, and "
            "a change of sensors probably breaks that cycle. The result depends on how unvisited "
            f"actions are chosen, which the paper does not state. {other_variants}",
        ),
    ]


def _plot_rewards(
    results: KishimaResults, task: str, variant: str = AS_WRITTEN, is_full_run: bool = False
) -> SvgFigure:
    def summarize_seeds(values: ArrayLike) -> Estimate:
        if is_full_run:
            return compute_range(values)
        return estimate_mean(values).clip_interval(_MAX_REWARDS[task])

    steps = results.config.total_steps if is_full_run else results.config.early_steps
    series = {
        f"{agent}, {len(curves)} seeds": curves
        for agent in _AGENTS
        if len(curves := results.get_curves("rewards", task, agent, variant, steps))
    }
    span = f"{'all' if is_full_run else 'the first'} {steps:,} steps"
    title = f"Task {task}: {span if variant == AS_WRITTEN else variant}"
    x = range(BLOCK_STEPS, steps + 1, BLOCK_STEPS)
    return plot_curves(title, x, series, ("Steps", "Reward"), summarize_seeds)


def _build_early_table(results: KishimaResults) -> Table:
    def build_row(task: str, variant: str) -> Row:
        means = [estimate_mean(results.get_early_rewards(task, a, variant)) for a in _AGENTS[:2]]
        gain, default = results.estimate_gain(task, variant), None
        if variant == AS_WRITTEN:
            default = estimate_mean(results.get_early_rewards(task, DEFAULT_AGENT))
        label = f"Task {task}, {variant}"
        return Row(label, [_PUBLISHED_ORDER[task], *means, gain, gain.count, default])

    columns = {"Paper": [""], "Ours": [*_AGENTS[:2], "Gain", "Seeds"], DEFAULT_AGENT: [""]}
    return Table(columns, [build_row(task, v) for task in TASKS for v in TIE_BREAK_VARIANTS])


def _build_late_table(results: KishimaResults) -> Table:
    def summarize_last_steps(task: str, agent: str) -> Estimate:
        curves = results.get_curves("rewards", task, agent, steps=results.config.total_steps)
        return compute_range(curves[:, -results.config.early_steps // BLOCK_STEPS :].mean(axis=1))

    rows = [Row(f"Task {t}", [summarize_last_steps(t, agent) for agent in _AGENTS]) for t in TASKS]
    return Table({"Ours": _AGENTS[:2], DEFAULT_AGENT: [""]}, rows)


def _build_sensor_table(results: KishimaResults) -> Table:
    def count_correct(task: str, agent: str) -> str:
        is_correct = results.get_curves("right", task, agent)[:, -1]
        return f"{is_correct.sum()} of {len(is_correct)}"

    rows = [Row(f"Task {t}", [count_correct(t, agent) for agent in _AGENTS[1:]]) for t in TASKS]
    return Table({"Ours": [WITH_SELECTION], DEFAULT_AGENT: [""]}, rows)
