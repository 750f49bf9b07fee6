"""Linear control: a prediction rule on state-action features, with an ε-greedy policy."""
