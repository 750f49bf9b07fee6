"""A linear controller, from a checkpoint. It needs neither its env nor its rule."""

from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, State
from rlrun.envs.actions import ActionCodec
from rlrun.envs.masks import Masks
from rlrun.envs.spaces import ObservationCodec, rebuild_space
from rlrun.linear.control.choosing import drawn, set_chances
from rlrun.linear.control.coding import Coding, coded_places, values_at
from rlrun.linear.control.config import ControlAgent
from rlrun.linear.control.trainer import lone_weights


class ControlPolicy:
    repetition = 0
    """Which of the run's repetitions acts."""

    def __init__(self, config: RunConfig, state: State) -> None:
        assert isinstance(config.agent, ControlAgent)
        seen, actions = map(rebuild_space, state["spaces"])
        self._observations = ObservationCodec(seen, wide=True)
        self._actions = ActionCodec(actions)
        self._masks = Masks(self._observations, self._actions, getattr(config.env, "observed_mask", True))
        self._needs_mask = getattr(config.env, "action_mask", None) is True and not self._masks.places
        self._legal_sa = state["legal"]
        self._coding = Coding(**state["coding"])
        self._weight_rfa = lone_weights(state).reshape(-1, self._coding.size, self._actions.size)
        self._epsilon = config.agent.epsilon
        self._deterministic = config.eval.deterministic
        self._rng = stream(config.seed, "loaded policy")

    def reset(self) -> None:
        """It has no memory."""

    def values(self, observation: Any) -> Array:
        """Of each action."""
        parts = self._observations.stack([observation])
        seen_d = np.concatenate([parts[place] for place in coded_places(self._observations.space)], None, dtype=float)
        if not np.isfinite(seen_d).all():
            raise ValueError(f"The observation {observation!r} is not finite.")
        return values_at(self._coding, seen_d, self._weight_rfa[self.repetition])

    def _legal(self, observation: Any, mask: Any) -> Array:
        if mask is None and self._needs_mask:
            raise InputError("This policy learned with the env's masks, so it needs act(observation, mask=...).")
        given = [] if mask is None else [mask]
        if self._masks.places:
            given += self._masks.observed_in(self._observations.stack([observation]))
        if self._legal_sa is not None:
            given.append(self._legal_sa[observation])
        try:
            legal_a = self._masks.allowed_by(given).all(axis=0) if given else np.ones(self._actions.size, bool)
        except ValueError as error:
            raise InputError(f"The action mask {error}.") from None
        if not legal_a.any():
            raise InputError("The action mask allows no legal action.")
        return np.asarray(legal_a)

    def act(self, observation: Any, reward: float = 0.0, deterministic: bool | None = None, mask: Any = None) -> Any:
        """Ties are broken at random, even when it is `deterministic`."""
        q_a, legal_a = self.values(observation), self._legal(observation, mask)
        if not np.isfinite(q_a).all():
            raise InputError("This run diverged, so it has no policy.")
        is_greedy = self._deterministic if deterministic is None else deterministic
        chance_a = np.zeros(len(q_a))
        set_chances(chance_a, len(q_a), q_a, legal_a / legal_a.sum(), 0.0 if is_greedy else self._epsilon)
        return self._actions.each(np.arange(len(q_a))[None] == drawn(chance_a, len(q_a), self._rng.random()))[0]
