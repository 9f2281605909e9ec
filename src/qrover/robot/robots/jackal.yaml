# A Clearpath Jackal with a 270° lidar. The accelerations are far below its driver's limits.
footprint: [[0.254, 0.215], [-0.254, 0.215], [-0.254, -0.215], [0.254, -0.215]]
max_linear_mps: 2.0
max_reverse_mps: 0.5
max_angular_radps: 2.0
max_linear_accel_mps2: 2.5
max_angular_accel_radps2: 4.0
latency_s: 0.15
control_period_s: 0.1
lidar_fov_deg: 270
range_min_m: 0.06
range_m: 10
