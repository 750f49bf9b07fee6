"""One agent, as the rest of rlrun sees it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rlrun.agents.config import AlgorithmConfig, OffPolicyConfig, OnPolicyConfig
from rlrun.agents.dqn.config import DqnConfig
from rlrun.agents.ppo.config import PpoConfig
from rlrun.agents.sac.config import PlainSacConfig, RecurrentSacConfig, RnnSacConfig
from rlrun.config.envs import GymEnv
from rlrun.config.groups import ONE_AGENT, Chosen
from rlrun.config.run import RunConfig
from rlrun.core.imports import without_collections
from rlrun.core.trainer import Policy, Recording, Trainer
from rlrun.core.types import Metrics, State
from rlrun.experience.config import LstmReplay, RnnReplay, SoloRollout, TransitionReplay
from rlrun.families.base import Family, Settings
from rlrun.families.episodic import evaluate_alone

if TYPE_CHECKING:
    from rlrun.envs.probe import Findings

_AGENTS: dict[str, type[AlgorithmConfig]] = {
    "sac": PlainSacConfig,
    "recurrent_sac": RecurrentSacConfig,
    "rnn_sac": RnnSacConfig,
    "ppo": PpoConfig,
    "dqn": DqnConfig,
    "off_policy": OffPolicyConfig,
    "on_policy": OnPolicyConfig,
}


class SoloFamily(Family):
    name = "solo"
    title = "One agent"
    serves = ONE_AGENT
    schemas: ClassVar = {
        "agent": _AGENTS,
        "env": {"gym": GymEnv},
        "buffer": {
            "transition_replay": TransitionReplay,
            "lstm_replay": LstmReplay,
            "rnn_replay": RnnReplay,
            "solo_rollout": SoloRollout,
        },
    }
    default_agent, default_env = "lstm_sac", "pendulum"
    baselines = "ppo", "dqn", "sac"
    compared_steps = 30_000
    uses_gpu, export_name = True, "policy.onnx"

    def complete(self, agent: dict[str, Any], chosen: Chosen) -> dict[str, Any]:
        with without_collections():
            from rlrun.agents.declaration import completed

        return completed(_AGENTS[agent["kind"]], agent, chosen)

    def search_space(self, config: RunConfig) -> Mapping[str, Any]:
        assert isinstance(config.agent, AlgorithmConfig)
        if not config.agent.algorithm:
            return config.agent.search_space
        from rlrun.agents.declaration import class_of

        return getattr(class_of(config.agent.algorithm), "search_space", config.agent.search_space)

    def check(self, config: RunConfig) -> None:
        from rlrun.solo.limits import check

        check(config)

    def preload(self) -> None:
        import rlrun.solo.trainer  # noqa: F401

    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer:
        with without_collections():
            from rlrun.solo.trainer import SoloTrainer

        return SoloTrainer(config)

    def probe_env(self, config: RunConfig) -> "list[Findings]":
        from rlrun.envs.episodes import simulator_for
        from rlrun.envs.probe import probe_envs
        from rlrun.solo.limits import copies_of

        assert isinstance(config.agent, AlgorithmConfig) and isinstance(config.env, GymEnv)
        copies = 1 if config.env.batched else copies_of(config)
        return probe_envs(config, partial(simulator_for, by_entry=config.agent.acts_by_entry), copies)

    def evaluate(self, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
        # Terms and hindsight only train, and may read what the env that is asked for now does not give.
        agent = config.agent.model_copy(update={"terms": {}})
        buffer = config.buffer.model_copy(update={"hindsight": 0.0} if hasattr(config.buffer, "hindsight") else {})
        return evaluate_alone(self, config.model_copy(update={"agent": agent, "buffer": buffer}), state, recording)

    def user_code(self, config: RunConfig) -> list[str]:
        assert isinstance(config.agent, AlgorithmConfig)
        return config.agent.user_code

    def policy(self, config: RunConfig, state: State) -> Policy:
        from rlrun.solo.policy import SoloPolicy

        return SoloPolicy(config, state)

    def export(self, config: RunConfig, state: State, path: Path) -> None:
        from rlrun.solo.export import export

        export(config, state, path)

    def play(self, config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
        from rlrun.experience.playback import play

        return play(config, policy, recording)
