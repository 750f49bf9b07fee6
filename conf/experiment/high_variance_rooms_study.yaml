# @package _global_
# The same protocol on High Variance Rooms (arXiv 2109.05110).
defaults:
  - collision_study
  - override /env: high_variance_rooms
