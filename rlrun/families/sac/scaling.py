"""Running scales of observations and rewards. Replay holds them raw, so old steps get today's scaling."""

import math
from itertools import accumulate

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlrun.core.errors import InputError
from rlrun.core.stats import RunningMoments
from rlrun.core.types import State
from rlrun.envs.pictures import Plane, find_pictures
from rlrun.envs.spaces import Observation, ObservationCodec, Part
from rlrun.families.sac.config import Sac

BLOCK = 20
"""Steps between updates of the scaling; one for each step would cost as much as acting."""


class _Standardize(nn.Module):
    """For one Box: entry by entry, or channel by channel in a picture, whose pixels must stay alike."""

    def __init__(self, part: Part, plane: Plane | None) -> None:
        super().__init__()
        self.plane = plane
        self.scales_shape = [1 if axis in (plane or ()) else side for axis, side in enumerate(part.shape)]
        # In full, since broadcasting over three colours is several times slower.
        self.shift = nn.Buffer(torch.zeros(part.shape), persistent=False)
        self.scale = nn.Buffer(torch.ones(part.shape), persistent=False)

    def forward(self, part: Tensor) -> Tensor:
        return (part.float() - self.shift).mul_(self.scale).clamp_(-RunningMoments.CLIP, RunningMoments.CLIP)


class Scaling(nn.Module):
    """Part of the actor, so that an exported policy has it inside."""

    def __init__(self, config: Sac, codec: ObservationCodec) -> None:
        super().__init__()
        planes = {} if config.features_for(codec.space) == "flat" else find_pictures(codec.space, guess=True)
        self._boxes = {
            place: _Standardize(part, planes.get(place))
            for place, part in enumerate(codec.parts)
            if isinstance(part.space, spaces.Box)
        }
        self.boxes = nn.ModuleList(self._boxes.values())
        self.reward_scale = nn.Buffer(torch.ones(()), persistent=False)
        self._normalize_observations, self._normalize_rewards = config.normalize_observations, config.normalize_rewards
        # The columns are each Box's, then the reward.
        edges = [0, *accumulate(math.prod(box.scales_shape) for box in self._boxes.values())]
        self._columns = dict(zip(self._boxes, map(slice, edges, edges[1:]), strict=True))
        self._moments = RunningMoments(edges[-1] + 1)
        self._means, self._variances = np.zeros((2, BLOCK, edges[-1] + 1))
        self._count = 0

    def forward(self, parts: list[Tensor]) -> list[Tensor]:
        boxes = self._boxes if self._normalize_observations else {}
        return [boxes[place].forward(part) if place in boxes else part for place, part in enumerate(parts)]

    def update(self, observation: Observation, reward: float) -> None:
        """Only training calls this: to evaluation the scaling is read-only."""
        means, variances = self._means[self._count], self._variances[self._count]
        for place, box in self._boxes.items():
            columns, values = self._columns[place], observation[place]
            if box.plane:
                pixels = np.moveaxis(values, box.plane, (-2, -1)).astype(np.float32, order="C")
                means[columns], variances[columns] = pixels.mean((-2, -1)).ravel(), pixels.var((-2, -1)).ravel()
            else:
                means[columns] = values.ravel()
        means[-1], self._count = reward, (self._count + 1) % BLOCK
        if self._count == 0:
            self._moments.add(self._means.mean(axis=0), self._means.var(axis=0) + self._variances.mean(axis=0), BLOCK)
            self._refresh()

    def _refresh(self) -> None:
        shift, scale = map(torch.from_numpy, self._moments.shift_and_scale())
        for place, box in self._boxes.items():
            box.shift.copy_(shift[self._columns[place]].reshape(box.scales_shape))
            box.scale.copy_(scale[self._columns[place]].reshape(box.scales_shape))
        size = float(np.sqrt(self._moments.variance[-1] + self._moments.mean[-1] ** 2))
        self.reward_scale.fill_(1 / size if self._normalize_rewards and size > 0 else 1.0)

    def state(self) -> State:
        count = self._count
        return {"moments": self._moments.state(), "means": self._means[:count], "variances": self._variances[:count]}

    def restore(self, state: State) -> None:
        if state["means"].shape[1] != self._means.shape[1]:
            raise InputError("The checkpoint's observation scales do not fit this agent and env.")
        self._moments.restore(state["moments"])
        self._count = len(state["means"])
        self._means[: self._count], self._variances[: self._count] = state["means"], state["variances"]
        self._refresh()
