# A TurtleBot3 Burger with its lidar thinned to one beam every 15 degrees.
radius_m: 0.10
step_m: 0.10
turn_deg: 10
axle_m: 0
arrival_m: 0.25
beams_deg: [0, 15, 30, 45, 60, 75, 90, 105, 120, 135, 150, 165,
            180, 195, 210, 225, 240, 255, 270, 285, 300, 315, 330, 345]
range_m: 3.5
slip: 0.10
position_error_m: 0.02
heading_error_deg: 2
range_error_m: 0.015
error_correlation_s: 5
max_linear_mps: 0.22
max_reverse_mps: 0.10
max_angular_radps: 2.84
max_linear_accel_mps2: 2.5
max_angular_accel_radps2: 3.2
latency_s: 0.15
control_period_s: 0.1
lidar_fov_deg: 360
range_min_m: 0.12
