"""One agent's config and state in stored format 1, which held observations flattened and replay in the checkpoint."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.config.run import RunConfig
from rlrun.core.ring import Ring
from rlrun.core.types import Array, State
from rlrun.envs.spaces import Part, parts_of, rebuild_space
from rlrun.experience.rows import RowFormat

_ALGORITHM = {
    "actor_layer_norm": False,
    "unit_weights": False,
    "atoms": 1,
    "lower_twin": True,
    "dueling": False,
    "imitate": False,
    "center_entropy": False,
    "actor_every": 1,
}


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    """It flattened pictures too, took a mask for just another input, and its plain RNN ignored the timescale."""
    agent = stored["agent"]
    if "features" in agent:
        return stored
    added: dict[str, Any] = {"features": "flat", "features_kwargs": {}, "features_lr": None, **_ALGORITHM}
    if "cell" in agent:
        added |= {"shared_encoder": False, "prediction_weight": 0.0}
        added["cell_kwargs"] = {"spread_timescales": False} if agent["cell"] == "rnn" else {}
    else:
        added["n_step"] = 1
    return stored | {"agent": agent | added, "env": stored["env"] | {"observed_mask": False}}


def _networks_and_scales(state: State) -> State:
    learner = dict(state["learner"])
    for network in ("actor", "critics", "targets"):
        learner[network] = {name.replace("encoder.", "encoder.cell."): w for name, w in learner[network].items()}
    learner["optimizers"] = learner["optimizers"] | {"features": {"mean": [], "square": [], "steps": []}}
    # One-hot columns had moments too, which nothing read.
    parts = parts_of(rebuild_space(state["observation_space"]))
    kept = np.concatenate([*(np.full(spaces.flatdim(p.space), isinstance(p.space, spaces.Box)) for p in parts), [True]])
    moments, means = state["inputs"]["moments"], state["inputs"]["pending"][:, kept]
    moments = moments | {"mean": moments["mean"][kept], "variance": moments["variance"][kept]}
    scaling = {"moments": moments, "means": means, "variances": np.zeros_like(means)}
    return state | {"learner": learner, "scaling": scaling}


def _unflattened(part: Part, flat: Array) -> Array:
    space = part.space
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(part.counts)
        choices = [one_hot.argmax(axis=1) for one_hot in np.split(flat, counts.cumsum()[:-1], axis=1)]
        flat = np.stack(choices, axis=1) + np.ravel(space.start)
    return flat.reshape(len(flat), *part.shape)


def _number_rows(ring: Ring, sequences: Array, window: int, burn_in: int) -> None:
    """Give the rows positions from which the same sequences follow. The oldest episode's start may be long gone."""
    positions, last_row, steps_before = ring.slots["position"], None, 0
    for first, learned, last in sequences.tolist():
        if last_row is None:
            steps_before = 0 if first == learned else (burn_in // window + 1) * window
        else:
            steps_before = steps_before + window if learned == last_row else 0
        rows, last_row = np.arange(first, last + 1), last
        positions[rows % ring.capacity] = rows - learned + steps_before + 1


def upgrade(config: RunConfig, state: State) -> State:
    if "inputs" not in state:
        return state
    old = state["replay"]["rows"]
    parts = parts_of(rebuild_space(state["observation_space"]))
    buffer = config.buffer.plain()
    ring = Ring.empty(
        buffer["capacity"], RowFormat(parts, old["previous_action"].shape[1], old["state"].shape[1]).dtype
    )
    ring.count, _, oldest, next_sequence, _ = state["replay"]["counters"]
    slots = ring.slots[: len(old["state"])]
    edges = np.cumsum([spaces.flatdim(part.space) for part in parts])[:-1]
    for place, (part, flat) in enumerate(zip(parts, np.split(old["observation"], edges, axis=1), strict=True)):
        slots[f"observation{place}"] = _unflattened(part, flat)
    for name in ("previous_action", "previous_reward", "terminated", "state"):
        slots[name] = old[name]
    sequences = state["replay"]["sequences"][np.arange(oldest, next_sequence) % ring.capacity]
    _number_rows(ring, sequences, buffer.get("window", 1) or ring.capacity, buffer.get("burn_in", 0))
    replay = {"rows": ring, "rng": state["replay"]["rng"]}
    return _networks_and_scales(state) | {"replay": replay, "learn_from": 0}
