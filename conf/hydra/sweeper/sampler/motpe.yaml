# Only stored searches may name this. Optuna has merged it into TPE.
defaults: [tpe, _self_]
n_ehvi_candidates: null
n_ei_candidates: ${.n_ehvi_candidates}
