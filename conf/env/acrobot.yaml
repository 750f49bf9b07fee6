# Swing a double pendulum up, as in Gymnasium's Acrobot. Compiled.
defaults: [/schema/env/acrobot@_here_]
