"""The tuners by name. Listing them imports no Numba."""

from qrover.core.registry import import_entry
lazy from qrover.tuning.tuners.spec import TunerSpec

DEFAULT_TUNER = "evolve"
TUNERS = {
    "evolve": "qrover.tuning.tuners.evolve:SPEC",
    "genetic": "qrover.tuning.tuners.genetic:SPEC",
}


def get_tuner_spec(name: str) -> TunerSpec:
    spec: TunerSpec = import_entry("tuner", name, TUNERS)
    return spec
