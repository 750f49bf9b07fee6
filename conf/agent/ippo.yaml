# Independent PPO (de Witt et al. 2020): as mappo, but each baseline sees only what its own agent does.
defaults: [/schema/agent/team@_here_, _self_]
critic: local
agent_id: null
normalize_observations: null
layers: [128, 128]
# These follow each group's kind of actions.
gamma: null
lmbda: null
lr: null
entropy: null
epochs: null
anneal_steps: null
anneal_entropy: true
minibatches: 4
