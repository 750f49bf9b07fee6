# Action-dependent bootstrapping, ABTD(ζ).
defaults: [/schema/agent/abtd@_here_]
