"""What holds for any env that plays episodes."""

import os

MAX_EPISODE_STEPS = 100_000
"""An evaluation gives up on an episode after this, so that an endless env cannot hang a run."""
UNRESTORABLE = (
    "The {} env cannot be restored: the same seed and actions gave another episode. "
    "A new episode begins, so this run will differ from an uninterrupted one."
)


def draw_without_screen() -> None:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
