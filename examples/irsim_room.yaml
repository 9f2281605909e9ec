# A room of 6 × 5 m for ir-sim, with a robot like a TurtleBot3 Burger.
world: {width: 6, height: 5, step_time: 0.05, collision_mode: stop}

robot:
  - kinematics: {name: diff, noise: true, alpha: [0.01, 0, 0.01, 0.01]}  # 10% slip.
    shape: {name: circle, radius: 0.1}
    state: [0.5, 0.5, 0]
    goal: [-9, -9, 0]  # Unreachable, so that only the navigator stops the robot.
    vel_min: [-0.1, -2.84]
    vel_max: [0.22, 2.84]
    acce: [2.5, 3.2]
    sensors:  # irsim_room.py adds the robot file's mounting and minimum range.
      - {name: lidar2d, number: 181, angle_range: 6.283, range_max: 3.5, noise: true, std: 0.015}

obstacle:
  # The walls.
  - {shape: {name: rectangle, length: 6, width: 0.1}, state: [3, 0.05, 0]}
  - {shape: {name: rectangle, length: 6, width: 0.1}, state: [3, 4.95, 0]}
  - {shape: {name: rectangle, length: 0.1, width: 5}, state: [0.05, 2.5, 0]}
  - {shape: {name: rectangle, length: 0.1, width: 5}, state: [5.95, 2.5, 0]}
  # A partition, a table, a sofa, a cabinet and two pillars.
  - {shape: {name: rectangle, length: 0.1, width: 1.9}, state: [3.6, 3.97, 0]}
  - {shape: {name: rectangle, length: 1.2, width: 0.7}, state: [1.8, 3.3, 0.4]}
  - {shape: {name: rectangle, length: 1.6, width: 0.7}, state: [2.6, 0.47, 0]}
  - {shape: {name: rectangle, length: 0.5, width: 0.5}, state: [4.8, 2.6, 0.8]}
  - {shape: {name: circle, radius: 0.3}, state: [2.9, 1.9, 0]}
  - {shape: {name: circle, radius: 0.15}, state: [4.6, 1.2, 0]}
  # The map lacks the rest: a box, and two people who walk between their state and their goal.
  - {name: box, shape: {name: rectangle, length: 0.3, width: 0.3}, state: [2, 1.6, 0.3]}
  - name: person_1
    kinematics: {name: omni}
    shape: {name: circle, radius: 0.2}
    state: [0.8, 0.8, 0]
    goal: [0.8, 4.3, 0]
  - name: person_2
    kinematics: {name: omni}
    shape: {name: circle, radius: 0.2}
    state: [3.9, 0.6, 0]
    goal: [3.9, 2.5, 0]
