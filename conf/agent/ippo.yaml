# Independent PPO (de Witt et al. 2020): as mappo, but each agent's baseline sees only what that agent does.
defaults: [mappo, _self_]
critic: local
