# @package _global_
# The same protocol on Rooms (arXiv 2109.05110).
defaults:
  - collision_study
  - override /env: rooms
