# Vtrace(λ).
defaults: [/schema/agent/vtrace@_here_]
