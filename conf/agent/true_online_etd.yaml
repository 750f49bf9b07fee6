# True online emphatic TD(λ).
defaults: [/schema/agent/true_online_etd@_here_]
