# Greedy-GQ(λ) (Maei et al. 2010): GTD(λ) towards the best action's value.
defaults: [/schema/agent/greedy_gq@_here_]
