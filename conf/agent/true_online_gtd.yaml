# True online GTD(λ).
defaults: [/schema/agent/true_online_gtd@_here_]
