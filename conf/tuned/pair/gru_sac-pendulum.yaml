# @package _global_
defaults: [lstm_sac-pendulum]
