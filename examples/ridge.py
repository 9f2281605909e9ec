"""A compiled task: a rover on a ridge, where the wind may blow it off the near edge."""

import qrover

LENGTH, WIDTH = 30, 5


def reset(random):
    return int(random * WIDTH) * LENGTH  # A random row of the first column.


def step(state, action, random):
    row, column = divmod(state, LENGTH)
    row += (0, 1, -1)[action] - (random < 0.2)
    column += action == 0
    if row < 0:
        return state, -100.0, True
    return min(row, WIDTH - 1) * LENGTH + column, -1.0, column == LENGTH - 1


task = qrover.CompiledTask(reset, step, states=LENGTH * WIDTH, actions=3, limit=200)
run = qrover.train(task)
print(run.score.headline)
print("On the edge, the rover takes action", run.policy.act(5))
