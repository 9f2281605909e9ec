"""A policy as C or Python source."""
