# Multi-agent PPO (Yu et al. 2022): each group shares a policy, and its baseline sees the whole env.
# Its values suit envs that step in Python, where a step costs more than learning from it does.
defaults: [/schema/agent/team@_here_, _self_]
critic: central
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
