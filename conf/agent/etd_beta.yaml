# Emphatic TD(λ, β).
defaults: [/schema/agent/etd_beta@_here_]
