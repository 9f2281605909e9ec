"""Tracks the people, and anything else that moves, in lidar scans. Positions are complex."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qrover.control.observation import View
from qrover.control.obstacle_field import ObstacleField
from qrover.control.segmentation import MAX_RANGE_M, MIN_POINT_COUNT, find_segments, select_points
from qrover.core.arrays import Array

_COMPARISON_AGE_S = 0.4  # Age of the scan whose free space is compared with.
_GATE_M = 0.4
_MIN_SEPARATION_M = 0.25  # A segment nearer than this to a track is a part of the same body.
_SURFACE_TOLERANCE_M = 0.08  # Echoes this far outside a track's disc belong to it.
_CROWD_MARGIN_M = 0.3
_MIN_POSITION_GAIN, _MIN_VELOCITY_GAIN = 0.7, 0.3
_MANEUVER_M, _MANEUVER_PER_METRE = 0.025, 0.01  # A larger innovation restarts the filter.
_MIN_SPEED_MPS = 0.3
_MIN_WALK_M = 0.4  # A track that has moved this far is a person, and not noise.
_UNSEEN_TIMEOUT_S = 0.6
_UNCONFIRMED_TIMEOUT_S = 0.3  # For a track that stands and has not walked.
_STATIC_DELAY_S = 3.0  # A person who stands for this long is remembered as an obstacle.
_PRESENCE_TIMEOUT_S = 30.0


class _Segment(NamedTuple):
    center: complex
    radius: float
    has_moved: bool
    is_new: bool


@dataclass(slots=True)
class Track:
    """A disc with a constant velocity, estimated by an alpha-beta filter."""

    position: complex
    radius: float
    seen_time: float
    moved_time: float
    expiry_time: float  # When it counts as a static obstacle, unless it moves.
    anchor: complex  # The position from which `direction` is next measured.
    velocity: complex = 0j
    direction: complex = 0j  # Unit vector of the latest walk; 0 before the first.
    update_count: float = 1  # How many measurements the velocity rests on.

    @property
    def is_moving(self) -> bool:
        """Whether the speed is above the noise."""
        return abs(self.velocity) > _MIN_SPEED_MPS

    def predict_position(self, time: float) -> complex:
        """Return the position at `time`."""
        return self.position + self.velocity * (time - self.seen_time)

    def compute_gap(self, center: complex, radius: float) -> float:
        """Return the gap to the disc of `radius` at `center`."""
        return abs(self.position - center) - self.radius - radius

    def add_measurement(self, segment: _Segment, time: float, max_innovation: float) -> None:
        """Update the estimate. An innovation above `max_innovation` is a change of velocity."""
        predicted = self.predict_position(time)
        innovation = segment.center - predicted
        count = self.update_count + 1
        count = self.update_count = min(count, 2.5) if abs(innovation) > max_innovation else count
        # These gains give the least-squares line through `count` measurements.
        position_gain = max(2 * (2 * count - 1) / (count * (count + 1)), _MIN_POSITION_GAIN)
        velocity_gain = max(6 / (count * (count + 1)), _MIN_VELOCITY_GAIN)
        self.velocity += velocity_gain * innovation / max(time - self.seen_time, 0.08)
        self.position = predicted + position_gain * innovation
        self.radius, self.seen_time = segment.radius, time
        if self.is_moving:
            timeout = _PRESENCE_TIMEOUT_S if self.direction else _UNCONFIRMED_TIMEOUT_S
            self.moved_time, self.expiry_time = time, max(self.expiry_time, time + timeout)
        if abs(walk := self.position - self.anchor) > _MIN_WALK_M:
            self.direction, self.anchor = walk / abs(walk), self.position


class ObstacleTracker:
    """Starts a track where a segment of echoes has moved within the last moment."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._walk_time = -math.inf  # When a person was last seen walking.
        self._views: deque[tuple[float, View]] = deque(maxlen=64)

    @property
    def earlier_view(self) -> View:
        """The view from a moment before the latest, or the first one."""
        return self._views[0][1]

    def update(
        self,
        view: View,
        points: Array,
        fields: tuple[ObstacleField, ObstacleField],
        expects_people: bool,
        time: float,
    ) -> None:
        """Update the tracks with the (n, 2) `points` of one scan.

        `fields` are the map's, and that of all known obstacles. If `expects_people`, a new
        obstacle may be a person who has paused, and is tracked as one for a while.
        """
        self._views.append((time, view))
        while len(self._views) > 1 and time - self._views[1][0] > _COMPARISON_AGE_S - 1e-6:
            self._views.popleft()
        rows = np.empty((len(points) // MIN_POINT_COUNT + 1, 5))
        count = find_segments(points, view, self.earlier_view, *fields, rows)
        segments = [_Segment(complex(x, y), *rest) for x, y, *rest in rows[:count].tolist()]
        self._match_segments(segments, complex(view.x, view.y), time)
        expiry_time = time + _UNCONFIRMED_TIMEOUT_S + (_STATIC_DELAY_S if expects_people else 0.0)
        for center, radius, has_moved, is_new in segments:
            if has_moved or (is_new and expects_people):
                self.tracks.append(Track(center, radius, time, time, expiry_time, center))
        self._prune_tracks(time)

    def are_people_present(self, time: float) -> bool:
        """Return whether anyone has been seen walking lately."""
        return time - self._walk_time < _PRESENCE_TIMEOUT_S

    def classify_points(
        self,
        view: View,
        points: Array,
        static_field: ObstacleField,
        expects_people: bool,
        time: float,
    ) -> tuple[Array, Array]:
        """Return which `points` are of a person who has moved lately, and which may be of any.

        The second mask covers people whom no track describes, as when their echoes merge.
        """
        is_moving, is_mobile = np.empty((2, len(points)), bool)
        discs = self.predict_discs(time)
        has_moved = time - np.array([track.moved_time for track in self.tracks]) < _STATIC_DELAY_S
        select_points(points, view, static_field, discs[has_moved], _SURFACE_TOLERANCE_M, is_moving)
        if expects_people:
            discs = np.array([[view.x, view.y, MAX_RANGE_M]])
        select_points(points, view, static_field, discs, _CROWD_MARGIN_M, is_mobile)
        return is_moving, is_mobile

    def predict_discs(self, time: float) -> Array:
        """Return a row for each track at `time`: x, y, radius, and x and y velocity."""
        rows = []
        for track in self.tracks:
            velocity = track.velocity if track.is_moving else 0j
            position = track.position + velocity * (time - track.seen_time)
            rows.append((position.real, position.imag, track.radius, velocity.real, velocity.imag))
        return np.array(rows).reshape(-1, 5)

    def _match_segments(self, segments: list[_Segment], sensor: complex, time: float) -> None:
        """Give each track its nearest segment, the closest pair first."""
        pairs = sorted(
            (distance, track_index, segment_index)
            for track_index, track in enumerate(self.tracks)
            for segment_index, segment in enumerate(segments)
            if (distance := abs(segment.center - track.predict_position(time))) < _GATE_M
        )
        matches: dict[int, int] = {}
        for _, track_index, segment_index in pairs:
            if track_index not in matches and segment_index not in matches.values():
                matches[track_index], segment = segment_index, segments[segment_index]
                max_innovation = _MANEUVER_M + _MANEUVER_PER_METRE * abs(segment.center - sensor)
                track = self.tracks[track_index]
                track.add_measurement(segment, time, max_innovation)
                if track.direction and track.is_moving and track.update_count > 4:
                    self._walk_time = time

    def _prune_tracks(self, time: float) -> None:
        """Drop the expired tracks, and of two in one position the less recently seen or younger."""
        tracks, self.tracks = self.tracks, []
        for track in sorted(tracks, key=lambda track: -track.seen_time):
            position = track.predict_position(time)
            is_duplicate = any(
                abs(position - other.position) < _MIN_SEPARATION_M for other in self.tracks
            )
            expiry_time = min(track.seen_time + _UNSEEN_TIMEOUT_S, track.expiry_time)
            if not is_duplicate and time < expiry_time:
                self.tracks.append(track)
