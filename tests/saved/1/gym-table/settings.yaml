gamma: 0.995
epsilon: 0.05
optimism: 0.3
