"""Soft actor-critic, as the rest of rlrun sees it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.imports import without_collections
from rlrun.core.trainer import Policy, Recording, Trainer
from rlrun.core.types import Metrics, State
from rlrun.envs.format_2 import upgrade_env
from rlrun.families.base import Family, Settings
from rlrun.families.episodic import evaluate_alone
from rlrun.families.sac.config import LstmReplay, PlainSac, RecurrentSac, RnnReplay, RnnSac, Sac, TransitionReplay

if TYPE_CHECKING:
    from rlrun.envs.trial import Findings

_FORMAT_1_ALGORITHM = {
    "actor_layer_norm": False,
    "unit_weights": False,
    "atoms": 1,
    "lower_twin": True,
    "dueling": False,
    "imitate": False,
    "center_entropy": False,
    "actor_every": 1,
}
_FORMAT_1_MEMORY = {"shared_encoder": False, "prediction_weight": 0.0}


class SacFamily(Family):
    name, title = "sac", "Soft actor-critic"
    schemas: ClassVar = {
        "agent": {"sac": PlainSac, "recurrent_sac": RecurrentSac, "rnn_sac": RnnSac},
        "env": {"gym": GymEnv},
        "buffer": {"transition_replay": TransitionReplay, "lstm_replay": LstmReplay, "rnn_replay": RnnReplay},
    }
    default_agent, default_env = "lstm_sac", "pendulum"
    uses_gpu, export_name = True, "policy.onnx"

    def upgrade(self, stored: dict[str, Any]) -> dict[str, Any]:
        stored = upgrade_env(stored)
        agent = stored["agent"]
        if "features" in agent:
            return stored
        # Format 1 flattened pictures too, and its plain RNN started the same whatever the timescale.
        # It took an observation's mask for just another input.
        added: dict[str, Any] = {"features": "flat", "features_kwargs": {}, "features_lr": None}
        added |= _FORMAT_1_ALGORITHM | (_FORMAT_1_MEMORY if "cell" in agent else {"n_step": 1})
        if "cell" in agent:
            added["cell_kwargs"] = {"spread_timescales": False} if agent["cell"] == "rnn" else {}
        return stored | {"agent": agent | added, "env": stored["env"] | {"observed_mask": False}}

    def check(self, config: RunConfig) -> None:
        from rlrun.families.sac.limits import check

        check(config)

    def preload(self) -> None:
        import rlrun.families.sac.trainer  # noqa: F401

    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer:
        with without_collections():
            from rlrun.families.sac.trainer import SacTrainer

        return SacTrainer(config)

    def try_env(self, config: RunConfig) -> "list[Findings]":
        from rlrun.envs.trial import try_envs
        from rlrun.families.sac.simulator import Simulator

        assert isinstance(config.env, GymEnv)
        return try_envs(config, Simulator, config.env.copies)

    def evaluate(self, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
        return evaluate_alone(self, config, state, recording)

    def user_code(self, config: RunConfig) -> list[str]:
        assert isinstance(config.agent, Sac)
        return config.agent.user_code

    def policy(self, config: RunConfig, state: State) -> Policy:
        from rlrun.families.sac.policy import SacPolicy

        return SacPolicy(config, state)

    def export(self, config: RunConfig, state: State, path: Path) -> None:
        from rlrun.families.sac.export import export

        export(config, state, path)

    def play(self, config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
        from rlrun.families.sac.playback import play

        return play(config, policy, recording)
