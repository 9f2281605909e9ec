"""Driving to a goal on a known map."""
