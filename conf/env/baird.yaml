# Baird's counterexample.
defaults: [/schema/env/baird@_here_]
