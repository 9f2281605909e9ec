# A TurtleBot 4 with its RPLIDAR A1. The accelerations are conservative estimates.
radius_m: 0.17
max_linear_mps: 0.46
max_reverse_mps: 0.10
max_angular_radps: 1.90
max_linear_accel_mps2: 0.9
max_angular_accel_radps2: 3.0
latency_s: 0.15
control_period_s: 0.1
lidar_fov_deg: 360
range_min_m: 0.15
range_m: 12
