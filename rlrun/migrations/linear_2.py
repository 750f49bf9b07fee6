"""States of formats 1 and 2, which do not say what their weights are for."""

from contextlib import closing, suppress

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.types import State
from rlrun.linear.config import LEARNERS
from rlrun.linear.env_config import GymTableConfig, StreamConfig
from rlrun.linear.stream.source import meaning_of
from rlrun.linear.trainer import PredictionTrainer


def _refuse_misread_log(state: State, fresh: State) -> None:
    """Format 2 could misread a log. That shows in the ranges, or in the error before learning, of a `fresh` run."""
    has_same_error = np.isclose(state["curves"]["first"], fresh["curves"]["first"], rtol=1e-6, atol=0)
    if not has_same_error or state["walks"]["ranges"] != fresh["walks"]["ranges"]:
        raise InputError(
            "This run learned from other numbers than env.path holds. The release that made it misread some logs, "
            "such as those with a header after a #, or with points between thousands. Train it again with rlrun rerun."
        )


def upgrade(config: RunConfig, state: State) -> State:
    """`config` is the one that made `state`."""
    if "features" in state["walks"]:
        return state
    meaning = meaning_of(config.env) if isinstance(config.env, StreamConfig) else {"features": None}
    fresh = None
    # A Gymnasium table has one feature for each state, which the weights' shape shows.
    if not isinstance(config.env, GymTableConfig):
        # Any learner has the same features, and a built-in one imports no code of the user's.
        plain = {"agent": LEARNERS["td"].model_validate({"kind": "td"}), "steps": 1, "episodes": None}
        # A lone checkpoint may have left its files behind.
        with suppress(InputError), closing(PredictionTrainer(config.model_copy(update=plain))) as trainer:
            fresh = trainer.state()
            meaning = fresh["walks"]
    if fresh and isinstance(config.env, StreamConfig):
        _refuse_misread_log(state, fresh)
    return state | {"walks": meaning | state["walks"]}
