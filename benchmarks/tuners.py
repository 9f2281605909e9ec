"""qrover's tuners beside Optuna's TPE, which drives `qrover.train` over `qrover.search_space`.

    python benchmarks/tuners.py policy|settings|sampler [CASE...] [--house MAP X Y] [--seeds N]

TPE has the full budget, as 10 long or 40 short trials, whichever does better, and its evaluations
are free. qrover has half of it, evaluations included, and starts from random settings ("cold") or
from its defaults. Each figure is the median fitness over the seeds, on episodes that no tuner has
seen. A CASE is TASK or TASK/LEARNER.

policy:   the tuned policy.
settings: what the tuned settings learn from scratch in a tenth of the budget.
sampler:  `evolve` with its own mutations, and with TPE's proposals in their place.
"""

import argparse
import warnings
from statistics import mean, median
from unittest import mock

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

import qrover
from qrover.core.progress import format_count
from qrover.tuning.tuners import evolution

# The full budget for each learner. `evolve` was designed on the first four tasks.
BUDGETS = {
    "room1": {"q": 10_000_000, "model": 500_000},
    "flat": {"q": 80_000_000, "model": 3_000_000},
    "gym:Taxi-v4": {"q": 300_000, "model": 100_000},
    "gym:CartPole-v1": {"q": 160_000, "model": 80_000, "tiles": 100_000},
    "room4": {"q": 16_000_000, "model": 600_000},
    "house": {"q": 20_000_000, "model": 1_000_000},
    "gym:FrozenLake8x8-v1": {"q": 1_000_000, "model": 200_000},
    "gym:MountainCar-v0": {"q": 2_000_000, "model": 600_000, "tiles": 200_000},
    "gym:Acrobot-v1": {"tiles": 200_000},
    "gym:Pendulum-v1": {"tiles": 200_000},
}
TRAININGS_PER_BUDGET = 10


def make_task(name, house):
    if name == "house":
        generated = qrover.generate_plan(1, 20)
        task = qrover.Navigation(*((house[0], house[1:]) if house else generated))
    else:
        task = qrover.Gym(name[4:]) if name.startswith("gym:") else qrover.Navigation(name)
    # Shorter test scores, by which TPE chooses; the default ones would take most of the time.
    test = task.budgets.test._replace(episodes=500, steps=10**6 if task.compiled else 4000)
    task.budgets = task.budgets._replace(test=test)
    return task


def get_distributions(space):
    def convert_values(values):
        if hasattr(values, "choices"):
            return CategoricalDistribution(values.choices)
        distribution = IntDistribution if isinstance(values.low, int) else FloatDistribution
        return distribution(values.low, values.high, log=values.log and values.low > 0)

    return {name: convert_values(values) for name, values in space.items()}


def create_tpe_study(seed):
    sampler = optuna.samplers.TPESampler(seed=seed)
    return optuna.create_study(sampler=sampler, direction="maximize")


def run_tpe(task, learner, trial_count, budget, seed):
    """Return the run of the best trial."""
    study, best = create_tpe_study(seed), None
    distributions = get_distributions(qrover.search_space(task, learner))
    for index in range(trial_count):
        trial = study.ask(distributions)
        run = qrover.train(task, learner, trial.params, budget // trial_count, 1000 * seed + index)
        study.tell(trial, run.score.fitness)
        best = max(best or run, run, key=lambda candidate: candidate.score.fitness)
    return best


def tune_with_tpe_sampler(task, learner, seed, **options):
    """Run `evolve`, with its warm starts and shared experience, on settings that TPE proposes."""
    tpe, select_and_breed = create_tpe_study(seed), evolution._select_and_breed

    def select_and_sample(study, children):
        space = study.config.space
        distributions = get_distributions(space.searched)
        for child in (child for child in children if not child.error):
            values = space.from_unit(space.to_unit(child.settings))
            tpe.add_trial(
                optuna.create_trial(
                    params=values, distributions=distributions, value=child.objective_value
                )
            )
        elites, offspring = select_and_breed(study, children)
        return elites, [
            child
            if child.settings == space.get_searched(child.parent.settings)
            else child._replace(settings=tpe.ask(distributions).params)
            for child in offspring
        ]

    with mock.patch.object(evolution, "_select_and_breed", select_and_sample):
        return qrover.tune(task, learner, seed=seed, **options)


def measure_case(mode, task, learner, budget, seeds, tpe_trial_counts):
    """Return the figures of one row, by column."""
    train_steps = budget // TRAININGS_PER_BUDGET

    def score_policy(run):
        return qrover.evaluate(run.policy, task, 2000 if task.compiled else 40, seed=999).fitness

    def score_settings(run):
        runs = (qrover.train(task, learner, run.settings, train_steps, seed) for seed in (91, 92))
        return mean(map(score_policy, runs))

    score = score_settings if mode == "settings" else score_policy

    def measure_tpe():
        return max(
            median(score(run_tpe(task, learner, count, budget, seed)) for seed in seeds)
            for count in tpe_trial_counts
        )

    def measure_tuner(tune=qrover.tune, cold=True):
        options = {"cold": cold, "steps": budget // 2, "workers": 1}
        if mode == "settings":
            options |= {"target": "settings", "train_steps": train_steps}
        return median(score(tune(task, learner, seed=seed, **options)) for seed in seeds)

    if mode == "sampler":
        return {"evolve ½": measure_tuner(), "with TPE ½": measure_tuner(tune_with_tpe_sampler)}
    return {
        "TPE": measure_tpe(),
        "evolve ½, cold": measure_tuner(),
        "evolve ½": measure_tuner(cold=False),
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=("policy", "settings", "sampler"))
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--house", nargs=3, metavar=("MAP", "X", "Y"), help="default: generated")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tpe-trials", type=int, nargs="+", default=[10, 40], metavar="N")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", qrover.Note)
    has_header = False
    for case in arguments.cases or BUDGETS:
        name, _, selected_learner = case.partition("/")
        task = make_task(name, arguments.house)
        for learner in [selected_learner] if selected_learner else BUDGETS[name]:
            budget = BUDGETS[name][learner]
            row = measure_case(
                arguments.mode, task, learner, budget, range(arguments.seeds), arguments.tpe_trials
            )
            if not has_header:
                print(f"| Task | Learner | Budget | {' | '.join(row)} |")
                print("| --- | --- |" + " ---: |" * (len(row) + 1))
                has_header = True
            figures = " | ".join(f"{figure:.4g}" for figure in row.values())
            label = f"{name.removeprefix('gym:')} | {learner} | {format_count(budget)}"
            print(f"| {label} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
