# Two states. Action 0 leads to state 0 and action 1 to state 1, which pays 1.
transitions: [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]
rewards: [[[0, 0], [0, 1]], [[0, 0], [0, 1]]]
discount: 0.5
features: [[1, 0], [0, 1]]
behavior: [[0.5, 0.5], [0.5, 0.5]]
target: [[0, 1], [0, 1]]
start: [1, 0]
