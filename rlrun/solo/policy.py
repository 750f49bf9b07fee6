"""A trained policy, from a checkpoint. It does not need its env."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rlrun.agents import declaration, saving
from rlrun.agents.config import AlgorithmConfig
from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, State
from rlrun.envs.layout import Layout
from rlrun.envs.masks import Masks
from rlrun.envs.spaces import Observation
from rlrun.networks.player import watched_player


class SoloPolicy:
    def __init__(self, config: RunConfig, state: State) -> None:
        assert isinstance(config.agent, AlgorithmConfig) and isinstance(config.env, GymEnv)
        layout = Layout.from_state(state)
        agent = config.agent.for_layout(layout)
        self.observations = layout.observations
        self.actions = layout.actions
        self.masks = Masks(self.observations, self.actions, config.env.observed_mask)
        self.mask_width: int = state["mask_width"]
        """The length of the mask that each call needs beside the observation; 0 if it needs none."""
        if config.env.action_mask and not (self.mask_width or self.masks.places):
            # Before its first episode, a run has not yet seen a mask.
            self.mask_width = self.masks.widths[0]
        self.network = declaration.build(agent, self.observations, self.actions, config.seed)
        saving.restore(self.network, state["algorithm"])
        self.network.encoder.scaling.restore(state["scaling"])
        self._may_draw_noise = agent.may_draw_noise
        self.lesion = ()
        self._deterministic = config.eval.deterministic
        self._seed = config.seed
        self._calls = 0
        self._rng = stream(config.seed, "loaded policy")
        self.reset()

    def reset(self) -> None:
        self._memory = self._player.blank_state()
        self._action = np.zeros((1, self.actions.size), np.float32)

    @property
    def lesion(self) -> tuple[int, ...]:
        """The cell's units whose outputs are held at zero."""
        return self._lesion

    @lesion.setter
    def lesion(self, units: Iterable[int] | None) -> None:
        listed = [] if units is None else list(units)
        self._player = watched_player(self.network, self._may_draw_noise, listed)
        self._lesion = tuple(map(int, listed))

    @property
    def activity(self) -> Array:
        """The cell's output at the latest `act`. Empty before that, or without a cell."""
        return np.array(self._player.heard.get("activity", np.zeros((1, 0), np.float32))[0])

    @property
    def state(self) -> Array:
        """All that the policy remembers: the cell's state, then the previous action. Empty if it has no memory."""
        if not self.network.encoder.is_recurrent:
            return np.zeros(0, np.float32)
        return np.concatenate([self._memory[0], self._action[0]])

    @state.setter
    def state(self, values: Any) -> None:
        given = np.array(values, np.float32)
        if given.shape != self.state.shape:
            raise ValueError(f"policy.state has shape {self.state.shape}, not {given.shape}.")
        if self.network.encoder.is_recurrent:
            self._memory, self._action = np.split(given[None], [self._memory.size], axis=1)

    def act(self, observation: Any, reward: float = 0.0, deterministic: bool | None = None, mask: Any = None) -> Any:
        """`mask` gives the legal actions, in the env's own form, if the observation does not."""
        greedy = self._deterministic if deterministic is None else deterministic
        batch = self.observations.stack([observation])
        legal_ba = self._legal(batch, mask)
        noise_ba = None if greedy else self.actions.noise(self._rng, 1)
        self._action, self._memory = self._player.act(
            batch,
            self._action,
            np.array(reward, np.float64).reshape(1),
            self._memory,
            noise_ba,
            (self._seed, "policy", self._calls),
            legal_ba,
        )
        self._calls += 1
        return self.actions.each(self._action)[0]

    def _legal(self, observation: Observation, mask: Any) -> Array | None:
        if mask is None and self.mask_width:
            raise InputError(
                "This policy learned with its env's action masks, so it needs act(observation, mask=...), with "
                f'{self.mask_width} flags such as info["action_mask"] or env.action_masks() gives.'
            )
        given = self.masks.observed_in(observation) if self.masks.places else []
        given += [] if mask is None else [mask]
        if not given:
            return None
        try:
            legal_ba = np.asarray(self.masks.allowed_by(given).all(axis=0, keepdims=True))
        except ValueError as error:
            raise InputError(f"The action mask {error}.") from None
        if not self.masks.leave_a_choice(legal_ba).all():
            raise InputError("The action mask allows no legal action.")
        return legal_ba
