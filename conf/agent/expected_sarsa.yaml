# Expected Sarsa(λ): TD(λ) towards the mean value under the ε-greedy policy.
defaults: [/schema/agent/expected_sarsa@_here_]
