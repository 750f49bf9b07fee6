# Off-policy TD(λ).
defaults: [/schema/agent/td@_here_]
