"""Any saved policy, by the kind that its arrays name. It imports no Numba."""

from collections.abc import Mapping
from pkgutil import resolve_name

from qrover.core.arrays import Array
from qrover.learning.policy import Policy, TablePolicy

# The kinds, under the key `encoder`, that are not a `TablePolicy`.
POLICY_CLASSES: dict[str, str] = {
    "navigator": "qrover.tasks.point_goal.policy:NavigatorPolicy",
    "tiles": "qrover.learning.tile_policy:TilePolicy",
}


def load_policy(arrays: Mapping[str, Array]) -> Policy:
    """Return the policy of `to_arrays`. Inconsistent arrays raise an exception."""
    name = POLICY_CLASSES.get(str(arrays["encoder"]))
    policy_class: type[Policy] = resolve_name(name) if name else TablePolicy
    return policy_class.from_arrays(arrays)
