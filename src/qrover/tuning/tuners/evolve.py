"""The default tuner: a strategy for each kind of study."""

from qrover.tuning.tuners import continuation, independent, multi_fidelity, paired, population
from qrover.tuning.tuners.spec import TunerSpec

SPEC = TunerSpec(
    "evolve",
    (
        paired.STRATEGY,
        multi_fidelity.STRATEGY,
        continuation.STRATEGY,
        population.STRATEGY,
        independent.FULL_LENGTH_STRATEGY,
        independent.SCREENING_STRATEGY,
    ),
)
