name: optuna
best_params:
  agent.alpha: 0.05939321535345923
best_value: 0.6452397273223865
