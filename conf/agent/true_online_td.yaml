# True online TD(λ).
defaults: [/schema/agent/true_online_td@_here_]
