# @package _global_
# True online TD(λ) on the 19-state random walk: the left panel of Sutton and Barto's (2018) figure 12.8.
defaults:
  - figure_12_6
  - override /agent: true_online_td
