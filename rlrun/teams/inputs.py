"""What a group's networks read, and its running scales. This needs no TensorFlow, so it can refuse early."""

import math

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError
from rlrun.core.stats import RunningMoments, pooled_moments
from rlrun.core.types import Array
from rlrun.envs.spaces import parts_of
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import Team, TeamObservation

_LARGEST_FLAT_PICTURE = 256
"""A dense layer learns one this small as well as convolutions do, and many times faster."""


def _features_for(config: TeamAgent, group: Team) -> str:
    space = group.observation_spaces[0]
    parts = parts_of(space)
    layouts = {
        tuple((p.path, p.shape, spaces.flatdim(p.space)) for p in parts_of(one)) for one in group.observation_spaces
    }
    name = config.features
    if name == "auto":
        largest = max((math.prod(parts[place].shape) for place in group.planes(plain=True)), default=0)
        name = "cnn" if largest > _LARGEST_FLAT_PICTURE and len(layouts) == 1 else "flat"
    if name != "flat" and len(layouts) > 1:
        raise InputError(
            f"agent.features={name} needs a group's agents to observe alike, and {group.names} do not. "
            "Part them with agent.groups."
        )
    return name


class Inputs:
    def __init__(self, config: TeamAgent, team: Team, places: list[int]) -> None:
        self.group = group = team.only(places)
        self.places = slice(None) if len(places) == len(team.names) else places
        self.features = _features_for(config, group)
        """flat, cnn, or a user's."""
        sizes = np.array(list(map(spaces.flatdim, team.observation_spaces)))
        exists_no = np.arange(team.observation_size) < sizes[:, None]
        self.exists_no = exists_no[self.places, : group.observation_size]
        """False where a row is padded."""
        self.critic_reads = ""
        """What a central baseline adds to the agent's own observation, or a mixer reads."""
        self.joint_size, self._columns = 0, np.zeros(0, np.int64)
        if not config.reads_everyone:
            return
        if team.state_size:
            self.critic_reads, self.joint_size = "the env's state", team.state_size
        elif self.features == "flat" or config.mixes_values:
            self._columns = np.flatnonzero(exists_no)
            self._owners = np.nonzero(exists_no)[0]
            self.critic_reads, self.joint_size = "everyone's observations", len(self._columns)
        else:
            self.critic_reads = "the features of its whole group"

    def read(self, sight: TeamObservation) -> tuple[Array, Array]:
        """The group's observations and masks."""
        group = self.group
        return (
            sight.observation_eno[:, self.places, : group.observation_size],
            sight.legal_enl[:, self.places, : group.flag_count],
        )

    def joint(self, sight: TeamObservation) -> Array:
        """What a central baseline reads of the env as a whole, shaped (copies, `joint_size`)."""
        if len(self._columns):
            return sight.observation_eno.reshape(len(sight.alive_en), -1)[:, self._columns]
        return sight.state_es[:, : self.joint_size]

    def exists_in_joint(self, sighted_rn: Array) -> Array:
        """False where `joint` holds the zeros of an agent that had no observation."""
        if len(self._columns):
            return sighted_rn[:, self._owners]
        return np.ones((len(sighted_rn), self.joint_size), bool)

    def shift_and_scale(self, observations: RunningMoments, joint: RunningMoments) -> Array:
        """Shaped (2, the observation's size + `joint_size`)."""
        if self.features != "flat":
            observations = self._for_a_layer(observations)
        return np.concatenate([observations.shift_and_scale(np.float64), joint.shift_and_scale(np.float64)], axis=1)

    def _for_a_layer(self, moments: RunningMoments) -> RunningMoments:
        """A picture is scaled channel by channel, so that its pixels stay alike. Indices must stay as they are."""
        space, pooled, start = self.group.observation_spaces[0], RunningMoments(len(moments.mean)), 0
        planes = self.group.planes()
        for place, part in enumerate(parts_of(space)):
            own = slice(start, start := start + spaces.flatdim(part.space))
            if isinstance(part.space, spaces.Box):
                axes = planes.get(place, ())
                means = moments.mean[own].reshape(part.shape)
                mean, deviation = pooled_moments(means, moments.deviation[own].reshape(part.shape), axes)
                pooled.mean[own] = np.broadcast_to(np.expand_dims(mean, axes), part.shape).ravel()
                pooled.deviation[own] = np.broadcast_to(np.expand_dims(deviation, axes), part.shape).ravel()
        return pooled
