"""Asking the networks for actions, in NumPy arrays."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from rlrun.core.errors import InputError
from rlrun.core.types import Array
from rlrun.envs.episodes import Episodes
from rlrun.envs.spaces import Observation
from rlrun.networks.encoder import Memory
from rlrun.networks.policy import PolicyNetwork
from rlrun.networks.probe import Probe
from rlrun.networks.randomness import seeded

Moment = tuple[int, *tuple[str | int, ...]]
"""A seed, then names for one call. They seed whatever noise a user's module draws in it."""


class Player:
    """The caller keeps the recurrent state, so none can leak between episodes."""

    def __init__(self, network: PolicyNetwork, may_draw_noise: bool) -> None:
        self.network = network
        self._may_draw_noise = may_draw_noise
        self._reads_reward = network.encoder.reads_reward
        self._scaling = network.encoder.scaling
        self._device = self._scaling.reward_scale.device
        self._tensor = torch.from_numpy if self._device.type == "cpu" else partial(torch.tensor, device=self._device)

    @property
    def heard(self) -> dict[str, Array]:
        return {}

    def blank_state(self, count: int = 1) -> Array:
        return np.zeros((count, self.network.encoder.state_size), np.float32)

    @contextmanager
    def _as_users_code(self, moment: Moment) -> Iterator[None]:
        with torch.no_grad(), seeded(self._device, *moment):
            yield

    def act(
        self,
        observation: Observation,
        previous_action_ba: Array,
        previous_reward_b: Array,
        state_bm: Array,
        noise_ba: Array | None,
        moment: Moment,
        legal_ba: Array | None = None,
    ) -> tuple[Array, Array]:
        """`PolicyNetwork.forward`, for a batch of observations."""
        tensor = self._tensor
        reward_b = None
        if self._reads_reward:
            reward_b = tensor((previous_reward_b / self._scaling.reward_unit).astype(np.float32))
        # Inference mode is quicker, but a user's module may keep a tensor that training then needs.
        with self._as_users_code(moment) if self._may_draw_noise else torch.inference_mode():
            action_ba, next_state_bm = self.network.forward(
                [tensor(part) for part in observation],
                tensor(previous_action_ba),
                reward_b,
                tensor(state_bm),
                None if noise_ba is None else tensor(noise_ba),
                None if legal_ba is None else tensor(legal_ba),
            )
        return action_ba.numpy(force=True), next_state_bm.numpy(force=True)

    def act_in(self, envs: Episodes, state_em: Array, noise_ea: Array | None) -> tuple[Array, Array]:
        moment: Moment = (envs.seed,)
        if self._may_draw_noise:
            moment = envs.seed, envs.purpose, int(envs.index_e.clip(0).sum()), int(envs.length_e.sum())
        return self.act(
            envs.observation, envs.previous_action_ea, envs.reward_e, state_em, noise_ea, moment, envs.legal_ea
        )


class ProbedPlayer(Player):
    """Keeps its cell's latest activity, and can silence units."""

    def __init__(self, network: PolicyNetwork, may_draw_noise: bool, lesion: Iterable[int]) -> None:
        super().__init__(network, may_draw_noise)
        assert isinstance(network.encoder.memory, Memory)
        self._probe = Probe(network.encoder.memory, lesion)

    @property
    def heard(self) -> dict[str, Array]:
        return self._probe.heard

    def act(self, *arguments: Any, **keywords: Any) -> tuple[Array, Array]:
        with self._probe.attached():
            return super().act(*arguments, **keywords)


def watched_player(network: PolicyNetwork, may_draw_noise: bool, lesion: list[int]) -> Player:
    if network.encoder.is_recurrent:
        return ProbedPlayer(network, may_draw_noise, lesion)
    if lesion:
        raise InputError("A lesion needs a policy with a cell.")
    return Player(network, may_draw_noise)
