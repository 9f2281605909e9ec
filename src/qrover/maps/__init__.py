"""Occupancy grids: file readers, built-in maps, a generator, distance fields and ray casting."""
