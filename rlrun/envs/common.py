"""What holds for any env that plays episodes."""

MAX_EPISODE_STEPS = 100_000
"""An evaluation gives up on an episode after this, so that an endless env cannot hang a run."""
UNRESTORABLE = (
    "The {} env cannot be restored: the same seed and actions gave another episode. "
    "A new episode begins, so this run will differ from an uninterrupted one."
)
GYM_TIME_LIMIT = (
    "Give it a time limit with env.kwargs.max_episode_steps=N, or only its evaluation with "
    "eval.env.kwargs.max_episode_steps=N."
)
TEAM_TIME_LIMIT = "Give the env a time limit, such as env.kwargs.max_cycles=N."
