"""The learners by name. Listing them imports no Numba."""

from qrover.core.registry import import_entry
lazy from qrover.learning.learner import LearnerSpec

LEARNERS = {
    "model": "qrover.learning.optimistic_model:SPEC",
    "q": "qrover.learning.q_learning:SPEC",
    "tiles": "qrover.learning.tile_learner:SPEC",
}


def get_learner_spec(name: str) -> LearnerSpec:
    spec: LearnerSpec = import_entry("learner", name, LEARNERS)
    return spec
