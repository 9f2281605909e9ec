"""Estimation of a robot's dynamics and lidar geometry from a bag."""
