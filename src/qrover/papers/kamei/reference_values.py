"""The numbers that Kamei and Ishikawa (2006) publish. Our room N stands in for their Env-N."""

ROOMS = ("room1", "room2", "room3", "room4")
GOAL_WEIGHTS = (2, 4, 10, 20)
DEFAULT_GOAL_WEIGHT = 10  # For all but figures 5 and 6 and table 1.
GOAL_SCALE = 250  # The tables count goals out of this many episodes.
EPISODES_PER_INDIVIDUAL = 500
LINEAGE_LENGTH = 10  # The best individual's table results from "about 10" trainings.
MAX_ACTION_DIFFERENCE = 10  # Between goal weights in figure 6: "about 10".
PERTURBATIONS = (0.2, -0.2)  # Relative, in table 4.

# By room, then by goal weight.
TABLE_1 = {
    "goals": {"room1": (249.05, 249.08, 249.55, 248.68), "room2": (248.40, 248.75, 248.65, 248.33)},
    "actions": {"room1": (52.60, 60.90, 52.00, 55.88), "room2": (87.78, 87.08, 81.80, 84.78)},
}

# The rest are by room. The threshold is in metres here, and in millimetres in the paper.
TABLE_2 = {
    "forward_reward": (-0.16, -0.26, -0.16, -0.48),
    "turn_reward": (-1.43, -1.59, -1.43, -4.76),
    "collision_reward": (-114.29, -53.97, -88.89, -38.10),
    "obstacle_reward": (-65.08, -20.63, -3.17, -57.14),
    "gamma": (0.999996, 0.999997, 0.999992, 0.996838),
    "alpha": (0.43, 0.36, 0.58, 0.32),
    "sonar_threshold": (0.07619, 0.03810, 0.0, 0.11429),
}

TABLE_3 = {"goals": (249.00, 247.63, 248.13, 246.75), "actions": (53.50, 58.50, 81.25, 82.63)}

# For each setting, in the order of `PERTURBATIONS`.
TABLE_4 = {
    "goals": {
        "forward_reward": ((248.50, 247.00, 247.63, 246.63), (248.75, 247.75, 247.88, 246.25)),
        "turn_reward": ((249.38, 247.63, 247.88, 245.63), (249.38, 247.14, 248.00, 245.86)),
        "collision_reward": ((249.00, 247.63, 248.13, 246.75), (249.00, 247.63, 248.13, 245.38)),
        "obstacle_reward": ((249.00, 247.63, 248.13, 246.88), (249.00, 247.63, 248.13, 246.88)),
        "gamma": ((249.00, 247.63, 248.13, 247.13), (248.13, 79.13, 247.38, 202.38)),
        "alpha": ((248.63, 247.88, 247.88, 247.13), (249.50, 247.50, 248.00, 245.63)),
    },
    "actions": {
        "forward_reward": ((53.38, 60.25, 81.10, 82.75), (52.75, 57.88, 81.13, 82.63)),
        "turn_reward": ((53.50, 59.13, 82.13, 84.75), (53.13, 58.29, 81.13, 81.57)),
        "collision_reward": ((53.38, 58.50, 81.25, 83.00), (53.38, 58.50, 81.25, 83.13)),
        "obstacle_reward": ((53.50, 58.50, 81.25, 83.00), (53.50, 58.50, 81.25, 83.00)),
        "gamma": ((53.50, 58.63, 81.25, 83.00), (53.13, 59.38, 80.00, 64.50)),
        "alpha": ((53.75, 58.75, 81.00, 84.50), (53.50, 59.00, 81.13, 83.25)),
    },
}
