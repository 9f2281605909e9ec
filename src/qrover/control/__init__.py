"""The navigator: velocity commands toward any goal, from a pose and live range readings."""
