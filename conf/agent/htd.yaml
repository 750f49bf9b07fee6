# Hybrid TD(λ).
defaults: [/schema/agent/htd@_here_]
