# @package _global_
defaults: [lstm_sac-cartpole_novel]
