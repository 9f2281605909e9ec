"""The change of one setting in a sensitivity analysis: table 4 of Kamei and Ishikawa (2006)."""

RELATIVE_CHANGE = 0.2


def perturb_value(value: float, relative_change: float, is_rate: bool) -> float:
    """Return `value * (1 + relative_change)`. A rate that would exceed 1 moves halfway to 1."""
    perturbed = value * (1 + relative_change)
    return (value + 1) / 2 if is_rate and perturbed > 1 else perturbed
