# The default sweeper: a grid, whose numeric prediction axes advance together in one kernel.

# Axes, as on the command line, which overrides them.
params: {}
# Limits an axis to the agents listed.
only: {}
# Prediction: the best setting for each value of these keys is run again on fresh trajectories.
rerun_best: []
