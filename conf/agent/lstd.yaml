# Least-squares TD(λ).
defaults: [/schema/agent/lstd@_here_]
