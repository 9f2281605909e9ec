"""Observations as table states. No encoder imports Numba."""
