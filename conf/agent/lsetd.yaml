# Least-squares emphatic TD(λ, β).
defaults: [/schema/agent/lsetd@_here_]
