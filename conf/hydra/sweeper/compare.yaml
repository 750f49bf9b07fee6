# The same number of settings for every agent, from the agent's own search space. See experiment=compare.

# Settings for each agent on each task. The first is its defaults.
n_trials: 9
# Axes, as on the command line, which overrides them.
params:
  seed: 0,1
halving: true
confirm: 5
