# @package _global_
# The protocol of Ghiassian and Sutton's Collision study (arXiv 2106.00922): 16,416 settings.
defaults:
  - override /env: collision
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: pgtd2,htd,gtd,gtd2,etd_beta,tdrc,etd,td,tree_backup,vtrace,abtd
      agent.lmbda: 0,0.1,0.2,0.3,0.5,0.75,0.875,0.9,0.9375,0.96875,0.984375,1
      agent.zeta: 0,0.1,0.2,0.3,0.5,0.75,0.875,0.9,0.9375,0.96875,0.984375,1
      agent.eta: 2^-6..2^8
      agent.beta: 0,0.2,0.4,0.6,0.8,1
      agent.alpha: 2^-18..2^0
    # TDRC keeps η = β = 1.
    only:
      agent.eta: [gtd, gtd2, htd, pgtd2]
      agent.beta: [etd_beta]
    rerun_best: [agent.lmbda, agent.zeta]
