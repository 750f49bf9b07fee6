_target_: optuna.samplers.NSGAIISampler
seed: null
