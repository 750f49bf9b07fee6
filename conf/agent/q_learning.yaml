# Watkins's Q(λ): TD(λ) towards the best action's value. Any other action cuts the trace.
defaults: [/schema/agent/q_learning@_here_]
