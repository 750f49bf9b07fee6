"""A team's policy as a TensorFlow SavedModel."""

import json
import shutil
import tempfile
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.types import Array, State
from rlrun.envs.spaces import parts_of
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import Team
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.model import Model
from rlrun.teams.network import Sequences
from rlrun.teams.squad import Squad

Ports = dict[str, Tensor]


def _padded(values_bnf: Tensor, width: int) -> Tensor:
    return tf.pad(values_bnf, [(0, 0), (0, 0), (0, width - values_bnf.shape[-1])])


def _table(rows: list[Array], width: int) -> Array:
    return np.array([np.pad(row, (0, width - len(row))) for row in rows], np.float32)


def _legal(group: Team, observation_bno: Tensor, mask_bnl: Tensor | None) -> Tensor:
    rows = []
    for agent, mask in enumerate(group.masks):
        legal_bl = tf.ones((tf.shape(observation_bno)[0], mask.width))
        if mask.columns:
            legal_bl *= tf.cast(tf.gather(observation_bno[:, agent], mask.columns, axis=1), tf.float32)
        if mask_bnl is not None:
            legal_bl *= mask_bnl[:, agent, : mask.width]
        rows.append(tf.pad(legal_bl, [(0, 0), (0, group.flag_count - mask.width)]))
    return tf.stack(rows, 1)[..., : group.mask_width] > 0


def _in_env_units(group: Team, action_bnd: Tensor) -> Tensor:
    def table(name: str) -> Array:
        return _table([getattr(actions, name) for actions in group.actions], group.action_width)

    values_bnd = table("offset") + table("scale") * tf.cast(action_bnd, tf.float32)
    return tf.clip_by_value(values_bnd, table("low"), table("high")) if group.actions[0].is_continuous else values_bnd


def _act_in_group(model: Model[Any], team: Team, given: Ports) -> Ports:
    """The weights are constants: a variable would be freed, with the loaded model, in `load(path).act(...)`."""
    group, networks = model.inputs.group, model.networks
    observation_bno = given["observations"][..., : group.observation_size]
    legal_bnl = _legal(group, observation_bno, given.get("mask"))
    nothing_bn = tf.zeros_like(observation_bno[..., 0], tf.float32)
    if group.float_type is np.float64:
        observation_bno = tf.cast(observation_bno, tf.float64)
    rows = networks.policy.memory_shape[0]
    memory_bnm = given.get("state", nothing_bn[..., None][..., :0])[:, :rows]
    nothing_b1n = nothing_bn[:, None]
    seen = Sequences(
        observation_bno[:, None], legal_bnl[:, None], nothing_b1n[..., :0], nothing_b1n, memory_bnm, nothing_b1n + 1
    )
    weights = model.weights[: networks.policy_size]
    parameter_btndk, _, memory_bnm = networks.decide(weights, networks.scaled(model.scaling_2i, seen))
    parameter_bndk = parameter_btndk[:, 0]
    if networks.actions.is_continuous:
        likeliest, log_std = tf.unstack(parameter_bndk, axis=-1)
        sampled = likeliest + tf.exp(log_std) * tf.random.normal(tf.shape(likeliest))
    else:
        likeliest = tf.argmax(parameter_bndk, -1)
        sampled = tf.random.categorical(tf.reshape(parameter_bndk, (-1, parameter_bndk.shape[-1])), 1)
        sampled = tf.reshape(sampled, (-1, *parameter_bndk.shape[1:3]))
    actions = {"likeliest_actions": likeliest, "sampled_actions": sampled}
    ports = {name: _padded(_in_env_units(group, values), team.action_width) for name, values in actions.items()}
    if team.is_plainly_discrete:
        ports["probabilities"] = _padded(tf.nn.softmax(parameter_bndk[:, :, 0]), team.flag_count)
    return ports | ({"next_state": tf.repeat(memory_bnm, len(group.names) // rows, 1)} if "state" in given else {})


def _act(squad: Squad, given: Ports) -> Ports:
    team = squad.roster.team
    everyone = np.arange(len(team.names))
    given["observations"] = tf.reshape(given["observations"], (-1, len(everyone), team.observation_size))
    places = [everyone[model.inputs.places] for model in squad.models.values()]
    results = [
        _act_in_group(model, team, {name: tf.gather(values, own, axis=1) for name, values in given.items()})
        for model, own in zip(squad.models.values(), places, strict=True)
    ]
    if absent := sorted(set(everyone) - set(np.concatenate(places))):
        places.append(np.array(absent))
        results.append({name: tf.repeat(tf.zeros_like(one[:, :1]), len(absent), 1) for name, one in results[0].items()})
    order = np.argsort(np.concatenate(places))
    ports = {name: tf.gather(tf.concat([one[name] for one in results], 1), order, axis=1) for name in results[0]}
    for name in ("likeliest_actions", "sampled_actions") if team.action_type is np.int64 else ():
        ports[name] = tf.cast(ports[name][..., 0] if team.is_plainly_discrete else ports[name], tf.int64)
    return ports


def _outgrows_float32(model: Model[Any]) -> bool:
    """Whether rounding its observations would blur them by a ten-thousandth of their spread, or lose them."""
    moments, narrow = model.moments["observations"], np.finfo(np.float32)
    sizes = np.abs(moments.mean) + moments.deviation
    is_blurred = moments.varies() & (moments.deviation < 1e4 * (float(narrow.eps) * sizes + float(narrow.tiny)))
    return model.inputs.group.float_type is np.float64 and bool(np.any(is_blurred | (sizes > float(narrow.max) / 1e4)))


def export(config: RunConfig, state: State, path: Path) -> None:
    if path.exists() and not (path / "saved_model.pb").is_file() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists, and is not a SavedModel. Choose another out=.")
    assert isinstance(config.agent, TeamAgent)
    squad = Squad.stored(config.agent, config.seed, state)
    team, models = squad.roster.team, list(squad.models.values())
    memory = models[0].networks.policy.memory_shape[1]
    shapes = {space.shape if isinstance(space, spaces.Box) else None for space in team.observation_spaces}
    inputs = {"observations": (shapes.pop() if len(shapes) == 1 else None) or (team.observation_size,)}
    inputs |= ({"state": (memory,)} if memory else {}) | ({"mask": (team.flag_count,)} if team.given_mask else {})
    types = {"observations": tf.float64} if any(map(_outgrows_float32, models)) else {}
    specs = [
        tf.TensorSpec((None, len(team.names), *shape), types.get(name, tf.float32), name)
        for name, shape in inputs.items()
    ]
    module = tf.Module()
    module.agents = tf.Variable([str(name) for name in team.names], trainable=False)
    module.learned = tf.Variable(np.isin(range(len(team.names)), squad.roster.learners), trainable=False)
    paths = [[part.path for part in parts_of(space)] for space in team.observation_spaces]
    module.observation_parts = tf.Variable(json.dumps(paths, default=str), trainable=False)
    module.state_size = tf.Variable(memory, trainable=False)

    def act(*values: Tensor, **named: Tensor) -> Ports:
        return _act(squad, dict(zip(inputs, values, strict=False), **named))

    # The saved function's arguments are known by these names.
    act.__signature__ = Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in inputs])  # type: ignore[attr-defined]
    module.act = tf.function(act, specs, autograph=False)
    with tempfile.TemporaryDirectory() as draft:
        tf.saved_model.save(module, draft, signatures=module.act)
        shutil.copytree(draft, path, dirs_exist_ok=True)
    path.chmod(path.parent.stat().st_mode)
