"""The paper's claims, each with the threshold that a measurement must pass.

Unless a claim names a room, it is tested on the mean of the rooms. Runs are paired by seed, or by
individual where both sides derive from one.
"""

from collections.abc import Callable, Sequence

import numpy as np

from qrover.core.arrays import Array
from qrover.papers.estimates import (
    Estimate,
    check_difference,
    check_equivalence,
    check_superiority,
    estimate_mean,
    estimate_paired_difference,
)
from qrover.papers.kamei import reference_values as paper
from qrover.papers.kamei.experiments import (
    LONG_RUN,
    NO_INHERITANCE,
    NO_SONAR,
    PERTURBED,
    REDUCED_GAMMA,
    SHORT_RUN,
    TABLE_2_RUN,
    TABLE_2_RUN_WITHOUT_SONAR,
)
from qrover.papers.kamei.measurements import KameiResults
from qrover.papers.kamei.reference_values import (
    DEFAULT_GOAL_WEIGHT,
    GOAL_SCALE,
    GOAL_WEIGHTS,
    PERTURBATIONS,
    ROOMS,
)
from qrover.papers.results import Claim

_GOAL_MARGIN = GOAL_SCALE / 100  # A smaller change is negligible: one episode in a hundred.
# The rooms are a 2 × 2 design. Each contrast is the rooms low in a measure minus those high in it.
_STATE_CONTRAST, _TURN_CONTRAST = np.array([[-1, -1, 1, 1], [1, -1, 1, -1]]) / 2


def evaluate_claims(results: KameiResults) -> list[Claim]:
    return [
        _evaluate_success_rate(results),
        _evaluate_sonar_with_table_2(results),
        _evaluate_sonar_with_tuning(results),
        _evaluate_inheritance(results),
        _evaluate_weight_order(results),
        _evaluate_weight_effect_on_actions(results),
        _evaluate_weight_effect_on_goals(results),
        _evaluate_gamma_sensitivity(results),
        _evaluate_other_sensitivities(results),
        _evaluate_transfer(results),
        _evaluate_complexity_measure(results, "number of states", _STATE_CONTRAST),
        _evaluate_complexity_measure(results, "fraction of turns", _TURN_CONTRAST),
    ]


def _find_widest(estimates: Sequence[Estimate]) -> Estimate:
    """Return the estimate whose interval extends furthest from 0."""
    return max(estimates, key=lambda estimate: max(-estimate.low, estimate.high))


def _evaluate_success_rate(results: KameiResults) -> Claim:
    goals, published = results.get_values(SHORT_RUN, "goals"), paper.TABLE_3["goals"]
    estimate, room_means = estimate_mean(goals), goals.mean(axis=1)
    worst = room_means.argmin()
    collisions, timeouts = (
        results.get_values(SHORT_RUN, key)[worst].mean() for key in ("collisions", "timeouts")
    )
    return Claim(
        "The tuned robot nearly always reaches the goal (table 3).",
        check_superiority(estimate, min(published)),
        f"It reaches {estimate.clip_interval(GOAL_SCALE):.1f} goals of {GOAL_SCALE}. The paper has "
        f"{min(published):.2f} to {max(published):.2f}, and the threshold is its minimum.",
        f"The mean exceeds the threshold in {(room_means > min(published)).sum()} of {len(ROOMS)} "
        f"rooms. It is lowest in {ROOMS[worst]}, at {room_means[worst]:.1f}, with "
        f"{collisions:.1f} collisions and {timeouts:.1f} timeouts. The rooms and the robot's size "
        "are ours, and may be harder.",
    )


def _evaluate_sonar_with_table_2(results: KameiResults) -> Claim:
    thresholds = zip(ROOMS, paper.TABLE_2["sonar_threshold"], strict=True)
    rooms = [room for room, threshold in thresholds if threshold]
    gain = estimate_paired_difference(
        *(
            results.get_values(key, "goals", rooms=rooms).mean(axis=2)
            for key in (TABLE_2_RUN, TABLE_2_RUN_WITHOUT_SONAR)
        )
    )
    episodes = results.config.short_episodes * results.config.rounds
    return Claim(
        "The sonar penalty speeds up learning, with the paper's settings.",
        check_superiority(gain),
        f"Over {episodes:,} episodes from an empty table it gains {gain:+z.1f} goals.",
        "The gain differs between rooms, as the curves below show, and those settings were tuned "
        "for other rooms.",
    )


def _evaluate_sonar_with_tuning(results: KameiResults) -> Claim:
    with_sonar = results.get_values("top_ten", "goals")
    without_sonar = results.get_values("top_ten", "goals", experiment=NO_SONAR)
    gain = estimate_paired_difference(with_sonar.mean(axis=2), without_sonar.mean(axis=2))
    initial_gain = estimate_paired_difference(with_sonar[..., 0], without_sonar[..., 0])
    return Claim(
        "It also does so when the other settings are tuned without it.",
        check_superiority(gain),
        f"Averaged over all generations, the ten fittest gain {gain:+z.1f} goals by it.",
        f"They gain {initial_gain:+z.1f} in the first generation. After that, tuning the other "
        "settings can compensate.",
    )


def _evaluate_inheritance(results: KameiResults) -> Claim:
    gain = estimate_paired_difference(
        results.get_values(SHORT_RUN, "goals"),
        results.get_values(SHORT_RUN, "goals", experiment=NO_INHERITANCE),
    )
    return Claim(
        "Inheritance gives a better policy for the same number of episodes.",
        check_superiority(gain),
        f"The best individual gains {gain:+z.1f} goals by it.",
        "Its gain comes from long lineages, and an overestimated early fitness keeps those short.",
    )


def _evaluate_weight_order(results: KameiResults) -> Claim:
    largest, smallest = max(GOAL_WEIGHTS), min(GOAL_WEIGHTS)
    gain = estimate_paired_difference(
        *(
            results.get_values("top_ten", "goals", weight=weight, rooms=ROOMS[1:2])[..., -1]
            for weight in (largest, smallest)
        )
    )
    return Claim(
        "In the second room, a larger goal weight gives more goals (figure 5).",
        check_superiority(gain),
        f"In the last generation, a weight of {largest} gains {gain:+z.1f} over {smallest}.",
        "The paper states no repeats, and itself finds no such order in its first room.",
    )


def _estimate_weight_effects(get_values: Callable[[int], Array]) -> list[Estimate]:
    """Estimate the change in `get_values(weight)` from the default weight to each other one."""
    return [
        estimate_paired_difference(get_values(weight), get_values(DEFAULT_GOAL_WEIGHT))
        for weight in GOAL_WEIGHTS
        if weight != DEFAULT_GOAL_WEIGHT
    ]


def _evaluate_weight_effect_on_actions(results: KameiResults) -> Claim:
    def get_final_actions(weight: int) -> Array:
        return results.get_values("top_ten", "actions", weight=weight, rooms=ROOMS[:2])[..., -1]

    effects, margin = _estimate_weight_effects(get_final_actions), paper.MAX_ACTION_DIFFERENCE
    seed_range = max(np.ptp(get_final_actions(weight), axis=1).max() for weight in GOAL_WEIGHTS)
    return Claim(
        f"The goal weight changes the actions by about {margin} at most (figure 6).",
        check_equivalence(effects, margin),
        f"In the last generation, the widest change from a weight of {DEFAULT_GOAL_WEIGHT} is "
        f"{_find_widest(effects):+z.1f}.",
        f"Seeds of one room and weight differ by up to {seed_range:.0f} actions, probably because "
        "a run keeps the paths of its early tables.",
    )


def _evaluate_weight_effect_on_goals(results: KameiResults) -> Claim:
    effects = _estimate_weight_effects(
        lambda weight: results.get_values(LONG_RUN, "goals", weight=weight, rooms=ROOMS[:2])
    )
    return Claim(
        "After additional learning, the goal weight hardly matters (table 1).",
        check_equivalence(effects, _GOAL_MARGIN),
        f"The widest change from a weight of {DEFAULT_GOAL_WEIGHT} is "
        f"{_find_widest(effects):+z.1f} goals. The margin is {_GOAL_MARGIN:g}, one episode in a "
        "hundred.",
        "Each weight has its own runs of the genetic algorithm, whose variance is in the change.",
    )


def _evaluate_gamma_sensitivity(results: KameiResults) -> Claim:
    index = PERTURBATIONS.index(min(PERTURBATIONS))
    loss = estimate_paired_difference(
        results.get_values(SHORT_RUN, "goals"),
        results.get_values(PERTURBED, "gamma", "goals")[..., index],
    )
    published = np.mean(paper.TABLE_3["goals"]) - np.mean(paper.TABLE_4["goals"]["gamma"][index])
    in_tuning_room = np.einsum("iis->is", results.get_transfer_curves("goals")[..., -1])
    loss_from_scratch = estimate_paired_difference(
        in_tuning_room, results.get_values(REDUCED_GAMMA, "goals")[..., -1]
    )
    return Claim(
        "The discount factor matters (table 4).",
        check_superiority(loss, _GOAL_MARGIN),
        f"A reduction by 20% costs {loss:z.1f} goals, and in the paper {published:.1f}. "
        f"The threshold is {_GOAL_MARGIN:g}.",
        "All nonterminal rewards are negative, so a lower discount factor raises the value of each "
        "action that is taken, while the others keep their old, lower values. That may lock in the "
        f"tuned paths. From an empty table, the same change costs {loss_from_scratch:z.1f} goals.",
    )


def _evaluate_other_sensitivities(results: KameiResults) -> Claim:
    baseline = results.get_values(SHORT_RUN, "goals")
    effects = [
        estimate_paired_difference(results.get_values(PERTURBED, name, "goals")[..., i], baseline)
        for name in paper.TABLE_4["goals"]
        if name != "gamma"
        for i in range(len(PERTURBATIONS))
    ]
    return Claim(
        "The rewards and the learning rate hardly matter (table 4).",
        check_equivalence(effects, _GOAL_MARGIN),
        f"The widest change at ±20% is {_find_widest(effects):+z.1f} goals. The margin is "
        f"{_GOAL_MARGIN:g}.",
        "A learning policy has periods of failure, which any change can start or end.",
    )


def _evaluate_transfer(results: KameiResults) -> Claim:
    # Paired by individual: its goals in its own room, against its mean in the others. The rooms'
    # difficulties cancel in the mean over rooms, and the individual's overall quality in each pair.
    goals = results.get_transfer_curves("goals")[..., -1]
    in_tuning_room = np.einsum("iis->is", goals)
    in_other_rooms = (goals.sum(axis=0) - in_tuning_room) / (len(ROOMS) - 1)
    gain = estimate_paired_difference(in_tuning_room, in_other_rooms)
    return Claim(
        "A room's own settings suit it better than another's (the conclusion).",
        check_superiority(gain),
        f"From an empty table, they gain {gain:+z.1f} goals over the other rooms' on average.",
        "An individual is selected on 500 episodes with an inherited table, in which most settings "
        "hardly matter (table 4). So drift may determine them; see their ranges in table 2.",
    )


def _evaluate_complexity_measure(results: KameiResults, measure: str, contrast: Array) -> Claim:
    mean_goals = results.get_transfer_curves("goals").mean(axis=3)
    loss = estimate_mean(np.tensordot(contrast, mean_goals, axes=1))
    direction = "as" if loss.value > 0 else "the opposite of what"
    episodes = results.config.short_episodes * results.config.rounds
    return Claim(
        f"The {measure} affects learning (the conclusion).",
        check_difference(loss, _GOAL_MARGIN),
        f"With the same settings, over {episodes:,} episodes from an empty table, the two rooms "
        f"low in it gain {loss:+z.1f} goals over the two high in it, {direction} section 4 "
        f"assumes. The margin is {_GOAL_MARGIN:g} either way.",
        "The effect depends on the settings, which differ between the tuned individuals.",
    )
