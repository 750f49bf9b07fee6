# True online Sarsa(λ) (van Seijen and Sutton 2014).
defaults: [/schema/agent/true_online_sarsa@_here_]
