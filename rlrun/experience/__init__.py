"""Collecting, replay, rollouts, evaluation and playback. They know nothing of losses."""
