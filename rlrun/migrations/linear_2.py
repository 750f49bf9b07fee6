"""States of formats 1 and 2, which do not say what their weights are for."""

from contextlib import closing, suppress

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.types import State
from rlrun.linear.config import LEARNERS
from rlrun.linear.env_config import GymTableConfig, StreamConfig
from rlrun.linear.stream.source import meaning_of


def is_old(state: State) -> bool:
    return "features" not in state["walks"]


def refuse_misread_log(state: State, fresh: State) -> None:
    """Format 2 could misread a log. That shows in the ranges, or in the error before learning, of a `fresh` run."""
    if "ranges" not in state["walks"]:
        return
    has_same_error = np.isclose(state["curves"]["first"], fresh["curves"]["first"], rtol=1e-6, atol=0)
    if not has_same_error or state["walks"]["ranges"] != fresh["walks"]["ranges"]:
        raise InputError(
            "This run learned from other numbers than env.path holds. The release that made it misread some logs, "
            "such as those with a header after a #, or with points between thousands. Train it again with rlrun rerun."
        )


def upgrade(config: RunConfig, state: State) -> State:
    """`config` is the one that made `state`."""
    from rlrun.linear.trainer import PredictionTrainer

    # A Gymnasium table has one feature for each state, which the weights' shape shows.
    if not is_old(state) or isinstance(config.env, GymTableConfig):
        return state
    fresh = None
    # Any learner has the same features, and a built-in one imports no code of the user's.
    plain = {"agent": LEARNERS["td"].model_validate({"kind": "td"}), "steps": 1, "episodes": None}
    # A lone checkpoint may have left its files behind.
    with suppress(InputError), closing(PredictionTrainer(config.model_copy(update=plain))) as trainer:
        fresh = trainer.state()
    meaning = {}
    if fresh:
        refuse_misread_log(state, fresh)
        meaning = fresh["walks"]
    elif isinstance(config.env, StreamConfig):
        meaning = meaning_of(config.env)
    return state | {"walks": meaning | state["walks"]}
