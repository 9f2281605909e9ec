"""The ask-and-tell interface, jobs, and the tuner registry."""

import pytest

import qrover
from qrover.learning.registry import get_learner_spec
from qrover.runs.learner_setup import get_setting_specs
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.jobs import JobContext, JobResult, TrainingJob, run_job
from qrover.tuning.search_space import make_search_space
from qrover.tuning.study import Strategy, Study, StudyConfig
from qrover.tuning.trial import TrialKind
from qrover.tuning.tuners import registry
from qrover.tuning.tuners.spec import TunerSpec

EVALUATION = EvaluationBudget(1000, 100_000)


def search_grid(study):
    evaluation = EvaluationBudget(100, 1000)
    yield [
        study.create_trial(TrialKind.INDEPENDENT, {"gamma": gamma}, 0, None, 20_000, evaluation)
        for gamma in (0.0, 0.99)
    ]
    return study.select_survivors(1)[0]


def test_registered_tuner_needs_no_other_change(monkeypatch):
    spec = TunerSpec("grid", [Strategy("grid", search_grid)])
    monkeypatch.setattr(registry, "GRID", spec, raising=False)
    monkeypatch.setitem(registry.TUNERS, "grid", f"{registry.__name__}:GRID")
    run = qrover.tune("gym:FrozenLake-v1", tuner="grid", steps=50_000)
    assert (run.settings["gamma"], len(run.trials), run.steps) == (0.99, 2, 50_000)


def test_caller_owned_loop_equals_tune():
    task, learner = qrover.Gym("FrozenLake-v1"), get_learner_spec("q")
    space = make_search_space(get_setting_specs(task, learner, 100_000), {}, {})
    config = StudyConfig(task, learner, space, 100_000, is_budget_exact=True)
    study = Study(config, registry.get_tuner_spec("evolve").select_strategy(config))
    while batch := study.ask():
        for scheduled in batch:
            sources = [trial.artifacts for trial in scheduled.source_trials]
            study.tell(scheduled, *run_job(JobContext(task, learner), scheduled.job, sources))
    run = qrover.tune(task, "q", steps=100_000)
    assert [trial.to_row(has_size=False) for trial in study.trials] == run.trials
    assert study.best_trial.number == run.result["tuning"]["winner"]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (JobResult(110, {"gamma": 0.9, "samples": 7}), True),
        (JobResult(110, error="out of memory"), True),
        (JobResult(111, {"gamma": 0.9, "samples": 7}), False),
        (JobResult(110, {"gamma": 0.5, "samples": 7}), False),
        (JobResult(110, {"gamma": 0.9, "samples": -7}), False),
    ],
)
def test_job_matches_only_its_own_result(result, expected):
    job = TrainingJob(EvaluationBudget(1, 10), 0, {"gamma": 0.9, "samples": "auto"}, 0, 100)
    assert job.matches_result(result) == expected


def test_warm_start_carries_table_to_another_grid(room):
    context, settings = JobContext(room, get_learner_spec("q")), qrover.defaults(room, "q")
    _, parent = run_job(context, TrainingJob(EVALUATION, 0, settings, 0, 20_000_000), [])
    finer = settings | {"cell": 0.1, "sectors": 36}
    result, _ = run_job(context, TrainingJob(EVALUATION, 0, finer, 1, steps=1), [parent])
    assert room.compute_score(result.evaluation_stats[0]).success > 0.7


def test_child_merges_experience_of_its_sources():
    task = qrover.Gym("FrozenLake-v1")
    context, settings = JobContext(task, get_learner_spec("model")), qrover.defaults(task)

    def train(seed, sources):
        return run_job(context, TrainingJob(EVALUATION, 0, settings, seed, 1000), sources)[1]

    root = train(0, [])
    grandchild = train(3, [train(1, [root]), train(2, [root])])
    inherited, own = grandchild.warm_start.to_arrays(), grandchild.experience.to_arrays()
    assert (inherited["tries"].sum(), own["tries"].sum()) == (4000, 1000)
    assert 3000 < inherited["weights"].sum() < 4000
