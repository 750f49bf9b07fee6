# null is Optuna's default.
_target_: optuna.samplers.TPESampler
seed: null
consider_prior: null
prior_weight: null
consider_magic_clip: null
consider_endpoints: null
n_startup_trials: null
n_ei_candidates: null
multivariate: null
warn_independent_sampling: null
