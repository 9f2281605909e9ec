"""The `genetic` tuner: the genetic algorithm with inheritance of Kamei and Ishikawa (2006)."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qrover.core.arrays import Array
from qrover.core.rng import derive_seed
from qrover.core.settings import Choice, Range, Settings
from qrover.tasks.hints import GENE_BITS, MAX_GENE_CODE
from qrover.tasks.task import EvaluationBudget, Task
from qrover.tuning.jobs import TrainingJob
from qrover.tuning.objective import compute_paper_fitness
from qrover.tuning.study import Search, Strategy, Study, StudyConfig
from qrover.tuning.trial import Trial, TrialKind
from qrover.tuning.tuners.evolution import fit_to_budget
from qrover.tuning.tuners.spec import TunerSpec

POPULATION_SIZE, OFFSPRING_COUNT, EPISODE_COUNT, GENERATION_COUNT = 50, 25, 500, 50
_MUTATION_PROBABILITY = 0.02  # Of each bit; the paper gives none.
_MIN_TRIAL_COUNT = 150  # Trials are shortened until this many fit in the budget.
_TRAINING_STEPS_PER_EVALUATION_STEP = 3


def _search_trials(study: Study) -> Search[Trial]:
    """Breed until the budget or the generations run out, and return the fittest."""
    config = study.config
    steps = config.train_steps or min(
        EPISODE_COUNT * config.task.limit, max(study.remaining_steps // _MIN_TRIAL_COUNT, 1)
    )
    # Fitness comes from the training episodes, as in the paper, or else from an evaluation.
    evaluation = EvaluationBudget(EPISODE_COUNT, 0)
    if config.train_steps or not config.is_episodic:
        evaluation = evaluation._replace(steps=max(steps // _TRAINING_STEPS_PER_EVALUATION_STEP, 2))
    gene_count, decode = _make_decoder(config, steps)
    genomes: dict[Trial, Array] = {}
    parents: list[Trial] = []
    generation_count = config.generations or GENERATION_COUNT
    for generation in itertools.count() if config.is_budget_exact else range(generation_count + 1):
        affordable_count = study.remaining_steps // (steps + evaluation.steps)
        if parents and affordable_count < 1:
            break
        rng = np.random.default_rng(derive_seed(config.seed, "genetic", generation))
        population = np.array([genomes[parent] for parent in parents])
        if parents:
            offspring = breed_offspring(population, rng)
        else:
            offspring = rng.integers(2, size=(POPULATION_SIZE, GENE_BITS * gene_count))
        batch = []
        for genome in offspring[: max(affordable_count, 1)]:
            nearest = parents[(population != genome).sum(1).argmin()] if parents else None
            scheduled = study.create_trial(
                config.trial_kind, decode(genome), generation, nearest, steps, evaluation
            )
            if scheduled.trial.kind is not TrialKind.REPLICATED:
                assert isinstance(scheduled.job, TrainingJob)
                job = dataclasses.replace(
                    scheduled.job,
                    max_episodes=EPISODE_COUNT,
                    first_episode=generation * EPISODE_COUNT,
                )
                scheduled = scheduled._replace(job=job)
            batch.append(scheduled)
            genomes[scheduled.trial] = genome
        yield batch
        parents = study.select_survivors(POPULATION_SIZE)
    return parents[0]


def _make_decoder(config: StudyConfig, steps: int) -> tuple[int, Callable[[Array], Settings]]:
    """Return the gene count, and the function from a genome's bits to settings."""
    if hinted := config.hints.get_genome():
        return (
            len(hinted.genes),
            lambda genome: hinted.fixed_settings | decode_genome(hinted.genes, genome),
        )

    def make_gene(values: Range | Choice) -> Callable[[int], Any]:
        return lambda code: values.from_unit(code / MAX_GENE_CODE)

    genes = {name: make_gene(values) for name, values in config.space.searched.items()}
    return len(genes), lambda genome: fit_to_budget(config, decode_genome(genes, genome), steps)


def decode_genome(genes: Mapping[str, Callable[[int], Any]], genome: Array) -> Settings:
    """Return the settings for `genome`: `GENE_BITS` bits a gene, the most significant first."""
    codes = genome.reshape(-1, GENE_BITS) @ 2 ** np.arange(GENE_BITS)[::-1]
    return {name: genes[name](code) for name, code in zip(genes, codes.tolist(), strict=True)}


def breed_offspring(population: Array, rng: np.random.Generator) -> Array:
    """Apply uniform crossover and mutation to random pairs of the (parents, bits) `population`."""
    first, second = population[rng.integers(len(population), size=(2, OFFSPRING_COUNT))]
    offspring = np.where(rng.random(first.shape) < 0.5, first, second)
    mutated: Array = offspring ^ (rng.random(offspring.shape) < _MUTATION_PROBABILITY)
    return mutated


def _count_generation_steps(task: Task, generations: int) -> int:
    # The factor of 2 covers the evaluations.
    return 2 * (POPULATION_SIZE + OFFSPRING_COUNT * generations) * EPISODE_COUNT * task.limit


SPEC = TunerSpec(
    "genetic",
    [
        Strategy(
            "genetic",
            _search_trials,
            lambda config: not config.hints.is_training_free,
            compute_paper_fitness,
        )
    ],
    default_learner="q",
    count_generation_steps=_count_generation_steps,
)
