"""The robot's specification, footprint, kinematics, range sensors and collision checking."""
