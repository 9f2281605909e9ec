"""Reaching a goal with no map: only ranges, and the goal's bearing and distance."""
