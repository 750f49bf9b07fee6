# Emphatic TD(λ).
defaults: [/schema/agent/etd@_here_]
