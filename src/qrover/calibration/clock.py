"""Alignment of a bag's receive times with its header stamps."""

import numpy as np

from qrover.core.arrays import Array

_WINDOW_S = 2.0
_MAX_JUMP_S = 1.0
_MIN_INCREASING_FRACTION = 0.5


def align_clocks(stamps: Array, receive_times: Array, other_times: Array) -> tuple[Array, Array]:
    """Return the times of one topic's messages, and `other_times`, on a common clock (seconds).

    Header stamps have no transport jitter, but their clock may be offset from the recorder's, or
    run at another rate, as a simulator's does. So `other_times`, which are receive times, are
    mapped to the header clock through the least delayed message of each window. The minimum
    transport delay cannot be told from a clock offset, and remains part of any measured latency.

    Receive times are returned as they are if the stamps are unset or their clock jumps.
    """
    steps = np.diff(stamps)
    has_jump = (steps < -_MAX_JUMP_S) | (steps > np.diff(receive_times) + _MAX_JUMP_S)
    if has_jump.any() or np.mean(steps > 0) < _MIN_INCREASING_FRACTION:
        return receive_times, other_times
    stamps = stamps - stamps[0]
    trend = np.polynomial.Polynomial.fit(stamps, receive_times, 1)
    windows = stamps // _WINDOW_S
    order = np.lexsort((receive_times - trend(stamps), windows))
    anchors = order[np.unique(windows[order], return_index=True)[1]]
    # Interpolating the residual, not the time itself, also serves times outside the anchors.
    to_stamp = np.polynomial.Polynomial.fit(trend(stamps), stamps, 1)
    residuals = stamps[anchors] - to_stamp(receive_times[anchors])
    return stamps, to_stamp(other_times) + np.interp(other_times, receive_times[anchors], residuals)
