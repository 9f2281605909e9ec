"""Driving to any goal with a navigator, evaluated in a closed-loop simulator."""
