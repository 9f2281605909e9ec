# The TRIPTERS mini of Kamei and Ishikawa (2006). The paper gives the step, the turn and the
# sonar's reach; the other figures are qrover's choice.
radius_m: 0.10
step_m: 0.10
turn_deg: 10
axle_m: 0.04
arrival_m: 0.25
beams_deg: [0, 45, -45]
range_m: 0.8
slip: 0.10
position_error_m: 0.02
heading_error_deg: 2
range_error_m: 0.015
beam_width_deg: 30
range_min_m: 0.02
