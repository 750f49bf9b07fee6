"""A team's policy as a TensorFlow SavedModel."""

import shutil
import tempfile
from pathlib import Path

from gymnasium import spaces

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.types import State
from rlrun.families.pursuit.framework import Tensor, tf
from rlrun.families.pursuit.policy import TeamPolicy


def export(config: RunConfig, state: State, path: Path) -> None:
    if path.exists() and not (path / "saved_model.pb").is_file() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists, and is not a SavedModel. Choose another out=.")
    policy = TeamPolicy(config, state)
    team, networks = policy.team, policy.model.networks
    shapes = {space.shape if isinstance(space, spaces.Box) else None for space in team.observation_spaces}
    shape = (shapes.pop() if len(shapes) == 1 else None) or (team.observation_size,)
    module = tf.Module()
    # A constant: a variable would be freed, with the loaded model, in `load(path).act(...)`.
    weights = policy.model.weights[: networks.policy.size]
    module.agents = tf.Variable([str(name) for name in team.names], trainable=False)
    start_n = [int(space.start) for space in team.action_spaces]

    def act(observations: Tensor) -> dict[str, Tensor]:
        observation_bno = tf.reshape(observations, (-1, len(team.names), team.observation_size))
        logit_bna = networks.logits(weights, networks.inputs(policy.model.scaling_2o, observation_bno))
        sampled = tf.random.categorical(tf.reshape(logit_bna, (-1, networks.actions)), 1)
        return {
            "probabilities": tf.nn.softmax(logit_bna),
            "likeliest_actions": tf.argmax(logit_bna, -1) + start_n,
            "sampled_actions": tf.reshape(sampled, (-1, len(team.names))) + start_n,
        }

    module.act = tf.function(act, [tf.TensorSpec((None, len(team.names), *shape))], autograph=False)
    with tempfile.TemporaryDirectory() as draft:
        tf.saved_model.save(module, draft, signatures=module.act)
        shutil.copytree(draft, path, dirs_exist_ok=True)
    path.chmod(path.parent.stat().st_mode)
