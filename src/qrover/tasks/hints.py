"""What a task can tell a tuner about one learner's settings."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from qrover.core.settings import Settings

GENE_BITS = 6
MAX_GENE_CODE = 2**GENE_BITS - 1


class Genome(NamedTuple):
    """The genetic tuner's encoding of settings."""

    genes: Mapping[str, Callable[[int], Any]]  # From a code in [0, MAX_GENE_CODE] to a value.
    fixed_settings: Settings


class PredictionDetails(NamedTuple):
    """The basis of predicted settings; see `tuning.prediction.suggestion.Suggestion`."""

    complexity: Any
    expected: Any
    beyond: list[str]


class TuningHints:
    """The hints of a task that has none. Tasks override what they know."""

    # Prediction.

    def predict_settings(self, steps: int | None) -> list[Settings]:
        """Return settings that should do well on this task in `steps`, the best first."""
        return []

    def get_single_best_settings(self) -> Settings:
        """Return the values that do best over all tasks of this kind, if they are not defaults."""
        return {}

    def explain_prediction(self, steps: int | None) -> PredictionDetails:
        return PredictionDetails(None, None, [])

    # Search.

    # Whether the settings alone define the policy, so that all steps go to evaluation with noise.
    is_training_free = False
    has_good_defaults = False  # Whether more experience gains more than a wide search would.
    tuning_steps: int | None = None  # The default budget, in place of the task's.
    evaluation_fraction = 0.25  # The maximum of a trial's evaluation steps over its training steps.

    def get_initial_candidates(self) -> list[Settings]:
        """Return changes to the defaults that a tuner should try first."""
        return []

    def can_warm_start(self, parent: Settings, child: Settings) -> bool:
        """Return whether what was learned with `parent` is of use with `child`."""
        return True

    def fit_to_budget(self, settings: Settings, steps: int) -> Settings:
        """Return the nearest settings whose table can be learned in `steps`."""
        return settings

    def get_genome(self) -> Genome | None:
        """Return the genetic tuner's encoding, or None for one gene for each searched setting."""
        return None

    # Sensitivity analysis.

    def can_perturb(self, name: str) -> bool:
        """Return whether a relative change of the numeric setting `name` is meaningful."""
        return True

    # Export size.

    is_table_dense = False  # Whether unvisited states are exported too, so that estimates hold.

    def get_compact_learner(self, max_size: int) -> str | None:
        """Return the name of a better default learner for an export of `max_size` bytes, if any."""
        return None

    def estimate_table_bytes(self, settings: Settings) -> float:
        """Return a positive estimate. Unless `is_table_dense`, only its ratios are used."""
        return 1

    def get_coarser_settings(self, settings: Settings) -> Iterator[Settings]:
        """Yield small changes that shrink the table, in order of increasing loss of fitness."""
        yield from ()
