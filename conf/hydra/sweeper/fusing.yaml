# The default sweeper: a grid, whose numeric prediction axes advance together in one kernel.

# Axes, as on the command line, which overrides them.
params: {}
# Axes that move together and are not crossed: a list of keys, or several such lists.
zip: []
# Limits an axis to the agents listed.
only: {}
# Prediction: the best setting for each value of these keys is run again on fresh trajectories.
rerun_best: []
